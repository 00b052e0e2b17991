"""Times a path that has passed its checks. Every sample is checked too, outside the timer."""

import time
from itertools import count

from dmabench import _native
from dmabench.backends.base import Sample
from dmabench.measure.sampling import measure
from dmabench.results import Finding, Timing
from dmabench.runner.checked_path import CheckedPath
from dmabench.runner.requests import Phase, enter
from dmabench.verify.memory import Workspace
from dmabench.verify.rows import has_stalled
from dmabench.verify.runs import Run

_PARTIAL_RUN_SECONDS = 0.05


class _WrongSample(Exception):
    def __init__(self, findings: list[Finding]) -> None:
        self.findings = findings


def positions_to_time(checked: CheckedPath) -> int:
    """How much of a long run of separate calls takes about 50 ms."""
    path, positions = checked.path, 2
    if path.positions <= positions:
        return path.positions
    checked.prepare(Run.FIRST)
    while positions < path.positions:
        path.limit(positions)
        checked.run(lambda: path.run_recorded(checked.open_ledger()))
        if has_stalled(checked.board):
            return positions
        start = time.perf_counter()
        checked.run(path.run)
        seconds = time.perf_counter() - start
        if seconds > _PARTIAL_RUN_SECONDS / 8:
            positions = int(positions * _PARTIAL_RUN_SECONDS / seconds)
            break
        positions *= 4
    return min(positions, path.positions)


def time_path(checked: CheckedPath) -> tuple[Timing | None, list[Finding]]:
    """The timing, or else what was wrong with a sample."""
    path, backend, chunks = checked.path, checked.backend, checked.oracle.chunks
    repeats = count(1)

    def sample(hide_submission: bool) -> Sample:
        checked.prepare(Run.FIRST_ADDRESSES, next(repeats))
        _evict_from_cpu_caches(checked.workspace)
        with checked.running():
            taken = backend.time(path.run, hide_submission)
        if findings := checked.memory_findings():
            raise _WrongSample(findings)
        return taken

    enter(checked.board, Phase.PREPARING)
    backend.time(lambda: None, False)  # the timer's own first use compiles and allocates
    scale = chunks / (chunks - path.omitted.count) if path.omitted.count else 1
    try:
        return measure(sample, path.submits_briefly, scale), []
    except _WrongSample as wrong:
        return None, wrong.findings


def _evict_from_cpu_caches(workspace: Workspace) -> None:
    """Over lines that the checker has just written, a download takes up to four times as long."""
    for buffer in workspace.buffers():
        if buffer.on_host:
            for part in workspace.checked_offsets(buffer):
                _native.evict_from_cpu_caches(buffer.address + part.start, len(part))
