"""Takes samples until the median is settled, or enough time has gone."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from dmabench.measure.timer import Sample
from dmabench.results import IncludedTiming, Submission, Timing

_FEWEST, _USUAL, _MOST = 3, 11, 101
_SLOW_CASE_SECONDS = 3.0  # after this, the fewest will do
_NOISY_CASE_SECONDS = 0.3  # after this, the usual number will do
_SETTLED = 0.003

_Times = TypeVar("_Times", Timing, IncludedTiming)
_Sample = TypeVar("_Sample", bound=Sample)


def take_samples(sample: Callable[[], _Sample]) -> list[_Sample]:
    start, samples = time.monotonic(), [sample()]
    while not _enough([taken.seconds for taken in samples], time.monotonic() - start):
        samples.append(sample())
    return samples


def timing_of(hidden: Sequence[Sample], included: Sequence[Sample], scale: float = 1) -> Timing:
    """Sums samples up: the `hidden` ones if there are any, or else the `included` ones.

    Wall time always comes from the `included` ones. `scale` extrapolates a partial run to the
    whole.
    """
    seconds = tuple(taken.seconds * scale for taken in hidden or included)
    return Timing(
        statistics.median(seconds),
        seconds,
        statistics.median(taken.wall_seconds or 0 for taken in included) * scale,
        extrapolated=scale != 1,
        submission=Submission.HIDDEN if hidden else Submission.INCLUDED,
    )


def pooled(so_far: Timing, new: Timing) -> Timing:
    """Adds a round's timing to the earlier ones. If any included submission, they all do."""
    if so_far.submission != new.submission:
        so_far, new = _with_submission(so_far), _with_submission(new)
    if so_far.submission != new.submission:
        # A built-in path has no samples of the other kind, so its hidden rounds are left out.
        return so_far if so_far.submission is Submission.INCLUDED else new
    whole = _pooled_samples(so_far, new)
    share = 1 / len(whole.round_seconds)
    return replace(
        whole,
        wall_seconds=so_far.wall_seconds + share * (new.wall_seconds - so_far.wall_seconds),
        extrapolated=so_far.extrapolated or new.extrapolated,
        included=so_far.included
        and new.included
        and _pooled_samples(so_far.included, new.included),
    )


def _pooled_samples(so_far: _Times, new: _Times) -> _Times:
    samples = so_far.samples + new.samples
    rounds = (*(so_far.round_seconds or [so_far.seconds]), new.seconds)
    return replace(new, seconds=statistics.median(samples), samples=samples, round_seconds=rounds)


def _with_submission(timing: Timing) -> Timing:
    if not (included := timing.included):
        return timing
    return replace(
        timing,
        seconds=included.seconds,
        samples=included.samples,
        round_seconds=included.round_seconds,
        submission=Submission.INCLUDED,
        included=None,
    )


def _enough(seconds: Sequence[float], elapsed_seconds: float) -> bool:
    if len(seconds) < _USUAL:
        return len(seconds) >= _FEWEST and elapsed_seconds > _SLOW_CASE_SECONDS
    median = statistics.median(seconds)
    spread = statistics.median(abs(one - median) for one in seconds)
    settled = spread / math.sqrt(len(seconds)) <= _SETTLED * median
    return settled or len(seconds) >= _MOST or elapsed_seconds > _NOISY_CASE_SECONDS
