"""One rank of a fleet: its standing, and what is kept of its result file."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from itertools import repeat
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import msgspec

from dmabench.analysis.facts import host_of
from dmabench.analysis.noise import Noise, makes_many_calls, undisturbed
from dmabench.analysis.submission import submission_of, with_submission_included
from dmabench.errors import InputError
from dmabench.ranks import Rank
from dmabench.results import Environment, Report, Result, Submission, Verdict
from dmabench.results.entries import Entry
from dmabench.results.files import Document, read_document
from dmabench.results.size_limit import TooLargeError

VERSIONS = ("backend", "driver", "system", "vbios", "runtime", "dmabench")  # fields of Environment
_NEEDED_FACTS = {"launcher", "started", "device_index"}  # to tell whose file it is, and of what job

_EntryFacts = tuple[str, str, int, Verdict, str | None, bool, str | None, Submission | None]
_facts_of = attrgetter(
    "pattern", "variant", "bytes", "verdict", "reason", "host_memory", "direction", "submission"
)


class State(StrEnum):
    """What became of one rank."""

    MISSING = "missing"
    UNFINISHED = "unfinished"
    FAILED = "failed"
    SLOW = "slow"
    PASS = "pass"


@dataclass(frozen=True)
class Member:
    """One rank of a fleet as it is reported: where it ran, its state, and the reason."""

    rank: int | None  # None for a file that does not say
    state: State
    reason: str = ""
    file: str = ""
    host: str = ""
    model: str = ""
    device: int | None = None
    # Both are against the healthy devices of its model.
    relative_time: float | None = None  # on its worst path
    worst_case_time: float | None = None
    baseline_time: float | None = None  # on its worst case, against those of the baseline


class CaseId(NamedTuple):
    """The identity of a case, by which it is matched between ranks' files."""

    pattern: str
    path: str  # with its parameters
    occurrence: int  # among the cases with those names
    bytes: int

    @property
    def name(self) -> tuple[str, str, int]:
        """The case less its payload, which a skipped one may not say."""
        return self.pattern, self.path, self.occurrence


class Outcome(NamedTuple):
    """What a case came to on one rank, apart from its time."""

    case: CaseId
    passed: bool
    skip_reason: str | None
    timed: bool
    host_memory: bool
    direction: str | None
    submission: Submission | None = None


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The outcomes in one file. Ranks with equal ones share an object, which is judged once."""

    cases: tuple[Outcome, ...] = ()


PlainTime = tuple[float, float, bool]  # a Time; plain tuples pickle quickest


class Time(NamedTuple):
    """One case's time on one rank, with its noise."""

    seconds: float
    noise: float  # as a share
    many_calls: bool


@dataclass
class Digest:
    """The part of a rank's file that `fleet` needs. 10,000 whole files would not fit in memory."""

    member: Member
    place: Rank | None = None
    started: float | None = None  # in seconds since 1970; 0 if it does not say, None if unreadable
    backend: str | None = None
    bus_id: str = ""
    uuid: str = ""
    is_soak: bool = False
    is_of_a_node: bool = False  # as a file of `accept` is
    fuzz_seed: int | None = None
    warnings: Sequence[str] = ()
    versions: dict[str, str] = field(default_factory=dict)
    outcomes: Outcomes = Outcomes()
    times: Sequence[PlainTime] = ()  # of each timed outcome
    included_times: dict[int, PlainTime] = field(default_factory=dict)  # by place in `times`

    @property
    def stood_aside(self) -> bool:
        """Whether it only took the verdict of another rank of its node."""
        return self.is_of_a_node and not self.member.model

    def timed(self) -> Iterator[tuple[Outcome, Time]]:
        outcomes = (outcome for outcome in self.outcomes.cases if outcome.timed)
        return zip(outcomes, map(Time._make, self.times), strict=True)

    def mark(self, state: State, reason: str) -> None:
        """Gives it that state, and adds to the reasons that it has."""
        reasons = "; ".join(filter(None, [reason, self.member.reason]))
        self.member = replace(self.member, state=state, reason=reasons)


