"""Judges a cluster from its ranks' result files."""

import os
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from pathlib import Path

import msgspec

from dmabench.analysis.noise import Noise, spread
from dmabench.errors import InputError
from dmabench.launcher import Rank
from dmabench.results import Report, Verdict
from dmabench.stored.result_files import Document, read_document
from dmabench.stored.size_limit import TooLargeError

DEFAULT_SLOW = 0.1
MAX_RANKS = 1_000_000
VERSIONS = ("backend", "driver", "system", "runtime", "dmabench")
_SIGMAS, _FEWEST_FOR_SCATTER = 4, 16  # a large fleet has far-out ranks by chance
_FILES_PER_PROCESS = 250
_MAX_PROCESSES = 16
_SAME_JOB_SECONDS = 3600  # between starts, where the launcher names no job

Case = tuple[str, str, int]  # a pattern, a path and the payload's bytes


class State(StrEnum):
    MISSING = "missing"
    UNFINISHED = "unfinished"
    FAILED = "failed"
    SLOW = "slow"
    PASS = "pass"


@dataclass(frozen=True)
class Member:
    rank: int | None  # None for a file that does not say
    state: State
    reason: str = ""
    file: str = ""
    host: str = ""
    model: str = ""
    device: int | None = None
    relative_time: float | None = None  # against its model's median, on its worst path


@dataclass(frozen=True)
class Fleet:
    expected: int
    members: list[Member]  # by rank
    versions: dict[str, dict[str, list[int | None]]]  # those that differ: each value's ranks
    notes: list[str]

    @property
    def passed(self) -> bool:
        return all(member.state is State.PASS for member in self.members)


@dataclass
class _Digest:
    """What is kept of a file: 10,000 whole ones would not fit in memory."""

    member: Member
    place: Rank | None = None
    started: float = 0  # in seconds since 1970
    bus_id: str = ""
    passes: int = 0
    warnings: Sequence[str] = ()
    versions: dict[str, str] = field(default_factory=dict)
    times: dict[Case, tuple[float, float]] = field(default_factory=dict)  # with the uncertainty


def result_files(places: Sequence[Path]) -> list[Path]:
    for place in places:
        if not place.exists():
            raise InputError(f"{place}: there is no such file or folder")
    found = (sorted(place.glob("*.json")) if place.is_dir() else [place] for place in places)
    named = {file.resolve(): file for files in found for file in files}
    return [file for file in named.values() if not _is_summary(file)]


def _is_summary(file: Path) -> bool:
    """What `fleet --json` wrote earlier may lie among the ranks' files."""
    if not file.is_file():
        return False  # a pipe can be read only once
    with suppress(OSError), file.open("rb") as content:
        return content.read(16).startswith(b'{\n "fleet":')
    return False


def judge_fleet(files: Sequence[Path], expected: int | None, slow: float = DEFAULT_SLOW) -> Fleet:
    digests, notes = _of_the_newest_job(_digests(files))
    expected = expected or max((one.place.ranks or 0 for one in digests if one.place), default=0)
    if not 0 < expected <= MAX_RANKS:
        raise InputError("no file says how many ranks there were; give --expect")
    _mark_untested_gpus(digests)
    notes += _mark_slow(digests, slow)
    notes += _oddities(digests, expected)
    members = [one.member for one in digests]
    absent = sorted(set(range(expected)) - {member.rank for member in members})
    members += [Member(rank, State.MISSING, "it wrote no file") for rank in absent]
    members.sort(key=lambda member: (member.rank is None, member.rank or 0))
    return Fleet(expected, members, _differing_versions(digests), notes)


