"""Judges a cluster from its ranks' result files."""

import os
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from dmabench.analysis.baseline import mark_lost, mark_slower
from dmabench.analysis.case_names import listed
from dmabench.analysis.coverage import mark_incomplete
from dmabench.analysis.folders import files_at
from dmabench.analysis.members import (
    VERSIONS,
    CaseId,
    Digest,
    Member,
    Outcome,
    State,
    digest_of,
    share_outcomes,
)
from dmabench.analysis.slowness import mark_slow
from dmabench.analysis.submission import are_mixed
from dmabench.backends import is_gpu, is_on_cpu
from dmabench.errors import InputError
from dmabench.results import Submission
from dmabench.units import counted

DEFAULT_SLOW = 0.1
MAX_RANKS = 1_000_000
_FILES_PER_PROCESS = 250
_MAX_PROCESSES = 16
_HOUR_SECONDS, _DAY_SECONDS = 3600, 86_400


@dataclass(frozen=True)
class Fleet:
    """The judgement on a cluster job: each rank's state, and what differs between the ranks."""

    expected: int
    members: list[Member]  # by rank
    versions: dict[str, dict[str, list[int | None]]]  # those that differ: each value's ranks
    notes: list[str]
    baseline: str | None = None  # the file or folder that the ranks were held against
    earlier_files: int = 0  # of other jobs

    @property
    def passed(self) -> bool:
        return all(member.state is State.PASS for member in self.members)


def judge_fleet(
    files: Sequence[Path],
    expected: int | None,
    slow: float = DEFAULT_SLOW,
    baseline: Path | None = None,
) -> Fleet:
    digests, earlier = _of_the_newest_job(_with_nodes_numbered(_digests(files)))
    expected = expected or max((one.place.ranks or 0 for one in digests if one.place), default=0)
    if not 0 < expected <= MAX_RANKS:
        raise InputError("no file says how many ranks there were; give --expect")
    stale = list(_stale_members(earlier, digests, expected))
    notes = []
    if passed_over := len(earlier) - len(stale):
        notes.append(f"passed over {passed_over:,} of the files, which are of earlier jobs")
    _mark_untested_gpus(digests)
    notes += _judge_by_model(digests, slow, bool(baseline))
    if baseline:
        notes += _judge_by_baseline(digests, baseline, slow)
    notes += _oddities(digests, expected)
    members = [one.member for one in digests] + stale
    absent = sorted(set(range(expected)) - {member.rank for member in members})
    members += [Member(rank, State.MISSING, "it wrote no file") for rank in absent]
    members.sort(key=lambda member: (member.rank is None, member.rank or 0))
    versions = _differing_versions(digests)
    held_against = str(baseline) if baseline else None
    return Fleet(expected, members, versions, notes, held_against, len(earlier))


