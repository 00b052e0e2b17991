"""How far a time may move between two runs of the same code. docs/tracking.md has the reasons."""

import math
import statistics
from collections.abc import Iterable, Sequence

from dmabench.results import Result

_SIGMA_PER_DEVIATION = 1.4826  # the median absolute one, of a normal distribution
_SAMPLE_SIGMAS, _ROUND_SIGMAS = 2, 4
_FEWEST_ROUNDS, _FAR_APART = 3, 1.25
_TIMER_ERROR_SECONDS = 0.25e-6  # half of an event's resolution
_MANY_CALLS = 32
_LEAST_ON_THE_HOST = 0.18
_MOST_DRIFT = 0.5  # so that no drift excuses a doubled time


def spread(values: Sequence[float]) -> float:
    """A standard deviation that outliers do not move, as a share of the median."""
    median = statistics.median(values)
    deviation = statistics.median(abs(value - median) for value in values)
    return _SIGMA_PER_DEVIATION * deviation / median if median else 0


def has_rounds(result: Result) -> bool:
    return bool(result.timing and len(result.timing.round_seconds) >= _FEWEST_ROUNDS)


def _drift(samples: Sequence[float]) -> float:
    """From the quickest spell to the slowest. One odd sample is no spell."""
    triples = zip(samples, samples[1:], samples[2:], strict=False)
    levels = [sorted(triple)[1] for triple in triples]
    quickest = min(levels, default=0)
    return max(levels) / quickest - 1 if quickest else 0


def _makes_many_calls(result: Result) -> bool:
    return result.rows > _MANY_CALLS or bool(result.timing and result.timing.extrapolated)


class Noise:
    """Of one run. A slow spell of its host that showed in one case may have filled another."""

    def __init__(self, results: Iterable[Result]) -> None:
        drifts = (
            _drift(one.timing.samples) for one in results if one.timing and _makes_many_calls(one)
        )
        self._host_drift = min(max(drifts, default=0), _MOST_DRIFT)

    def of(self, result: Result) -> float:
        """As a share of the time. A process's samples move together: their count is no help."""
        timing = result.timing
        assert timing
        of_the_timer = _TIMER_ERROR_SECONDS / timing.seconds
        of_one_sample = max(_SAMPLE_SIGMAS * spread(timing.samples), of_the_timer)
        if has_rounds(result):
            rounds = timing.round_seconds
            of_one_round = _ROUND_SIGMAS * statistics.stdev(rounds) / timing.seconds
            return max(of_one_sample, of_one_round) / math.sqrt(len(rounds) - 1)
        if _makes_many_calls(result):
            return max(of_one_sample, _LEAST_ON_THE_HOST, self._host_drift)
        return max(of_one_sample, _LEAST_ON_THE_HOST * timing.host_memory)


def ratio_uncertainty(a: Result, in_a: Noise, b: Result, in_b: Noise) -> float:
    """One very slow round must not hide that all the others were far slower too."""
    combined = math.hypot(in_a.of(a), in_b.of(b))
    if a.timing and b.timing and has_rounds(a) and has_rounds(b):
        quick, slow = sorted((a.timing, b.timing), key=lambda timing: timing.seconds)
        if min(slow.round_seconds) > _FAR_APART * max(quick.round_seconds):
            return min(combined, _FAR_APART - 1)
    return combined
