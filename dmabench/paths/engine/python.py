"""Engines in Python: the `job` that they get, and how a function or an object becomes one."""

import inspect
import operator
import sys
import threading
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NoReturn

import numpy as np
from numpy.lib.stride_tricks import as_strided

from dmabench._native import Ledger
from dmabench.backends.allocation import host_bytes
from dmabench.backends.device import Device
from dmabench.paths.base import Task
from dmabench.paths.engine.steps import Engine, Jobs, Step, skip
from dmabench.patterns.model import Side
from dmabench.verify.buffers import Buffer
from dmabench.verify.cells import EntryReader
from dmabench.verify.index_tables import IndexTable


class Stalled(BaseException):
    """Raised in an engine whose ledger makes no progress. `except Exception` cannot catch it."""


class WorkerJob:
    """What an engine's `start` and `stop` are given."""

    def __init__(self, device: Device) -> None:
        self.backend, self.device = device.backend, device.number

    def skip(self, reason: str) -> NoReturn:
        """Ends the step, and reports the case as skipped for this reason."""
        skip(reason)


class Job(WorkerJob):
    """What an engine is given for one run; docs/engines.md describes each member."""

    def __init__(self, task: Task, dst: Buffer, src: Buffer | None, state: Any) -> None:
        super().__init__(task.device)
        self.pattern = task.pattern
        self.params = dict(task.params)
        self.state = state
        self.stream = task.stream.handle
        self.dst: Any = dst.array()
        self.src: Any = src.array() if src else None
        self.dst_ptr = dst.address
        self.src_ptr = src.address if src else 0
        self.dst_indices, self.dst_device_indices, self.dst_indices_ptr = _forms(task.dst_table)
        self.src_indices, self.src_device_indices, self.src_indices_ptr = _forms(task.src_table)
        self._ledger: Ledger | None = None
        self._reader = EntryReader()
        self._lock = threading.Lock()  # the reader remembers the last entry's columns
        self._stalled = False
        self._staged: list[int] = []

    @property
    def recording(self) -> bool:
        """False while `record` does nothing."""
        return self._ledger is not None

    def record(self, **cells: Any) -> None:
        """Adds one entry to the ledger, from any thread. It does nothing in a timed run."""
        if self._ledger is None:
            return
        with self._lock:
            if (ledger := self._ledger) is None:  # the run has ended meanwhile
                return
            if self._stalled or not ledger.record(*self._reader.from_arguments(cells)):
                self._stalled = True
                raise Stalled

    def staged(self, bytes: int) -> None:
        """Tells --profiler of one copy or memset that is no part of the transfer."""
        if self._ledger is not None:
            self._staged.append(operator.index(bytes))

    def dst_view(self) -> Any:
        """The destination's elements: a strided array of bytes, of shape `(*shape, itemsize)`.

        If the side has an index list, axis 0 is the one that the indices select from.
        """
        return self._view(self.dst, self.pattern.dst)

    def src_view(self) -> Any:
        """The source's elements, as `dst_view`. In a fill, the value broadcast to that shape."""
        pattern = self.pattern
        if pattern.src:
            return self._view(self.src, pattern.src)
        library = self._library_of(self.dst, pattern.dst)
        value = library.asarray(np.frombuffer(pattern.value or b"", np.uint8))
        return library.broadcast_to(value, (*pattern.shape, pattern.itemsize))

    def _view(self, flat: Any, side: Side) -> Any:
        library = self._library_of(flat, side)
        shape, strides = (*self.pattern.shape, self.pattern.itemsize), (*side.strides, 1)
        if side.indices is not None:
            shape = (side.indices.in_use.stop, *shape[1:])
        if 0 in shape:
            return library.empty(shape, np.uint8)  # its offset may lie past the empty buffer
        if library is np:
            # Not through `flat`: below the lowest index, the axis may lie outside the buffer.
            return as_strided(host_bytes(flat.ctypes.data + side.offset, 1), shape, strides)
        return library.ndarray(shape, np.uint8, flat.data + side.offset, strides)

    def _library_of(self, flat: Any, side: Side) -> Any:
        if flat is None:
            self.skip(f"no array library can view {side.memory} memory on {self.backend}")
        return np if isinstance(flat, np.ndarray) else sys.modules["cupy"]


def _forms(table: IndexTable | None) -> tuple[Any, Any, int]:
    """An index list as an array on the host, as one on the device, and as a device address."""
    if table is None:
        return None, None, 0
    return table.host_array(), table.device_array(), table.on_device.address


class _PythonJobs(Jobs):
    @staticmethod
    def for_worker(device: Device) -> WorkerJob:
        return WorkerJob(device)

    def new(self, dst: Buffer, src: Buffer | None, state: Any) -> Job:
        return Job(self._task, dst, src, state)

    def record_in(self, job: Job, ledger: Ledger | None) -> None:
        with job._lock:
            job._ledger = ledger

    def staged_sizes(self, job: Job) -> Sequence[int]:
        return job._staged


def has_steps(given: object) -> bool:
    """Whether it is an object or a class with a `run` method, which cannot itself take a job."""
    if not callable(getattr(given, "run", None)):
        return False
    return not _is_made_from_a_job(given) if isinstance(given, type) else not callable(given)


def _is_made_from_a_job(kind: type) -> bool:
    """Whether a class does its work as it is made. An optional argument is taken for a setting."""
    try:
        parameters = list(inspect.signature(kind).parameters.values())
    except ValueError:  # it is written in C, and does not say
        return True
    if not parameters or parameters[0].kind > inspect.Parameter.VAR_POSITIONAL:
        return False
    return parameters[0].default is inspect.Parameter.empty or parameters[0].name == "job"


def _takes_no_argument(kind: type) -> bool:
    try:
        return not inspect.signature(kind).parameters
    except ValueError:
        return False


def python_engine(given: Any) -> Engine:
    """The engine of a callable, or of what `has_steps`."""
    if not has_steps(given):
        if isinstance(given, type) and _takes_no_argument(given):
            raise TypeError("the class has no run method")
        return Engine(_PythonJobs, {Step.RUN: given}, partial(_stated_version, given))
    holder = _instance_of(given) if isinstance(given, type) else given
    functions = {}
    for step in Step:
        if (function := getattr(holder, step.word, None)) is None:
            continue
        if not callable(function):
            raise TypeError(f"its {step.word} is not a function")
        functions[step] = function
    if not isinstance(getattr(holder, "version", None), str | None):
        raise TypeError("its version is not a string")
    return Engine(_PythonJobs, functions, partial(_stated_version, holder))


@cache
def _instance_of(kind: type) -> object:
    return kind()


def _stated_version(holder: object) -> str | None:
    version = getattr(holder, "version", None)
    return version if isinstance(version, str) else None
