"""Finds throughput that sags, memory that grows, and sensors that complain, in a time line."""

import statistics
from collections.abc import Iterator, Sequence
from itertools import pairwise

from dmabench.results import Result, Verdict
from dmabench.results.soak import FEWEST_MOMENTS, DeviceMoment, Moment
from dmabench.results.timing import spread
from dmabench.units import size_text

_PROBE_SAG, _ROUNDS_SAG = 0.1, 0.25  # rounds differ, so their rate is the noisier
_SIGMAS = 2
_GROWTH_BYTES = 8 << 20  # in each of two quarters running


def warnings_of(timeline: Sequence[Moment]) -> list[str]:
    found: list[str] = []
    for own in zip(*(moment.devices for moment in timeline), strict=True):
        name = f"device {own[0].device}"
        found += _sag(
            f"the probe on {name}", [one.probe_bytes_per_second for one in own], _PROBE_SAG
        )
        found += _growth(f"the memory in use on {name}", [one.used_bytes for one in own])
        found += _complaints(name, own)
    rates = [(b.rounds - a.rounds) / (b.seconds - a.seconds) for a, b in pairwise(timeline)]
    found += _sag("the rate of rounds", [None, *rates], _ROUNDS_SAG)
    return found + list(_growth("the worker's memory", [one.host_bytes for one in timeline]))


def _quarters(values: Sequence[float | None]) -> list[list[float]]:
    """Without the first value, which is from before the load."""
    known = [value for value in values[1:] if value is not None]
    if len(known) < FEWEST_MOMENTS - 1:
        return []
    return [known[len(known) * k // 4 : len(known) * (k + 1) // 4] for k in range(4)]


def _sag(what: str, rates: Sequence[float | None], least: float) -> Iterator[str]:
    """From the better of the first two quarters: the first also compiles kernels."""
    if quarters := _quarters(rates):
        early, late = max(quarters[:2], key=statistics.median), quarters[-1]
        loss = 1 - statistics.median(late) / (statistics.median(early) or 1)
        if loss > max(least, _SIGMAS * min(spread(early), spread(late))) and any(early):
            yield f"{what} sags: it ends {loss:.0%} slower than it was"


def _growth(what: str, sizes: Sequence[float | None]) -> Iterator[str]:
    """Caches fill early and then stay. A leak raises even the low points, and goes on."""
    lows = [min(quarter) for quarter in _quarters(sizes)[1:]]
    if lows and all(after - before > _GROWTH_BYTES for before, after in pairwise(lows)):
        yield f"{what} grows: from {size_text(lows[0])} to {size_text(lows[-1])} in the second half"


def _complaints(name: str, moments: Sequence[DeviceMoment]) -> Iterator[str]:
    readings = [moment.readings for moment in moments]
    if throttled := [one.throttling for one in readings if one.throttling]:
        causes = "; ".join(dict.fromkeys(cause for causes in throttled for cause in causes))
        yield f"{name} was throttled at {len(throttled)} of {len(readings)} readings ({causes})"
    if rise := _rise([one.ecc_corrected for one in readings]):
        yield f"{name}'s count of corrected ECC errors rose by {rise:,}"


def ecc_failures(timeline: Sequence[Moment]) -> Iterator[Result]:
    """An error that could not be corrected is wrong data, even if no case happened to read it."""
    for own in zip(*(moment.devices for moment in timeline), strict=True):
        if rise := _rise([one.readings.ecc_uncorrected for one in own]):
            reason = f"the count of uncorrected ECC errors rose by {rise:,}"
            yield Result("(ECC)", f"device {own[0].device}", Verdict.FAIL, reason)


def _rise(counts: Sequence[int | None]) -> int:
    known = [count for count in counts if count is not None]
    return max(known) - known[0] if known else 0
