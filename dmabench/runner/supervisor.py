"""Runs cases in a worker, watches it from outside, and replaces it when it is lost."""

import sys
import time
from collections.abc import Sequence
from typing import Any, Self

from dmabench.diagnostics.surroundings import surroundings
from dmabench.errors import BackendError, InputError
from dmabench.patterns.model import buffer_bytes, sides
from dmabench.results import Result, Verdict
from dmabench.runner.postmortem import death, unfinished
from dmabench.runner.process import WorkerProcess
from dmabench.runner.requests import Case, Crash, Limits, Starting
from dmabench.runner.watchdog import Alarm, Watchdog

EXIT_CASE = "(worker exit)"
_POLL_SECONDS = 0.02
_EXIT_SECONDS = 10


class Supervisor:
    """Making one starts the backend and loads the engines, or raises the reason why not."""

    def __init__(self, backend: str, paths: Sequence[str], limits: Limits) -> None:
        self._backend, self._paths, self.limits = backend, tuple(paths), limits
        self._worker: WorkerProcess | None = None
        self._last_path = ""
        self.environment: dict[str, Any] = {}
        try:
            self._start()
        except BaseException:
            self._discard_worker()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._discard_worker()

    def run(self, case: Case) -> Result:
        worker = self._worker or self._start()
        self._last_path = case.path
        worker.board.clear_ledger()
        worker.send(case)
        size_bytes = sum(buffer_bytes(case.pattern, side) for side in sides(case.pattern).values())
        watchdog = Watchdog(worker.board, self.limits, size_bytes, time.monotonic())
        answer = self._await(worker, watchdog)
        if isinstance(answer, Result):
            return answer
        if isinstance(answer, Crash):
            alarm, stack = Alarm(Verdict.CRASHED, answer.reason), answer.stack
        else:
            assert isinstance(answer, Alarm)
            alarm, stack = answer, worker.stack()
        worker.kill()
        result = unfinished(case, worker.board, alarm, watchdog.seconds_of_progress, stack)
        self._discard_worker()
        return result

    def finish(self) -> Result | None:
        """Lets the worker exit. A crash or a hang on its way out is a result of its own."""
        worker = self._worker
        if not worker:
            return None
        worker.send(None)
        wait_seconds = min(
            self.limits.stall_seconds + _EXIT_SECONDS, max(self.limits.timeout_seconds, 5)
        )
        status = worker.exit_status(wait_seconds)
        output = _forward_output(worker)
        result = None
        if status != 0:
            verdict, reason = Verdict.TIMEOUT, f"the worker had not exited after {wait_seconds:g} s"
            if status is not None:
                verdict, reason = Verdict.CRASHED, death(status, output, worker.board)
            result = Result(
                EXIT_CASE, self._last_path, verdict, reason, stack=worker.stack() or None
            )
        self._discard_worker()
        return result

    def _start(self) -> WorkerProcess:
        self._worker = worker = WorkerProcess()
        worker.send((self._backend, self._paths))
        facts: dict[str, Any] = {}
        step = "starting the driver"
        while True:
            answer = self._await(worker, Watchdog(worker.board, self.limits, 0, time.monotonic()))
            if not self.environment and (not facts or worker.exit_status() is None):
                facts |= surroundings(self._backend, worker.pid)
            if not isinstance(answer, Starting):
                break
            facts, step = answer.facts | facts, answer.next_step
            worker.send(None)
        if isinstance(answer, dict):
            self.environment = self.environment or answer | facts
            return worker
        if isinstance(answer, Alarm):
            facts["stack"] = worker.stack()
            answer = f"the {self._backend} backend did not start: {answer.symptom}, while {step}"
        self._discard_worker()
        raise answer if isinstance(answer, InputError) else BackendError(str(answer), facts)

    def _await(self, worker: WorkerProcess, watchdog: Watchdog) -> object:
        """The worker's answer, or an Alarm."""
        while (answer := worker.receive(_POLL_SECONDS)) is None:
            if (status := worker.exit_status()) is not None:
                return Alarm(Verdict.CRASHED, death(status, _forward_output(worker), worker.board))
            if answer := watchdog.look(time.monotonic()):
                break
        _forward_output(worker)
        return answer

    def _discard_worker(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None


def _forward_output(worker: WorkerProcess) -> str:
    """To standard error, because standard output may be carrying a result file."""
    output = worker.take_output()
    if output:
        sys.stderr.write(output)
    return output
