"""The pytest plugin's workers: one process for each state in which tests check an engine.

A worker never changes state, because an engine may have cached what it worked out in the last one.
"""

import os
import sys
from collections.abc import Hashable, Sequence
from pathlib import Path

from dmabench.backends import default_backend
from dmabench.errors import BackendError, InputError
from dmabench.paths.engine.steps import Step
from dmabench.plugin.loading import CannotRebuild
from dmabench.results import Result
from dmabench.runner.requests import Case, Limits
from dmabench.runner.supervisor import Supervisor

_USUAL_ROOM = 3
_MOST_ROOM = 16


class Workers:
    """A test module's workers. When there are too many, the least recently used is ended."""

    def __init__(self) -> None:
        self._running: dict[Hashable, Supervisor] = {}  # the least recently used first
        self._refusals: dict[Hashable, Exception] = {}
        self._retired: set[int] = set()
        self._room = _USUAL_ROOM
        self._bad_exits: list[Result] = []

    def run(self, case: Case, backend: str | None, state: Hashable) -> Result:
        """Runs the case in the worker for `state` and the process's present surroundings."""
        variables = frozenset(one for one in os.environ.items() if one[0] != "PYTEST_CURRENT_TEST")
        key = backend, case.path, state, variables, Path.cwd(), tuple(sys.path)
        for known in (key, (key, case.engine_loader)):
            if known in self._refusals:
                raise self._refusals[known].with_traceback(None)
        paths = [] if case.engine_loader else [case.path]
        result = self._supervisor(key, backend, paths).run(case)
        if (reason := result.reason or "").startswith(prefix := f"{CannotRebuild.__name__}: "):
            error = InputError(f"{case.path}: the worker cannot load it: {reason[len(prefix) :]}")
            self._refusals[key, case.engine_loader] = error
            raise error
        if Step.START.place in reason:  # a hang there must not be waited for in every test
            error = InputError(f"{case.path}: {result.verdict}: {reason}")
            self._refusals[key, case.engine_loader] = error
            raise error
        return result

    def _supervisor(self, key: Hashable, backend: str | None, paths: Sequence[str]) -> Supervisor:
        if key not in self._running:
            if hash(key) in self._retired:  # a state came back, so keep more workers alive
                self._room = min(self._room + 1, _MOST_ROOM)
            if len(self._running) >= self._room:
                self._retire(next(iter(self._running)))
            try:
                self._running[key] = Supervisor(backend or default_backend(), paths, Limits())
            except (BackendError, InputError) as error:
                self._refusals[key] = error
                raise
        self._running[key] = self._running.pop(key)
        return self._running[key]

    def _retire(self, key: Hashable) -> None:
        self._retired.add(hash(key))
        with self._running.pop(key) as supervisor:
            if result := supervisor.finish():
                self._bad_exits.append(result)

    def finish(self) -> list[Result]:
        """Ends them all. A result is that of a worker which crashed or hung on its way out."""
        while self._running:
            self._retire(next(iter(self._running)))
        return self._bad_exits
