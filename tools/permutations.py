"""Writes seeded random permutations of rank 2 to 6, about 200 MB each, as a pattern file."""

import argparse
import math
from dataclasses import replace
from random import Random

import numpy as np

import dmabench

PAYLOAD_BYTES = 200e6


def permutation(seed: int, number: int, multiple: int = 1) -> dmabench.Pattern:
    chance = Random(f"{seed}/{number}")
    rank, itemsize = 2 + number % 5, chance.choice((1, 2, 4, 8))
    weights = [chance.uniform(0.25, 4) for _ in range(rank)]
    scale = (PAYLOAD_BYTES / itemsize / math.prod(weights)) ** (1 / rank)
    shape = [max(round(weight * scale / multiple) * multiple, 2) for weight in weights]
    order = list(range(rank))
    while order == sorted(order):
        chance.shuffle(order)
    src = np.empty(shape, f"u{itemsize}").transpose(order)
    name = f"{'x'.join(map(str, shape))}-as-{''.join(map(str, order))}-{itemsize}b"
    pattern = dmabench.Pattern.from_arrays(np.empty(src.shape, src.dtype), src, name=name)
    assert pattern.src
    # Start both sides where a device allocation would.
    return replace(pattern, dst=replace(pattern.dst, offset=0), src=replace(pattern.src, offset=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=50)
    given = parser.parse_args()
    dmabench.save(given.file, (permutation(given.seed, number) for number in range(given.count)))
