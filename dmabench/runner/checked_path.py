"""Runs a path once in prepared buffers, and judges what that run left."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from dmabench._native import Ledger
from dmabench.backends.device import Work
from dmabench.errors import Skip
from dmabench.paths.base import AuditedLeg, Path, Task
from dmabench.results import Finding
from dmabench.runner.engine_threads import AFTER_FAILURE_SECONDS
from dmabench.runner.late_writes import AFTER_CASE_SECONDS, LateWrites
from dmabench.runner.requests import Phase, enter
from dmabench.verify.audit import Auditor
from dmabench.verify.index_tables import IndexTable
from dmabench.verify.ledger import has_stalled, idle_entries_finding, ledger_findings, open_ledger
from dmabench.verify.memory import Workspace
from dmabench.verify.oracle import Oracle
from dmabench.verify.runs import RUNS, Run
from dmabench.verify.structs import Audit


class CheckedPath:
    """A path together with its buffers, and the means to judge each of its runs.

    It tells the watchdog of each phase that it enters.
    """

    def __init__(
        self, path: Path, task: Task, workspace: Workspace, is_in_soak: bool = False
    ) -> None:
        """Making one compiles the path's audit builds, and allocates their tallies."""
        self.path, self.workspace, self.oracle = path, workspace, workspace.oracle
        self.stream, self.progress, self.owner = task.stream, task.progress, task.owner
        self._late = LateWrites(workspace, not is_in_soak) if path.may_write_late else None
        legs, site = path.audited_legs(), workspace.checker.site
        self.is_audited = legs is not None
        self._auditors = [
            (leg, Auditor(site(leg.on_host), Oracle(leg.pattern), task.owner)) for leg in legs or ()
        ]

    @property
    def has_ledger(self) -> bool:
        """Whether the last recorded run left a ledger or an audit, besides its memory."""
        return bool(self.is_audited or self.path.keeps_ledger or self.progress.entries)

    def prepare(self, run: Run, repeat: int = 0) -> None:
        """Gives the path that run's buffers, with a new source and an unwritten destination."""
        progress, workspace = self.progress, self.workspace
        enter(progress, Phase.PREPARING)
        workspace.prepare(run, repeat)
        workspace.reset(self.path.omitted)
        dst, src = workspace.dst, workspace.src
        progress.run = run
        progress.dst_address, progress.dst_bytes = dst.address, dst.size_bytes
        progress.src_address, progress.src_bytes = (src.address, src.size_bytes) if src else (0, 0)
        tables = workspace.index_tables
        progress.dst_table_addresses = _addresses(tables.dst)
        progress.src_table_addresses = _addresses(tables.src)
        either = tables.dst or tables.src  # they are equally long
        progress.table_bytes = either.on_host.size_bytes if either else 0
        if self.path.has_steps:
            self.run(lambda: self.path.set_up(dst, src))
        self.bind()

    def bind(self) -> None:
        """Readies the path for another run, and leaves the buffers as they are."""
        self.path.bind(self.workspace.dst, self.workspace.src)

    def tear_down(self) -> None:
        if self.path.has_steps:
            self.run(self.path.tear_down)

    def open_ledger(self) -> Ledger:
        return open_ledger(self.progress, self.oracle, self.path.omitted)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Marks a block in which the path is at work.

        If the path skips, the skip gets notes on any earlier run and on what it had written.
        """
        enter(self.progress, Phase.RUNNING)
        try:
            yield
        except Skip as skip:
            self.wait()
            if RUNS[Run(self.progress.run)].circumstances:
                skip.add_note("the engine did the first run right, and skipped a later one")
            for side in self.workspace.written_sides(self.path.omitted):
                skip.add_note(f"the engine wrote to the {side} before it skipped")
            raise

    def wait(self) -> None:
        self.stream.synchronize()
        enter(self.progress, Phase.CHECKING)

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
        """What is wrong in the ledger and in memory, once a recorded run has ended."""
        progress, oracle = self.progress, self.oracle
        if has_stalled(progress):
            return [idle_entries_finding(progress, oracle), *ledger_findings(progress, oracle)]
        if self.path.keeps_ledger or progress.entries:
            ledger.finish(False)
        return ledger_findings(progress, oracle) + self.memory_findings(is_recorded=True)

    def memory_findings(self, is_recorded: bool = False) -> list[Finding]:
        enter(self.progress, Phase.CHECKING)
        if self._late:
            return self._late.findings_after_run(is_recorded)
        return self.workspace.findings(self.path.omitted)

    def late_writes_after_pass(self) -> list[Finding]:
        """Watches the buffers of a right last run, for as long as every case can afford."""
        if not (self._late and self._late.can_come()):
            return []
        return self._late.further_writes(AFTER_CASE_SECONDS)

    def late_writes_behind_failure(self) -> list[Finding]:
        """Runs once more, to see whether a later run was spoilt by the one before it."""
        if not (self._late and self._late.can_come()):
            return []
        with suppress(Skip):  # which must not take the place of the failure
            self.prepare(Run.FIRST_ADDRESSES)
            self.run(self.path.run)
            return self._late.further_writes(AFTER_FAILURE_SECONDS)
        return []

    def with_audit(self, first: list[Finding]) -> list[Finding]:
        """Runs the audit builds, if the path has any, and adds to the first run's findings."""
        in_tallies: list[Finding] = []
        for number, (leg, auditor) in enumerate(self._auditors):
            self.prepare(Run.AUDIT, number)
            in_tallies += auditor.findings(partial(self._run_audited, leg))
            if not first and (in_memory := self.memory_findings()):
                return in_tallies + in_memory  # at once, so that a soak can read it again
        return in_tallies + first

    def _run_audited(self, leg: AuditedLeg, window: Audit) -> None:
        self.run(lambda: leg.run(window))


def _addresses(table: IndexTable | None) -> list[int]:
    return [table.on_host.address, table.on_device.address] if table else [0, 0]
