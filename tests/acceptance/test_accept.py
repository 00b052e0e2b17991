import json
import os
import platform
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from nodes import FLAT, accept
from support import COMMAND, dmabench

from dmabench.acceptance import processes
from dmabench.acceptance.outcomes import failures_so_far, outcome_of, summed_up
from dmabench.acceptance.steps import Job, Step, steps_of
from dmabench.analysis.link_limits import read_limits
from dmabench.backends import default_backend
from dmabench.results import Environment, Finding, Report, Result, Verdict
from dmabench.results.fitness import step_result


@pytest.fixture
def quick(tmp_path):
    (tmp_path / "flat.toml").write_text(FLAT)
    return [str(tmp_path / "flat.toml"), "--backend=cpu", "--step=links"]


def test_on_the_cpu_links_are_skips_and_limits_can_be_written_and_missed(tmp_path, quick):
    limits = tmp_path / "limits.toml"
    finished, document = accept(tmp_path, *quick, f"--write-limits={limits}")
    assert (finished.returncode, document["fitness"], document["interrupted"]) == (0, "fit", False)
    assert document["environment"]["host"] == platform.node()
    links = {(one["link"]["test"], one["verdict"]) for one in document["results"] if "link" in one}
    assert {test for test, verdict in links if verdict == "pass"} == {"within"}
    assert ("upload", "skipped") in links
    assert "not tested: catalogue and 2 more" in finished.stdout and "\nFIT\n" in finished.stdout
    assert [(one.test, one.path) for one in read_limits(limits)] == [
        ("within", "naive"),
        ("within", "fused"),
    ]

    assert dmabench("fleet", tmp_path / "out", "--expect=1").returncode == 0

    limits.write_text('[[limit]]\ntest = "within"\npath = "fused"\nmin_gbps = 1e6')
    finished, document = accept(tmp_path, *quick, f"--limits={limits}")
    assert (finished.returncode, document["fitness"]) == (1, "unfit")
    assert "below its limit of 1e+06" in finished.stdout.partition("UNFIT")[2]
    suite = ElementTree.parse(tmp_path / "out" / f"{platform.node()}.xml")
    failed = [one.get("name") for one in suite.iter("testcase") if one.find("failure") is not None]
    assert failed == ["links", "flat (within 0)"]
    assert '"text":"unfit"' in (tmp_path / "out" / f"{platform.node()}.html").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--step=fuzz"], "needs --long"),
        (["--step=nothing"], "must be one of"),
        (["--step=soak", "--write-limits=x"], "are for the step links"),
        (["--limits=absent.toml"], "absent.toml: cannot be read"),
        (["absent.toml"], "absent.toml"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, words, message):
    finished = dmabench("accept", "--backend=cpu", "--out=out", *words, cwd=tmp_path)
    assert finished.returncode == 2 and message in finished.stderr
    assert not list(tmp_path.iterdir())


def test_a_limit_on_a_path_that_is_not_timed_is_refused(tmp_path):
    (tmp_path / "limits.toml").write_text(
        'limit = [{test = "upload", path = "navie", min_gbps = 1}]'
    )
    finished = dmabench(
        "accept", "--backend=cpu", "--out=out", "--limits=limits.toml", cwd=tmp_path
    )
    assert finished.returncode == 2 and "upload on navie cannot apply" in finished.stderr


@pytest.mark.skipif(default_backend() != "cpu", reason="this machine has a GPU")
def test_a_node_with_no_gpu_is_not_accepted_unasked(tmp_path):
    finished = dmabench("accept", "--out", tmp_path)
    assert finished.returncode == 2 and "give --backend cpu" in finished.stderr


def test_only_the_vendors_known_faults_can_be_allowed():
    wrong = (Finding("wrong-data", "1 wrong byte", "memory"),)
    known = Result("fill", "pitched", Verdict.FAIL, findings=wrong, vendor_fault="first-row")
    for results, allowed, verdict in (
        ([known], False, "fail"),
        ([known], True, "pass"),
        ([known, replace(known, vendor_fault=None)], True, "fail"),
    ):
        step = summed_up(step_result("catalogue"), Report(Environment(), results=results), allowed)
        assert step.verdict == verdict and "first-row" in " ".join(step.explanation())


