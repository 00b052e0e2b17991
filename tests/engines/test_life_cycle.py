"""The steps around an engine's runs, and its ready-made views."""

from itertools import groupby
from pathlib import Path
from types import SimpleNamespace

import pytest
from c_libraries import ROWS, VARIED
from support import GPUS, kinds, pattern

from dmabench.errors import BackendError, InputError
from dmabench.paths.engine.python import python_engine
from dmabench.runner.requests import Case, Limits, Setup
from dmabench.runner.supervisor import Supervisor

ENGINES = Path(__file__).with_name("stepped_engines.py")
slow = pytest.mark.slow


def logged_steps(run, tmp_path, **params):
    """The result, and the steps that were taken at each address in turn."""
    result = run(f"{ENGINES}:Logging", log=str(tmp_path / "log"), **params)
    lines = [line.split() for line in (tmp_path / "log").read_text().splitlines()]
    groups = groupby(lines, key=lambda line: line[1])
    return result, [" ".join(step for step, _ in group) for _, group in groups]


def test_a_preparation_holds_until_the_addresses_change(run, tmp_path):
    result, steps = logged_steps(run, tmp_path)
    assert result.verdict == "pass"
    assert steps == ["prepare run wait run wait release", *["prepare run wait release"] * 2]


@pytest.mark.parametrize(
    ("step", "taken"), [("prepare", "prepare"), ("run", "prepare run release")]
)
def test_a_skip_releases_only_what_was_prepared(run, tmp_path, step, taken):
    result, steps = logged_steps(run, tmp_path, skip=step)
    assert (result.verdict, result.reason, steps) == ("skipped", "not today", [taken])


def test_a_preparation_may_not_read_the_data(run):
    result = run(f"{ENGINES}:Snapshot")
    assert kinds(result) == {"wrong-data"} and "at the same addresses" in result.reason


def test_a_start_that_skips_skips_every_case(run):
    assert [run(f"{ENGINES}:Unwilling").reason for _ in range(2)] == ["no cpu"] * 2


@pytest.mark.parametrize(
    "name",
    [
        "function",
        "callable_object",
        "MadeFromTheJob",
        "MadeFromAnOptionalJob",
        "WithSettings",
        "instance",
    ],
)
def test_only_what_cannot_take_a_job_has_steps(run, name):
    assert run(f"{ENGINES}:{name}").verdict == "pass"


@pytest.mark.parametrize("name", ["wait", "version"])
def test_a_member_of_the_wrong_type_is_refused(name):
    with pytest.raises(TypeError, match=f"its {name} is not a"):
        python_engine(SimpleNamespace(run=print, **{name: 3}))


def test_a_class_with_no_run_method_is_refused():
    with pytest.raises(TypeError, match="the class has no run method"):
        python_engine(type("Engine", (), {"prepare": print, "execute": print}))


@pytest.mark.parametrize(
    ("trouble", "step", "verdict", "words"),
    [
        ("abort", "prepare", "crashed", "SIGABRT"),
        ("hang", "release", "timeout", "not finished"),
        ("error", "wait", "crashed", "the ring is full"),
        pytest.param("status", "run", "crashed", "it returned 7", marks=slow),
        pytest.param("skip", "release", "crashed", "too late to skip", marks=slow),
    ],
)
def test_trouble_in_a_case_names_the_step(run, whole, trouble, step, verdict, words):
    result = run(f"{whole}:whole", timeout=0.3 if trouble == "hang" else 60, **{trouble: step})
    assert result.verdict == verdict and words in result.reason
    assert f"in the engine's {step} step" in result.reason


def troubled(trouble):
    setup = Setup(variables=(("TROUBLE", trouble),))
    return Supervisor("cpu", [f"{ENGINES}:Troubled"], Limits(timeout_seconds=1), setup)


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ("raise", "ZeroDivisionError"),
        pytest.param("abort", "SIGABRT", marks=slow),
        pytest.param("hang", "not finished after 1 s", marks=slow),
    ],
)
def test_trouble_in_the_start_ends_the_command(trouble, words):
    with pytest.raises((InputError, BackendError), match=f"{words}.* start step"):
        troubled(f"start {trouble}")


@pytest.mark.parametrize("trouble", ["raise", pytest.param("abort", marks=slow)])
def test_trouble_in_the_stop_is_a_result(trouble):
    with troubled(f"stop {trouble}") as supervisor:
        assert supervisor.run(Case(ROWS, f"{ENGINES}:Troubled")).verdict == "pass"
        result = supervisor.finish()
    assert result.verdict == "crashed" and "in the engine's stop step" in result.reason


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_views_are_right_for_any_pattern(supervisors, backend):
    supervisor = supervisors(backend)
    results = [supervisor.run(Case(one, f"{ENGINES}:move")) for one in VARIED if on_device(one)]
    assert [result.explanation() for result in results if result.verdict != "pass"] == []


def on_device(one):
    return one.dst.memory == "device" and (not one.src or one.src.memory == "device")


@pytest.mark.parametrize("backend", ["emulated", GPUS[-1]])
def test_a_view_of_hip_device_memory_skips(supervisors, backend):
    result = supervisors(backend).run(Case(pattern(shape=[4]), f"{ENGINES}:move"))
    assert result.verdict == "skipped" and "no array library can view device" in result.reason


@slow
def test_the_pytest_plugin_takes_libraries_and_steps(pytester, whole):
    pytester.makepyfile(
        mover="""
        SHORT = 0

        class Engine:
            def start(self, job):
                assert not hasattr(self, "backend")
                self.backend = job.backend

            def run(self, job):
                assert self.backend == "cpu"

            def wait(self, job):
                job.dst_view()[SHORT:] = job.src_view()[SHORT:]
        """,
        test_it=f"""
        import mover, pytest

        pytestmark = pytest.mark.dmabench(only="gather-4b")

        def test_library(dmabench_case):
            dmabench_case.check("{whole}:whole")

        def test_steps(dmabench_case):
            for engine in (mover.Engine, mover.Engine, "mover:Engine", mover.Engine()):
                dmabench_case.check(engine)

        def test_patched(dmabench_case, monkeypatch):
            monkeypatch.setattr(mover, "SHORT", 1)
            dmabench_case.check(mover.Engine)
        """,
    )
    outcome = pytester.runpytest_subprocess("--dmabench-backend=cpu")
    outcome.assert_outcomes(passed=2, failed=1)
    outcome.stdout.fnmatch_lines(["wrong-data: *", "FAILED*test_patched*"])
