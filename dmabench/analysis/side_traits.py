"""Makes traits of a measure of one side: on either side, in the source, and in the destination."""

from collections.abc import Callable, Iterable, Iterator

from dmabench.analysis.traits import ABSENT, Alignment, Family, Flag, Measure, Size
from dmabench.patterns.layout import SideLayout

SideMeasure = Callable[[SideLayout], int]


def side_flags(words: str, bits: float, measure: SideMeasure, opposite: str = "") -> Iterator[Flag]:
    for place, more_bits, on_side in _places(measure, max):
        yield Flag(words + place, bits + more_bits, on_side, opposite and opposite + place)


def on_each_side(
    kind: type[Size | Alignment],
    words: str,
    bits: float,
    measure: SideMeasure,
    worst: Callable[[Iterable[int]], int] = max,
) -> Iterator[Family]:
    for place, more_bits, on_side in _places(measure, worst):
        yield kind(words + place, bits + more_bits, on_side)


def _places(
    measure: SideMeasure, worst: Callable[[Iterable[int]], int]
) -> Iterator[tuple[str, float, Measure]]:
    """The measure on whichever side is worse, on the source, and on the destination."""
    yield "", 0, lambda one: worst(map(measure, one.sides))
    yield " in the source", 1, lambda one: measure(one.src) if one.src else ABSENT
    yield " in the destination", 1, lambda one: measure(one.dst)
