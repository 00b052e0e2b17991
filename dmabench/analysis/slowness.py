"""Finds the ranks that are slower than healthy devices of their model. See docs/cluster.md."""

import math
import statistics
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dmabench.analysis.case_names import case_name, direction, listed
from dmabench.analysis.members import CaseId, Digest, Outcome, State, Time
from dmabench.backends import is_on_cpu
from dmabench.results import ON_THE_DEVICE
from dmabench.results.timing import spread

# How many times the healthy time one case may take. Where the host sets the pace, healthy ranks
# scatter by 6%, and the limit lies between the slowest of them and the quickest at half speed.
_ON_THE_DEVICE, _ON_THE_HOST, _ON_MANY_HOSTS = 1.25, 1.45, 1.55
_MANY_HOSTS = 100
_MOST = 1.9  # so that no scatter excuses a doubled time
_WIDEST_GROUP = 1.4  # from the healthy time to the slowest that helps to set it
_FALSE_ALARMS = 0.001  # of fleets whose scatter, rather than the limits above, decides
_PATH_SIGMAS, _FEWEST_FOR_SCATTER = 4, 16  # a large fleet has far-out ranks by chance
_AGREEMENT_SIGMAS = 12
# The healthy are at least this share of the devices, and two. In a small fleet one will do, and in
# a middling one, one that leads on several cases.
_HEALTHY_SHARE, _ONE_IS_ENOUGH, _ONE_STEADY_IS_ENOUGH = 0.02, 8, 50


@dataclass(frozen=True)
class Standard:
    """What the healthy devices of one model reach on one case."""

    outcome: Outcome
    seconds: float
    limit: float  # times that
    host_memory: bool
    healthy: Sequence[float]  # the seconds of each of them, quickest first
    noise: float  # the usual one, as a share


@dataclass(frozen=True)
class _Standing:
    """One rank on one path."""

    rank: int  # its place among those of its model
    ratio: float  # the geometric mean over its cases
    noise: float
    host_share: float  # of its cases
    worst: tuple[float, Outcome]


def standards_of(alike: Sequence[Digest], threshold: float) -> dict[CaseId, Standard]:
    """The healthy time of each case, among ranks of one model that have times."""
    columns: dict[CaseId, list[Time]] = {}
    outcomes: dict[CaseId, Outcome] = {}
    for one in alike:
        for outcome, time in one.timed():
            columns.setdefault(outcome.case, []).append(time)
            if outcome.direction or outcome.case not in outcomes:
                outcomes[outcome.case] = outcome
    comparisons = sum(map(len, columns.values()))
    sigmas = -statistics.NormalDist().inv_cdf(_FALSE_ALARMS / comparisons)
    on_cpu = is_on_cpu(alike[0].backend)
    lone_leader = len(alike) <= _ONE_STEADY_IS_ENOUGH and _one_leads_often(alike, columns)
    return {
        case: _standard(outcomes[case], times, on_cpu, lone_leader, sigmas, threshold)
        for case, times in columns.items()
    }


def mark_slow(alike: Sequence[Digest], threshold: float) -> list[str]:
    """Marks the slow among ranks of one model that have times. Returns notes."""
    standards = standards_of(alike, threshold)
    paths: dict[str, list[_Standing]] = {}
    for number, one in enumerate(alike):
        for path, standing in _judge_cases(number, one, standards).items():
            paths.setdefault(path, []).append(standing)
    for path, standings in paths.items():
        _judge_path(path, standings, alike, threshold)
    return list(_too_quick(standards))


def _one_leads_often(alike: Sequence[Digest], columns: dict[CaseId, list[Time]]) -> bool:
    """Whether one device is far ahead of all the others on several cases, which is no freak."""
    runners_up = {
        case: sorted(times)[1].seconds for case, times in columns.items() if len(times) > 1
    }
    leads = Counter(
        number
        for number, one in enumerate(alike)
        for outcome, time in one.timed()
        if time.seconds * _ON_THE_HOST < runners_up.get(outcome.case, 0)
    )
    return max(leads.values(), default=0) > 1


