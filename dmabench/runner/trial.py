"""Takes one prepared case through its runs, and gives its verdict."""

from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, replace

from dmabench.diagnostics.tracing import Tracer
from dmabench.errors import Skip
from dmabench.faults import Fault
from dmabench.paths.base import AuditedPath, Path, Task
from dmabench.results import Activity, Finding, Result, Timing, Verdict
from dmabench.runner.checked_path import CheckedPath
from dmabench.runner.requests import Answer, Case, Company, Phase, enter, result_of
from dmabench.runner.timed_runs import positions_to_time, time_path
from dmabench.verify import witness
from dmabench.verify.audit import Auditor, Window
from dmabench.verify.memory import Workspace
from dmabench.verify.neighbour import Neighbour
from dmabench.verify.oracle import Oracle
from dmabench.verify.ordering import Ordering
from dmabench.verify.rows import has_stalled
from dmabench.verify.runs import CIRCUMSTANCES, Run

# A path of separate calls issues only the first and last half of so many in its later runs.
_LATER_POSITIONS = 20_000


@dataclass(frozen=True)
class _LaterRuns:
    """What the runs after the first came to."""

    findings: list[Finding]
    reason: str | None = None  # counts only with findings
    timing: Timing | None = None


class Trial:
    """One case, ready to run. Making one allocates and compiles what its first run needs."""

    def __init__(
        self,
        case: Case,
        task: Task,
        oracle: Oracle,
        workspace: Workspace,
        path: Path,
        tracer: Tracer | None,
    ) -> None:
        self._case, self._oracle, self._workspace, self._path = case, oracle, workspace, path
        self._board, self._owner, self._tracer = task.board, task.owner, tracer
        self._checked = CheckedPath(path, task, oracle, workspace)
        self._positions = path.positions
        self._reading_again: str | None = None
        self._auditor = None
        if isinstance(path, AuditedPath):
            path.prepare_audit()
            self._auditor = Auditor(task.backend, oracle, task.owner)

    def steps(self) -> Generator[None, None, Answer]:
        """Pauses before it issues the first run's work, and again before it waits for that."""
        case, checked, tracer = self._case, self._checked, self._tracer
        if case.timed and case.max_calls:
            self._positions = positions_to_time(checked)
            self._path.limit(self._positions)
        checked.prepare(Run.FIRST)
        ledger = checked.open_ledger()
        before = tracer and tracer.so_far()
        yield
        with checked.running():
            self._path.run_recorded(ledger)
        yield
        checked.wait()
        seen = tracer.so_far() - before if tracer and before else None
        result = self._first_result(self._with_audit(checked.findings(ledger)), seen)
        if not result.findings:
            result = self._with_later_runs(result)
        if result.verdict is Verdict.FAIL and case.round is not None:
            return Answer(result, self._reading_again, self._running_again(result))
        return Answer(result)

    def _with_audit(self, findings: list[Finding]) -> list[Finding]:
        """Adds the audit build's ledger, if the path has one, to the first run's findings."""
        checked, path = self._checked, self._path
        self._read_again(findings)
        if not self._auditor or not isinstance(path, AuditedPath):
            return findings

        def run(window: Window) -> None:
            checked.run(lambda: path.run_audited(window))

        checked.prepare(Run.AUDIT)
        in_ledger = self._auditor.findings(run)
        return in_ledger + (findings or self._read_again(checked.memory_findings()))

    def _first_result(self, findings: list[Finding], seen: Activity | None) -> Result:
        path, oracle, board = self._path, self._oracle, self._board
        has_ledger = bool(self._auditor or path.keeps_rows or board.rows)
        chunks_checked = oracle.chunks - path.omitted.count if has_ledger else 0
        evidence: tuple[str, ...] = ("ledger", "memory") if has_ledger else ("memory",)
        if has_stalled(board):
            evidence, chunks_checked = ("ledger",), board.covered_bytes // oracle.chunk_bytes
        elif seen:
            claim = self._claim(seen, has_ledger)
            findings += witness.witness_findings(seen, claim) if claim else witness.dropped(seen)
            if claim and witness.can_judge(seen, claim):
                evidence += ("profiler",)
        return replace(
            result_of(self._case, oracle, self._verdict(findings)),
            evidence=evidence,
            chunks_checked=chunks_checked,
            partial=bool(path.omitted.count),
            findings=tuple(findings),
            rows=board.rows,
            profiler=seen if self._tracer and self._tracer.alone else None,
        )

    def _verdict(self, findings: list[Finding]) -> Verdict:
        if has_stalled(self._board):
            return Verdict.STALLED
        return Verdict.FAIL if findings else Verdict.PASS

    def _claim(self, seen: Activity, has_ledger: bool) -> witness.Claim | None:
        """What the profiler must have seen; None where it cannot judge."""
        path, board, payload_bytes = self._path, self._board, self._oracle.payload_bytes
        on_host = all(buffer.on_host for buffer in self._workspace.buffers())
        if not self._tracer or not self._tracer.alone:
            return None
        if self._auditor:
            return witness.Claim(payload_bytes, None, *path.staged, launches=int(payload_bytes > 0))
        if on_host and not (seen.copies or seen.memsets or seen.launches):
            return None  # the host may do such work itself
        if not has_ledger:
            return witness.Claim(payload_bytes, None, *path.staged)
        operations = None if path.merges_rows else board.operations
        return witness.Claim(board.claimed_bytes, operations, *path.staged)

    def _with_later_runs(self, first: Result) -> Result:
        later = self._later_runs()
        if not later.findings:
            return replace(first, timing=later.timing, notes=self._workspace.blind_spots())
        findings = self._read_again(later.findings)
        verdict = self._verdict(findings)
        return replace(first, verdict=verdict, reason=later.reason, findings=tuple(findings))

    def _later_runs(self) -> _LaterRuns:
        case, checked = self._case, self._checked
        self._path.limit(min(self._positions, _LATER_POSITIONS))
        for run in self._workspace.later_runs():
            if findings := checked.findings_of_recorded_run(run):
                return _LaterRuns(findings, _wrong_only_in(run))
        self._path.limit(self._positions)
        if not (case.timed or case.company or case.repeats):
            return _LaterRuns([])

        # Recorded, because that is when a graph is captured for these addresses.
        if findings := checked.findings_of_recorded_run(Run.FIRST_ADDRESSES):
            return _LaterRuns(findings, _wrong_only_in(Run.FIRST_ADDRESSES))
        if case.timed:
            timing, findings = time_path(checked)
            return _LaterRuns(
                findings, "the checked runs were right, but a timed one was not", timing
            )
        if case.company is Company.ORDERING:
            reason = "it was right alone, but not between streams joined by events"
            return _LaterRuns(self._findings_in_order(), reason)
        if case.company is Company.NEIGHBOURS:
            reason = "it was right alone, but not beside another writer"
            return _LaterRuns(self._findings_beside_neighbour(), reason)
        return _LaterRuns(self._findings_of_repeats(), _wrong_only_in(Run.FIRST_ADDRESSES))

    def _findings_in_order(self) -> list[Finding]:
        checked, omit_wait = self._checked, self._case.fault is Fault.MISSING_WAIT
        enter(self._board, Phase.PREPARING)
        ordering = Ordering(checked.backend, self._workspace.buffers(), self._owner)
        checked.prepare(Run.FIRST_ADDRESSES, 1)
        checked.run(lambda: ordering.run(self._path.run, omit_wait))
        return checked.memory_findings()

    def _findings_beside_neighbour(self) -> list[Finding]:
        checked = self._checked

        def run() -> None:
            checked.bind()
            checked.run(self._path.run)

        checked.prepare(Run.FIRST_ADDRESSES, 1)
        neighbour = Neighbour(checked.backend, self._oracle, self._workspace.dst, self._owner)
        return neighbour.findings(run) or checked.memory_findings()

    def _findings_of_repeats(self) -> list[Finding]:
        for repeat in range(1, self._case.repeats + 1):
            self._checked.prepare(Run.FIRST_ADDRESSES, repeat)
            self._checked.run(self._path.run)
            if findings := self._checked.memory_findings():
                return findings
        return []

    def _read_again(self, findings: list[Finding]) -> list[Finding]:
        """In a soak, looks once more at memory that was wrong: the fault may be in reading it."""
        pictured = [finding for finding in findings if finding.picture]
        if pictured and self._case.round is not None and not self._reading_again:
            self._reading_again = _likeness(self._checked.memory_findings(), pictured)
        return findings

    def _running_again(self, failed: Result) -> str | None:
        """In the same buffers, with the same data. The profiler is not asked again."""
        first = [finding for finding in failed.findings if finding.evidence != "profiler"]
        if not first:
            return None
        with suppress(Skip):  # which must not take the place of the failure
            self._path.limit(self._positions)
            again = self._with_audit(self._checked.findings_of_recorded_run(Run.FIRST))
            return _likeness(again or self._later_runs().findings, first)
        return None


def _wrong_only_in(run: Run) -> str:
    return f"the first run was right, but not a later one, {CIRCUMSTANCES[run]}"


def _likeness(again: list[Finding], first: list[Finding]) -> str:
    return "right" if not again else "the same" if again == first else "wrong in another way"
