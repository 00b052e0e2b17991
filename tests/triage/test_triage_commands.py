"""Groups, saved files and known failures, as a user meets them."""

import json
import os
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest
from faulty_engines import is_misaligned_fill, reads_backwards
from support import dmabench, document_of, entry, pattern, result_file

from dmabench.patterns.files import load, save
from dmabench.patterns.model import payload_bytes
from dmabench.results import Result, Verdict
from dmabench.results.known import NOW_PASSES, Known

ENGINES = Path(__file__).with_name("faulty_engines.py")
THREE = ("--backend", "cpu", "--path", f"mine={ENGINES}:three_faults")
FEW = ("--only", "align-fill-[01]", "--only", "reverse-1b")


def repeat(group, folder, **variables):
    words = shlex.split(group["command"])[1:]
    finished = dmabench(*words, "--json", "-", cwd=folder, env=os.environ | variables)
    return finished.returncode, [one["verdict"] for one in json.loads(finished.stdout)["results"]]


@pytest.mark.slow
def test_three_faults_give_three_groups_and_three_files(tmp_path):
    document = document_of("check", *THREE, "--shrink", status=1, cwd=tmp_path)
    fills, backwards, crashes = groups = document["groups"]
    assert "an offset that is no multiple of its element" in fills["common"]
    assert "a negative stride" in backwards["common"]
    assert "elements of 3 bytes" in crashes["common"]
    assert is_misaligned_fill(load(tmp_path / fills["file"])[0])
    assert reads_backwards(load(tmp_path / backwards["file"])[0])
    assert backwards["remarks"] == ["Its twin passes, with src.strides = [1], not [-1]."]
    for group, verdict in zip(groups, ("fail", "fail", "crashed"), strict=True):
        assert repeat(group, tmp_path) == (1, [verdict, "pass"])


@pytest.mark.slow
def test_a_short_cache_key_gives_a_file_that_fails_until_the_key_is_fixed(tmp_path):
    options = ("--backend", "cpu", "--path", f"{ENGINES}:short_key", "--only", "twin-line*")
    (group,) = document_of("check", *options, "--shrink", status=1, cwd=tmp_path)["groups"]
    assert "needs earlier cases" in group["remarks"][0] and "src.strides" in group["remarks"][1]
    assert repeat(group, tmp_path) == (1, ["pass", "fail"])
    assert repeat(group, tmp_path, FIXED="1") == (0, ["pass", "pass"])


def test_fuzz_keeps_going_and_names_the_parameter(tmp_path):
    options = ("--backend", "cpu", "--path", f"{ENGINES}:resumes_wrongly", "--param", "step=8,64")
    options += ("--seed", 1, "--count", 30, "--keep-going")
    document = document_of("fuzz", *options, status=1, cwd=tmp_path)
    (group,) = document["groups"]
    assert len(document["results"]) == 60 and group["common"] == "a copy with the parameter step=64"
    assert "--param step=64" in group["command"]


def test_a_fault_in_resuming_needs_its_parameter_and_the_commands_carry_it(tmp_path):
    save(tmp_path / "rows.toml", [pattern(shape=[3, 9], itemsize=3, src={"strides": [32, 3]})])
    options = ("rows.toml", "--backend", "cpu", "--path", f"{ENGINES}:in_pieces")
    options += ("--param", "piece=48,64,4096")
    document = document_of("check", *options, "--shrink", status=1, cwd=tmp_path)
    verdicts = {one["params"]["piece"]: one["verdict"] for one in document["results"]}
    assert verdicts == {"48": "pass", "64": "fail", "4096": "pass"}
    (group,) = document["groups"]
    assert payload_bytes(load(tmp_path / group["file"])[0]) > 64
    assert "--param piece=64 " in group["command"]
    assert repeat(group, tmp_path) == (1, ["fail", "pass"])


@pytest.mark.slow
def test_a_soak_that_finds_a_fault_in_resuming_prints_a_command_that_repeats_it(tmp_path):
    save(tmp_path / "rows.toml", [pattern(shape=[3, 9], itemsize=3)])
    options = ("rows.toml", "--backend", "cpu", "--path", f"{ENGINES}:in_pieces", "--seed", 1)
    options += ("--rounds", 50)
    assert dmabench("soak", *options, cwd=tmp_path).returncode == 0
    finished = dmabench("soak", *options, "--param", "piece=48,64", cwd=tmp_path)
    command = re.search("dmabench (soak .*)", finished.stdout)[1]
    assert finished.returncode == 1 and "--param piece=48,64" in command
    again = document_of(*shlex.split(command), status=1, cwd=tmp_path)["results"]
    assert [one["params"] for one in again if one["verdict"] == "fail"] == [{"piece": "64"}]


