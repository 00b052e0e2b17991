"""Runs a path once in prepared buffers, and judges what that run left."""

from collections.abc import Iterator
from contextlib import contextmanager

from dmabench._native import Ledger
from dmabench.backends.base import Work
from dmabench.errors import Skip
from dmabench.paths.base import Path, Task
from dmabench.results import Finding
from dmabench.runner.requests import Phase, enter
from dmabench.verify.memory import Workspace
from dmabench.verify.oracle import Oracle
from dmabench.verify.rows import has_stalled, idle_rows_finding, ledger_findings, open_ledger
from dmabench.verify.runs import CIRCUMSTANCES, Run


class CheckedPath:
    """A path with its workspace. It posts each phase on the board, for the watchdog."""

    def __init__(self, path: Path, task: Task, oracle: Oracle, workspace: Workspace) -> None:
        self.path, self.oracle, self.workspace = path, oracle, workspace
        self.backend, self.board = task.backend, task.board

    def prepare(self, run: Run, repeat: int = 0) -> None:
        """Gives the path that run's buffers, with a new source and an unwritten destination."""
        board, workspace = self.board, self.workspace
        enter(board, Phase.PREPARING)
        workspace.prepare(run, repeat)
        workspace.reset(self.path.omitted)
        dst, src = workspace.dst, workspace.src
        board.run = run
        board.dst_address, board.dst_bytes = dst.address, dst.size_bytes
        board.src_address, board.src_bytes = (src.address, src.size_bytes) if src else (0, 0)
        self.bind()

    def bind(self) -> None:
        """For another run on the buffers as they are."""
        self.path.bind(self.workspace.dst, self.workspace.src)

    def open_ledger(self) -> Ledger:
        return open_ledger(self.board, self.oracle, self.path.omitted)

    @contextmanager
    def running(self) -> Iterator[None]:
        """The time in which the path is at work. A skip in it gets a note of what came before."""
        enter(self.board, Phase.RUNNING)
        try:
            yield
        except Skip as skip:
            self.wait()
            if self.board.run in CIRCUMSTANCES:
                skip.add_note("the engine did the first run right, and skipped a later one")
            if self.workspace.was_written(self.path.omitted):
                skip.add_note("the engine wrote to the destination before it skipped")
            raise

    def wait(self) -> None:
        self.backend.synchronize()
        enter(self.board, Phase.CHECKING)

    def run(self, work: Work) -> None:
        with self.running():
            work()
        self.wait()

    def findings_of_recorded_run(self, run: Run) -> list[Finding]:
        self.prepare(run)
        ledger = self.open_ledger()
        self.run(lambda: self.path.run_recorded(ledger))
        return self.findings(ledger)

    def findings(self, ledger: Ledger) -> list[Finding]:
        """Of the ledger and the memory, once a recorded run has ended."""
        board, oracle = self.board, self.oracle
        if has_stalled(board):
            return [idle_rows_finding(board, oracle), *ledger_findings(board, oracle)]
        if self.path.keeps_rows or board.rows:
            ledger.finish(False)
        return ledger_findings(board, oracle) + self.memory_findings()

    def memory_findings(self) -> list[Finding]:
        enter(self.board, Phase.CHECKING)
        return self.workspace.findings(self.path.omitted)
