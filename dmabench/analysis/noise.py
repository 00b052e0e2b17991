"""How far a time may move between two runs of the same code. docs/tracking.md has the reasons."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace

from dmabench.results import Result
from dmabench.results.timing import SHORTEST_SECONDS, spread

_SAMPLE_SIGMAS, _ROUND_SIGMAS = 2, 4
_FEWEST_ROUNDS, _FAR_APART = 3, 1.25
# Times the median round. Unchanged code has been seen to reach 1.43 on a GPU's host.
_SLOWEST_USUAL_ROUND, _DISTURBED = 1.5, 2
_TIMER_ERROR_SECONDS = 0.25e-6  # half of an event's resolution
_MANY_CALLS = 32
_LEAST_ON_THE_HOST = 0.18
_LEAST_IF_UNSTEADY = 1.0
_MOST_DRIFT = 0.5  # so that no drift excuses a doubled time


def has_rounds(result: Result) -> bool:
    return bool(result.timing and len(result.timing.round_seconds) >= _FEWEST_ROUNDS)


def undisturbed(result: Result) -> Result:
    """The result as it would be if no round had been far slower than the median one.

    A round over twice as slow is left out, and one nearly so is drawn in. The time is taken anew,
    since a disturbed round takes more samples and may hold the median of them all.
    """
    timing = result.timing
    assert timing
    usual = statistics.median_low(timing.round_seconds or [0])
    if usual < SHORTEST_SECONDS or max(timing.round_seconds) <= _SLOWEST_USUAL_ROUND * usual:
        return result
    rounds, samples = (
        tuple(min(one, _SLOWEST_USUAL_ROUND * usual) for one in times if one <= _DISTURBED * usual)
        for times in (timing.round_seconds, timing.samples)
    )
    timing = replace(timing, seconds=usual, round_seconds=rounds, samples=samples or (usual,))
    return replace(result, timing=timing)


def _drift(samples: Sequence[float]) -> float:
    """From the quickest spell to the slowest. One odd sample is no spell."""
    triples = zip(samples, samples[1:], samples[2:], strict=False)
    levels = [sorted(triple)[1] for triple in triples]
    quickest = min(levels, default=0)
    return max(levels) / quickest - 1 if quickest else 0


def makes_many_calls(result: Result) -> bool:
    return result.rows > _MANY_CALLS or bool(result.timing and result.timing.extrapolated)


class Noise:
    """Estimates the noise of each time in one run.

    It looks at the whole run, since a slow spell of the host that shows in one case's samples may
    have covered all of another's.
    """

    def __init__(self, results: Iterable[Result]) -> None:
        drifts = (
            _drift(one.timing.samples) for one in results if one.timing and makes_many_calls(one)
        )
        self._host_drift = min(max(drifts, default=0), _MOST_DRIFT)

    def of(self, result: Result) -> float:
        """As a share of the time. A process's samples move together: their count is no help."""
        timing = result.timing
        assert timing
        of_the_timer = _TIMER_ERROR_SECONDS / timing.seconds
        of_one_sample = max(_SAMPLE_SIGMAS * spread(timing.samples), of_the_timer)
        if result.link and not result.link.has_steady_time:
            return max(of_one_sample, _LEAST_IF_UNSTEADY)
        if has_rounds(result):
            rounds = timing.round_seconds
            of_one_round = _ROUND_SIGMAS * statistics.stdev(rounds) / timing.seconds
            return max(of_one_sample, of_one_round) / math.sqrt(len(rounds) - 1)
        if makes_many_calls(result):
            return max(of_one_sample, _LEAST_ON_THE_HOST, self._host_drift)
        return max(of_one_sample, _LEAST_ON_THE_HOST) if timing.host_memory else of_one_sample


def time_ratio(a: Result, in_a: Noise, b: Result, in_b: Noise) -> tuple[float, float]:
    """B's time over A's, and its noise as a share. One slow round does not hide a steady change."""
    calm_a, calm_b = undisturbed(a), undisturbed(b)
    assert calm_a.timing and calm_b.timing
    ratio = calm_b.timing.seconds / calm_a.timing.seconds
    quick, slow = sorted((calm_a.timing, calm_b.timing), key=lambda timing: timing.seconds)
    noise = math.hypot(_calm_noise(a, calm_a, in_a), _calm_noise(b, calm_b, in_b))
    if min(slow.round_seconds or [slow.seconds]) <= (1 + noise) * quick.seconds < slow.seconds:
        # The slow side was quick in some round, so slow rounds may be the habit of both.
        noise = max(noise, math.hypot(in_a.of(a), in_b.of(b)))
    if _are_far_apart(a, b):
        noise = min(noise, _FAR_APART - 1)
    return ratio, noise


def _are_far_apart(a: Result, b: Result) -> bool:
    """Whether every round of one is far slower than every round of the other."""
    if not (a.timing and b.timing and has_rounds(a) and has_rounds(b)):
        return False
    quick, slow = sorted((a.timing.round_seconds, b.timing.round_seconds), key=min)
    return min(slow) > _FAR_APART * max(quick)


def _calm_noise(result: Result, calm: Result, noise: Noise) -> float:
    """Where only two rounds are left, they are too few to stand alone, but their gap counts."""
    assert calm.timing
    if has_rounds(result) and not has_rounds(calm):
        rounds = calm.timing.round_seconds
        return max(noise.of(calm), _ROUND_SIGMAS * statistics.pstdev(rounds) / calm.timing.seconds)
    return noise.of(calm)
