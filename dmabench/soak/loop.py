"""Keeps every thread of a worker busy with rounds, until the time is up or one fails."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice

from dmabench.results import Report, Verdict
from dmabench.results.journal import Journal
from dmabench.results.soak import Failure, Moment, Readings, SoakRecord
from dmabench.runner.supervisor import FinishedCase, Supervisor
from dmabench.soak import aftermath, trends
from dmabench.soak.monitor import Monitor
from dmabench.soak.rounds import Rounds
from dmabench.soak.tally import Tally

_MOMENTS = 100
_SHORTEST_INTERVAL_SECONDS, _LONGEST_INTERVAL_SECONDS = 3.0, 60.0
_MOMENTS_PER_REWRITE = 10  # which brings the results and the warnings up to date

# Gives the command that runs the rounds from the first to the last: alone, or as in this soak.
Command = Callable[[int, int, bool], str]


class Soak:
    """A running soak: it hands out rounds, records the time line, and looks into a failure."""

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
        self._failed: FinishedCase | None = None
        self._start, self._newest_round = time.monotonic(), numbers.start
        self._at_the_loss: tuple[datetime, float, dict[int, Readings]] | None = None
        self.tally = Tally()
        supervisor.before_loss = self._note_loss

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def run(self) -> Iterator[None]:
        """Yields often. The report is brought up to date however it ends."""
        duration, interval = self._record.duration_seconds or math.inf, _SHORTEST_INTERVAL_SECONDS
        if duration < math.inf:
            interval = min(max(duration / _MOMENTS, interval), _LONGEST_INTERVAL_SECONDS)
        try:
            self._take_moment(self._monitor.readings())
            self._start, more = time.monotonic(), True
            while more and not self._failed:
                pause = self.seconds + interval
                if duration - pause < interval / 2:
                    pause = duration  # the rate over a last sliver of time would be noise
                while more and self.seconds < pause and not self._failed:
                    more = self._keep_threads_busy()
                    self._collect()
                    yield
                readings = self._monitor.readings()  # under load
                while self._supervisor.in_flight and not self._failed:
                    self._collect()
                more = more and self.seconds < duration
                self._take_moment(readings)
            if self._failed:
                self._investigate(self._failed)
        finally:
            self._sum_up()

    def _keep_threads_busy(self) -> bool:
        """False once there is no round left that could run."""
        cases = len(self._rounds.patterns) * len(self._rounds.variants)
        if not self.tally.rounds and len(self.tally.results()) >= cases:
            return False  # every one was skipped
        for thread in range(self._record.threads):
            if thread not in self._supervisor.in_flight:
                numbers = list(islice(self._upcoming, self._record.streams))
                if not numbers:
                    return False
                self._supervisor.submit(thread, list(map(self._rounds.case, numbers)))
                self._newest_round = numbers[-1]
        return True

    def _collect(self) -> None:
        for finished in self._supervisor.collect() if self._supervisor.in_flight else ():
            self.tally.add_round(finished.answer.result)
            self._note_if_failed(finished)

    def _take_moment(self, readings: dict[int, Readings]) -> None:
        moments = []
        for device, own in readings.items():
            if self._failed:
                return
            finished, moment = self._monitor.probe(device, own)
            moments.append(moment)
            if finished.answer.result.verdict is not Verdict.PASS:
                self.tally.add(finished.answer.result)
                self._note_if_failed(finished)
        timeline, tally = self._record.timeline, self.tally
        seconds, host_bytes = (
            round(self.seconds, 3) if timeline else 0,
            self._monitor.worker_bytes(),
        )
        timeline.append(Moment(seconds, tally.rounds, tally.bytes, host_bytes, tuple(moments)))
        if len(timeline) % _MOMENTS_PER_REWRITE in (1, 2) or not self._journal.is_whole:
            self._save()
        else:
            self._journal.append(timeline[-1])

    def _note_loss(self) -> None:
        """While the worker still lives: afterwards the readings would be of an idle device."""
        self._at_the_loss = datetime.now(UTC), self.seconds, self._monitor.readings()

    def _note_if_failed(self, finished: FinishedCase) -> None:
        if self._failed or not finished.answer.result.failed:
            return
        if not self._at_the_loss:
            self._note_loss()
        self._failed = finished
        self._record.failure = self._failure_of(finished)
        self._save()

    def _failure_of(self, finished: FinishedCase) -> Failure:
        case, answer = finished.case, finished.answer
        assert self._at_the_loss and case.round is not None and case.device is not None
        when, seconds, readings = self._at_the_loss
        return Failure(
            when.isoformat(timespec="seconds"),
            round(seconds, 3),
            case.round,
            answer.result.pattern,
            answer.result.variant,
            case.device,
            finished.thread,
            finished.stream,
            readings[case.device],
            aftermath.flipped_bits(answer.result),
            answer.reading_again,
            answer.running_again,
            command=self._command(self._numbers.start, self._newest_round, False),
        )

    def _investigate(self, failed: FinishedCase) -> None:
        """A lost worker takes every case in flight with it, and any of them may be the cause."""
        self._supervisor.discard_worker()
        suspects = {failed.case: (failed.thread, failed.stream), **failed.also_lost}
        alone, again = aftermath.retry(self._supervisor, aftermath.ALONE, [*suspects])
        if again and again.case != failed.case:
            self.tally.remove(failed.answer.result)
            self.tally.add(again.answer.result)
            failed = FinishedCase(*suspects[again.case], again.case, again.answer)
        serialised, _ = aftermath.retry(self._supervisor, aftermath.SERIALISED, [failed.case])
        failure = replace(self._failure_of(failed), retries=(alone, serialised))
        if again and failure.round >= 0:
            failure = replace(failure, command=self._command(failure.round, failure.round, True))
        self._record.failure = failure

    def _save(self) -> None:
        self._sum_up()
        self._journal.rewrite(self._report)

    def _sum_up(self) -> None:
        timeline = self._record.timeline
        probes = self._monitor.probe_results() if self.tally.rounds else ()
        self._report.results = [*trends.ecc_failures(timeline), *self.tally.results(), *probes]
        self._record.missing = self._monitor.missing()
        self._record.warnings = trends.warnings_of(timeline) + self.tally.warnings()
