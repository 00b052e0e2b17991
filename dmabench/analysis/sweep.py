"""Finds the crossovers and cliffs in a chunk-size sweep, and the sizes that would narrow them."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

from dmabench.arithmetic import floor_power_of_two
from dmabench.results import Result
from dmabench.results.timing import spread

CLEAR_LEAD = 1.05  # a smaller ratio of two times is a tie
_NARROW = 1.1  # the ratio of two chunk sizes that is not worth splitting
_CLOSE = 1.5  # that of small sizes, which cannot always be split so finely
_CLIFF = 1.5  # a jump in throughput between two such sizes
_SUSPECTED_CLIFF = 1.4  # between sizes further apart, beyond what their distance explains
_VECTOR_BYTES = 16
_NAME = re.compile(r"(.+/)?chunk-([1-9][0-9]{0,17})")

Curve = dict[int, Result]  # one variant's timed results by chunk size, smallest first
Sweep = dict[str, Curve]  # by variant


def sweeps_in(results: Sequence[Result]) -> dict[str, Sweep]:
    """The sweeps among timed results, by what their patterns' names begin with."""
    matches = [(_NAME.fullmatch(one.pattern), one) for one in results if one.timing and one.bytes]
    points = [(match[1] or "", int(match[2]), one) for match, one in matches if match]
    sweeps: dict[str, Sweep] = {}
    for name, _, result in points:
        sweeps.setdefault(name, {}).setdefault(result.variant, {})
    for name, size, result in sorted(points, key=lambda point: point[1]):
        sweeps[name][result.variant][size] = result
    return {name: sweep for name, sweep in sweeps.items() if len(sizes_of(sweep)) > 1}


def in_order_of_size(results: Sequence[Result]) -> list[Result]:
    """Each sweep's results together, with the narrowing sizes among the others."""
    places: dict[str | None, int] = {}

    def place_of(result: Result) -> tuple[int, int]:
        match = _NAME.fullmatch(result.pattern)
        name, size = (match[1] or "", int(match[2])) if match else (None, 0)
        return places.setdefault(name, len(places)), size

    return sorted(results, key=place_of)


def sizes_of(sweep: Sweep) -> list[int]:
    return sorted({size for curve in sweep.values() for size in curve})


def _rate(result: Result) -> float:
    assert result.timing
    return result.bytes / result.timing.seconds


def _scatter(*results: Result) -> float:
    return sum(spread(one.timing.samples) for one in results if one.timing)


@dataclass(frozen=True)
class Lead:
    """A stretch of sizes over which one variant is faster than another.

    `since` holds the two neighbouring sizes between which it overtook; None if it led at first.
    """

    ahead: str
    behind: str
    since: tuple[int, int] | None


def leads(sweep: Sweep) -> Iterator[list[Lead]]:
    """For each pair of variants, who leads in turn. A lead counts only once it is clear."""
    for first, second in combinations(sweep, 2):
        ours, theirs = sweep[first], sweep[second]
        ratios = {size: _rate(ours[size]) / _rate(theirs[size]) for size in ours if size in theirs}
        found: list[Lead] = []
        last_change, before = None, None
        for size, ratio in ratios.items():
            if before and (ratios[before] > 1) != (ratio > 1):
                last_change = before, size
            ahead, behind = (first, second) if ratio > 1 else (second, first)
            is_clear = max(ratio, 1 / ratio) > CLEAR_LEAD + _scatter(ours[size], theirs[size])
            if is_clear and not (found and found[-1].ahead == ahead):
                found.append(Lead(ahead, behind, last_change if found else None))
            before = size
        yield found


@dataclass(frozen=True)
class Step:
    """How one variant's throughput changes from one chunk size to the next."""

    variant: str
    sizes: tuple[int, int]
    ratio: float  # of the throughput at the larger size to that at the smaller
    surprise: float  # the part of a fall, or a rise, that the step before does not explain


def _steps(sweep: Sweep) -> Iterator[Step]:
    for variant, curve in sweep.items():
        # Throughput grows at most as the chunk does, and ever more slowly as it nears its limit.
        slope = 1.0
        for low, high in pairwise(curve):
            ratio, growth = _rate(curve[high]) / _rate(curve[low]), high / low
            yield Step(variant, (low, high), ratio, max(1 / ratio, ratio / growth**slope))
            slope = min(max(math.log(ratio, growth), 0), 1)


def cliffs(sweep: Sweep) -> list[Step]:
    """The jumps in throughput between sizes that are close together."""
    close = (step for step in _steps(sweep) if step.sizes[1] <= _CLOSE * step.sizes[0])
    return [step for step in close if step.surprise > _CLIFF]


def narrowing_sizes(sweep: Sweep, itemsize: int) -> list[int]:
    """The sizes to time next: one in the middle of each crossover, and of each suspected cliff."""
    intervals = [lead.since for pair in leads(sweep) for lead in pair if lead.since]
    intervals += [step.sizes for step in _steps(sweep) if step.surprise > _SUSPECTED_CLIFF]
    return sorted({size for sizes in intervals if (size := _between(*sizes, itemsize))})


def _between(low: int, high: int, itemsize: int) -> int | None:
    """A round size near the geometric middle, since an odd one would show its alignment instead."""
    if high <= _NARROW * low:
        return None
    power_of_two = floor_power_of_two(low)
    unit = math.lcm(itemsize, max(min(power_of_two, _VECTOR_BYTES), power_of_two // 32))
    middle = round(math.sqrt(low * high) / unit) * unit
    return middle if low < middle < high else None