def test_a_device_that_is_not_there_is_unfit(tmp_path):
    finished, document = accept(tmp_path, "--backend=cpu", "--devices=0,1")
    assert (finished.returncode, document["fitness"]) == (2, "unfit")


def job_of(command):
    return Job(Step("step", command), 0, (*command.split(), "--backend=cpu"))


def outcome(command, folder, seconds=60):
    (status,) = processes.run_jobs([job := job_of(command)], folder, seconds)
    return outcome_of(job, status, folder)[0]


def test_a_step_keeps_the_wrong_byte_of_its_failures(tmp_path):
    step = outcome("check --only one-element --inject overrun", tmp_path)
    assert (step.pattern, step.verdict, step.reason) == ("step on device 0", "fail", "2 fail")
    assert all("one-element" in one.message for one in step.findings)
    assert any(one.picture for one in step.findings)
    assert failures_so_far(job_of("check"), tmp_path, False) == [step]


def test_a_failure_of_the_fuzz_step_is_saved_in_the_folder(tmp_path):
    (step,) = (step for step in steps_of(is_long=True) if step.name == "fuzz")
    job = Job(step, 0, ("fuzz", "--seed=1", "--path=naive", "--inject=overrun", "--backend=cpu"))
    assert processes.run_jobs([job], tmp_path, 60) == [1]
    assert list(tmp_path.glob("*.toml"))


def test_a_step_that_cannot_start_or_does_not_end_fails(tmp_path):
    refused = outcome("check --only nothing", tmp_path)
    assert refused.verdict == "crashed" and "nothing" in refused.findings[0].message
    assert outcome("soak --duration 1h", tmp_path, seconds=0.01).verdict == "timeout"


@pytest.mark.slow
@pytest.mark.parametrize("step", steps_of(is_long=True), ids=lambda step: step.name)
def test_the_long_form_has_only_commands_that_start(tmp_path, step):
    option = "--devices" if step.is_for_the_node else "--device"
    refused = outcome(f"{step.command} {option} 7", tmp_path)
    assert "device 7: cpu has 1 device" in refused.findings[0].message


def is_running(word):
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if word.encode() in file.read_bytes():
                return True
    return False


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_after_a_kill_the_folder_opens_and_nothing_runs_on(tmp_path, number):
    words = ["accept", "--backend=cpu", "--step=soak", f"--out={tmp_path}"]
    command = subprocess.Popen([*COMMAND, *words], stdout=subprocess.DEVNULL)
    while not list(tmp_path.glob("steps/*/soak.json")):
        assert command.poll() is None
        time.sleep(0.05)
    command.send_signal(number)
    assert command.wait() in (-number, 128 + number)
    document = json.loads((tmp_path / f"{platform.node()}.json").read_text())
    assert (document["fitness"], document["interrupted"]) == ("unfinished", True)
    assert ElementTree.parse(tmp_path / f"{platform.node()}.xml").find(".//error") is not None
    assert dmabench("fleet", tmp_path, "--expect=1").returncode == 1
    deadline = time.monotonic() + 10  # the soak would take longer to end by itself
    while is_running(f"{tmp_path}/steps"):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.slow
@pytest.mark.parametrize(("gbps", "status"), [(0.001, 0), (1e6, 1)])
def test_ranks_that_see_the_same_devices_share_one_verdict(tmp_path, quick, gbps, status):
    (tmp_path / "limits.toml").write_text(f'limit = [{{ test = "within", min_gbps = {gbps} }}]')
    words = [*quick, f"--limits={tmp_path}/limits.toml", f"--out={tmp_path}/out"]
    ranks = [
        subprocess.Popen(
            [*COMMAND, "accept", *words],
            env=os.environ | {"PMI_RANK": k, "MPI_LOCALRANKID": k, "PMI_SIZE": "2"},
            stdout=subprocess.DEVNULL,
        )
        for k in "01"
    ]
    assert [rank.wait() for rank in ranks] == [status] * 2
    assert len(list(tmp_path.glob("out/steps/*/links.json"))) == 1
    assert dmabench("fleet", tmp_path / "out").returncode == status
