"""What a case came to, and the result file's structure."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, field
from enum import StrEnum
from typing import Any

from dmabench.patterns.model import HOST_MEMORIES, Pattern
from dmabench.soak_record import SoakRecord

SCHEMA = 1
ON_THE_DEVICE = "on the device"


class Verdict(StrEnum):
    SKIPPED = "skipped"
    CRASHED = "crashed"
    STALLED = "stalled"
    FAIL = "fail"
    TIMEOUT = "timeout"
    PASS = "pass"


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    evidence: str
    chunk: int | None = None
    index: tuple[int, ...] | None = None
    row: int | None = None
    offset: int | None = None
    expected: int | None = None
    actual: int | None = None
    picture: str | None = None


class Submission(StrEnum):
    """Whether a time counts the host's work of issuing a path's calls."""

    HIDDEN = "hidden"
    INCLUDED = "included"


@dataclass(frozen=True)
class IncludedTiming:
    """Further samples of an engine whose submission was hidden, taken with it included."""

    seconds: float
    samples: tuple[float, ...]
    round_seconds: tuple[float, ...] = ()


@dataclass(frozen=True)
class Timing:
    seconds: float
    samples: tuple[float, ...]
    wall_seconds: float
    extrapolated: bool
    ceiling_seconds: float | None = None
    round_seconds: tuple[float, ...] = ()  # the median of each round, where there were several
    host_memory: bool = False  # on either side; other work on the host competes for it
    direction: str | None = None  # from direction_of; older files have none
    submission: Submission | None = None  # older files have none
    included: IncludedTiming | None = None  # to hold against those files


def direction_of(pattern: Pattern) -> str:
    """Which way a pattern's bytes go between the host and the device."""
    from_host, to_host = (
        side.memory in HOST_MEMORIES for side in (pattern.src or pattern.dst, pattern.dst)
    )
    if from_host == to_host:
        return "on the host" if to_host else ON_THE_DEVICE
    return "upload" if from_host else "download"


@dataclass(frozen=True)
class Activity:
    """What a profiler saw."""

    copies: int
    memsets: int
    launches: int
    bytes: int  # of the copies and memsets
    dropped: int  # records

    def __sub__(self, earlier: "Activity") -> "Activity":
        return Activity(*map(int.__sub__, astuple(self), astuple(earlier)))


@dataclass(frozen=True)
class Result:
    pattern: str
    path: str
    verdict: Verdict
    reason: str | None = None
    evidence: tuple[str, ...] = ()
    bytes: int = 0
    chunks: int = 0
    chunks_checked: int = 0
    partial: bool = False
    findings: tuple[Finding, ...] = ()
    rows: int = 0
    stack: str | None = None
    timing: Timing | None = None
    profiler: Activity | None = None
    notes: tuple[str, ...] = ()  # what a reader should know, though it leaves the verdict as it is

    @property
    def failed(self) -> bool:
        return self.verdict not in (Verdict.PASS, Verdict.SKIPPED)

    def explanation(self) -> list[str]:
        lines = [self.reason] if self.reason else []
        for finding in self.findings:
            lines.append(f"{finding.kind}: {finding.message}")
            lines += [f"  {line}" for line in (finding.picture or "").splitlines()]
        lines += [f"note: {note}" for note in self.notes]
        return lines + (self.stack or "").splitlines()


@dataclass
class Report:
    """All the cases of one command."""

    environment: dict[str, Any]
    timed: bool = False
    no_skips: bool = False
    results: list[Result] = field(default_factory=list)
    interrupted: bool = False
    soak: SoakRecord | None = None

    def counts_as_failure(self, result: Result) -> bool:
        return result.failed or (self.no_skips and result.verdict is Verdict.SKIPPED)

    def exit_status(self) -> int:
        if any(map(self.counts_as_failure, self.results)):
            return 1
        return 0 if any(result.verdict is Verdict.PASS for result in self.results) else 2

    def document(self) -> dict[str, Any]:
        return {
            "schema": SCHEMA,
            "environment": self.environment,
            "interrupted": self.interrupted,
            "results": [_entry(result, self.timed) for result in self.results],
        } | ({"soak": asdict(self.soak)} if self.soak else {})


_UNTIMED: dict[str, Sequence[float] | bool | None] = {
    "seconds": None,
    "samples": (),
    "wall_seconds": None,
    "extrapolated": False,
    "ceiling_seconds": None,
    "round_seconds": (),
    "host_memory": False,
    "direction": None,
    "submission": None,
    "included": None,
}


def _entry(result: Result, timed: bool) -> dict[str, Any]:
    entry = asdict(result)
    entry["findings"] = [
        {key: value for key, value in finding.items() if value is not None}
        for finding in entry["findings"]
    ]
    if not result.profiler:
        del entry["profiler"]
    timing = entry.pop("timing")
    return entry | (timing or _UNTIMED) if timed else entry
