"""The profiler, and workers under an outside tool."""

import sys

import pytest
from host_hip import environment
from support import dmabench, document_of, require_backend

from dmabench.results import Activity
from dmabench.verify.profiler import Claim, can_judge, profiler_findings

BACKENDS = ["emulated", "cuda", "hip-on-cuda"]


def traced(backend, *words, status=0, **settings):
    require_backend(backend)
    variables = environment(**settings) if backend == "emulated" else None
    words = (*words, "--profiler", "--backend", backend.replace("emulated", "hip"))
    return document_of(*words, status=status, env=variables)["results"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_driver_sees_each_row_and_one_launch(backend):
    words = ["--only=align-drifting-rows", "--only=fill-rows-[34]b"]
    results = traced(backend, "check", *words, "--path=naive", "--path=pitched", "--path=fused")
    seen = {(one["pattern"], one["path"]): tuple(one["profiler"].values()) for one in results}
    assert all(one["evidence"] == ["ledger", "memory", "profiler"] for one in results)
    assert seen["align-drifting-rows", "naive"] == (37, 0, 0, 37 * 201, 0)
    assert seen["align-drifting-rows", "pitched"] == (1, 0, 0, 37 * 201, 0)
    assert seen["fill-rows-4b", "naive"] == (0, 7, 0, 7 * 48, 0)
    assert seen["fill-rows-3b", "naive"][0] == 7 + 1  # and the staging block
    assert {counts for (_, path), counts in seen.items() if path == "fused"} == {(0, 0, 1, 0, 0)}


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_row_that_was_never_issued_shows_to_the_profiler_alone(backend):
    for result in traced(backend, "selftest", "--only=phantom-row"):
        assert result["reason"] == "fail, caught by profiler (missing)"


@pytest.mark.parametrize(
    ("seen", "claim", "found"),
    [
        ((3, 0, 0, 90, 0), Claim(90, None), []),
        ((4, 0, 0, 120, 0), Claim(90, None), ["byte-count"]),
        ((4, 0, 0, 120, 0), Claim(90, None, 1, 30), []),
        ((4, 0, 0, 90, 0), Claim(90, 3), ["duplicate"]),
        ((1, 0, 2, 30, 0), Claim(90, 3), []),
        ((0, 0, 2, 0, 0), Claim(90, 3), ["missing"]),
        ((0, 0, 2, 0, 0), Claim(90, None, launches=1), ["duplicate"]),
        ((3, 0, 0, 90, 1), Claim(90, 3), ["dropped-records"]),
    ],
)
def test_the_rules(seen, claim, found):
    assert [finding.kind for finding in profiler_findings(Activity(*seen), claim)] == found


def test_kernels_with_no_ledger_are_not_judged():
    assert not can_judge(Activity(0, 0, 1, 0, 0), Claim(90, None))


def test_dropped_records_never_pass():
    (result,) = traced(
        "emulated", "check", "--only=one-element", "--path=naive", status=1, tracing="drop"
    )
    assert [finding["kind"] for finding in result["findings"]] == ["dropped-records"]


@pytest.mark.parametrize(("trouble", "verdict"), [("hang", "stalled"), ("abort", "crashed")])
def test_trouble_that_needs_tracing_is_named_so(trouble, verdict):
    words = ["check", "--only=transpose-odd-4b", "--path=fused", "--stall-seconds=0.5"]
    last = traced("emulated", *words, status=1, tracing=trouble)[-1]
    assert last["verdict"] == verdict and last["reason"].startswith("only with tracing on: ")


def test_a_crash_that_needs_no_tool_is_not_blamed_on_it():
    words = ["check", "--only=one-element", "--path=naive", "--inject=crash"]
    assert traced("emulated", *words, status=1)[0]["reason"].endswith("with no tool it is crashed")


# As launchers of real tools do, it closes what it inherits and starts a session of its own.
WRAPPER = (
    "import subprocess, sys; "
    "sys.exit(subprocess.call(sys.argv[2:], start_new_session=True) or int(sys.argv[1]))"
)


def wrapped(exit_status, *words, status):
    command = f"{sys.executable} -c '{WRAPPER}' {exit_status}"
    words = ("check", "--backend=cpu", "--only=one-element", "--path=naive", *words)
    return document_of(*words, "--wrap", command, status=status)["results"]


def test_the_watchdog_sees_through_a_wrapper():
    (result,) = wrapped(0, "--inject=hang", "--stall-seconds=0.3", status=1)
    assert result["verdict"] == "stalled" and "in hang" in result["stack"]


def test_a_wrapper_cannot_hide_a_crash_at_exit(tmp_path):
    engine = "import atexit, os\natexit.register(os.abort)\ndef run(job): job.dst[:] = job.src"
    (tmp_path / "engine.py").write_text(engine)
    words = ["check", "--backend=cpu", "--only=one-element", f"--path={tmp_path}/engine.py:run"]
    results = document_of(*words, "--wrap", "sh -c '\"$@\"; true' sh", status=1)["results"]
    assert [one["verdict"] for one in results] == ["pass", "crashed"]


def test_a_tool_that_complains_at_its_exit_fails_the_run():
    assert [one["verdict"] for one in wrapped(0, status=0)] == ["pass"]
    passed, ending = wrapped(3, status=1)
    assert passed["verdict"] == "pass" and ending["reason"].startswith("only under ")


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--wrap=no-such-tool", "cannot be run"),
        ("--wrap=true", "under --wrap"),
        ("--wrap='", "No closing quotation"),
        ("--profiler", "needs an NVIDIA GPU"),
    ],
)
def test_a_tool_that_cannot_work_is_exit_2(option, complaint):
    finished = dmabench("check", "--backend=cpu", option)
    assert finished.returncode == 2 and complaint in finished.stderr
