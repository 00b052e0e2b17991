"""Compares a case's first run with what the profiler saw the driver do."""

from dataclasses import replace

from dmabench.diagnostics.tracing import Tracer
from dmabench.results import Activity, Result, Verdict
from dmabench.runner.checked_path import CheckedPath
from dmabench.verify.profiler import Claim, can_judge, dropped, profiler_findings


class Profiling:
    """Records the driver's activity from its creation until `stop`, and then judges it."""

    def __init__(self, tracer: Tracer, checked: CheckedPath) -> None:
        self._tracer, self._checked = tracer, checked
        self._before = tracer.so_far()

    def stop(self) -> None:
        self._seen = self._tracer.so_far() - self._before

    def judged(self, first: Result) -> Result:
        """The first run's result, with the profiler's evidence added."""
        seen = self._seen
        result = replace(first, profiler=seen if self._tracer.alone else None)
        if first.verdict is Verdict.STALLED:
            return result
        claim = self._claim(seen)
        if claim and can_judge(seen, claim):
            result = replace(result, evidence=(*result.evidence, "profiler"))
        if findings := profiler_findings(seen, claim) if claim else dropped(seen):
            return replace(result, verdict=Verdict.FAIL, findings=(*result.findings, *findings))
        return result

    def _claim(self, seen: Activity) -> Claim | None:
        """What the profiler must have seen; None where it cannot judge."""
        checked = self._checked
        path, progress, payload_bytes = checked.path, checked.progress, checked.oracle.payload_bytes
        if not self._tracer.alone:
            return None
        claim = Claim(
            bytes=payload_bytes,
            operations=None,
            staged_operations=path.staged.operations,
            staged_bytes=path.staged.size_bytes,
            launches=path.launches,
        )
        if path.launches is not None:
            return claim
        on_host = all(buffer.on_host for buffer in checked.workspace.buffers())
        if on_host and not (seen.copies or seen.memsets or seen.launches):
            return None  # the host may do such work itself
        if not checked.has_ledger:
            return claim
        operations = None if path.merges_entries else progress.operations
        return replace(claim, bytes=progress.claimed_bytes, operations=operations)
