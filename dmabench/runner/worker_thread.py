"""One thread of the worker. It runs a case on each of its streams, all in flight together."""

import signal
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from multiprocessing.connection import Connection

from dmabench._native import SharedProgress
from dmabench.backends.device import Closable, Device
from dmabench.diagnostics.tracing import Tracer
from dmabench.errors import one_line
from dmabench.paths.engine.steps import EngineError
from dmabench.runner.case import CaseRunner
from dmabench.runner.engine_threads import ENGINE_THREADS
from dmabench.runner.requests import Answer, Case, Crash, Phase, enter
from dmabench.runner.together import run_together


class WorkerThread(Closable):
    """The streams of one thread, each with a case runner for every device that it uses."""

    def __init__(
        self,
        device_of: Callable[[int | None], Device],
        progress_slots: Sequence[SharedProgress],
        tracer: Tracer | None,
    ) -> None:
        """`device_of(None)` is the worker's own device. There is a slot for each stream."""
        self._device_of, self._progress_slots, self._tracer = device_of, progress_slots, tracer
        self._runners: dict[tuple[int, Device], CaseRunner] = {}
        self._owner = ExitStack()

    def serve(self, connection: Connection) -> None:
        ENGINE_THREADS.claim_current()
        while cases := connection.recv():
            try:
                answers = self.run(cases)
            except BaseException as error:  # an engine may even call sys.exit
                # The engine has returned by the time of an EngineError, so the frames are all ours.
                stack = "" if isinstance(error, EngineError) else traceback.format_exc()
                connection.send(Crash(one_line(error), stack))
                while True:
                    signal.pause()  # the parent ends this process: a device error may be sticky
            connection.send(answers)

    def run(self, cases: Sequence[Case]) -> list[Answer]:
        if cases[0].link and cases[0].link.test.runs_together:
            on_device = partial(self.runner, 0)
            results = run_together(cases, self._device_of, self._progress_slots[0], on_device)
            return list(map(Answer, results))
        runners = []
        for stream, case in enumerate(cases):
            self._progress_slots[0].turn = stream
            enter(self._progress_slots[stream], Phase.PREPARING)
            runners.append(self.runner(stream, case.device))
        steps = [runner.steps(case) for runner, case in zip(runners, cases, strict=True)]
        answers: dict[int, Answer] = {}
        while waiting := [stream for stream in range(len(cases)) if stream not in answers]:
            for stream in waiting:
                # Restarts the watchdog's clock: time spent on other streams must not count.
                self._progress_slots[stream].step += 1
                self._progress_slots[0].turn = stream
                runners[stream].stream.make_current()
                try:
                    next(steps[stream])
                except StopIteration as end:
                    answers[stream] = end.value
        return [answers[stream] for stream in range(len(cases))]

    def runner(self, stream: int, device_number: int | None) -> CaseRunner:
        device = self._device_of(device_number)
        if (stream, device) not in self._runners:
            on_device = partial(self.runner, stream)
            runner = CaseRunner(device, self._progress_slots[stream], self._tracer, on_device)
            self._runners[stream, device] = self._owner.enter_context(runner)
        return self._runners[stream, device]

    def close(self) -> None:
        self._owner.close()
