"""The path that takes a user's engine through one case."""

from dmabench._native import Ledger
from dmabench.paths.base import Path, Staged, Task
from dmabench.paths.engine.lifetime import start, take_step
from dmabench.paths.engine.python import Stalled
from dmabench.paths.engine.steps import Engine, EngineError, Step
from dmabench.results import Submission
from dmabench.verify.buffers import Buffer
from dmabench.verify.ledger import has_stalled

_RUN, _WAIT = Step.RUN.value, Step.WAIT.value


class EnginePath(Path):
    """The path that calls a user's engine."""

    may_write_late = True

    def __init__(self, task: Task, engine: Engine) -> None:
        self._task, self._engine, self._progress = task, engine, task.progress
        self._jobs = engine.jobs(task)
        self._run = engine.step(Step.RUN)
        self._wait = engine.step(Step.WAIT) if Step.WAIT in engine.functions else None
        self.has_steps = len(engine.functions) > 1
        self.waits_on_host = self._wait is not None
        self._prepared_for: tuple[Buffer, Buffer | None] | None = None
        self._state: object = None
        # A driver waits inside a copy of pageable memory. Of any other, the timer finds out.
        self.submission = Submission.INCLUDED if task.touches_pageable else None

    def set_up(self, dst: Buffer, src: Buffer | None) -> None:
        if self._prepared_for == (dst, src):
            return
        self.tear_down()
        start(self._engine, self._task.device, self._progress)
        job = self._jobs.new(dst, src, None)
        self._state = take_step(self._engine, Step.PREPARE, job, self._progress)
        self._prepared_for, self._prepared_job = (dst, src), job  # the state may point into it

    def tear_down(self) -> None:
        if self._prepared_for:
            job = self._jobs.new(*self._prepared_for, self._state)
            self._prepared_for = self._state = None
            take_step(self._engine, Step.RELEASE, job, self._progress)

    def bind(self, dst: Buffer, src: Buffer | None) -> None:
        self._job = self._jobs.new(dst, src, self._state)  # a new one: an engine may change its job

    def run(self) -> None:
        if not self.has_steps:
            self._run(self._job)
            return
        # Not through take_step, since this is timed.
        progress = self._progress
        progress.engine_step = _RUN
        self._run(self._job)
        if self._wait:
            progress.engine_step = _WAIT
            self._wait(self._job)
        progress.engine_step = 0

    def run_recorded(self, ledger: Ledger) -> None:
        self._jobs.record_in(self._job, ledger)
        try:
            self.run()
        except (Stalled, EngineError):
            if not has_stalled(self._progress):
                raise
            self._progress.engine_step = 0  # it gave up, as the ledger told it to
        finally:
            self._jobs.record_in(self._job, None)
        sizes = self._jobs.staged_sizes(self._job)
        self.staged = Staged(len(sizes), sum(sizes))
