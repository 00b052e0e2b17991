"""The traits of index lists, and of two sides in one buffer, which triage tries as causes."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from dmabench.analysis.side_traits import SideMeasure, on_each_side, side_flags
from dmabench.analysis.traits import ABSENT, Family, Flag, Size, Subject
from dmabench.patterns.indices import LEFT_OUT, Indices
from dmabench.patterns.model import is_in_place, is_indexed, reached_offsets

Entries = NDArray[np.int64]


def list_suspects() -> Iterator[Family]:
    yield from side_flags(
        "an index list", 4, lambda own: own.side.indices is not None, "no index list"
    )
    yield Flag(
        "index lists on both sides",
        6,
        lambda one: sum(own.side.indices is not None for own in one.sides) == 2,
    )
    yield Size(
        "a list of {} indices",
        8.5,
        lambda one: one.pattern.shape[0] if is_indexed(one.pattern) else ABSENT,
    )
    yield from on_each_side(Size, "an index of {}", 7, _of_list(lambda own: own.in_use.stop - 1))
    yield from side_flags(
        "an index of -1", 4.5, _of_list(lambda own: own.leaves_out), "no index of -1"
    )
    yield from side_flags("-1 at every place", 6, _of_list(lambda own: not own.in_use))
    for end, place in (("first", 0), ("last", -1)):
        yield from side_flags(f"-1 as the {end} index", 7.5, _has_padding_at(place))
    yield from side_flags(
        "indices other than 0, 1, 2 and so on",
        5,
        _of_list(lambda own: not np.array_equal(own.array, np.arange(len(own)))),
    )
    yield from side_flags("a repeated index", 6, _of_list(lambda own: bool(own.first_repeat)))
    for words, bits, test in (
        ("indices that are not sorted", 5, lambda steps: (steps < 0).any()),
        ("indices that are not consecutive", 5.5, lambda steps: (steps != 1).any()),
        ("two consecutive indices", 7, lambda steps: (steps == 1).any()),
        ("indices at uneven steps", 7, lambda steps: (steps != steps[:1]).any()),
        ("indices that look consecutive from the first and last alone", 6.5, _has_false_ends),
        ("consecutive indices in another order", 6.5, _is_shuffled_run),
    ):
        yield from side_flags(words, bits, _of_steps(test))


def buffer_suspects() -> Iterator[Family]:
    def flag(words: str, bits: float, test: Callable[[range, range], bool]) -> Flag:
        def measure(one: Subject) -> int:
            if not is_in_place(one.pattern):
                return ABSENT
            return test(*(reached_offsets(one.pattern, own.side) for own in one.sides))

        return Flag(f"{words} in one buffer", bits, measure)

    yield Flag("both sides in one buffer", 4, lambda one: is_in_place(one.pattern))
    yield flag(
        "sides that interleave", 5.5, lambda src, dst: src.start < dst.stop and dst.start < src.stop
    )
    yield flag(
        "sides that touch", 7, lambda src, dst: src.start == dst.stop or dst.start == src.stop
    )
    yield flag("a source that starts first", 6.5, lambda src, dst: src.start < dst.start)
    yield flag("a destination that starts first", 6.5, lambda src, dst: dst.start < src.start)


def _of_list(measure: Callable[[Indices], int]) -> SideMeasure:
    return lambda own: measure(own.side.indices) if own.side.indices else ABSENT


def _of_steps(test: Callable[[Entries], bool | np.bool_]) -> SideMeasure:
    """A test of the steps from each index to the next, with every -1 passed over."""
    return _of_list(lambda own: bool(test(np.diff(own.array[own.array != LEFT_OUT]))))


def _has_padding_at(place: int) -> SideMeasure:
    return _of_list(lambda own: own[place] == LEFT_OUT)


def _has_false_ends(steps: Entries) -> bool:
    return bool(steps.sum() == len(steps) and (steps != 1).any())


def _is_shuffled_run(steps: Entries) -> bool:
    return bool(np.ptp(np.append(0, steps.cumsum())) == len(steps) and (steps != 1).any())
