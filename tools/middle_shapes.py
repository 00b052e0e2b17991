"""Writes forty copies of 64 KiB to 64 MiB, four of each of ten kinds, as a pattern file."""

import argparse
from collections.abc import Callable, Iterator
from itertools import islice
from random import Random

from everyday_shapes import array, pack, unpack
from numpy.typing import NDArray

import dmabench
from dmabench import Pattern

SMALLEST_BYTES, LARGEST_BYTES = 64 << 10, 64 << 20


def tokens(rng: Random, *head_sizes: int) -> NDArray:
    """Attention's [batch, token, head, feature], in half precision."""
    heads = rng.choice((8, 12, 16))
    return array("f2", rng.randint(1, 8), rng.randint(64, 1500), heads, rng.choice(head_sizes))


def heads(rng: Random) -> NDArray:
    return tokens(rng, 64, 80, 128).swapaxes(1, 2)


def keys(rng: Random) -> NDArray:
    return tokens(rng, 64, 128).transpose(0, 2, 3, 1)


def split(rng: Random) -> NDArray:
    return array("f2", rng.randint(100, 4000), 3, rng.choice((768, 1024, 1280)))[:, 1]


def channels(rng: Random) -> NDArray:
    side, count = rng.choice((14, 28, 56, 113)), rng.choice((24, 64, 96, 256))
    images = array(rng.choice(("u1", "f2", "f4")), rng.randint(1, 32), count, side, side)
    return images.transpose(0, 2, 3, 1)


def crop(rng: Random) -> NDArray:
    corner = array("u1", 2160, 3840, 3)[rng.randrange(800) :, rng.randrange(800) :]
    return corner[: rng.randint(200, 1300), : rng.randint(200, 1300)].transpose(2, 0, 1)


def half(rng: Random) -> NDArray:
    height, width = rng.randint(200, 1100), rng.randint(300, 1900)
    return array("u1", 2 * height, 2 * width, rng.choice((1, 3, 4)))[::2, ::2]


def face(rng: Random) -> NDArray:
    depth, side = rng.randint(1, 4), rng.randint(100, 400)
    grid = array(rng.choice(("f4", "f8")), *[side + 2 * depth] * 3)
    interior = grid[depth:-depth, depth:-depth, depth:-depth]
    return rng.choice((interior[:depth], interior[:, :depth], interior[:, :, :depth]))


def matrix(rng: Random) -> NDArray:
    return array(rng.choice(("u1", "f2", "f4", "f8")), *rng.sample(range(200, 2500), 2)).T


def fields(rng: Random) -> NDArray:
    return array(rng.choice(("f4", "f8")), rng.randint(5000, 300_000), rng.randint(3, 30)).T


def pad(rng: Random) -> NDArray:
    side = rng.choice((28, 56, 112, 224)) + 2
    return array(rng.choice(("f2", "f4")), rng.randint(32, 256), side, side)[:, 1:-1, 1:-1]


def views_of(kind: Callable[[Random], NDArray], rng: Random) -> Iterator[NDArray]:
    while True:
        if SMALLEST_BYTES <= (view := kind(rng)).nbytes <= LARGEST_BYTES:
            yield view


def shapes(seed: int) -> Iterator[Pattern]:
    rng = Random(seed)
    for kind in (heads, keys, split, channels, crop, half, face, matrix, fields, pad):
        copy = unpack if kind in (face, pad) else pack
        for number, view in enumerate(islice(views_of(kind, rng), 4), 1):
            yield copy(f"{kind.__name__}-{seed}-{number}", view)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    dmabench.save(given.file, list(shapes(given.seed)))
