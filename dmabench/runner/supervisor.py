"""Runs cases in a worker, watches it from outside, and replaces it when it is lost."""

import shlex
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from dmabench.diagnostics.surroundings import surroundings
from dmabench.errors import BackendError, InputError
from dmabench.results import Environment, Result, Verdict
from dmabench.runner.output import MAX_CASE_BYTES, Forwarder
from dmabench.runner.postmortem import death, unfinished, with_step
from dmabench.runner.process import WorkerProcess
from dmabench.runner.requests import (
    Answer,
    Case,
    Crash,
    Limits,
    Phase,
    Setup,
    Starting,
    enter,
    result_of,
)
from dmabench.runner.watchdog import Alarm, RunningCases, Watchdog
from dmabench.verify.oracle import Oracle

EXIT_CASE = "(worker exit)"
_POLL_SECONDS = 0.02
_EXIT_SECONDS = 10
_LAST_OUTPUT_BYTES = 16 << 10
_HANGS_AND_CRASHES = (Verdict.CRASHED, Verdict.STALLED, Verdict.TIMEOUT)


class StartError(BackendError):
    """A worker that did not start, with what had been learnt of its environment by then."""

    def __init__(self, message: str, environment: Environment) -> None:
        super().__init__(message)
        self.environment = environment


@dataclass(frozen=True)
class FinishedCase:
    """A case that has ended, its answer, and the thread and stream that ran it."""

    thread: int
    stream: int
    case: Case
    answer: Answer
    # The others that were in flight when the worker was lost, each with its thread and stream.
    also_lost: dict[Case, tuple[int, int]] = field(default_factory=dict)


