"""Fleets that scatter as healthy ones do, for tests to plant faults in."""

import math
import random

from support import BUILT_IN, entry, result_file

from dmabench.analysis.members import CaseId, Digest, Member, Outcome, Outcomes, State
from dmabench.analysis.slowness import mark_slow
from dmabench.patterns.catalogue import workloads
from dmabench.patterns.model import uses_host_memory

NAMES = [pattern.name for pattern in workloads()]
ON_HOST = [name for name in NAMES if uses_host_memory(BUILT_IN[name])]
SHAPES = {
    "normal in time": lambda step: 1 + step,
    "normal in speed": lambda step: 1 / (1 + step),
    "lognormal": math.exp,
}


def scattered(ranks, seed=0, shape="lognormal", by_rank=False, names=NAMES):
    """Each rank's time by case: 1% on the device, and 6% on host memory."""
    chance, fleet = random.Random(seed), []
    for _ in range(ranks):
        own = [chance.gauss(0, 1), chance.gauss(0, 1)]
        times = {}
        for name in names:
            step = own[name in ON_HOST] if by_rank else chance.gauss(0, 1)
            times[name] = 1e-3 * SHAPES[shape](step * (0.06 if name in ON_HOST else 0.01))
        fleet.append(times)
    return fleet


def digests_of(fleet, many_calls=False, ranks_on_a_host=1):
    """With no files between, so that a test can afford many large fleets."""
    cases = (
        Outcome(CaseId(name, "fused", 0, 1), True, None, True, name in ON_HOST, None)
        for name in fleet[0]
    )
    outcomes, digests = Outcomes(tuple(cases)), []
    for rank, own in enumerate(fleet):
        times = [
            (seconds, 0.18 if many_calls or name in ON_HOST else 0.01, many_calls)
            for name, seconds in own.items()
        ]
        member = Member(rank, State.PASS, host=f"node{rank // ranks_on_a_host}")
        digests.append(Digest(member, outcomes=outcomes, times=times))
    return digests


def slow_ranks(fleet, threshold=0.1, many_calls=False):
    digests = digests_of(fleet, many_calls)
    mark_slow(digests, threshold)
    return [one.member.rank for one in digests if one.member.state is State.SLOW]


def entries_of(times):
    return [entry(name, seconds=s, host_memory=name in ON_HOST) for name, s in times.items()]


def write_rank(folder, rank, entries=None, job="7", name=None, **facts):
    place = {"host": f"node{rank // 2}", "rank": rank, "ranks": 6, "local_rank": 0, "job": job}
    entries = [entry(seconds=1)] if entries is None else entries
    return result_file(
        folder / f"{name or rank}.json",
        entries,
        **{"launcher": place, "started": f"2026-01-0{job or 7}T00:00:00+00:00"} | facts,
    )