def _standard(
    outcome: Outcome,
    times: Sequence[Time],
    on_cpu: bool,
    lone_leader: bool,
    sigmas: float,
    threshold: float,
) -> Standard:
    host_memory = direction(outcome) != ON_THE_DEVICE
    least = _ON_THE_DEVICE
    if host_memory or on_cpu or times[0].many_calls:
        least = _ON_THE_HOST if len(times) < _MANY_HOSTS else _ON_MANY_HOSTS
    # The usual noise, not each rank's own: an unsteady device must not excuse itself.
    noise = statistics.median_low(time.noise for time in times)
    least = max(least, min(1 + noise, _ON_MANY_HOSTS))

    fewest = max(2, math.ceil(_HEALTHY_SHARE * len(times)))
    if lone_leader or len(times) <= _ONE_IS_ENOUGH:
        fewest = 1
    seconds = sorted(time.seconds for time in times)
    healthy = _quickest_group(seconds, fewest, min(least, _WIDEST_GROUP))
    scatter = sigmas * spread(healthy) if len(healthy) >= _FEWEST_FOR_SCATTER else 0
    limit = max(1 + threshold, least, min(math.exp(scatter), _MOST))
    return Standard(outcome, statistics.median_low(healthy), limit, host_memory, healthy, noise)


def _quickest_group(seconds: Sequence[float], fewest: int, width: float) -> Sequence[float]:
    """The sorted times up to `width` past the middle of the quickest group of at least `fewest`.

    The median of all would be a slow time once most devices are slow, and the least a freak.
    """
    start = seconds[: bisect_right(seconds, width * seconds[fewest - 1])]
    return seconds[: bisect_right(seconds, width * statistics.median_low(start))]


def _judge_cases(
    number: int, one: Digest, standards: dict[CaseId, Standard]
) -> dict[str, _Standing]:
    """Marks the rank if any one case is slow, and sums up each of its paths."""
    paths: dict[str, list[tuple[float, float, Standard]]] = {}
    slow = []
    for outcome, time in one.timed():
        standard = standards[outcome.case]
        ratio = time.seconds / standard.seconds
        paths.setdefault(outcome.case.path, []).append((ratio, time.noise, standard))
        if ratio > standard.limit:
            slow.append((ratio, standard.outcome))
    if slow:
        slow.sort(key=lambda pair: -pair[0])
        names = listed([(outcome, f" {ratio:.2f} times") for ratio, outcome in slow])
        one.mark(State.SLOW, f"it takes longer than its model's healthy devices: {names}")

    standings = {}
    for path, own in paths.items():
        ratios, noises, held_against = zip(*own, strict=True)
        standings[path] = _Standing(
            number,
            statistics.geometric_mean(ratios),
            statistics.median(noises),
            sum(standard.host_memory for standard in held_against) / len(own),
            (max(ratios), held_against[ratios.index(max(ratios))].outcome),
        )
    one.member = replace(
        one.member,
        relative_time=max(standing.ratio for standing in standings.values()),
        worst_case_time=max(standing.worst[0] for standing in standings.values()),
    )
    return standings


def _judge_path(
    path: str, standings: Sequence[_Standing], alike: Sequence[Digest], threshold: float
) -> None:
    """Marks the ranks that are a little slow on much, which no one case is steady enough to show.

    It goes by path, since a bad copy engine may sit beside good kernels.
    """
    standings = [one for one in standings if alike[one.rank].member.state is State.PASS]
    count = len(standings)
    if not count:
        return
    sigma = spread([one.ratio for one in standings])
    scatter = _PATH_SIGMAS * sigma if count >= _FEWEST_FOR_SCATTER else 0
    on_the_host = _ON_THE_HOST if count < _MANY_HOSTS else _ON_MANY_HOSTS
    # Host memory gets its share of its allowance, unless the ranks are seen to agree far better.
    # A few ranks may agree by chance, so the fewer they are, the closer they must be.
    caution = _AGREEMENT_SIGMAS * max(1, _FEWEST_FOR_SCATTER / count) ** 3
    seen = caution * sigma if count > 1 else math.inf
    for one in standings:
        host = min(on_the_host**one.host_share - 1, seen)
        if one.ratio > 1 + max(threshold, one.noise, scatter, host):
            alike[one.rank].mark(
                State.SLOW,
                f"on {path} it takes {one.ratio:.2f} times as long as its model's healthy devices; "
                f"the worst is {case_name(one.worst[1])}, {one.worst[0]:.2f} times",
            )


def _too_quick(standards: dict[CaseId, Standard]) -> Iterator[str]:
    for standard in standards.values():
        if (lead := standard.seconds / standard.healthy[0]) > max(standard.limit, _MOST):
            yield (
                f"{case_name(standard.outcome)} ran {lead:.2f} times as fast somewhere, "
                "but on too few devices to count as the healthy time"
            )