class Supervisor:
    """The owner of a worker process: it sends it cases, and turns a hang or crash into a result.

    Making one starts the backend and loads the engines, or raises the reason why not.
    """

    def __init__(
        self,
        backend: str,
        paths: Sequence[str],
        limits: Limits,
        setup: Setup | None = None,
        forwarder: Forwarder | None = None,
    ) -> None:
        self._backend, self._paths, self.limits = backend, tuple(paths), limits
        self.setup = setup or Setup()
        self._forwarder = forwarder or Forwarder()
        self.in_flight: dict[int, RunningCases] = {}  # by thread
        self.before_loss: Callable[[], object] = lambda: None
        self._worker: WorkerProcess | None = None
        self._last_cases: Sequence[Case] = ()
        self.environment = Environment()  # as the first worker found it
        try:
            self._start()
        except BaseException:
            self.discard_worker()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard_worker()

    def another(self, **changes: Any) -> "Supervisor":
        """A second supervisor, with a worker of its own and these changes to the setup."""
        setup = replace(self.setup, **changes)
        return Supervisor(self._backend, self._paths, self.limits, setup, self._forwarder)

    @property
    def worker_pid(self) -> int | None:
        return self._worker.pid if self._worker else None

    def run(self, case: Case) -> Result:
        return self.run_to_finish(case).answer.result

    def run_to_finish(self, case: Case) -> FinishedCase:
        return self._run_all([case])[0]

    def run_together(self, cases: Sequence[Case]) -> list[Result]:
        """Runs the transfers of one link test. If the worker is lost, any of them may be why."""
        finished = self._run_all(cases)
        if not finished[0].also_lost:
            return [one.answer.result for one in finished]
        lost = finished[0].answer.result
        reason = f"it, or another of the {len(cases)} transfers of its test: {lost.reason}"
        return [
            replace(result_of(case, Oracle(case.pattern), lost.verdict, reason), stack=lost.stack)
            for case in cases
        ]

    def _run_all(self, cases: Sequence[Case]) -> list[FinishedCase]:
        self.submit(0, cases)
        while not (finished := self.collect()):
            pass
        return finished

    def submit(self, thread: int, cases: Sequence[Case]) -> None:
        """Starts cases on an idle thread: one for each of its streams, or fewer."""
        worker, self._last_cases = self._worker or self._start(), cases
        for progress in worker.progress_slots[thread]:
            progress.clear_ledger()
            progress.turn = 0
            enter(progress, Phase.PREPARING)
        self.in_flight[thread] = RunningCases(cases, worker.progress_slots[thread], self.limits)
        worker.send(thread, cases)

    def collect(self) -> list[FinishedCase]:
        """The cases that end within a short wait. A lost worker takes all running cases with it."""
        worker, finished = self._worker, []
        assert worker and self.in_flight
        answers = worker.receive(_POLL_SECONDS)
        for thread, answer in answers.items():
            if isinstance(answer, list):
                pairs = zip(self.in_flight.pop(thread).cases, answer, strict=True)
                for stream, (case, own) in enumerate(pairs):
                    finished.append(FinishedCase(thread, stream, case, own))
        if trouble := self._trouble(worker, answers):
            return [*finished, self._loss(worker, *trouble)]
        if finished:
            self._forwarder.forward(worker.take_output())
        return finished

    def _trouble(
        self, worker: WorkerProcess, answers: dict[int, object]
    ) -> tuple[int, Alarm, str] | None:
        """The thread, what is wrong with it, and the stack."""
        for thread, answer in answers.items():
            if isinstance(answer, Crash):
                return thread, Alarm(Verdict.CRASHED, answer.reason), answer.stack
        if self.in_flight and not answers and (status := worker.exit_status()) is not None:
            thread = max(
                self.in_flight, key=lambda k: self.in_flight[k].progress.phase == Phase.RUNNING
            )
            symptom = death(status, self._last_output(worker), self.in_flight[thread].progress)
            return thread, Alarm(Verdict.CRASHED, symptom), worker.stack()
        for thread, running in self.in_flight.items():
            if alarm := running.look(time.monotonic()):
                return thread, alarm, worker.stack()
        return None

    def _loss(self, worker: WorkerProcess, thread: int, alarm: Alarm, stack: str) -> FinishedCase:
        self.before_loss()
        worker.kill()
        running = self.in_flight[thread]
        stream, case = running.turn, running.cases[running.turn]
        result = unfinished(case, running.progress, alarm, running.seconds_of_progress, stack)
        others = {
            one: (number, place)
            for number, own in self.in_flight.items()
            for place, one in enumerate(own.cases)
            if one is not case
        }
        self.discard_worker()
        answer = Answer(self._without_tools(result, [case, *others]))
        return FinishedCase(thread, stream, case, answer, others)

    def finish(self) -> Result | None:
        """Lets the worker exit. A crash or a hang on its way out is a result of its own."""
        worker = self._worker
        if not worker:
            return None
        for thread in range(self.setup.threads):
            worker.send(thread, None)
        limits = self.limits
        wait_seconds = min(limits.stall_seconds + _EXIT_SECONDS, max(limits.timeout_seconds, 5))
        if self.setup.wrap:
            wait_seconds = max(wait_seconds, limits.timeout_seconds)  # to write what it gathered
        status = worker.exit_status(wait_seconds)
        output = self._last_output(worker, MAX_CASE_BYTES)  # a wrapper's report comes now
        result, stack = None, worker.stack()
        if status != 0 or stack:
            verdict, reason = Verdict.TIMEOUT, f"the worker had not exited after {wait_seconds:g} s"
            if status == 0:
                verdict, reason = Verdict.CRASHED, "the worker crashed, though its wrapper exited 0"
            elif status is not None:
                verdict, reason = (
                    Verdict.CRASHED,
                    death(status, output, worker.progress_slots[0][0]),
                )
            path = self._last_cases[-1].label if self._last_cases else ""
            reason = with_step(reason, worker.progress_slots[0][0])
            result = Result(EXIT_CASE, path, verdict, reason, stack=stack or None)
        self.discard_worker()
        return result and self._without_tools(result, self._last_cases)

    def _without_tools(self, result: Result, cases: Sequence[Case]) -> Result:
        """Says whether a hang or a crash comes only under a profiler or a wrapper."""
        tools = []
        if self.setup.profiler:
            tools.append("with tracing on")
        if self.setup.wrap:
            tools.append(f"under {shlex.join(self.setup.wrap)}")
        if not tools or result.verdict not in _HANGS_AND_CRASHES:
            return result
        try:
            with self.another(profiler=False, wrap=(), threads=1, streams=1) as bare:
                results = (
                    bare.run_together(cases) if cases and cases[0].link else map(bare.run, cases)
                )
                again = next((one for one in results if one.failed), None)
                if result.pattern == EXIT_CASE:
                    again = again or bare.finish()
        except BackendError as error:
            return replace(
                result, reason=f"{result.reason}; a worker with no tool did not start: {error}"
            )
        if again:
            return replace(result, reason=f"{result.reason}; with no tool it is {again.verdict}")
        if self.setup.threads * self.setup.streams > 1:
            tools.append("with several threads or streams")
        return replace(result, reason=f"only {' and '.join(tools)}: {result.reason}")

    def _start(self) -> WorkerProcess:
        self._worker = worker = WorkerProcess(self.setup)
        worker.send(0, (self._backend, self._paths, self.setup))
        # Not again after each lost worker.
        self.setup = replace(self.setup, compile_ahead=(), reads_connections=False)
        is_first = self.environment.backend is None
        around = reported = Environment()
        step = "starting the driver under --wrap" if self.setup.wrap else "starting the driver"
        while True:
            answer = self._await_step(worker)
            if is_first and (around.system is None or worker.exit_status() is None):
                around = surroundings(self._backend, worker.pid)
            if not isinstance(answer, Starting):
                break
            reported, step = answer.environment, answer.next_step
            worker.send(0, None)
        if isinstance(answer, Environment):
            if is_first:
                self.environment = answer | around
            return worker
        if isinstance(answer, Alarm):
            around = replace(around, stack=worker.stack())
            answer = f"the {self._backend} backend did not start: {answer.symptom}, while {step}"
        self.discard_worker()
        raise (
            answer if isinstance(answer, InputError) else StartError(str(answer), reported | around)
        )

    def _await_step(self, worker: WorkerProcess) -> object:
        """A starting worker's answer, or an Alarm."""
        progress = worker.progress_slots[0][0]
        watchdog = Watchdog(progress, self.limits, 0, time.monotonic())
        while (answer := worker.receive(_POLL_SECONDS).get(0)) is None:
            if (status := worker.exit_status()) is not None:
                return Alarm(Verdict.CRASHED, death(status, self._last_output(worker), progress))
            if answer := watchdog.look(time.monotonic()):
                break
        self._forwarder.forward(worker.take_output())
        return answer

    def discard_worker(self) -> None:
        self.in_flight.clear()
        if worker := self._worker:
            self._worker = None
            worker.close()
            self._last_output(worker)

    def _last_output(self, worker: WorkerProcess, shown_bytes: int = _LAST_OUTPUT_BYTES) -> str:
        """Forwards an ending worker's output, even past the run's limit, and returns its end."""
        printed = worker.take_output()
        self._forwarder.forward_last(printed, shown_bytes)
        return printed.end()