def _digests(files: Sequence[Path]) -> list[_Digest]:
    processes = min(len(files) // _FILES_PER_PROCESS, len(os.sched_getaffinity(0)), _MAX_PROCESSES)
    if processes < 2:
        return list(map(_digest, files))
    with ProcessPoolExecutor(processes) as pool:
        return list(pool.map(_digest, files, chunksize=50))


def _digest(file: Path) -> _Digest:
    in_name = re.search(r"(\d{1,9})$", file.stem)
    member = Member(int(in_name[1]) if in_name else None, State.FAILED, file=str(file))
    try:
        document = read_document(file)
        facts = document.environment
        place = msgspec.convert(facts.get("launcher"), Rank | None)
        started = msgspec.convert(facts.get("started"), datetime | None)
        device = msgspec.convert(facts.get("device_index"), int | None)
    except TooLargeError:
        raise
    except (InputError, msgspec.ValidationError) as error:
        return _Digest(replace(member, reason=str(error)))
    passed = [entry for entry in document.results if entry.verdict is Verdict.PASS]
    state, reason = _state(document, len(passed))
    model = f"{facts.get('device')} ({facts.get('backend')})" if "device" in facts else ""
    member = replace(member, state=state, reason=reason, model=model, device=device)
    timed = [entry.result() for entry in passed if entry.seconds]
    noise = Noise(timed)
    return _Digest(
        replace(member, rank=place.rank, host=place.host) if place else member,
        place,
        started.timestamp() if started else 0,
        str(facts.get("bus_id") or ""),
        0 if document.soak else len(passed),  # a soak picks its cases at random
        document.soak.warnings if document.soak else (),
        {key: str(facts[key]) for key in VERSIONS if key in facts},
        {
            (one.pattern, one.path, one.bytes): (one.timing.seconds, noise.of(one))
            for one in timed
            if one.timing
        },
    )


def _state(document: Document, passes: int) -> tuple[State, str]:
    report = Report({}, no_skips=bool(document.environment.get("no_skips")))
    unusual = (entry.result() for entry in document.results if entry.verdict is not Verdict.PASS)
    wrong = list(filter(report.counts_as_failure, unusual))
    if wrong:
        first = wrong[0]
        words = [f"{first.pattern} on {first.path}", first.verdict, *first.explanation()[:1]]
        return State.FAILED, ": ".join(words) + f" (and {len(wrong) - 1:,} more)" * (len(wrong) > 1)
    if error := document.environment.get("error"):
        return State.FAILED, str(error)
    if document.interrupted:
        return State.UNFINISHED, "it was killed or stopped, or is still running"
    return (State.PASS, "") if passes else (State.FAILED, "nothing ran")


def _of_the_newest_job(digests: list[_Digest]) -> tuple[list[_Digest], list[str]]:
    """Or a node that is dead today would pass on the file that it wrote last week."""
    ranked = [(one.started, one.place.job or "") for one in digests if one.place]
    started, job = max(ranked, default=(0, ""))

    def is_current(one: _Digest) -> bool:
        if one.place and job and one.place.job:
            return one.place.job == job
        return not one.place or started - one.started < _SAME_JOB_SECONDS

    kept = list(filter(is_current, digests))
    stale = len(digests) - len(kept)
    return kept, [f"passed over {stale:,} of the files, which are of earlier jobs"] * bool(stale)


def _mark_untested_gpus(digests: Sequence[_Digest]) -> None:
    """A rank may pass on another's GPU; or on the processor, if its own GPU has vanished."""
    has_gpus = any(one.versions.get("backend", "cpu") != "cpu" for one in digests)
    ranks = Counter(one.member.rank for one in digests)
    gpus = Counter((one.member.host, one.bus_id) for one in digests)
    for one in digests:
        if one.member.state is not State.PASS:
            continue
        if one.member.rank is not None and ranks[one.member.rank] > 1:
            reason = "several files are of this rank; give each run a folder of its own"
        elif has_gpus and one.versions.get("backend") == "cpu":
            reason = "it ran on the cpu backend, and other ranks on a GPU"
        elif one.place and one.bus_id and gpus[one.member.host, one.bus_id] > 1:
            reason = f"it shared the GPU at {one.bus_id} with another rank"
        else:
            continue
        one.member = replace(one.member, state=State.FAILED, reason=reason)


def _mark_slow(digests: Sequence[_Digest], slow: float) -> list[str]:
    models: dict[str, list[_Digest]] = {}
    for one in digests:
        if one.times and one.member.state is State.PASS:
            models.setdefault(one.member.model, []).append(one)
    for alike in models.values():
        if len(alike) > 1:
            _mark_slow_among(alike, slow)
    alone = (model for model, alike in models.items() if len(alike) == 1)
    return [f"{model} has no other to be timed against" for model in alone]


def _mark_slow_among(alike: Sequence[_Digest], slow: float) -> None:
    """By path, since a bad copy engine may sit beside good kernels."""
    seconds: dict[Case, list[float]] = {}
    for one in alike:
        for case, (taken, _) in one.times.items():
            seconds.setdefault(case, []).append(taken)
    medians = {case: statistics.median_low(taken) for case, taken in seconds.items()}
    for path in dict.fromkeys(case[1] for case in medians):
        standings = [(one, found) for one in alike if (found := _standing(one, path, medians))]
        ratios = [ratio for _, (ratio, _) in standings]
        scatter = _SIGMAS * spread(ratios) if len(ratios) >= _FEWEST_FOR_SCATTER else 0
        for one, (ratio, noise) in standings:
            member = replace(one.member, relative_time=max(ratio, one.member.relative_time or 0))
            if ratio > 1 + max(slow, noise, scatter) and member.state is State.PASS:
                reason = f"on {path} it takes {ratio:.2f} times as long as its model's median"
                member = replace(member, state=State.SLOW, reason=reason)
            one.member = member


def _standing(one: _Digest, path: str, medians: dict[Case, float]) -> tuple[float, float] | None:
    """Its time against the medians, and the usual uncertainty of its cases."""
    own = [(case, *timed) for case, timed in one.times.items() if case[1] == path]
    if not own:
        return None
    ratio = statistics.geometric_mean(taken / medians[case] for case, taken, _ in own)
    return ratio, statistics.median(noise for _, _, noise in own)


def _oddities(digests: Sequence[_Digest], expected: int) -> Iterator[str]:
    good = [one for one in digests if one.member.state is State.PASS]
    usual = statistics.mode(one.passes for one in good) if good else 0
    for one in digests:
        who = f"rank {one.member.rank}" if one.member.rank is not None else one.member.file
        yield from (f"{who}: {warning}" for warning in one.warnings)
        if one.member.state is State.PASS and 0 < one.passes < usual:
            yield f"{who} passed {one.passes:,} cases, and most ranks {usual:,}"
        if one.member.rank is None or one.member.rank >= expected:
            yield f"{who} is not one of the {expected:,} ranks expected"


def _differing_versions(digests: Sequence[_Digest]) -> dict[str, dict[str, list[int | None]]]:
    versions: dict[str, dict[str, list[int | None]]] = {key: {} for key in VERSIONS}
    for one in digests:
        for key, value in one.versions.items():
            versions[key].setdefault(value, []).append(one.member.rank)
    return {key: ranks for key, ranks in versions.items() if len(ranks) > 1}