def _digests(files: Sequence[Path]) -> list[Digest]:
    processes = min(len(files) // _FILES_PER_PROCESS, len(os.sched_getaffinity(0)), _MAX_PROCESSES)
    if processes < 2:
        return list(share_outcomes(map(digest_of, files)))
    with ProcessPoolExecutor(processes) as pool:
        return list(share_outcomes(pool.map(digest_of, files, chunksize=50)))


def _with_nodes_numbered(digests: list[Digest]) -> list[Digest]:
    """Gives ranks to the files that `accept` wrote with no launcher, in their hosts' order."""
    nodes = [one for one in digests if one.is_of_a_node and not one.place]
    ranks = {host: rank for rank, host in enumerate(sorted({one.member.host for one in nodes}))}
    for one in nodes:
        one.member = replace(one.member, rank=ranks[one.member.host])
    return digests


def _of_the_newest_job(digests: Sequence[Digest]) -> tuple[list[Digest], list[Digest]]:
    """The newest job's files, and the rest. A dead node must not pass on last week's file."""
    launched = [(one.started or 0, one.place.job or "") for one in digests if one.place]
    started, job = max(launched or [(one.started or 0, "") for one in digests], default=(0, ""))
    # With no launcher, the nodes may have been tried one after another.
    same_job_seconds = _HOUR_SECONDS if launched else _DAY_SECONDS

    def is_current(one: Digest) -> bool:
        if one.place and job and one.place.job:
            return one.place.job == job
        return one.started is None or started - one.started < same_job_seconds

    return list(filter(is_current, digests)), [one for one in digests if not is_current(one)]


def _stale_members(
    earlier: Sequence[Digest], current: Sequence[Digest], expected: int
) -> Iterator[Member]:
    """Old files with no launcher's data. Each counts, unless its rank has written a new one."""
    newest = max((one.started or 0 for one in current), default=0)
    renewed = {one.member.rank for one in current} - {None}
    for one in earlier:
        if one.place or one.member.rank in renewed:
            continue
        age = "does not say when it ran"
        if one.started:
            seconds = newest - one.started
            days, hours = seconds / _DAY_SECONDS, seconds / _HOUR_SECONDS
            span = f"{days:,.0f} days" if days >= 2 else f"{hours:.1f} hours"
            age = f"is {span} older than the newest"
        is_expected = one.member.rank is not None and one.member.rank < expected
        state = State.MISSING if is_expected else State.FAILED
        yield replace(one.member, state=state, reason=f"{one.member.file} is stale: it {age}")


def _mark_untested_gpus(digests: Sequence[Digest]) -> None:
    """A rank may pass on another's GPU; or on the processor, if its own GPU has vanished."""
    has_gpus = any(is_gpu(one.backend) for one in digests)
    ranks = Counter(one.member.rank for one in digests)
    uuids = Counter((one.member.host, one.uuid) for one in digests)
    buses = Counter((one.member.host, one.bus_id) for one in digests)
    # Slices of one GPU share its bus id, so that counts only where a file has no UUID.
    unsure = {(one.member.host, one.bus_id) for one in digests if one.bus_id and not one.uuid}
    for one in digests:
        if one.member.state is not State.PASS:
            continue
        if one.member.rank is not None and ranks[one.member.rank] > 1:
            reason = "several files are of this rank; give each run a folder of its own"
        elif has_gpus and is_on_cpu(one.backend):
            reason = "it ran on the cpu backend, and other ranks on a GPU"
        elif one.place and one.uuid and uuids[one.member.host, one.uuid] > 1:
            reason = f"it shared the GPU {one.uuid} with another rank"
        elif one.place and (bus := (one.member.host, one.bus_id)) in unsure and buses[bus] > 1:
            reason = f"it shared the GPU at {one.bus_id} with another rank"
        else:
            continue
        one.mark(State.FAILED, reason)


def _by_model(digests: Iterable[Digest]) -> dict[str, list[Digest]]:
    models: dict[str, list[Digest]] = {}
    for one in digests:
        models.setdefault(one.member.model, []).append(one)
    return models


def _judge_by_model(digests: Sequence[Digest], slow: float, has_baseline: bool) -> list[str]:
    notes = []
    for model, alike in _by_model(one for one in digests if one.member.state is State.PASS).items():
        timed = [one for one in alike if one.times]
        if len(timed) > 1:
            notes += _use_like_times(timed)
            notes += mark_slow(timed, slow)
        elif timed and not has_baseline:
            notes.append(f"only one rank has times on {model}, so its speed was not judged")
        mark_incomplete(alike)
    return notes


def _judge_by_baseline(digests: Sequence[Digest], place: Path, slow: float) -> list[str]:
    """Refuses a baseline that says nothing about these ranks, since they would all pass."""
    earlier = _read_baseline(place, digests)
    unreadable = (one.member.reason for one in earlier if one.started is None)
    notes = [f"left out of the baseline: {reason}" for reason in unreadable]
    models = _by_model(earlier)
    passed = (one for one in digests if one.member.state in (State.PASS, State.SLOW))
    sound = [one for one in passed if not one.stood_aside]
    judged = False
    for model, alike in _by_model(sound).items():
        if model not in models:
            notes.append(f"the baseline has no run on {model}, so it judged none of those ranks")
            continue
        timed, timed_then = ([one for one in side if one.times] for side in (alike, models[model]))
        if timed and timed_then:
            notes += _use_like_times(timed + timed_then)
            notes += mark_slower(timed, timed_then, slow)
        elif timed:
            notes.append(f"the baseline has no times on {model}")
        shares_cases = mark_lost(alike, models[model])
        has_verdict = (
            one.member.baseline_time or one.member.state is State.FAILED for one in timed
        )
        judged |= any(has_verdict) if timed else shares_cases
        notes += _changed_versions(alike, models[model])
    if sound and not judged:
        wanted = "timed" if any(one.times for one in sound) else "passed"
        raise InputError(
            f"--baseline {place}: {wanted} none of these ranks' cases on "
            f"{' or '.join(_by_model(sound))}"
        )
    return list(dict.fromkeys(notes))


def _read_baseline(place: Path, digests: Sequence[Digest]) -> list[Digest]:
    files = files_at(place)
    own = {Path(one.member.file).resolve() for one in digests}
    if both := [file for file in files if file.resolve() in own]:
        raise InputError(f"--baseline {place}: {both[0]} is also among the ranks' files")
    earlier = _digests(files)
    if all(one.started is None for one in earlier):
        raise InputError(f"--baseline {earlier[0].member.reason}")
    return earlier


def _changed_versions(alike: Sequence[Digest], earlier: Sequence[Digest]) -> Iterator[str]:
    for key in VERSIONS:
        now, then = (
            ", ".join(sorted({one.versions[key] for one in side if key in one.versions}))
            for side in (alike, earlier)
        )
        if now and then and now != then:
            yield f"{key} is {now}, and was {then} in the baseline"


def _use_like_times(alike: Sequence[Digest]) -> list[str]:
    """Where only some ranks hid a case's submission, those take their `included` time instead.

    Returns a note if some had none, and so are still compared with times taken another way.
    """
    ways: dict[CaseId, set[Submission | None]] = {}
    for outcomes in {one.outcomes for one in alike}:
        for outcome in outcomes.cases:
            if outcome.timed:
                ways.setdefault(outcome.case, set()).add(outcome.submission)
    mixed = {case for case, seen in ways.items() if are_mixed(seen)}
    if not mixed:
        return []
    unlike: dict[CaseId, Outcome] = {}
    for one in alike:
        times = list(one.times)
        for place, outcome in enumerate(own for own in one.outcomes.cases if own.timed):
            if outcome.case in mixed and outcome.submission is Submission.HIDDEN:
                if place in one.included_times:
                    times[place] = one.included_times[place]
                else:
                    unlike[outcome.case] = outcome
        one.times = times
    if not unlike:
        return []
    names = listed([(outcome, "") for outcome in unlike.values()])
    return [f"submission was hidden on some ranks and included on others, in {names}"]


def _oddities(digests: Sequence[Digest], expected: int) -> Iterator[str]:
    def is_counted(one: Digest) -> bool:
        # A soak picks its cases at random.
        return one.member.state is State.PASS and not (one.is_soak or one.stood_aside)

    good = [one.outcomes for one in digests if is_counted(one)]
    passes = {outcomes: sum(one.passed for one in outcomes.cases) for outcomes in set(good)}
    usual = statistics.mode(map(passes.__getitem__, good)) if good else 0
    for one in digests:
        who = f"rank {one.member.rank}" if one.member.rank is not None else one.member.file
        yield from (f"{who}: {warning}" for warning in one.warnings)
        if is_counted(one) and passes[one.outcomes] != usual:
            yield f"{who} passed {passes[one.outcomes]:,} cases, and most ranks {usual:,}"
        if one.member.rank is None or one.member.rank >= expected:
            yield f"{who} is not among the {counted(expected, 'rank')} expected"


def _differing_versions(digests: Sequence[Digest]) -> dict[str, dict[str, list[int | None]]]:
    versions: dict[str, dict[str, list[int | None]]] = {key: {} for key in VERSIONS}
    for one in digests:
        for key, value in one.versions.items():
            versions[key].setdefault(value, []).append(one.member.rank)
    return {key: ranks for key, ranks in versions.items() if len(ranks) > 1}
