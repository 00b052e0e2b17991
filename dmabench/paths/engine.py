"""Runs a user's engine as a path. An engine is a function that takes a `Job` and does its work."""

import importlib
import importlib.util
import operator
import pathlib
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn

from dmabench._native import Ledger
from dmabench.errors import InputError, Skip, one_line
from dmabench.paths.base import Path, Staged, Task
from dmabench.results import Submission
from dmabench.verify.buffers import Buffer
from dmabench.verify.cells import EntryReader


class Stalled(BaseException):
    """Raised in an engine whose ledger makes no progress. `except Exception` cannot catch it."""


class Job:
    """What an engine is given for one run; docs/engines.md describes each member."""

    def __init__(self, task: Task, dst: Buffer, src: Buffer | None) -> None:
        self.pattern = task.pattern
        self.backend, self.device = task.device.backend, task.device.number
        self.stream = task.stream.handle
        self.dst: Any = dst.array()
        self.src: Any = src.array() if src else None
        self.dst_ptr = dst.address
        self.src_ptr = src.address if src else 0
        self._ledger: Ledger | None = None
        self._reader = EntryReader()
        self._recording = threading.Lock()  # the reader remembers the last entry's columns
        self._stalled = False
        self._staged: list[int] = []

    def record(self, **cells: Any) -> None:
        """Adds one entry to the ledger, from any thread. It does nothing in a timed run."""
        if (ledger := self._ledger) is None:
            return
        with self._recording:
            if self._stalled or not ledger.record(*self._reader.from_arguments(cells)):
                self._stalled = True
                raise Stalled

    def staged(self, bytes: int) -> None:
        """Tells --profiler of one copy or memset that is no part of the transfer."""
        if self._ledger is not None:
            self._staged.append(operator.index(bytes))

    def skip(self, reason: str) -> NoReturn:
        """Ends the run, and reports the case as skipped for this reason."""
        raise Skip(str(reason).strip() or "the engine gave no reason")


class EnginePath(Path):
    """The path that calls a user's engine."""

    def __init__(self, task: Task, function: Callable[[Job], object]) -> None:
        self._task, self._function = task, function
        # A driver waits inside a copy of pageable memory. Of any other, the timer finds out.
        self.submission = Submission.INCLUDED if task.touches_pageable else None

    def bind(self, dst: Buffer, src: Buffer | None) -> None:
        self._job = Job(self._task, dst, src)  # a new one, since an engine may change its job

    def run(self) -> None:
        self._function(self._job)

    def run_recorded(self, ledger: Ledger) -> None:
        self._job._ledger = ledger
        try:
            self.run()
        except Stalled:
            pass  # the ledger has recorded the stall
        finally:
            self._job._ledger = None
        self.staged = Staged(len(self._job._staged), sum(self._job._staged))


@cache
def load_engine(spec: str) -> Callable[[Job], object]:
    """Imports the engine that `file.py:function` or `package.module:function` names."""
    where, _, name = spec.rpartition(":")
    try:
        module = _load_file(pathlib.Path(where)) if where.endswith(".py") else _load_module(where)
        function: Callable[[Job], object] = operator.attrgetter(name)(module)
    except (Exception, SystemExit) as error:
        raise InputError(f"--path {spec}: cannot load it: {one_line(error)}") from None
    if not callable(function):
        raise InputError(f"--path {spec}: {name} is not a function")
    return function


def _load_module(name: str) -> object:
    sys.path.append(str(pathlib.Path.cwd()))
    return importlib.import_module(name)


@cache
def _load_file(file: pathlib.Path) -> object:
    sys.path.insert(0, str(file.resolve().parent))  # as for a script, so that it finds its siblings
    name = file.stem if file.stem not in sys.modules else f"engine_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
