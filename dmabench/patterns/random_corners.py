"""Random patterns for `fuzz`, in the same corner cases as the catalogue has."""

from collections.abc import Callable
from functools import partial
from random import Random

from dmabench.patterns.building import (
    ROLES,
    WIDTHS,
    copy_of,
    ending_on_fence,
    fill_of,
    in_role,
    padded_strides,
)
from dmabench.patterns.corners import (
    ILLEGAL_PITCHES,
    SPECIAL_VALUES,
    special_value,
    with_illegal_pitch,
)
from dmabench.patterns.model import Pattern, packed_strides

# By width, the ranges of three lengths for which the GPU's planner mostly chooses folded tiles.
_FOLDED_LENGTHS = {
    1: ((100, 128), (3, 8), (120, 200)),
    2: ((56, 66), (25, 34), (40, 50)),
    4: ((48, 70), (15, 32), (15, 30)),
}


def random_corner(name: str, rng: Random, turn: int) -> Pattern:
    """A random pattern of the corner case that `turn` selects.

    Successive turns cycle through the corner cases, with the next element size on each lap.
    """
    lap, place = divmod(turn, len(_CORNERS))
    return _CORNERS[place](name, rng, WIDTHS[(lap + place) % len(WIDTHS)])


def _rows(rng: Random, rank: int, size: int) -> tuple[list[int], tuple[int, ...]]:
    """A shape and its padded strides."""
    outer = [rng.randrange(2, 8) for _ in range(rank - 1)]
    shape = [*outer, rng.randrange(2, rng.choice((12, 70, 600)))]
    return shape, padded_strides(shape, size, rng.randrange(1, 20))


def _lead(rng: Random, size: int) -> int:
    return rng.choice((1, size, size, 16)) * rng.randrange(1, 16)


def _word_fill(word_bytes: int, name: str, rng: Random, size: int) -> Pattern:
    """A fill that touches neither end of its word."""
    size = size if size < word_bytes else 1
    step = rng.choice((1, size)) if 3 * size <= word_bytes else 1
    lead = rng.randrange(step, word_bytes - size, step)
    count = rng.randint(1, (word_bytes - 1 - lead) // size)
    return fill_of(name, [count], size, lead=word_bytes * rng.randrange(5) + lead)


def _value_fill(kind: str, pitched: bool, name: str, rng: Random, size: int) -> Pattern:
    value = special_value(kind, size)
    if kind == "high":
        value = bytes([rng.randrange(0x80, 0xFF)]) * size
    elif kind == "high-mixed":
        value = bytes(rng.sample(range(0x80, 0xFF), size))
    shape, strides = _rows(rng, rng.choice((2, 2, 3)) if pitched else 1, size)
    return fill_of(name, shape, size, strides, _lead(rng, size), value)


def _unit_row(rank: int, kinds: tuple[str, ...], name: str, rng: Random, size: int) -> Pattern:
    """A copy with one row in each plane, and an illegal pitch on both sides."""
    shape, axis = _rows(rng, rank, size)[0], rank - 2
    shape[axis] = 1
    legal = padded_strides(shape, size, rng.randrange(1, 20))
    src, dst = (with_illegal_pitch(rng.choice(kinds), shape, legal, size, axis) for _ in "sd")
    return copy_of(name, shape, size, src, dst, _lead(rng, size), _lead(rng, size))


def _unit_axis(roles: tuple[str, ...], name: str, rng: Random, size: int) -> Pattern:
    shape, strides = _rows(rng, rng.choice((2, 2, 3, 3, 4)), size)
    shape[axis := rng.randrange(len(shape))] = 1
    strides = with_illegal_pitch(rng.choice(ILLEGAL_PITCHES), shape, strides, size, axis)
    return in_role(rng.choice(roles), name, shape, size, strides, _lead(rng, size))


def _source_end(rank: int, name: str, rng: Random, size: int) -> Pattern:
    shape, strides = _rows(rng, rank, size)
    return ending_on_fence(copy_of(name, shape, size, strides, dst_lead=_lead(rng, size)))


def _far_planes(name: str, rng: Random, size: int) -> Pattern:
    shape, (_, *strides) = _rows(rng, rng.choice((2, 3)), size)
    shape[0] = 2
    far = rng.choice((1, 1, 1, -1)) * 16 * rng.randrange(140_000, 200_000)
    return in_role(rng.choice(ROLES), name, shape, size, [far, *strides])


def _folded_tiles(name: str, rng: Random, size: int) -> Pattern:
    """A reversal of odd axes, whose destination rows are too short to be a tile's runs."""
    size = min(size, max(_FOLDED_LENGTHS))
    shape = [rng.randrange(*span) | 1 for span in _FOLDED_LENGTHS[size]]
    return copy_of(name, shape, size, packed_strides(shape, size, (2, 1, 0)))


# At most 25, or a run of 500 patterns would not meet each of them at every width.
_CORNERS: tuple[Callable[[str, Random, int], Pattern], ...] = (
    *(partial(_word_fill, word_bytes) for word_bytes in (4, 8, 16)),
    *(partial(_source_end, rank) for rank in (1, 2, 3)),
    *(partial(_unit_row, rank, ("zero", "short")) for rank in (2, 3)),
    *(partial(_unit_row, rank, ("negative", "huge", "uneven")) for rank in (2, 3)),
    *(partial(_unit_axis, roles) for roles in (("src", "dst"), ("fill",))),
    *(partial(_value_fill, kind, pitched) for kind in SPECIAL_VALUES for pitched in (False, True)),
    _far_planes,
    _folded_tiles,
)
