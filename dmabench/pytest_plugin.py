"""Gates an engine on the catalogue: a test that takes `dmabench_case` runs once for each pattern.

def test_engine(dmabench_case):
    dmabench_case.check("engine.py:run")
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from dmabench.errors import BackendError, InputError
from dmabench.patterns.catalogue import catalogue
from dmabench.patterns.model import Pattern
from dmabench.patterns.selection import select
from dmabench.results import Result, Verdict

if TYPE_CHECKING:
    from dmabench.runner.supervisor import Supervisor

_Supervisors = Callable[[str | None, str], "Supervisor"]


class Gate:
    def __init__(self, pattern: Pattern, supervisors: _Supervisors, config: pytest.Config) -> None:
        self.pattern = pattern
        self._supervisors, self._config = supervisors, config

    def check(self, engine: str | Callable[..., object], backend: str | None = None) -> None:
        """`engine` is what `--path` takes, or a function at the top level of its file."""
        __tracebackhide__ = True
        from dmabench.runner.requests import Case

        path = engine if isinstance(engine, str) else _path_of(engine)
        try:
            supervisor = self._supervisors(
                self._config.getoption("dmabench_backend") or backend, path
            )
            result = supervisor.run(Case(self.pattern, path))
        except (BackendError, InputError) as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if result.verdict is Verdict.SKIPPED and not self._config.getoption("dmabench_no_skips"):
            pytest.skip(result.reason or "")
        if result.verdict is not Verdict.PASS:
            _fail(result)


def _fail(result: Result) -> None:
    heading = f"{result.pattern} on {result.path}: {result.verdict}"
    pytest.fail("\n".join([heading, *result.explanation()]), pytrace=False)


def _path_of(function: Any) -> str:
    return f"{function.__module__}:{function.__qualname__}"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("dmabench")
    group.addoption("--dmabench-backend", help="run dmabench cases on this backend")
    group.addoption("--dmabench-no-skips", action="store_true", help="fail skipped dmabench cases")


def pytest_configure(config: pytest.Config) -> None:
    marker = "dmabench(*files, only=()): the patterns for dmabench_case, in place of the catalogue"
    config.addinivalue_line("markers", marker)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "dmabench_case" not in metafunc.fixturenames:
        return
    marker = metafunc.definition.get_closest_marker("dmabench")
    files = [metafunc.definition.path.parent / Path(file) for file in marker.args] if marker else []
    only = marker.kwargs.get("only", ()) if marker else ()
    patterns = select(files, [only] if isinstance(only, str) else only, catalogue)
    names = [pattern.name for pattern in patterns]
    metafunc.parametrize("dmabench_case", patterns, ids=names, indirect=True)


@pytest.fixture(scope="module")
def _dmabench_supervisors() -> Iterator[_Supervisors]:
    # Imported late: pytest loads this plugin in every project that shares the environment.
    from dmabench.backends import default_backend
    from dmabench.paths import check_path
    from dmabench.runner.requests import Limits
    from dmabench.runner.supervisor import Supervisor

    started: dict[tuple[str | None, str], Supervisor | Exception] = {}
    with ExitStack() as owner:

        def supervisor(backend: str | None, path: str) -> Supervisor:
            if (backend, path) not in started:
                try:
                    check_path(path, None)
                    one = Supervisor(backend or default_backend(), [path], Limits())
                    started[backend, path] = owner.enter_context(one)
                except (BackendError, InputError) as error:
                    started[backend, path] = error
            found = started[backend, path]
            if isinstance(found, Exception):
                raise found.with_traceback(None)
            return found

        yield supervisor
        for one in started.values():
            if isinstance(one, Supervisor) and (result := one.finish()):
                _fail(result)


@pytest.fixture
def dmabench_case(request: pytest.FixtureRequest, _dmabench_supervisors: _Supervisors) -> Gate:
    """One pattern of the catalogue, with `check(engine)` to validate an engine on it."""
    return Gate(request.param, _dmabench_supervisors, request.config)
