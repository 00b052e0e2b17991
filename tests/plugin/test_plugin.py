"""Runs the plugin on the small project in project/, whose tests' names say how each must end."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest


@pytest.fixture
def run(pytester):
    project = Path(__file__).parent / "project"
    shutil.copytree(project, pytester.path, dirs_exist_ok=True)

    def run(*arguments):
        options = "--dmabench-backend=cpu", "--junit-xml=report.xml"
        return pytester.runpytest_subprocess(*options, *arguments, timeout=240)

    return run


def failures(pytester):
    """The text of each test's failure by its name, empty for a pass."""
    cases = ElementTree.parse(pytester.path / "report.xml").iter("testcase")
    return {
        case.get("name").partition("[")[0]: "".join(part.text for part in case) for case in cases
    }


def as_test(pytester, name):
    return (pytester.path / f"{name}.py").rename(pytester.path / f"test_{name}.py")


@pytest.mark.parametrize("scenarios", ["red", "green"])
@pytest.mark.slow
def test_the_gate_sees_the_tests_state(run, pytester, scenarios):
    file = as_test(pytester, scenarios)
    run(file)
    texts = failures(pytester)
    assert len(texts) == file.read_text().count("\ndef test_")
    for name, text in texts.items():
        if name.startswith("test_green"):
            assert not text, name
        elif name.startswith("test_red"):
            assert text.partition("\n")[0].endswith(": fail"), name
        else:
            assert "cannot be sent to the worker" in text and "_thread.lock" in text, name
    if scenarios == "green":
        assert "mover.LOCK" in texts["test_refused_patch"]
    else:
        assert "note: it ran with the test's mover.SHORT" in texts["test_red_setter"]


def test_one_state_keeps_one_worker_and_its_caches(run, pytester):
    run(as_test(pytester, "reuse")).assert_outcomes(passed=8)
    workers = set()
    for name in ("unpatched", "patched", "closure"):
        first, plans, second, more = (pytester.path / f"test_{name}.log").read_text().split()
        assert (second, plans, more) == (first, "1", "2"), name
        workers.add(first)
    assert len(workers) == 3


@pytest.mark.parametrize(
    "options", [["--import-mode=importlib", "-n1"], ["--import-mode=append", "--assert=plain"]]
)
def test_engines_in_test_files(run, pytester, options):
    engine = """
        import threading, mover, pytest
        LOCK, SHORT = threading.Lock(), 0

        def engine(job):
            with LOCK:
                mover.run(job, SHORT)
        """
    pytester.makepyfile(
        **{
            "sub-folder/conftest": engine
            + """
        mover.EXTRA_COPY = 1

        @pytest.fixture
        def from_conftest():
            return engine
        """,
            "sub-folder/test_own": engine
            + """
        pytestmark = pytest.mark.dmabench("../tiny.toml", only="first")

        def test_green(dmabench_case, from_conftest):
            dmabench_case.check(engine)
            dmabench_case.check(from_conftest)

        def test_red(dmabench_case):
            dmabench_case.check(mover.by_name)
        """,
        }
    )
    outcome = run("-opythonpath=.", *options)
    outcome.assert_outcomes(passed=1, failed=1)
    assert ": fail\n" in failures(pytester)["test_red"]
    outcome.stdout.fnmatch_lines(["dmabench: 2 cases verified, 0 skipped, 1 failed"])


def test_the_marker_and_a_run_that_verifies_nothing(run, pytester):
    pytester.makepyfile(
        """
        import pytest
        from dmabench.plugin.workers import Workers
        from dmabench.results import Result, Verdict

        @pytest.mark.dmabench(sets="workloads", only="small-box", olny="x")
        def test_idle(dmabench_case):
            assert dmabench_case.pattern.name == "small-box"

        @pytest.mark.dmabench(sets=["indexed", "in-place"], only=["index-twin", "*-row-to-column"])
        def test_other_kinds(dmabench_case):
            assert dmabench_case.pattern.src.indices or dmabench_case.pattern.src.buffer == "dst"

        @pytest.mark.dmabench("tiny.toml", only="first")
        def test_skipped(dmabench_case, monkeypatch):
            result = Result("first", "fused", Verdict.SKIPPED, "too odd", notes=("it wrote",))
            monkeypatch.setattr(Workers, "run", lambda *_: result)
            dmabench_case.check("fused")
        """
    )
    outcome = run("-rs")
    outcome.assert_outcomes(passed=3, skipped=1)
    outcome.stdout.fnmatch_lines_random(
        [
            "*the dmabench marker ignores olny=*",
            "SKIPPED*too odd; note: it wrote",
            "dmabench: 0 cases verified, 1 skipped, 0 failed; "
            "3 tests took dmabench_case but never called check; nothing was verified",
        ]
    )


def test_other_projects_notice_nothing(run, pytester):
    pytester.makepyfile(
        old="import warnings\nwarnings.warn('old', stacklevel=2)",
        test_other="""
        import sys
        from importlib.machinery import SourceFileLoader
        import old

        def test_other():
            assert "exec_module" not in vars(SourceFileLoader)
            assert not {"cloudpickle", "dmabench.runner.supervisor"} & sys.modules.keys()
        """,
    )
    outcome = run()
    outcome.assert_outcomes(passed=1)
    outcome.stdout.fnmatch_lines(["*test_other.py:3: UserWarning: old"])
    outcome.stdout.no_fnmatch_line("dmabench*")
