"""Random patterns for `fuzz` that have index lists."""

import math
from dataclasses import replace
from random import Random

from dmabench.patterns.building import ending_on_fence, from_sides, in_one_buffer, pool_shape
from dmabench.patterns.indexed import LIST_ROLES, by_list
from dmabench.patterns.indices import LEFT_OUT, Indices
from dmabench.patterns.model import Pattern, Side, reach
from dmabench.patterns.random_in_place import brought_together
from dmabench.patterns.randomised import huge_turn, random_itemsize, random_shape, random_side

_BLOCK_BYTES = (16, 48, 256, 512, 1152, 4096, 16_384)
_MAX_POOL_BYTES, _MAX_SPAN_BYTES = 1 << 20, 1 << 24


def random_indexed(seed: int, number: int) -> Pattern:
    rng = Random(f"indexed/{seed}/{number}")
    name = f"fuzz-indexed-{seed}-{number}"
    if turn := huge_turn(number):
        return replace(_far_apart(rng, ("fill", "gather", "scatter")[turn % 3]), name=name)
    if number % 250 == 120:
        return replace(_long(rng), name=name)
    itemsize = random_itemsize(rng)
    shape = random_shape(rng, rng.choice((1, 1, 2, 2, 2, 3, 3, 3, 4, 5)), itemsize)
    if rng.random() < 0.15:
        shape = (rng.randrange(1, 20), -(-rng.choice(_BLOCK_BYTES) // itemsize))
    elif rng.random() < 0.01:
        shape = rng.choice(((0, *shape[1:]), (*shape, 0)))
    if rng.random() < 0.12:
        pattern = _within_pool(name, rng, shape, itemsize)
    else:
        pattern = _between_pools(name, rng, shape, itemsize)
    return ending_on_fence(pattern) if pattern.src and rng.random() < 0.2 else pattern


def _between_pools(name: str, rng: Random, shape: tuple[int, ...], itemsize: int) -> Pattern:
    def side(has_list: bool, is_source: bool) -> Side:
        indices = _list(rng, shape, itemsize, is_source) if has_list else None
        pool = random_side(rng, pool_shape(shape, indices), itemsize, is_source)
        if reach(pool_shape(shape, indices), list(map(abs, pool.strides)), 1)[1] > _MAX_SPAN_BYTES:
            return side(has_list, is_source)  # padding has made it slow to check
        return replace(pool, indices=indices)

    role = rng.choice(LIST_ROLES)
    src = None if role == "fill" else side(role != "scatter", is_source=True)
    pattern = from_sides(name, shape, itemsize, src, side(role != "gather", is_source=False))
    return brought_together(pattern, rng) if src and rng.random() < 0.08 else pattern


def _within_pool(name: str, rng: Random, shape: tuple[int, ...], itemsize: int) -> Pattern:
    length = shape[0]
    pool_length = 2 * length + rng.randrange(1, 4)
    pool = random_side(rng, (pool_length, *shape[1:]), itemsize, is_source=False)
    entries = _distinct(rng, 2 * length, pool_length)
    src, dst = rng.choice(((entries[:length], entries[length:]), (entries[::2], entries[1::2])))
    both = (replace(pool, indices=_padded(rng, one)) for one in (_repeated(rng, src), dst))
    return in_one_buffer(name, shape, itemsize, *both)


def _list(rng: Random, shape: tuple[int, ...], itemsize: int, is_source: bool) -> Indices:
    length = shape[0]
    below = rng.choice((length, length + 1, 2 * length, 2 * length, 8 * length, 300, 70_000))
    below = max(min(below, _MAX_POOL_BYTES // (math.prod(shape[1:]) * itemsize or 1)), length)
    if rng.random() < 0.15:
        return Indices.from_seed(rng.randrange(1000), below, length)
    if rng.random() < 0.35:
        return _like_a_run(rng, length, below)
    entries = _distinct(rng, length, below)
    return _padded(rng, _repeated(rng, entries) if is_source else entries)


def _like_a_run(rng: Random, length: int, below: int) -> Indices:
    """Consecutive indices, or ones that only seem so. Entries merge where both sides have a run."""
    start = rng.randint(0, below - length)
    entries = list(range(start, start + length))
    flaw = rng.choice((None, None, "reversed", "inside-shuffled", "one-stray"))
    if flaw == "reversed":
        entries.reverse()
    elif flaw == "inside-shuffled":
        entries[1:-1] = rng.sample(entries[1:-1], len(entries[1:-1]))
    elif flaw == "one-stray" and length > 2:
        entries[rng.randrange(1, length - 1)] = start + length
    return Indices(entries)


def _distinct(rng: Random, length: int, below: int) -> list[int]:
    """Scattered or consecutive indices, in order or not."""
    start = rng.randint(0, below - length)
    entries = list(range(start, start + length))
    if rng.random() < 0.6:
        entries = sorted(rng.sample(range(below), length))
    order = rng.choice(("sorted", "reversed", "shuffled", "shuffled", "rotated", "one-swap"))
    if order == "reversed":
        entries.reverse()
    elif order == "shuffled":
        rng.shuffle(entries)
    elif order == "rotated":
        cut = rng.randint(0, length)
        entries = entries[cut:] + entries[:cut]
    elif order == "one-swap" and length > 1:
        place = rng.randrange(length - 1)
        entries[place], entries[place + 1] = entries[place + 1], entries[place]
    return entries


def _repeated(rng: Random, entries: list[int]) -> list[int]:
    share = rng.choice((0, 0, 0, 0.2, 1))
    return [rng.choice(entries) if rng.random() < share else entry for entry in entries]


def _padded(rng: Random, entries: list[int]) -> Indices:
    share = rng.choices((0, 0.1, 0.5, 1), (70, 18, 10, 2))[0]
    entries = [LEFT_OUT if rng.random() < share else entry for entry in entries]
    if len(entries) > 1 and rng.random() < 0.15:
        entries[rng.choice((0, -1))] = LEFT_OUT
    return Indices(entries)


def _long(rng: Random) -> Pattern:
    length = 65_536 + rng.randrange(1000)
    entries = Indices.from_seed(rng.randrange(1000), length + rng.randrange(length), length)
    role = rng.choice(("gather", "scatter", "fill"))
    return by_list("long", role, entries, [rng.randrange(1, 5)], rng.choice((1, 4, 16)))


def _far_apart(rng: Random, role: str) -> Pattern:
    bits = rng.choice((8, 12, 16, 20))
    entries = [rng.randrange(1 << bits), (1 << bits) + rng.randrange(2)]
    strides = [(1 << 32 - bits) + rng.randrange(16), 4]
    return by_list("far", role, rng.sample(entries, 2), [rng.randrange(1, 70)], 4, strides)
