"""Runs the transfers of one link test at the same time, inside the worker. Every run is checked.

Of two directions, the quicker would end first, and leave the other a link that is no longer busy
both ways. So the slower is timed once more, while the quicker repeats until it has outlasted it.
"""

import statistics
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from dmabench._native import SharedProgress
from dmabench.backends.device import Device, Work
from dmabench.errors import Skip
from dmabench.measure.sampling import take_samples
from dmabench.measure.timer import Timer
from dmabench.measure.together import JointSample, JointTimer
from dmabench.results import Finding, Result, Submission, Timing, Verdict
from dmabench.runner.case import CaseRunner
from dmabench.runner.checked_path import CheckedPath
from dmabench.runner.requests import Case, Phase, enter, result_of
from dmabench.runner.timed_runs import (
    GATE_TIMED_OUT,
    evict_host_buffers,
    positions_to_time,
    scale_of,
)
from dmabench.runner.trial import first_result
from dmabench.runner.vendor_faults import with_vendor_fault
from dmabench.verify.oracle import Oracle
from dmabench.verify.runs import Run

_FULL_OVERLAP, _POOR_OVERLAP = 0.9, 0.75
_REPEATS = (2, 4, 8, 16)
_WRONG_TOGETHER = "it was right alone, but not beside the other transfers"
_OTHER_WRONG = "it was not timed, because a transfer beside it was wrong"
_POOR_OVERLAP_NOTE = (
    "poor overlap: the other transfers were not all in flight for a quarter of its time or more; "
    "it may have waited for an engine, or be too short"
)


@dataclass
class _Transfer:
    """One of the transfers that are right alone, and its result so far."""

    place: int  # among the cases
    checked: CheckedPath
    result: Result


class _WrongTogether(Exception):
    def __init__(self, findings: list[list[Finding]]) -> None:
        self.findings = findings  # of each transfer


def run_together(
    cases: Sequence[Case],
    device_of: Callable[[int | None], Device],
    progress: SharedProgress,
    on_device: Callable[[int], CaseRunner],
) -> list[Result]:
    """The result of each case. One that is skipped, or wrong alone, does not hold the rest up."""
    owner = ExitStack()  # left open after an error, when the driver may not answer
    # New streams, made in a row, since a driver deals them out to its hardware queues in turn.
    conductor = owner.enter_context(device_of(cases[0].device).new_stream())
    runners = [
        owner.enter_context(CaseRunner(device_of(case.device), progress, None, on_device))
        for case in cases
    ]
    results, transfers = [], []
    for place, (case, runner) in enumerate(zip(cases, runners, strict=True)):
        result, checked = _alone(case, runner, owner)
        results.append(result)
        if checked:
            transfers.append(_Transfer(place, checked, result))
    try:
        if len(transfers) == 1:
            raise Skip("no other transfer could run beside it")
        if transfers:
            conductor.make_current()
            timer = owner.enter_context(Timer(conductor.device))
            streams = [one.checked.stream for one in transfers]
            _Group(transfers, owner.enter_context(JointTimer(timer, conductor, streams))).measure()
    except Skip as skip:
        for one in transfers:
            one.result = replace(one.result, verdict=Verdict.SKIPPED, reason=str(skip))
    for one in transfers:
        results[one.place] = one.result
    enter(progress, Phase.CHECKING)
    for runner in runners:
        runner.stream.synchronize()
    owner.close()
    return results


def _alone(case: Case, runner: CaseRunner, owner: ExitStack) -> tuple[Result, CheckedPath | None]:
    """Runs a transfer once by itself, with its ledger. It gives the path only if that passed."""
    oracle = Oracle(case.pattern)
    runner.stream.make_current()
    try:
        checked = runner.checked_path(case, oracle, owner)
        owner.callback(checked.tear_down)
        if case.max_calls:
            checked.path.limit(positions_to_time(checked))
        result = first_result(case, checked, checked.findings_of_recorded_run(Run.FIRST))
    except Skip as skip:
        return result_of(case, oracle, Verdict.SKIPPED, str(skip)), None
    return with_vendor_fault(result, case, checked), None if result.failed else checked


