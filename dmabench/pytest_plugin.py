"""Gates an engine on the catalogue: a test that takes `dmabench_case` runs once for each pattern.

def test_engine(dmabench_case):
    dmabench_case.check("engine.py:run")

pytest loads this in every project that shares the environment, so what runs cases is imported late.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, NoReturn

import pytest

from dmabench.errors import BackendError, InputError
from dmabench.patterns.catalogue import catalogue
from dmabench.patterns.model import Pattern
from dmabench.patterns.selection import FUZZ_COUNT, select, select_random
from dmabench.plugin.baseline import Baseline
from dmabench.plugin.summary import CHECKS, Checks, Summary
from dmabench.results import Environment, Result, Verdict
from dmabench.results.files import read_report
from dmabench.results.known import Known

if TYPE_CHECKING:
    from dmabench.plugin.workers import Workers

_BASELINE = pytest.StashKey[Baseline]()
_KNOWN = pytest.StashKey[Known]()
_KEYWORDS = ("only", "sets", "seed", "count")
_MAX_NAMED_CHANGES = 10


class Gate:
    """The value of the `dmabench_case` fixture: one pattern, on which to check an engine."""

    def __init__(self, pattern: Pattern, workers: "Workers", test: pytest.Function) -> None:
        self.pattern = pattern
        self._workers, self._test = workers, test

    def __reduce__(self) -> tuple[object, ...]:
        """Pickles as the pattern alone, so that an engine's closure may hold the fixture."""
        return partial(SimpleNamespace, pattern=self.pattern), ()

    def check(
        self,
        engine: object,
        backend: str | None = None,
        *,
        params: Mapping[str, object] | None = None,
    ) -> None:
        """Validates `engine` in the test's present state: a Python engine, or what `--path` takes.

        The values of `params` reach the engine as text, as those of `--param` do.
        """
        __tracebackhide__ = True
        config, checks = self._test.config, self._test.stash.setdefault(CHECKS, Checks())
        checks.pattern, outcomes = self.pattern, checks.outcomes
        try:
            result, setting = self._run(engine, backend, params or {})
        except (BackendError, InputError) as error:
            outcomes.append("failed")
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        recorded = config.stash[_KNOWN].marked(replace(result, path=result.path + setting))
        checks.results.append(recorded)
        result = replace(recorded, path=result.path)
        if result.known:
            outcomes.append("known")
        elif result.verdict is Verdict.PASS:
            outcomes.append("verified")
        elif result.verdict is Verdict.SKIPPED and not config.getoption("dmabench_no_skips"):
            outcomes.append("skipped")
            pytest.skip("; ".join(result.explanation()))
        else:
            outcomes.append("failed")
            _fail(result)

    def _run(
        self, engine: object, backend: str | None, params: Mapping[str, object]
    ) -> tuple[Result, str]:
        """The result, and the words that tell it from other checks of an engine of that name.

        Without those, one test's known failure could hide another's new one.
        """
        from dmabench.paths import BUILT_IN, check_path
        from dmabench.paths.engine.python import has_steps
        from dmabench.plugin.parcel import label_of, pack
        from dmabench.runner.requests import Case
        from dmabench.runner.variants import labelled

        test, label = self._test, None
        on_backend = f" ({backend})" if backend else ""
        backend = test.config.getoption("dmabench_backend") or backend
        if isinstance(engine, str):
            variant = labelled(engine)
            engine, label = variant.path, variant.label
            check_path(engine, None)
            if engine in BUILT_IN:
                if params:
                    raise InputError(f"{engine} is built in, and only an engine takes params")
                case = Case(self.pattern, engine, path_label=label)
                return self._workers.run(case, backend, None), "" if label else on_backend
        elif not (callable(engine) or has_steps(engine)):
            raise InputError(
                f"check takes a callable or a string, not {type(engine).__name__}, "
                "which has no run method either"
            )
        parcel = pack(engine, test.config.stash[_BASELINE], [test.originalname, *test.fixturenames])
        # Two tests' lambdas or partials may differ only in what they make the engine cache.
        state = parcel.state, None if parcel.is_imported else _without_pattern(test)
        case = Case(
            self.pattern,
            label_of(engine),
            engine_loader=parcel.loader,
            path_label=label,
            params=tuple((name, str(value)) for name, value in params.items()),
        )
        result = self._workers.run(case, backend, state)
        if result.failed and parcel.changed:
            note = f"it ran with the test's {', '.join(parcel.changed[:_MAX_NAMED_CHANGES])}"
            result = replace(result, notes=(*result.notes, note))
        # A parcel does not list what monkeypatch does to the environment or the working directory.
        is_own = parcel.changed or not parcel.is_imported or "monkeypatch" in test.fixturenames
        in_test = f" in {_without_pattern(test)}" if is_own else ""
        return result, "" if label else on_backend + in_test


