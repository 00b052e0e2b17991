"""How far a median may move between two runs of the same code."""

import math
import statistics
from collections.abc import Sequence

from dmabench.results import Result, Timing

_SIGMAS = 3
_SIGMA_PER_DEVIATION = 1.4826  # the median absolute one, of a normal distribution
_MEDIAN_INEFFICIENCY = math.sqrt(math.pi / 2)


def spread(values: Sequence[float]) -> float:
    """A standard deviation that outliers do not move, as a share of the median."""
    median = statistics.median(values)
    deviation = statistics.median(abs(value - median) for value in values)
    return _SIGMA_PER_DEVIATION * deviation / median if median else 0


def uncertainty(timing: Timing) -> float:
    """As a share of the median. Rounds show what one process's samples cannot."""
    samples, rounds = timing.samples, timing.round_seconds
    within = _SIGMAS * _MEDIAN_INEFFICIENCY * spread(samples) / math.sqrt(len(samples))
    if len(rounds) < 2:
        return within
    between = _SIGMAS * statistics.stdev(rounds) / timing.seconds / math.sqrt(len(rounds) - 1)
    return max(within, between)


def ratio_uncertainty(a: Result, b: Result, backend: str) -> float:
    assert a.timing and b.timing
    return math.hypot(uncertainty(a.timing), uncertainty(b.timing))
