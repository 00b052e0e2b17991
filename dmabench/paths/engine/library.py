"""Engines in shared libraries, which are built with include/dmabench.h."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from dmabench._native import EngineLibrary, JobFacts, Ledger, LibraryJob, Outcome
from dmabench.backends.device import Device
from dmabench.paths.base import Task
from dmabench.paths.engine.steps import Engine, EngineError, Jobs, Step, StepFunction, skip
from dmabench.verify.buffers import Buffer

_DONE = Outcome.DONE


class _LibraryJobs(Jobs):
    def __init__(self, task: Task) -> None:
        device, stream = task.device, task.stream.handle
        tables = {
            key: (one.on_host.address, one.on_device.address) for key, one in task.tables.items()
        }
        self._facts = JobFacts(
            device.backend, device.number, stream, task.pattern, dict(task.params), tables
        )

    @staticmethod
    def for_worker(device: Device) -> LibraryJob:
        return LibraryJob(JobFacts(device.backend, device.number, 0, None, {}, {}), None, None, 0)

    def new(self, dst: Buffer, src: Buffer | None, state: int | None) -> LibraryJob:
        return LibraryJob(self._facts, dst, src, state or 0)

    def record_in(self, job: LibraryJob, ledger: Ledger | None) -> None:
        job.record_in(ledger)

    def staged_sizes(self, job: LibraryJob) -> Sequence[int]:
        return job.staged_sizes


@dataclass(frozen=True)
class _Function:
    """A step's C function, which ends as a Python one does."""

    address: int

    def __call__(self, job: LibraryJob) -> object:
        if (outcome := job.call(self.address)) is not _DONE:
            _raise(outcome, job)
        return None


class _Prepare(_Function):
    def __call__(self, job: LibraryJob) -> int:
        if (outcome := job.call_prepare(self.address)) is not _DONE:
            _raise(outcome, job)
        return job.state


def _raise(outcome: Outcome, job: LibraryJob) -> NoReturn:
    if outcome is Outcome.SKIPPED:
        skip(job.text)
    raise EngineError(job.text)


def library_engine(file: str, symbol: str) -> Engine:
    """Loads a library as `dlopen` does. Raises ValueError, with one line for the user."""
    library = EngineLibrary(os.fsencode(file), os.fsencode(symbol))
    functions: dict[Step, StepFunction] = {}
    for step in Step:
        if address := library.functions[step.word]:
            functions[step] = _Prepare(address) if step is Step.PREPARE else _Function(address)
    return Engine(_LibraryJobs, functions, lambda: library.version)
