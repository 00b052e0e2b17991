"""Runs one case inside the worker: the path, the evidence, and then the timer."""

import time
from contextlib import ExitStack
from dataclasses import replace

from dmabench._native import Board, Ledger
from dmabench.backends.base import Backend, Sample, Work
from dmabench.errors import Skip
from dmabench.measure.sampling import measure
from dmabench.paths import make_path
from dmabench.paths.base import AuditedPath, Path, Task
from dmabench.paths.calls import Naive
from dmabench.results import Finding, Result, Timing, Verdict
from dmabench.runner.requests import Case, Phase, enter
from dmabench.verify.audit import Auditor, Window, tally_bytes
from dmabench.verify.buffers import require_room
from dmabench.verify.memory import Workspace
from dmabench.verify.oracle import Oracle
from dmabench.verify.rows import has_stalled, idle_rows_finding, ledger_findings, open_ledger

_PARTIAL_RUN_SECONDS = 0.05


def result_of(case: Case, oracle: Oracle, verdict: Verdict, reason: str | None = None) -> Result:
    return Result(
        case.pattern.name,
        case.path,
        verdict,
        reason,
        bytes=oracle.payload_bytes,
        chunks=oracle.chunks,
    )


class CaseRunner:
    """Keeps the last pattern's buffers for its next path. An exception ends its use."""

    def __init__(self, backend: Backend, board: Board) -> None:
        self._backend, self._board = backend, board
        self._buffers_owner = ExitStack()
        self._held: tuple[Oracle, Workspace] | None = None

    def run(self, case: Case) -> Result:
        if self._held and self._held[0].pattern != case.pattern:
            self.release()
        oracle = self._held[0] if self._held else Oracle(case.pattern)
        owner = ExitStack()
        try:
            result = self._run(case, oracle, owner)
        except Skip as skip:
            result = result_of(case, oracle, Verdict.SKIPPED, str(skip))
        # Not on the way out of an exception: a poisoned device would hide it behind another.
        enter(self._board, Phase.CHECKING)
        self._backend.synchronize()
        owner.close()
        if result.verdict is not Verdict.PASS:
            self.release()
        return result

    def release(self) -> None:
        self._held = None
        self._buffers_owner.close()
        self._backend.synchronize()

    def _run(self, case: Case, oracle: Oracle, owner: ExitStack) -> Result:
        backend, board = self._backend, self._board
        try:
            if not self._held:
                require_room(backend, case.pattern, tally_bytes(oracle))
                self._held = oracle, Workspace(backend, oracle, self._buffers_owner)
            workspace = self._held[1]
            dst, src = workspace.dst, workspace.src
            board.dst_address, board.dst_bytes = dst.address, dst.size_bytes
            board.src_address, board.src_bytes = (src.address, src.size_bytes) if src else (0, 0)
            task = Task(case.pattern, backend, dst, src, board, owner, case.fault, case.max_calls)
            path = make_path(case.path, task)
            auditor = None
            if isinstance(path, AuditedPath):
                path.prepare_audit()
                auditor = Auditor(backend, oracle, owner)
        except MemoryError as error:
            raise Skip(f"its memory could not be allocated: {error}") from None
        return _Trial(case, task, oracle, workspace, path).result(auditor)


class _Trial:
    def __init__(
        self, case: Case, task: Task, oracle: Oracle, workspace: Workspace, path: Path
    ) -> None:
        self._case, self._oracle, self._workspace, self._path = case, oracle, workspace, path
        self._backend, self._board = task.backend, task.board

    def result(self, auditor: Auditor | None) -> Result:
        case, path, oracle, board = self._case, self._path, self._oracle, self._board
        if case.timed and case.max_calls and isinstance(path, Naive):
            self._shorten(path)
        findings = self._recorded_run()
        if auditor:
            findings = self._audit(auditor, findings)
        has_ledger = bool(auditor or path.keeps_rows or board.rows)
        checked = oracle.chunks - path.omitted.count if has_ledger else 0
        evidence = ("ledger", "memory") if has_ledger else ("memory",)
        if has_stalled(board):
            evidence = ("ledger",)
            checked = board.covered_bytes // oracle.chunk_bytes

        timing = None
        if case.timed and not findings:
            timing = self._timing()
            findings = self._memory_findings() or self._last_run_findings()
        verdict = (
            Verdict.STALLED if has_stalled(board) else Verdict.FAIL if findings else Verdict.PASS
        )
        return replace(
            result_of(case, oracle, verdict),
            reason="the checked run was right, but a timed one was not"
            if timing and findings
            else None,
            evidence=evidence,
            chunks_checked=checked,
            partial=bool(path.omitted.count),
            findings=tuple(findings),
            rows=board.rows,
            timing=None if findings else timing,
        )

    def _shorten(self, path: Naive) -> None:
        """Finds how much of a long run of calls takes about 50 ms."""
        most, positions = path.positions, 2
        while positions < most:
            path.limit(positions)
            self._run_with_ledger()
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
        self._backend.synchronize()
        enter(self._board, Phase.CHECKING)

    def _run_with_ledger(self) -> Ledger:
        ledger = open_ledger(self._board, self._oracle, self._path.omitted)
        self._run(lambda: self._path.run_recorded(ledger))
        return ledger

    def _recorded_run(self) -> list[Finding]:
        board = self._board
        self._workspace.reset(self._path.omitted)
        ledger = self._run_with_ledger()
        if has_stalled(board):
            return [idle_rows_finding(board, self._oracle), *ledger_findings(board, self._oracle)]
        if self._path.keeps_rows or board.rows:
            ledger.finish(False)
        return ledger_findings(board, self._oracle) + self._memory_findings()

    def _audit(self, auditor: Auditor, memory_findings: list[Finding]) -> list[Finding]:
        path = self._path
        assert isinstance(path, AuditedPath)

        def run(window: Window) -> None:
            self._run(lambda: path.run_audited(window))

        self._workspace.reset(path.omitted)
        return auditor.findings(run) + (memory_findings or self._memory_findings())

    def _memory_findings(self) -> list[Finding]:
        enter(self._board, Phase.CHECKING)
        return self._workspace.findings(self._path.omitted)

    def _last_run_findings(self) -> list[Finding]:
        """A path that stopped working while it was timed has left an earlier run's right bytes."""
        self._workspace.reset(self._path.omitted)
        self._run(self._path.run)
        return self._memory_findings()

    def _timing(self) -> Timing:
        path, chunks = self._path, self._oracle.chunks

        def sample(hide_submission: bool) -> Sample:
            enter(self._board, Phase.RUNNING)
            return self._backend.time(path.run, hide_submission)

        enter(self._board, Phase.PREPARING)
        self._backend.time(lambda: None, False)  # the timer's own first use compiles and allocates
        scale = chunks / (chunks - path.omitted.count) if path.omitted.count else 1
        return measure(sample, path.submits_briefly, scale)