class _Group:
    """The samples of transfers that run together. `measure` completes each one's result."""

    def __init__(self, transfers: Sequence[_Transfer], timer: JointTimer) -> None:
        self._transfers, self._timer = transfers, timer
        self._paths = [one.checked for one in transfers]
        is_hidden = all(one.path.submission is Submission.HIDDEN for one in self._paths)
        self._submission = Submission.HIDDEN if is_hidden else Submission.INCLUDED
        self._repeats = count(1)

    def measure(self) -> None:
        try:
            samples = take_samples(lambda: self._sample([1] * len(self._paths)))
            covered = [self._covered(k, samples) for k in range(len(self._paths))]
        except _WrongTogether as wrong:
            for one, findings in zip(self._transfers, wrong.findings, strict=True):
                one.result = _untimed(one.result, findings)
            return
        moved_bytes = sum(one.result.bytes / scale_of(one.checked) for one in self._transfers)
        total_gbps = moved_bytes / statistics.median(one.total_seconds for one in samples) / 1e9
        for k, one in enumerate(self._transfers):
            one.result = self._timed(k, covered[k], total_gbps)

    def _covered(self, k: int, samples: list[JointSample]) -> list[JointSample]:
        """For one of a pair, samples in which the other outlasts it, if it can be made to."""
        is_slower_of_two = len(self._paths) == 2 and _seconds(samples, k) > _seconds(samples, 1 - k)
        if is_slower_of_two and _overlap(samples, k) < _FULL_OVERLAP:
            for repeats in _REPEATS:
                sample = partial(self._sample, (1, repeats) if k == 0 else (repeats, 1))
                # One that only waits behind all the repeats is in flight throughout, but ends last.
                probe = sample()
                if probe.stream_seconds[k] <= probe.busy_seconds:
                    return take_samples(sample)
        return samples

    def _sample(self, runs: Sequence[int]) -> JointSample:
        """Runs each transfer that many times, on new data. Raises _WrongTogether."""
        repeat, progress = next(self._repeats), self._paths[0].progress
        for checked in self._paths:
            checked.stream.make_current()
            checked.prepare(Run.FIRST_ADDRESSES, repeat)
            evict_host_buffers(checked.workspace)
        progress.dst_address = 0  # a fault may be any transfer's, so it is placed in no buffer
        enter(progress, Phase.RUNNING)
        works = [_works(checked, times) for checked, times in zip(self._paths, runs, strict=True)]
        sample = self._timer.time(works, self._submission)
        findings = [checked.memory_findings() for checked in self._paths]
        if any(findings):
            raise _WrongTogether(findings)
        return sample

    def _timed(self, k: int, samples: Sequence[JointSample], total_gbps: float) -> Result:
        result, scale = self._transfers[k].result, scale_of(self._paths[k])
        seconds = tuple(one.stream_seconds[k] * scale for one in samples)
        median, overlap = statistics.median(seconds), _overlap(samples, k)
        notes = [_POOR_OVERLAP_NOTE] if overlap < _POOR_OVERLAP else []
        if any(one.gate_timed_out for one in samples):
            notes.append(GATE_TIMED_OUT)
        assert result.link
        return replace(
            result,
            timing=Timing(median, seconds, median, scale != 1, submission=self._submission),
            link=replace(result.link, overlap=overlap, total_gbps=total_gbps),
            notes=tuple(notes),
        )


def _works(checked: CheckedPath, runs: int) -> list[Work]:
    def again() -> None:
        checked.bind()
        checked.path.run()

    return [checked.path.run, *[again] * (runs - 1)]


def _untimed(result: Result, findings: Sequence[Finding]) -> Result:
    if not findings:
        return replace(result, notes=(_OTHER_WRONG,))
    return replace(result, verdict=Verdict.FAIL, reason=_WRONG_TOGETHER, findings=tuple(findings))


def _seconds(samples: Sequence[JointSample], k: int) -> float:
    return statistics.median(one.stream_seconds[k] for one in samples)


def _overlap(samples: Sequence[JointSample], k: int) -> float:
    return statistics.median(one.overlaps[k] for one in samples)