def digest_of(file: Path) -> Digest:
    in_name = re.search(r"(\d{1,9})$", file.stem)
    member = Member(int(in_name[1]) if in_name else None, State.FAILED, file=str(file))
    try:
        document = read_document(file)
        facts = document.environment()
        if unreadable := _NEEDED_FACTS.intersection(facts.unreadable_keys()):
            raise InputError(f"{file}: its environment's `{min(unreadable)}` has the wrong type")
        started = msgspec.convert(facts.started, datetime | None)
    except TooLargeError:
        raise
    except (InputError, msgspec.ValidationError) as error:
        return Digest(replace(member, reason=str(error)))
    state, reason = _state(document, facts)
    place, model = facts.launcher, f"{facts.device} ({facts.backend})" if facts.device else ""
    member = replace(member, state=state, reason=reason, model=model, device=facts.device_index)
    entries = [entry for entry in document.results if not entry.narrowing]  # each rank's own choice
    is_soak = document.soak is not None
    if is_soak:  # which runs its cases in an order of its own
        entries.sort(key=attrgetter("pattern", "variant"))
    timed = tuple(place for place, entry in enumerate(entries) if _is_comparable(entry))
    times, included_times = _times([entries[place] for place in timed])
    return Digest(
        replace(member, rank=place.rank if place else member.rank, host=host_of(facts) or ""),
        place,
        started.timestamp() if started else 0,
        backend=facts.backend,
        bus_id=facts.bus_id or "",
        uuid=facts.uuid or "",
        is_soak=is_soak,
        is_of_a_node=document.fitness is not None,
        fuzz_seed=None if is_soak else facts.seed,
        warnings=document.soak.warnings if document.soak else (),
        versions={key: version for key in VERSIONS if (version := getattr(facts, key))},
        outcomes=_outcomes(tuple(map(_facts_of, entries)), timed, is_soak),
        times=times,
        included_times=included_times,
    )


def _is_comparable(entry: Entry) -> bool:
    return bool(entry.seconds and entry.is_timed and (not entry.link or entry.link.has_steady_time))


def _state(document: Document, facts: Environment) -> tuple[State, str]:
    report = Report(facts, no_skips=bool(facts.no_skips))
    unusual = [entry.result() for entry in document.results if entry.verdict is not Verdict.PASS]
    if wrong := list(filter(report.counts_as_failure, unusual)):
        first = wrong[0]
        words = [f"{first.pattern} on {first.variant}", first.verdict, *first.explanation()[:1]]
        more = f" (and {len(wrong) - 1:,} more)" if len(wrong) > 1 else ""
        return State.FAILED, ": ".join(words) + more
    if facts.error:
        return State.FAILED, facts.error
    if document.interrupted:
        return State.UNFINISHED, "it was killed or stopped, or is still running"
    if sum(one.verdict is Verdict.SKIPPED for one in unusual) == len(document.results):
        return State.FAILED, "nothing ran"
    return State.PASS, ""


@lru_cache(maxsize=16)
def _outcomes(entries: tuple[_EntryFacts, ...], timed: tuple[int, ...], is_soak: bool) -> Outcomes:
    """`timed` are places in `entries`. Most files of a fleet give the same arguments."""
    are_timed = map(set(timed).__contains__, range(len(entries)))
    # A soak lists one case again for each verdict that it has had.
    occurrences = repeat(0) if is_soak else _occurrences(entries)
    return Outcomes(tuple(map(_outcome, entries, are_timed, occurrences)))


def _occurrences(entries: Iterable[_EntryFacts]) -> Iterator[int]:
    seen: Counter[tuple[str, str]] = Counter()
    for facts in entries:
        yield seen[facts[:2]]
        seen[facts[:2]] += 1


@lru_cache(maxsize=1 << 14)
def _outcome(facts: _EntryFacts, timed: bool, occurrence: int) -> Outcome:
    pattern, path, size_bytes, verdict, reason, host_memory, direction, recorded = facts
    case = CaseId(pattern, path, occurrence, size_bytes)
    skip_reason = (reason or "no reason given") if verdict is Verdict.SKIPPED else None
    passed, submission = verdict is Verdict.PASS, submission_of(path, recorded)
    return Outcome(case, passed, skip_reason, timed, host_memory, direction, submission)


def share_outcomes(digests: Iterable[Digest]) -> Iterator[Digest]:
    """Makes equal outcomes one object again, after they have come from several processes."""
    of_cases: dict[Outcome, Outcome] = {}
    of_files: dict[tuple[Outcome, ...], Outcomes] = {}
    last = same = Outcomes()
    for one in digests:
        if one.outcomes is not last:
            last = one.outcomes
            cases = tuple(map(of_cases.setdefault, last.cases, last.cases))
            same = of_files.setdefault(cases, Outcomes(cases))
        one.outcomes = same
        yield one


def _times(entries: Sequence[Entry]) -> tuple[list[PlainTime], dict[int, PlainTime]]:
    """Each entry's time; and by place, the `included` time of those that have one."""
    results = [undisturbed(entry.result()) for entry in entries]
    noise = Noise(results)

    def time_of(result: Result) -> PlainTime:
        assert result.timing
        return result.timing.seconds, noise.of(result), makes_many_calls(result)

    included = {
        place: time_of(undisturbed(other))
        for place, (entry, result) in enumerate(zip(entries, results, strict=True))
        if entry.included and (other := with_submission_included(result)) is not result
    }
    return list(map(time_of, results)), included
