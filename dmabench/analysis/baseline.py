"""Holds a fleet's ranks against earlier runs on their device model. See docs/cluster.md."""

import math
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dmabench.analysis.case_names import listed
from dmabench.analysis.coverage import shortfall_against
from dmabench.analysis.members import CaseId, Digest, Outcome, Outcomes, State
from dmabench.analysis.slowness import Standard, standards_of

_FALSE_ALARMS = 0.01  # of unchanged fleets, if noise rather than the threshold decided every case
_SIGMAS_IN_NOISE = 3  # the 18% of host memory stands for a scatter of 6%


def mark_slower(alike: Sequence[Digest], earlier: Sequence[Digest], threshold: float) -> list[str]:
    """Marks the ranks that are slower than `earlier` were. All have times. Returns notes."""
    now, then = standards_of(alike, threshold), standards_of(earlier, threshold)
    shared = now.keys() & then.keys()
    sigmas = -statistics.NormalDist().inv_cdf(_FALSE_ALARMS / max(len(shared), 1))
    limits = {}
    for case in shared:
        shift, error = _shift(now[case], _hosts(alike), then[case], _hosts(earlier))
        # Together the ranks can show a slowdown that would be noise on any one of them.
        has_shifted = shift > max(math.log1p(threshold), sigmas * error)
        limits[case] = 1 + threshold if has_shifted else max(now[case].limit, then[case].limit)
    for one in alike:
        _judge(one, then, limits)
    if new := [(standard.outcome, "") for case, standard in now.items() if case not in shared]:
        return [f"the baseline has no time for {listed(new)} on {alike[0].member.model}"]
    return []


def _hosts(digests: Sequence[Digest]) -> int:
    return len({one.member.host or one.member.file for one in digests})


def _shift(now: Standard, hosts_now: int, then: Standard, hosts_then: int) -> tuple[float, float]:
    """The logarithm of the healthy devices' time over what it was, and its standard error."""
    after, before = ([*map(math.log, side.healthy)] for side in (now, then))
    means = statistics.fmean(after), statistics.fmean(before)
    squares = sum((one - means[0]) ** 2 for one in after)
    squares += sum((one - means[1]) ** 2 for one in before)
    scatter = math.sqrt(squares / max(len(after) + len(before) - 2, 1))
    sigma = max(scatter, statistics.fmean([now.noise, then.noise]) / _SIGMAS_IN_NOISE)
    # A busy host slows all of its ranks, so half of the variance is taken to be the host's.
    counts = len(after), min(hosts_now, len(after)), len(before), min(hosts_then, len(before))
    return means[0] - means[1], sigma * math.sqrt(sum(1 / count for count in counts) / 2)


def _judge(one: Digest, then: Mapping[CaseId, Standard], limits: Mapping[CaseId, float]) -> None:
    ratios = [
        (time.seconds / then[outcome.case].seconds, outcome)
        for outcome, time in one.timed()
        if outcome.case in limits
    ]
    ratios.sort(key=lambda pair: -pair[0])
    if ratios:
        one.member = replace(one.member, baseline_time=ratios[0][0])
    if slow := [(own, f" {ratio:.2f} times") for ratio, own in ratios if ratio > limits[own.case]]:
        one.mark(State.SLOW, f"it takes longer than the baseline: {listed(slow)}")


def mark_lost(alike: Sequence[Digest], earlier: Sequence[Digest]) -> bool:
    """Fails the ranks that left out what the baseline passed. Returns whether any shared a case.

    A baseline may hold the files of several commands, so each rank meets the one most like its own.
    """
    kinds = Counter((one.outcomes, one.is_soak) for one in earlier)
    reasons: dict[tuple[Outcomes, bool], str | None] = {}
    for one in alike:
        kind = one.outcomes, one.is_soak
        if kind not in reasons:
            reasons[kind] = _shortfall(*kind, kinds)
        if reason := reasons[kind]:
            one.mark(State.FAILED, reason)
    return any(reason is not None for reason in reasons.values())


def _shortfall(own: Outcomes, is_soak: bool, kinds: Counter[tuple[Outcomes, bool]]) -> str | None:
    """None if the baseline passed none of the rank's cases."""
    names = {one.case.name for one in own.cases}

    def likeness(kind: tuple[Outcomes, bool]) -> tuple[int, ...]:
        theirs, was_soak = kind
        shared = sum(one.passed and one.case.name in names for one in theirs.cases)
        same_command = was_soak == is_soak and _has_times(theirs.cases) == _has_times(own.cases)
        return bool(shared), same_command, shared, kinds[kind], len(theirs.cases)

    nearest = max(kinds, key=likeness)
    if not likeness(nearest)[0]:
        return None
    return shortfall_against(own, nearest[0], only_skips=is_soak or nearest[1])


def _has_times(outcomes: Sequence[Outcome]) -> bool:
    return any(one.timed for one in outcomes)