def _without_pattern(test: pytest.Function) -> str:
    """The test's id, the same for each pattern."""
    name, _, parameters = test.nodeid.partition("[")
    pattern = test.callspec.params["dmabench_case"]
    assert isinstance(pattern, Pattern)
    others = parameters.removesuffix("]").replace(pattern.name, "", 1).strip("-")
    return f"{name}[{others}]" if others else name


def _fail(result: Result) -> NoReturn:
    heading = f"{result.pattern} on {result.variant}: {result.verdict}"
    pytest.fail("\n".join([heading, *result.explanation()]), pytrace=False)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("dmabench")
    group.addoption("--dmabench-backend", help="run dmabench cases on this backend")
    group.addoption("--dmabench-no-skips", action="store_true", help="fail skipped dmabench cases")
    group.addoption(
        "--dmabench-json", metavar="FILE", type=Path, help="write dmabench's result file"
    )
    group.addoption(
        "--dmabench-known",
        metavar="FILE",
        type=Path,
        help="expect the failures that this dmabench result file has",
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    _start_baseline(early_config)  # a conftest.py may import an engine and patch it at once


def pytest_configure(config: pytest.Config) -> None:
    _start_baseline(config)
    config.addinivalue_line(
        "markers",
        "dmabench(*files, only=(), sets=(), seed=None, count=500): the patterns for dmabench_case, "
        "in place of the catalogue; with a seed, those of dmabench fuzz",
    )
    no_skips = config.getoption("dmabench_no_skips")
    # Resolved now, since a test may change the working directory.
    output, known = (config.getoption(f"dmabench_{name}") for name in ("json", "known"))
    output = output and output.resolve()
    if known and known.resolve() == output:
        raise pytest.UsageError(f"--dmabench-json {known}: is already given to --dmabench-known")
    try:
        config.stash[_KNOWN] = Known(read_report(known).results if known else (), no_skips)
    except InputError as error:
        raise pytest.UsageError(f"--dmabench-known {error}") from None
    facts = Environment(backend=config.getoption("dmabench_backend"), no_skips=no_skips or None)
    config.pluginmanager.register(Summary(facts, output), "dmabench-summary")


def _start_baseline(config: pytest.Config) -> None:
    if _BASELINE not in config.stash:
        baseline = config.stash[_BASELINE] = Baseline(config.getini("python_files"))
        config.add_cleanup(baseline.stop)
        baseline.start()


def pytest_collection_finish(session: pytest.Session) -> None:
    baseline = session.config.stash[_BASELINE]
    if any("dmabench_case" in getattr(item, "fixturenames", ()) for item in session.items):
        baseline.catch_up()
    else:
        baseline.stop()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "dmabench_case" not in metafunc.fixturenames:
        return
    test = metafunc.definition
    marker = test.get_closest_marker("dmabench") or pytest.mark.dmabench.mark
    for keyword in sorted(marker.kwargs.keys() - _KEYWORDS):
        message = f"the dmabench marker ignores {keyword}=: it takes only=, sets=, seed= and count="
        test.warn(pytest.PytestWarning(message))
    files = [test.path.parent / Path(file) for file in marker.args]
    only, sets = (_listed(marker.kwargs.get(keyword, ())) for keyword in ("only", "sets"))
    if marker.kwargs.keys() & {"seed", "count"}:
        patterns = _random_patterns(marker, only, sets)
    else:
        patterns = select(files, only, catalogue, sets)
    names = [pattern.name for pattern in patterns]
    metafunc.parametrize("dmabench_case", patterns, ids=names, indirect=True)


def _random_patterns(mark: pytest.Mark, only: Sequence[str], sets: Sequence[str]) -> list[Pattern]:
    """The seed is required, because every process of xdist must collect the same tests."""
    seed, count = mark.kwargs.get("seed"), mark.kwargs.get("count", FUZZ_COUNT)
    if not (isinstance(seed, int) and isinstance(count, int) and count > 0) or mark.args:
        raise InputError("random patterns need a whole seed=, any count= above 0, and no file")
    return list(select_random(seed, count, only, sets)[0])


def _listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


@pytest.fixture(scope="module")
def _dmabench_workers() -> Iterator["Workers"]:
    from dmabench.plugin.workers import Workers

    yield (workers := Workers())
    if bad_exits := workers.finish():
        _fail(bad_exits[0])


@pytest.fixture
def dmabench_case(request: pytest.FixtureRequest, _dmabench_workers: "Workers") -> Gate:
    """One pattern of the catalogue, with `check(engine)` to validate an engine on it."""
    return Gate(request.param, _dmabench_workers, request.node)
