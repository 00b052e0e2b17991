"""The result of one case, which is one pattern run on one path."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field, replace
from enum import StrEnum
from typing import Annotated

import msgspec

from dmabench.results.link import Link
from dmabench.results.timing import SHORTEST_SECONDS, Timing

Count = Annotated[int, msgspec.Meta(ge=0, le=(1 << 63) - 1)]  # checked on reading
TOO_SLOW = "too-slow"  # the one finding that leaves a case its times, since its data was right


def variant_name(path: str, params: Mapping[str, str]) -> str:
    """A path with its parameters, such as `mine[step=64]`. Cases are shown and matched by it."""
    if not params:
        return path
    return f"{path}[{','.join(f'{name}={params[name]}' for name in sorted(params))}]"


class Verdict(StrEnum):
    """How a case ended."""

    SKIPPED = "skipped"
    CRASHED = "crashed"
    STALLED = "stalled"
    FAIL = "fail"
    TIMEOUT = "timeout"
    PASS = "pass"


@dataclass(frozen=True)
class Finding:
    """One thing that a check found wrong, and where. `evidence` names the check."""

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


@dataclass(frozen=True)
class Activity:
    """The copies, memsets and kernel launches that a profiler saw during a case."""

    copies: int
    memsets: int
    launches: int
    bytes: int  # of the copies and memsets
    dropped: int  # records

    def __sub__(self, earlier: "Activity") -> "Activity":
        return Activity(*map(int.__sub__, astuple(self), astuple(earlier)))


@dataclass(frozen=True)
class Result:
    """What one case came to: its verdict, the reasons for it, and its times if it has any."""

    pattern: str
    path: str
    verdict: Verdict
    reason: str | None = None
    evidence: tuple[str, ...] = ()
    bytes: Count = 0
    chunks: Count = 0
    chunks_checked: Count = 0
    partial: bool = False  # only the first and last chunks were issued
    findings: tuple[Finding, ...] = ()
    rows: Count = 0  # of the ledger, which has one for each call
    stack: str | None = None
    timing: Timing | None = None
    profiler: Activity | None = None
    notes: tuple[str, ...] = ()  # what a reader should know, though it leaves the verdict as it is
    params: dict[str, str] = field(default_factory=dict, hash=False)  # the engine's
    known: bool = False  # it had this failing verdict in the file that --known names
    vendor_fault: str | None = None  # the name of the known driver fault that made it fail
    narrowing: bool = False  # --sweep chose its size from the times, so other runs may not have it
    link: Link | None = None  # in a link test

    @property
    def variant(self) -> str:
        return variant_name(self.path, self.params)

    @property
    def failed(self) -> bool:
        return self.verdict not in (Verdict.PASS, Verdict.SKIPPED)

    @property
    def gbps(self) -> float | None:
        if not (self.timing and self.bytes):
            return None
        return self.bytes / max(self.timing.seconds, SHORTEST_SECONDS) / 1e9

    def failing(self, finding: Finding) -> "Result":
        """With one more finding, which fails it."""
        return replace(self, verdict=Verdict.FAIL, findings=(*self.findings, finding))

    def held_to(self, min_gbps: float | None) -> "Result":
        """Failed as too slow, if it was timed below its pattern's least speed."""
        if min_gbps is None or self.gbps is None or self.gbps >= min_gbps:
            return self
        message = f"{self.gbps:.4g} GB/s is below {min_gbps:.4g}, which is its pattern's min_gbps"
        return self.failing(Finding(TOO_SLOW, message, "timer"))

    def explanation(self) -> list[str]:
        lines = [self.reason] if self.reason else []
        for finding in self.findings:
            lines.append(f"{finding.kind}: {finding.message}")
            lines += [f"  {line}" for line in (finding.picture or "").splitlines()]
        lines += [f"note: {note}" for note in self.notes]
        return lines + (self.stack or "").splitlines()


def verdict_counts(results: Iterable[Result]) -> str:
    counts = Counter((result.verdict, result.known) for result in results)
    parts = [
        f"{counts[verdict, known]:,} {verdict}{' (known)' if known else ''}"
        for verdict in reversed(Verdict)
        for known in (False, True)
        if counts[verdict, known]
    ]
    return ", ".join(parts) or "nothing ran"
