"""One thread of the worker. It runs a case on each of its streams, all in flight together."""

import signal
import traceback
from collections.abc import Sequence
from functools import partial
from multiprocessing.connection import Connection

from dmabench._native import Board
from dmabench.backends.base import Backend
from dmabench.diagnostics.tracing import Tracer
from dmabench.errors import one_line
from dmabench.runner.case import CaseRunner
from dmabench.runner.requests import Answer, Case, Crash, Phase, enter


class Lane:
    def __init__(self, first: Backend, boards: Sequence[Board], tracer: Tracer | None) -> None:
        """`first` becomes that of stream 0 on its device. There is a board for each stream."""
        self._first, self._boards, self._tracer = first, boards, tracer
        self._runners: dict[tuple[int, int], CaseRunner] = {}

    def serve(self, connection: Connection) -> None:
        while cases := connection.recv():
            try:
                answers = self.run(cases)
            except BaseException as error:  # an engine may even call sys.exit
                connection.send(Crash(one_line(error), traceback.format_exc()))
                while True:
                    signal.pause()  # the parent ends this process: its device may be poisoned
            connection.send(answers)
        self.release()

    def run(self, cases: Sequence[Case]) -> list[Answer]:
        runners = []
        for stream, case in enumerate(cases):
            self._boards[0].turn = stream
            enter(self._boards[stream], Phase.PREPARING)
            runners.append(self.runner(stream, case.device))
        steps = [runner.steps(case) for runner, case in zip(runners, cases, strict=True)]
        answers: dict[int, Answer] = {}
        while waiting := [stream for stream in range(len(cases)) if stream not in answers]:
            for stream in waiting:
                self._boards[stream].step += 1  # the time spent on the others is not its own
                self._boards[0].turn = stream
                runners[stream].backend.adopt_thread()
                try:
                    next(steps[stream])
                except StopIteration as end:
                    answers[stream] = end.value
        return [answers[stream] for stream in range(len(cases))]

    def runner(self, stream: int, device: int | None) -> CaseRunner:
        key = stream, self._first.device if device is None else device
        if key not in self._runners:
            is_first = key == (0, self._first.device)
            backend = self._first if is_first else self._first.sibling(key[1])
            backend_of = partial(self._backend, stream)
            self._runners[key] = CaseRunner(backend, self._boards[stream], self._tracer, backend_of)
        return self._runners[key]

    def _backend(self, stream: int, device: int) -> Backend:
        return self.runner(stream, device).backend

    def release(self) -> None:
        for runner in self._runners.values():
            runner.backend.adopt_thread()
            runner.release()
