"""Times a path that has passed its checks. Every sample is checked too, outside the timer."""

import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import count

from dmabench._native import evict_from_cpu_caches
from dmabench.backends.device import Closable, Device
from dmabench.diagnostics.sensors import Sensors
from dmabench.measure.disturbances import Disturbances
from dmabench.measure.loads import Loads, open_loads
from dmabench.measure.sampling import take_samples, timing_of
from dmabench.measure.timer import Sample, Timer
from dmabench.results import Beside, Finding, IncludedTiming, Submission, Timing
from dmabench.runner import submission
from dmabench.runner.beside import BesideRuns
from dmabench.runner.checked_path import CheckedPath
from dmabench.verify.ledger import has_stalled
from dmabench.verify.memory import Workspace
from dmabench.verify.runs import Run

GATE_TIMED_OUT = "the gate timed out, so some samples include a part of the submission"
_PARTIAL_RUN_SECONDS = 0.05
_WALL_SAMPLES = 5


class WrongSample(Exception):
    """Raised when a timed run leaves wrong bytes in memory."""

    def __init__(self, findings: list[Finding], run: str = "a timed one") -> None:
        self.findings = findings
        self.reason = f"the checked runs were right, but {run} was not"


def positions_to_time(checked: CheckedPath) -> int:
    """How many of the path's `positions` take about 50 ms: the part that is timed."""
    path, positions = checked.path, 2
    if path.positions <= positions:
        return path.positions
    checked.prepare(Run.FIRST)
    while positions < path.positions:
        path.limit(positions)
        checked.run(lambda: path.run_recorded(checked.open_ledger()))
        if has_stalled(checked.progress):
            return positions
        start = time.perf_counter()
        checked.run(path.run)
        seconds = time.perf_counter() - start
        if seconds > _PARTIAL_RUN_SECONDS / 8:
            positions = int(positions * _PARTIAL_RUN_SECONDS / seconds)
            break
        positions *= 4
    return min(positions, path.positions)


def scale_of(checked: CheckedPath) -> float:
    """How many times as long the whole transfer takes as the part that the path runs."""
    chunks, omitted = checked.oracle.chunks, checked.path.omitted.count
    return chunks / (chunks - omitted) if omitted else 1


class TimedRuns(Closable):
    """Times the cases of one stream."""

    def __init__(self, device: Device) -> None:
        self._device, self._timer = device, Timer(device)
        self._loads: Loads | None = None
        self._disturbances = Disturbances(Sensors(device.backend, device.facts.bus_id))

    def close(self) -> None:
        if self._loads:
            self._loads.close()
        self._timer.close()

    def measure(self, checked: CheckedPath, beside: bool = False) -> tuple[Timing, list[str]]:
        """The timing, and notes on how it was taken. Raises WrongSample."""
        sampler = _Sampler(checked, self._timer, self._disturbances)
        path, scale = checked.path, scale_of(checked)
        self._disturbances.begin()
        notes = []
        if not self._timer.gate or path.submission is Submission.INCLUDED:
            timing = timing_of([], take_samples(sampler.included), scale)
        elif path.submission is Submission.HIDDEN:
            hidden = take_samples(sampler.hidden)
            for_wall = [sampler.included() for _ in hidden[:_WALL_SAMPLES]]
            timing = timing_of(hidden, for_wall, scale)
            if any(sample.gate_timed_out for sample in hidden):
                notes.append(GATE_TIMED_OUT)
        else:
            timing, obstacle = self._time_an_engine(checked, sampler)
            if obstacle:
                notes.append(f"its time includes submission, because {obstacle}")
        notes += self._disturbances.notes()
        if beside and checked.oracle.payload_bytes:
            assert timing.submission
            found, more = self._time_beside_loads(checked, sampler, timing.submission)
            return replace(timing, beside=found), notes + more
        return timing, notes

    def _time_beside_loads(
        self, checked: CheckedPath, sampler: "_Sampler", how: Submission
    ) -> tuple[tuple[Beside, ...], list[str]]:
        try:
            self._loads = self._loads or open_loads(self._device, self._timer)
        except MemoryError:
            return (), ["it was not timed beside the loads: there is no memory left for them"]
        runs = BesideRuns(self._loads, checked, sampler.verified, how)
        self._disturbances.begin()
        try:
            found = runs.measure()
        except WrongSample as wrong:
            raise WrongSample(wrong.findings, "one of those for --beside") from None
        disturbances = self._disturbances.notes()
        if runs.gate_timed_out:
            disturbances.append(GATE_TIMED_OUT)
        return found, runs.notes + [f"beside the loads: {note}" for note in disturbances]

    def _time_an_engine(
        self, checked: CheckedPath, sampler: "_Sampler"
    ) -> tuple[Timing, str | None]:
        """With submission hidden if that is fair; if it is not, also gives the reason."""
        assert self._timer.gate
        included = take_samples(sampler.included)
        obstacle = submission.has_a_wait_step(checked) or submission.slow_to_return(included)
        if not obstacle:
            sampler.prepare()
            obstacle = submission.works_behind_the_gate(checked, self._timer.gate, included)
            sampler.check()
        if not obstacle:
            hidden = take_samples(sampler.hidden)
            if not (obstacle := submission.escaped_the_timer(hidden, included)):
                seconds = tuple(sample.seconds for sample in included)
                also = IncludedTiming(statistics.median(seconds), seconds)
                return replace(timing_of(hidden, included), included=also), None
        return timing_of([], included), obstacle


class _Sampler:
    """Takes one case's samples, each with data of its own."""

    def __init__(self, checked: CheckedPath, timer: Timer, disturbances: Disturbances) -> None:
        self._checked, self._timer, self._disturbances = checked, timer, disturbances
        self._repeats = count(1)

    def hidden(self) -> Sample:
        return self._sample(Submission.HIDDEN)

    def included(self) -> Sample:
        return self._sample(Submission.INCLUDED)

    def prepare(self) -> None:
        self._checked.prepare(Run.FIRST_ADDRESSES, next(self._repeats))

    def check(self) -> None:
        if findings := self._checked.memory_findings():
            raise WrongSample(findings)

    def _sample(self, how: Submission) -> Sample:
        job = self._checked.stream, self._checked.path.run
        return self.verified(lambda: self._timer.time([job], how))

    def verified(self, timed: Callable[[], Sample]) -> Sample:
        """Calls `timed`, which runs the path once, on new data. Raises WrongSample."""
        checked = self._checked
        self.prepare()
        evict_host_buffers(checked.workspace)
        with checked.running():
            sample = timed()
        checked.wait()
        self._disturbances.look()
        self.check()
        return sample


def evict_host_buffers(workspace: Workspace) -> None:
    """Flushes the host buffers from the CPU's caches.

    A download into cache lines that the checker has just written takes up to four times as long.
    """
    for buffer in workspace.buffers():
        if buffer.on_host:
            for part in workspace.checked_offsets(buffer):
                evict_from_cpu_caches(buffer.address + part.start, len(part))
