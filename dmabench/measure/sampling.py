"""Takes samples until the median is settled, or enough time has gone."""

import math
import statistics
import time
from collections.abc import Callable, Sequence

from dmabench.backends.base import Sample
from dmabench.results import Timing

_FEWEST, _USUAL, _MOST = 3, 11, 101
_SLOW_CASE_SECONDS = 3.0  # after this, the fewest will do
_NOISY_CASE_SECONDS = 0.3  # after this, the usual number will do
_SETTLED = 0.003
_WALL_SAMPLES = 5


def measure(sample: Callable[[bool], Sample], hide_submission: bool, scale: float = 1) -> Timing:
    """`scale` extrapolates a partial run to the whole."""
    start, samples = time.monotonic(), [sample(hide_submission)]
    while not _enough([taken.seconds for taken in samples], time.monotonic() - start):
        samples.append(sample(hide_submission))
    walls = [taken.wall_seconds for taken in samples if taken.wall_seconds is not None]
    if not walls:
        walls = [sample(False).wall_seconds or 0 for _ in range(min(len(samples), _WALL_SAMPLES))]
    seconds = tuple(taken.seconds * scale for taken in samples)
    return Timing(statistics.median(seconds), seconds, statistics.median(walls) * scale, scale != 1)


def pooled(so_far: Timing, new: Timing) -> Timing:
    """With one more round."""
    samples = so_far.samples + new.samples
    rounds = (*(so_far.round_seconds or [so_far.seconds]), new.seconds)
    wall_seconds = so_far.wall_seconds + (new.wall_seconds - so_far.wall_seconds) / len(rounds)
    extrapolated = so_far.extrapolated or new.extrapolated
    return Timing(statistics.median(samples), samples, wall_seconds, extrapolated, None, rounds)


def _enough(seconds: Sequence[float], elapsed_seconds: float) -> bool:
    if len(seconds) < _USUAL:
        return len(seconds) >= _FEWEST and elapsed_seconds > _SLOW_CASE_SECONDS
    median = statistics.median(seconds)
    spread = statistics.median(abs(one - median) for one in seconds)
    settled = spread / math.sqrt(len(seconds)) <= _SETTLED * median
    return settled or len(seconds) >= _MOST or elapsed_seconds > _NOISY_CASE_SECONDS