def test_known_failures_leave_the_status_to_new_ones(tmp_path):
    known = [entry(name, "mine", verdict="fail") for name in ("align-fill-0", "align-fill-1")]
    options = (*THREE, "--known", result_file(tmp_path / "known.json", known), "--fail-fast")
    finished = dmabench("check", *options, *FEW, "--junit", tmp_path / "out.xml")
    assert finished.returncode == 1 and "1 pass, 1 fail, 1 fail (known)" in finished.stdout
    assert "1 known failure now passes: align-fill-0 on mine" in finished.stdout
    assert "warning: the known failures are of --backend cuda" in finished.stdout
    assert finished.stdout.split("\n")[3] == "group 1: 2 cases (1 known) on mine"
    suite = ElementTree.parse(tmp_path / "out.xml").find("testsuite")
    assert (suite.get("failures"), suite.get("skipped")) == ("1", "1")
    assert suite.find("properties/property").get("name") == "group 1"
    assert dmabench("check", *options, "--only", "align-fill-1").returncode == 0


def test_a_known_file_must_be_a_result_file_and_is_not_written_over(tmp_path):
    (file := tmp_path / "known.json").write_text("{}")
    for more, message in (
        ((), "not a dmabench result file"),
        (("--json", file), "already an input"),
    ):
        finished = dmabench("check", *THREE, "--known", file, *more)
        assert finished.returncode == 2 and message in finished.stderr
    assert file.read_text() == "{}"


def test_a_known_case_has_the_same_pattern_path_parameters_and_verdict():
    def case(pattern="p", path="e", verdict=Verdict.FAIL, step="1"):
        return Result(pattern, path, verdict, params={"step": step})

    skip = case("s", verdict=Verdict.SKIPPED)
    known = Known([case(), skip])
    assert known.marked(case()).known and Known([skip], no_skips=True).marked(skip).known
    for other in (case("q"), case(path="f"), case(verdict=Verdict.CRASHED), case(step="2"), skip):
        assert not known.marked(other).known
    assert known.marked(case(verdict=Verdict.PASS)).notes == (NOW_PASSES,)


@pytest.mark.slow
def test_the_plugin_writes_a_file_and_then_expects_its_failures(pytester, monkeypatch):
    pytester.makepyfile(
        f"""
        import pytest

        @pytest.mark.dmabench(only={list(FEW[1::2])})
        def test_engine(dmabench_case):
            dmabench_case.check("mine={ENGINES}:three_faults", "cpu")

        @pytest.mark.dmabench(seed=7, count=2)
        def test_random(dmabench_case):
            assert dmabench_case.pattern.name.startswith("fuzz-7-")
        """
    )
    first = pytester.runpytest_subprocess("--dmabench-json=known.json", "-n1")
    first.assert_outcomes(passed=3, failed=2)
    first.stdout.fnmatch_lines(["dmabench group 1: 2 cases on mine", "*fail: wrong-data"])
    monkeypatch.setenv("FIXED", "backwards")
    second = pytester.runpytest_subprocess("--dmabench-known=known.json")
    second.assert_outcomes(passed=4, xfailed=1)
    assert second.ret == 0
    second.stdout.fnmatch_lines(["dmabench: 1 known failure now passes: reverse-1b on mine"])


@pytest.mark.slow
def test_one_tests_known_failure_does_not_hide_anothers(pytester):
    pytester.makepyfile(
        f"""
        import os, pytest

        pytestmark = pytest.mark.dmabench(only="reverse-1b")
        ENGINE = "{ENGINES}:three_faults"

        def test_plainly(dmabench_case):
            dmabench_case.check(ENGINE)

        def test_on_a_backend(dmabench_case):
            dmabench_case.check(ENGINE, "cpu")

        def test_with_a_variable(dmabench_case, monkeypatch):
            monkeypatch.setenv("MODE", "fast")
            dmabench_case.check(ENGINE)
        """
    )
    on_cpu = "--dmabench-backend=cpu"
    first = pytester.runpytest_subprocess(on_cpu, "--dmabench-json=known.json", "-k", "plainly")
    first.assert_outcomes(failed=1)
    second = pytester.runpytest_subprocess(on_cpu, "--dmabench-known=known.json")
    second.assert_outcomes(xfailed=1, failed=2)
