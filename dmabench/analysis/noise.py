"""How far a time may move between two runs of the same code. docs/tracking.md has the reasons."""

import math
import statistics
from collections.abc import Sequence

from dmabench.results import Result

_SIGMA_PER_DEVIATION = 1.4826  # the median absolute one, of a normal distribution
_SAMPLE_SIGMAS, _ROUND_SIGMAS = 2, 4
_FEWEST_ROUNDS, _FAR_APART = 3, 1.25
_MANY_CALLS = 32
_MANY_CALLS_UNCERTAINTY = 0.18


def spread(values: Sequence[float]) -> float:
    """A standard deviation that outliers do not move, as a share of the median."""
    median = statistics.median(values)
    deviation = statistics.median(abs(value - median) for value in values)
    return _SIGMA_PER_DEVIATION * deviation / median if median else 0


def has_rounds(result: Result) -> bool:
    return bool(result.timing and len(result.timing.round_seconds) >= _FEWEST_ROUNDS)


def uncertainty(result: Result) -> float:
    """As a share of the time. One process's samples move together, so their count earns nothing."""
    timing = result.timing
    assert timing
    of_one_sample = _SAMPLE_SIGMAS * spread(timing.samples)
    if has_rounds(result):
        rounds = timing.round_seconds
        of_one_round = _ROUND_SIGMAS * statistics.stdev(rounds) / timing.seconds
        return max(of_one_sample, of_one_round) / math.sqrt(len(rounds) - 1)
    issued_by_the_host = timing.extrapolated or result.rows > _MANY_CALLS
    return max(of_one_sample, _MANY_CALLS_UNCERTAINTY * issued_by_the_host)


def ratio_uncertainty(a: Result, b: Result) -> float:
    """One very slow round must not hide that all the others were far slower too."""
    combined = math.hypot(uncertainty(a), uncertainty(b))
    if a.timing and b.timing and has_rounds(a) and has_rounds(b):
        quick, slow = sorted((a.timing, b.timing), key=lambda timing: timing.seconds)
        if min(slow.round_seconds) > _FAR_APART * max(quick.round_seconds):
            return min(combined, _FAR_APART - 1)
    return combined
