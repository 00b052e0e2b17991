"""The profiler's evidence: compares what the driver saw with what a path claims."""

from dataclasses import dataclass

from dmabench.results import Activity, Finding
from dmabench.units import counted


@dataclass(frozen=True)
class Claim:
    """What a path says that it did in one run."""

    bytes: int
    operations: int | None  # ledger entries that are not empty; None if they cannot be seen
    staged_operations: int = 0  # copies and memsets that are no part of the transfer
    staged_bytes: int = 0
    launches: int | None = None  # for a path whose kernels do the whole transfer


def dropped(seen: Activity) -> list[Finding]:
    """The finding for records that the profiler lost, if it lost any."""
    if not seen.dropped:
        return []
    message = (
        f"the profiler dropped {counted(seen.dropped, 'record')}, so its counts cannot be trusted"
    )
    return [Finding("dropped-records", message, "profiler", actual=seen.dropped)]


def can_judge(seen: Activity, claim: Claim) -> bool:
    """Whether the claim can be tested, given that no record says what a kernel moved."""
    return claim.launches is not None or claim.operations is not None or not seen.launches


def profiler_findings(seen: Activity, claim: Claim) -> list[Finding]:
    if seen.dropped or not can_judge(seen, claim):
        return dropped(seen)
    calls = seen.copies + seen.memsets - claim.staged_operations
    moved_bytes = seen.bytes - claim.staged_bytes
    if claim.launches is not None:
        return _counts("kernel launches", claim.launches, seen.launches) + _counts(
            "copies and memsets", 0, calls
        )

    findings = []
    if claim.operations is not None:
        # A launch may be one of the entries, or only help with them.
        issued = max(calls, min(calls + seen.launches, claim.operations))
        findings += _counts("operations", claim.operations, issued)
    if moved_bytes > claim.bytes or (moved_bytes < claim.bytes and not seen.launches):
        findings.append(_finding("byte-count", "bytes", claim.bytes, moved_bytes))
    return findings


def _counts(what: str, claimed: int, seen: int) -> list[Finding]:
    kind = "missing" if seen < claimed else "duplicate"
    return [_finding(kind, what, claimed, seen)] if seen != claimed else []


def _finding(kind: str, what: str, claimed: int, seen: int) -> Finding:
    message = f"{what}: the path accounts for {claimed:,}, but the driver saw {seen:,}"
    return Finding(kind, message, "profiler", expected=claimed, actual=seen)
