"""Keeps every thread of a worker busy with rounds, until the time is up or one fails."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice

from dmabench.results import Report, Result, Verdict
from dmabench.runner.requests import Case
from dmabench.runner.supervisor import Outcome, Supervisor
from dmabench.soak import aftermath, trends
from dmabench.soak.journal import Journal
from dmabench.soak.monitor import Monitor
from dmabench.soak.rounds import Rounds
from dmabench.soak_record import Failure, Moment, Readings, SoakRecord

_MOMENTS = 100
_SHORTEST_INTERVAL_SECONDS, _LONGEST_INTERVAL_SECONDS = 3, 60

# Gives the command that runs the rounds from the first to the last: alone, or as in this soak.
Command = Callable[[int, int, bool], str]


class Soak:
    def __init__(
        self,
        supervisor: Supervisor,
        rounds: Rounds,
        numbers: range,
        report: Report,
        journal: Journal,
        command: Command,
    ) -> None:
        assert report.soak
        self._supervisor, self._rounds, self._numbers = supervisor, rounds, numbers
        self._report, self._journal, self._command = report, journal, command
        self._record: SoakRecord = report.soak
        self._monitor = Monitor(supervisor, rounds.devices)
        self._upcoming = iter(numbers)
        self._latest: dict[tuple[str, str], Result] = {}
        self._failed: Outcome | None = None
        self._start, self._newest_round = time.monotonic(), numbers.start
        self.rounds_done = self.bytes_done = 0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def run(self) -> Iterator[None]:
        """Yields often. The report is brought up to date however it ends."""
        duration = self._record.duration_seconds
        interval = min(duration / _MOMENTS, _LONGEST_INTERVAL_SECONDS)
        try:
            self._take_moment(self._monitor.readings())
            self._start, more = time.monotonic() - self._record.timeline[0].seconds, True
            while more and not self._failed:
                pause = min(self.seconds + max(interval, _SHORTEST_INTERVAL_SECONDS), duration)
                while more and self.seconds < pause and not self._failed:
                    more = self._keep_threads_busy()
                    self._collect()
                    yield
                readings = self._monitor.readings()  # under load
                while self._supervisor.flights and not self._failed:
                    self._collect()
                more = more and self.seconds < duration
                self._take_moment(readings)
            if self._failed:
                self._investigate(self._failed)
        finally:
            self._sum_up()

    def _keep_threads_busy(self) -> bool:
        """False once there is no round left that could run."""
        cases = len(self._rounds.patterns) * len(self._rounds.paths)
        if not self.rounds_done and len(self._latest) >= cases:
            return False  # every one was skipped
        for thread in range(self._record.threads):
            if thread not in self._supervisor.flights:
                numbers = list(islice(self._upcoming, self._record.streams))
                if not numbers:
                    return False
                self._supervisor.submit(thread, list(map(self._rounds.case, numbers)))
                self._newest_round = numbers[-1]
        return True

    def _collect(self) -> None:
        for outcome in self._supervisor.collect() if self._supervisor.flights else ():
            result = outcome.answer.result
            known = self._latest.setdefault((result.pattern, result.path), result)
            if result.verdict is not Verdict.SKIPPED:
                self.rounds_done += 1
                self.bytes_done += (
                    result.bytes * (result.chunks_checked or result.chunks) // max(result.chunks, 1)
                )
                if not known.failed:
                    self._latest[result.pattern, result.path] = result
            if result.failed:
                self._note_failure(outcome)

    def _take_moment(self, readings: dict[int, Readings]) -> None:
        moments = []
        for device, own in readings.items():
            if self._failed:
                return
            outcome, moment = self._monitor.probe(device, own)
            moments.append(moment)
            if (result := outcome.answer.result).failed:
                self._latest[result.pattern, result.path] = result
                self._note_failure(outcome)
        timeline, host_bytes = self._record.timeline, self._monitor.worker_bytes()
        seconds = round(self.seconds, 3) if timeline else 0
        timeline.append(Moment(seconds, self.rounds_done, self.bytes_done, host_bytes, (*moments,)))
        if len(timeline) == 1:
            self._save()
        else:
            self._journal.append(timeline[-1])

    def _note_failure(self, outcome: Outcome) -> None:
        if self._failed:
            return
        self._failed, case, answer = outcome, outcome.case, outcome.answer
        assert case.round is not None and case.device is not None
        self._record.failure = Failure(
            datetime.now(UTC).isoformat(timespec="seconds"),
            round(self.seconds, 3),
            case.round,
            answer.result.pattern,
            answer.result.path,
            case.device,
            outcome.thread,
            outcome.stream,
            self._monitor.readings()[case.device],
            aftermath.flipped_bits(answer.result),
            answer.reading_again,
            answer.running_again,
            command=self._command(self._numbers.start, self._newest_round, False),
        )
        self._save()

    def _investigate(self, failed: Outcome) -> None:
        """A lost worker takes every case in flight with it, and any of them may be the cause."""
        self._supervisor.discard_worker()
        failure = self._record.failure
        assert failure
        suspects = [failed.case, *failed.bystanders]
        alone, culprit = aftermath.retry(self._supervisor, aftermath.ALONE, suspects)
        serialised, _ = aftermath.retry(self._supervisor, aftermath.SERIALISED, [culprit])
        if culprit is not failed.case:
            alone = replace(alone, how=f"{alone.how}, {_named(culprit)}, which was in flight too")
        failure = replace(failure, retries=(alone, serialised))
        if aftermath.still_fails(alone) and culprit.round is not None and culprit.round >= 0:
            failure = replace(failure, command=self._command(culprit.round, culprit.round, True))
        self._record.failure = failure

    def _save(self) -> None:
        self._sum_up()
        self._journal.rewrite(self._report)

    def _sum_up(self) -> None:
        results = sorted(self._latest.values(), key=lambda result: not result.failed)
        probes = self._monitor.probe_results() if self.rounds_done else ()
        self._report.results = results + [
            one for one in probes if (one.pattern, one.path) not in self._latest
        ]
        self._record.missing = self._monitor.missing()
        self._record.warnings = trends.warnings_of(self._record.timeline)


def _named(case: Case) -> str:
    return f"round {case.round} ({case.pattern.name} on {case.label})"
