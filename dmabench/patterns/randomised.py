"""Random patterns for `fuzz`, biased to edge cases. Each depends only on its seed and number."""

import math
from collections.abc import Sequence
from random import Random

from dmabench.patterns.building import ROLES, ending_on_fence, in_memory, in_role, padded_strides
from dmabench.patterns.model import Pattern, Side, default_value, packed_strides, placed
from dmabench.patterns.random_corners import random_corner

_LENGTHS = (
    1,
    2,
    2,
    3,
    3,
    4,
    5,
    7,
    8,
    9,
    15,
    16,
    17,
    31,
    32,
    33,
    48,
    63,
    64,
    65,
    127,
    128,
    129,
    257,
)
_ITEMSIZES = (1, 1, 1, 2, 2, 4, 4, 4, 8, 8, 16, 3, 5, 6, 12, 24, 40)
_RARE_ITEMSIZES = (7, 17, 64, 100, 236, 237, 255, 1024, 4095, 4096)
_PADDINGS = (1, 1, 2, 3, 4, 7, 8, 15, 16, 17, 32, 64)
_MEMORIES = ("device",) * 16 + ("pinned", "pinned", "pageable", "pool", "managed")
_MAX_ELEMENTS = 6000
_MAX_PAYLOAD_BYTES = 1 << 18


def random_pattern(seed: int, number: int) -> Pattern:
    rng = Random(f"{seed}/{number}")
    name = f"fuzz-{seed}-{number}"
    if turn := huge_turn(number):
        return _far_apart(name, rng, in_source=turn % 2 == 0)
    # Corner cases come at fixed intervals, so that every run has them.
    if number % 4 == 1:
        return random_corner(name, rng, number // 4)
    if number % 100 == 70:
        return _some_mib(name, rng)
    style = rng.choices((_strided, _permuted, _interleaved), (14, 5, 1))[0]
    pattern = style(name, rng)
    return ending_on_fence(pattern) if pattern.src and rng.random() < 0.2 else pattern


def huge_turn(number: int) -> int:
    """Counts from 1 the patterns that are to have a buffer past 4 GiB, and is 0 for the others.

    Such buffers are slow to check, so they come early and then ever more rarely.
    """
    root = math.isqrt(number // 50)
    return root if number == 50 * root * root else 0


def random_itemsize(rng: Random) -> int:
    return rng.choice(_RARE_ITEMSIZES if rng.random() < 0.06 else _ITEMSIZES)


def random_shape(rng: Random, rank: int, itemsize: int) -> tuple[int, ...]:
    shape = [rng.choice(_LENGTHS) for _ in range(rank)]
    while math.prod(shape) > min(_MAX_ELEMENTS, _MAX_PAYLOAD_BYTES // itemsize):
        axis = rng.randrange(rank)
        shape[axis] = (shape[axis] + 1) // 2
    return tuple(shape)


def _lead(rng: Random, unit: int) -> int:
    return rng.choice((0, 0, unit * rng.randrange(8), rng.randrange(64)))


def random_side(rng: Random, shape: Sequence[int], itemsize: int, is_source: bool) -> Side:
    order = list(range(len(shape)))
    if rng.random() < 0.25:
        rng.shuffle(order)
    unit = rng.choice((1, itemsize, itemsize, 16))
    strides, span, inner = [0] * len(shape), itemsize, 0
    for axis in reversed(order):
        stride = span
        if rng.random() < (0.6 if inner else 0.2):
            stride = -(-span // unit) * unit + unit * rng.choice(_PADDINGS) // (1 + len(shape) // 4)
            if inner and rng.random() < 0.4:
                stride += -stride % inner  # what 3-D calls need
        span, inner = span + max(shape[axis] - 1, 0) * stride, stride
        if is_source and rng.random() < 0.08:
            stride = rng.choice((0, rng.randrange(stride + 1)))
        strides[axis] = -stride if rng.random() < 0.12 else stride
    return placed(shape, strides, _lead(rng, unit), rng.choice(_MEMORIES))


def _strided(name: str, rng: Random) -> Pattern:
    itemsize = random_itemsize(rng)
    shape = random_shape(rng, rng.choice((0, 1, 1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 9)), itemsize)
    if shape and rng.random() < 0.01:
        shape = (*shape[1:], 0)
    dst = random_side(rng, shape, itemsize, is_source=False)
    if rng.random() < 0.6:
        src = random_side(rng, shape, itemsize, is_source=True)
        return Pattern(name, "copy", shape, itemsize, dst, src)
    period = rng.choice([size for size in (1, 2, 4, itemsize) if itemsize % size == 0])
    repeated = rng.randbytes(period) * (itemsize // period)
    value = rng.choice((default_value(itemsize), repeated))
    return Pattern(name, "fill", shape, itemsize, dst, value=value)


def _permuted(name: str, rng: Random) -> Pattern:
    itemsize, rank = rng.choice(_ITEMSIZES), rng.choice((2, 2, 3, 3, 4, 5, 6, 8))
    shape = random_shape(rng, rank, itemsize)
    strides = packed_strides(shape, itemsize, rng.sample(range(rank), rank))
    src = placed(shape, strides, _lead(rng, itemsize))
    dst = placed(shape, packed_strides(shape, itemsize), _lead(rng, itemsize))
    return Pattern(name, "copy", shape, itemsize, dst, src)


def _interleaved(name: str, rng: Random) -> Pattern:
    itemsize = rng.choice((1, 1, 2, 4))
    pixels = 16 * rng.randrange(1, 40) + rng.choice((0, 0, 0, 1))
    shape = (rng.randrange(1, 4), rng.randrange(2, 5), pixels)
    both = [Side(packed_strides(shape, itemsize, order)) for order in ((0, 1, 2), (0, 2, 1))]
    rng.shuffle(both)
    return Pattern(name, "copy", shape, itemsize, both[0], both[1])


def _some_mib(name: str, rng: Random) -> Pattern:
    """A payload of 2 to 6 MiB, in rows long enough that it has few chunks."""
    itemsize = rng.choice(_ITEMSIZES)
    outer = [rng.randrange(2, 70) for _ in range(rng.randrange(3))]
    shape = [*outer, rng.randrange(2 << 20, 6 << 20) // (math.prod(outer) * itemsize) + 1]
    strides = padded_strides(shape, itemsize, rng.choice(_PADDINGS))
    pattern = in_role(rng.choice(ROLES), name, shape, itemsize, strides, _lead(rng, itemsize))
    return in_memory(pattern, *rng.choices(("device", "pinned", "pageable"), (4, 1, 1), k=2))


def _far_apart(name: str, rng: Random, in_source: bool) -> Pattern:
    shape = (2, rng.choice(_LENGTHS))
    near = Side(packed_strides(shape, 4))
    far = Side(((1 << 32) + rng.randrange(4096), 4))
    return Pattern(name, "copy", shape, 4, *((near, far) if in_source else (far, near)))
