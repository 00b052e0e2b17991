"""Takes one prepared case through its runs, in order, and gives its verdict."""

from collections.abc import Generator
from dataclasses import dataclass, replace

from dmabench.diagnostics.tracing import Tracer
from dmabench.errors import Skip
from dmabench.results import Finding, Result, Timing, Verdict
from dmabench.runner import concurrency
from dmabench.runner.checked_path import CheckedPath
from dmabench.runner.late_writes import LATE_WRITE
from dmabench.runner.profiling import Profiling
from dmabench.runner.recheck import Recheck
from dmabench.runner.requests import Answer, Case, result_of
from dmabench.runner.timed_runs import TimedRuns, WrongSample, positions_to_time
from dmabench.runner.vendor_faults import with_vendor_fault
from dmabench.verify.ledger import has_stalled
from dmabench.verify.runs import RUNS, Run

# In later runs, a loop of driver calls does at most this many iterations: its first and last.
_LATER_POSITIONS = 20_000
# Past so many it has the fewest later runs. On a GPU each call takes some microseconds.
_MANY_POSITIONS = 1000


@dataclass(frozen=True)
class _LaterRuns:
    """The findings, timing and notes of the runs after the first."""

    findings: list[Finding]
    reason: str | None = None  # counts only with findings
    timing: Timing | None = None
    notes: tuple[str, ...] = ()


class Trial:
    """The sequence of one case's runs: the first, its audit, the later ones, and any timing.

    `timed_runs` is given if the case is timed.
    """

    def __init__(
        self, case: Case, checked: CheckedPath, tracer: Tracer | None, timed_runs: TimedRuns | None
    ) -> None:
        self._case, self._checked, self._path = case, checked, checked.path
        self._tracer, self._timed_runs = tracer, timed_runs
        self._positions = checked.path.positions
        self._recheck = Recheck(checked) if case.is_in_soak else None

    def steps(self) -> Generator[None, None, Answer]:
        """Does the runs, as a generator that returns the answer.

        It yields before it issues the first run's work, and again before it waits for that.
        """
        try:
            answer = yield from self._runs()
        except Skip:
            self._checked.tear_down()
            raise
        self._checked.tear_down()
        return answer

    def _runs(self) -> Generator[None, None, Answer]:
        checked = self._checked
        if self._timed_runs and self._case.max_calls:
            self._positions = positions_to_time(checked)
            self._path.limit(self._positions)
        checked.prepare(Run.FIRST)
        ledger = checked.open_ledger()
        profiling = Profiling(self._tracer, checked) if self._tracer else None
        yield
        with checked.running():
            self._path.run_recorded(ledger)
        yield
        checked.wait()
        if profiling:
            profiling.stop()
        findings = self._noted(checked.with_audit(self._noted(checked.findings(ledger))))
        result = first_result(self._case, checked, findings)
        if profiling:
            result = profiling.judged(result)
        if not result.findings:
            result = self._with_later_runs(result)
        result = with_vendor_fault(result, self._case, checked)  # before a recheck runs again
        if result.verdict is Verdict.FAIL and (recheck := self._recheck):
            again = recheck.running_again(result.findings, self._findings_of_all_runs)
            return Answer(result, recheck.reading_again, again)
        return Answer(result)

    def _noted(self, findings: list[Finding]) -> list[Finding]:
        if self._recheck:
            self._recheck.read_again(findings)
        return findings

    def _with_later_runs(self, first: Result) -> Result:
        later = self._watched_later_runs()
        if not later.findings:
            notes = (*self._checked.workspace.coverage_notes(), *later.notes)
            return replace(first, timing=later.timing, notes=notes)
        verdict = _verdict(self._checked, self._noted(later.findings))
        return replace(first, verdict=verdict, reason=later.reason, findings=tuple(later.findings))

    def _watched_later_runs(self) -> _LaterRuns:
        """The later runs, and any write that comes after one of them."""
        later = self._later_runs()
        if not later.findings:
            late = self._checked.late_writes_after_pass()
        elif self._may_be_spoilt(later.findings):
            late = self._checked.late_writes_behind_failure()
        else:
            late = []
        return _LaterRuns(late) if late else later

    def _may_be_spoilt(self, findings: list[Finding]) -> bool:
        """Whether an earlier run's late write could explain them. A soak must keep the memory."""
        in_memory = all(one.evidence == "memory" and one.kind != LATE_WRITE for one in findings)
        return in_memory and not self._recheck

    def _later_runs(self) -> _LaterRuns:
        case, checked = self._case, self._checked
        self._path.limit(min(self._positions, _LATER_POSITIONS))
        for run in checked.workspace.later_runs(fewest=self._positions > _MANY_POSITIONS):
            if findings := checked.findings_of_recorded_run(run):
                return _LaterRuns(findings, _wrong_only_in(run))
        if not (self._timed_runs or case.concurrency or case.repeats):
            return _LaterRuns([])

        # Recorded, because that is when a graph is captured for these addresses.
        self._path.limit(self._positions)
        if findings := checked.findings_of_recorded_run(Run.FIRST_ADDRESSES):
            return _LaterRuns(findings, _wrong_only_in(Run.FIRST_ADDRESSES))
        if self._timed_runs:
            try:
                timing, notes = self._timed_runs.measure(checked, case.beside)
            except WrongSample as wrong:
                return _LaterRuns(wrong.findings, wrong.reason)
            return _LaterRuns([], timing=timing, notes=tuple(notes))
        if case.concurrency:
            findings = concurrency.concurrent_findings(checked, case.concurrency, case.fault)
            return _LaterRuns(findings, concurrency.REASONS[case.concurrency])
        return _LaterRuns(self._findings_of_repeats(), _wrong_only_in(Run.FIRST_ADDRESSES))

    def _findings_of_repeats(self) -> list[Finding]:
        for repeat in range(1, self._case.repeats + 1):
            self._checked.prepare(Run.FIRST_ADDRESSES, repeat)
            self._checked.run(self._path.run)
            if findings := self._checked.memory_findings():
                return findings
        return []

    def _findings_of_all_runs(self) -> list[Finding]:
        self._path.limit(self._positions)
        first = self._checked.findings_of_recorded_run(Run.FIRST)
        return self._checked.with_audit(first) or self._watched_later_runs().findings


def first_result(case: Case, checked: CheckedPath, findings: list[Finding]) -> Result:
    """The result after a recorded run that had these findings."""
    oracle, progress, omitted = checked.oracle, checked.progress, checked.path.omitted.count
    evidence: tuple[str, ...] = ("memory",)
    chunks_checked = 0
    if has_stalled(progress):
        evidence, chunks_checked = ("ledger",), progress.covered_bytes // oracle.chunk_bytes
    elif checked.has_ledger:
        evidence, chunks_checked = ("ledger", "memory"), oracle.chunks - omitted
    return replace(
        result_of(case, oracle, _verdict(checked, findings)),
        evidence=evidence,
        chunks_checked=chunks_checked,
        partial=bool(omitted),
        findings=tuple(findings),
        rows=progress.entries,
    )


def _verdict(checked: CheckedPath, findings: list[Finding]) -> Verdict:
    if has_stalled(checked.progress):
        return Verdict.STALLED
    return Verdict.FAIL if findings else Verdict.PASS


def _wrong_only_in(run: Run) -> str:
    return f"the first run was right, but not a later one, {RUNS[run].circumstances}"
