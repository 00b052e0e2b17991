"""Runs one prepared case: the path, the evidence, and then the timer."""

import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace

from dmabench._native import Ledger
from dmabench.backends.base import Sample, Work
from dmabench.diagnostics.tracing import Tracer
from dmabench.errors import Skip
from dmabench.faults import Fault
from dmabench.measure.sampling import measure
from dmabench.paths.base import AuditedPath, Path, Task
from dmabench.paths.calls import Naive
from dmabench.results import Activity, Finding, Timing, Verdict
from dmabench.runner.requests import Answer, Case, Company, Phase, enter, result_of
from dmabench.verify import witness
from dmabench.verify.audit import Auditor, Window
from dmabench.verify.memory import Workspace
from dmabench.verify.neighbour import Neighbour
from dmabench.verify.oracle import Oracle
from dmabench.verify.ordering import Ordering
from dmabench.verify.rows import has_stalled, idle_rows_finding, ledger_findings, open_ledger

_PARTIAL_RUN_SECONDS = 0.05


class Trial:
    """Making one allocates and compiles what its first run needs."""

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
        self._backend, self._board, self._tracer = task.backend, task.board, tracer
        self._reading_again: str | None = None
        self._owner, self._auditor = task.owner, None
        if isinstance(path, AuditedPath):
            path.prepare_audit()
            self._auditor = Auditor(task.backend, oracle, task.owner)

    def steps(self) -> Generator[None, None, Answer]:
        case, path, oracle, board = self._case, self._path, self._oracle, self._board
        if case.timed and case.max_calls and isinstance(path, Naive):
            self._shorten(path)
        ledger = self._ready_for_a_recorded_run()
        before = self._tracer and self._tracer.so_far()
        yield
        enter(board, Phase.RUNNING)
        path.run_recorded(ledger)
        yield
        self._wait()
        seen = self._tracer.so_far() - before if self._tracer and before else None
        findings = self._evidence_of_the_run(ledger)

        has_ledger = bool(self._auditor or path.keeps_rows or board.rows)
        checked = oracle.chunks - path.omitted.count if has_ledger else 0
        evidence: tuple[str, ...] = ("ledger", "memory") if has_ledger else ("memory",)
        if has_stalled(board):
            evidence, checked = ("ledger",), board.covered_bytes // oracle.chunk_bytes
        elif seen:
            claim = self._claim(seen, has_ledger)
            findings += witness.witness_findings(seen, claim) if claim else witness.dropped(seen)
            evidence += ("profiler",) * bool(claim and witness.can_judge(seen, claim))

        timing, reason = None, None
        if not findings:
            timing, findings = self._later_runs()
            reason = _why_a_later_run_counts(case) if findings else None
        verdict = (
            Verdict.STALLED if has_stalled(board) else Verdict.FAIL if findings else Verdict.PASS
        )
        result = replace(
            result_of(case, oracle, verdict, reason),
            evidence=evidence,
            chunks_checked=checked,
            partial=bool(path.omitted.count),
            findings=tuple(findings),
            rows=board.rows,
            timing=None if findings else timing,
            profiler=seen if self._tracer and self._tracer.alone else None,
        )
        if verdict is Verdict.FAIL and case.round is not None:
            return Answer(result, self._reading_again, self._running_again(findings))
        return Answer(result)

    def _shorten(self, path: Naive) -> None:
        """Finds how much of a long run of calls takes about 50 ms."""
        most, positions = path.positions, 2
        while positions < most:
            path.limit(positions)
            self._run_recorded(open_ledger(self._board, self._oracle, path.omitted))
            if has_stalled(self._board):
                return
            start = time.perf_counter()
            self._run(path.run)
            seconds = time.perf_counter() - start
            if seconds > _PARTIAL_RUN_SECONDS / 8:
                positions = int(positions * _PARTIAL_RUN_SECONDS / seconds)
                break
            positions *= 4
        path.limit(min(positions, most))

    def _run(self, work: Work) -> None:
        enter(self._board, Phase.RUNNING)
        work()
        self._wait()

    def _run_recorded(self, ledger: Ledger) -> None:
        self._run(lambda: self._path.run_recorded(ledger))

    def _wait(self) -> None:
        self._backend.synchronize()
        enter(self._board, Phase.CHECKING)

    def _ready_for_a_recorded_run(self) -> Ledger:
        self._workspace.reset(self._path.omitted)
        return open_ledger(self._board, self._oracle, self._path.omitted)

    def _evidence_of_the_run(self, ledger: Ledger) -> list[Finding]:
        board, path = self._board, self._path
        if has_stalled(board):
            return [idle_rows_finding(board, self._oracle), *ledger_findings(board, self._oracle)]
        if path.keeps_rows or board.rows:
            ledger.finish(False)
        findings = ledger_findings(board, self._oracle) + self._memory_findings()
        if not self._auditor or not isinstance(path, AuditedPath):
            return findings

        def run(window: Window) -> None:
            self._run(lambda: path.run_audited(window))

        self._workspace.reset(path.omitted)
        return self._auditor.findings(run) + (findings or self._memory_findings())

    def _memory_findings(self) -> list[Finding]:
        enter(self._board, Phase.CHECKING)
        findings = self._workspace.findings(self._path.omitted)
        if findings and self._case.round is not None and not self._reading_again:
            self._reading_again = _likeness(self._workspace.findings(self._path.omitted), findings)
        return findings

    def _claim(self, seen: Activity, has_ledger: bool) -> witness.Claim | None:
        """None where the driver cannot be a witness."""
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

    def _later_runs(self) -> tuple[Timing | None, list[Finding]]:
        case, path = self._case, self._path
        if case.timed:
            timing = self._timing()
            # A path that stopped working while it was timed has left an earlier run's right bytes.
            return timing, self._memory_findings() or self._findings_of(path.run)
        if case.company:
            return None, self._findings_in_company()
        repeated = (self._findings_of(path.run) for _ in range(self._case.repeats))
        return None, next(filter(None, repeated), [])

    def _findings_in_company(self) -> list[Finding]:
        """It is set up only now, so that a skip here cannot hide a failure of the plain run."""
        backend, path, workspace = self._backend, self._path, self._workspace
        enter(self._board, Phase.PREPARING)
        if self._case.company is Company.ORDERING:
            ordering = Ordering(backend, workspace.buffers(), self._owner)
            omit_wait = self._case.fault is Fault.MISSING_WAIT
            return self._findings_of(lambda: ordering.run(path.run, omit_wait))
        neighbour = Neighbour(backend, self._oracle, workspace.dst, self._owner)
        workspace.reset(path.omitted)
        return neighbour.findings(lambda: self._run(path.run)) or self._memory_findings()

    def _findings_of(self, work: Work) -> list[Finding]:
        self._workspace.reset(self._path.omitted)
        self._run(work)
        return self._memory_findings()

    def _running_again(self, first: list[Finding]) -> str | None:
        """In the same buffers, with the same data. The profiler is not asked again."""
        first = [finding for finding in first if finding.evidence != "profiler"]
        if not first:
            return None
        with suppress(Skip):  # which must not take the place of the failure
            self._run_recorded(ledger := self._ready_for_a_recorded_run())
            return _likeness(self._evidence_of_the_run(ledger) or self._later_runs()[1], first)
        return None

    def _timing(self) -> Timing:
        path, chunks = self._path, self._oracle.chunks

        def sample(hide_submission: bool) -> Sample:
            enter(self._board, Phase.RUNNING)
            return self._backend.time(path.run, hide_submission)

        enter(self._board, Phase.PREPARING)
        self._backend.time(lambda: None, False)  # the timer's own first use compiles and allocates
        scale = chunks / (chunks - path.omitted.count) if path.omitted.count else 1
        return measure(sample, path.submits_briefly, scale)


def _why_a_later_run_counts(case: Case) -> str:
    if case.company is Company.ORDERING:
        return "it was right alone, but not between streams joined by events"
    if case.company is Company.NEIGHBOURS:
        return "it was right alone, but not beside another writer"
    return f"the checked run was right, but a {'timed' if case.timed else 'later'} one was not"


def _likeness(again: list[Finding], first: list[Finding]) -> str:
    return "right" if not again else "the same" if again == first else "wrong in another way"
