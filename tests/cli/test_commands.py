import json
import os
import shlex
import signal
import statistics
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import COMMAND, ROOT, dmabench, pattern, results_of

from dmabench import load, save
from dmabench.backends import default_backend

ENGINES = ROOT / "tests/runner/engines.py"
SMALL = ("--only", "unequal-pitches")


def test_check_reports_the_contracts_fields():
    finished = dmabench("check", *SMALL, "--backend", "cpu", "--json", "-")
    document = json.loads(finished.stdout)
    assert (finished.returncode, document["schema"]) == (0, 1)
    assert document["environment"]["backend"] == "cpu" and "backend cpu" in finished.stderr
    common = {"pattern": "unequal-pitches", "verdict": "pass", "reason": None, "findings": []}
    common |= {"evidence": ["ledger", "memory"], "bytes": 36, "chunks": 9, "chunks_checked": 9}
    for entry, path in zip(document["results"], ("naive", "fused"), strict=True):
        assert entry.items() >= (common | {"path": path, "partial": False}).items()
        assert "seconds" not in entry


@pytest.mark.slow
def test_bench_times_only_what_passed(tmp_path):
    save(file := tmp_path / "p.toml", [pattern(shape=[4_000_000, 4], src={"strides": [8, 1]})])
    naive, fused = results_of("bench", file, "--max-chunks", 100_000)
    assert naive["partial"] and naive["extrapolated"] and naive["chunks_checked"] <= 100_000
    assert not fused["extrapolated"] and fused["chunks_checked"] == 4_000_000
    for entry in (naive, fused):
        assert entry["seconds"] == statistics.median(entry["samples"]) > 0
        assert entry["wall_seconds"] > 0 and entry["ceiling_seconds"] > 0
    (whole,) = results_of("bench", file, "--path", "naive", "--full")
    assert not whole["partial"] and not whole["extrapolated"]
    for entry in results_of(
        "bench", file, "--inject", "dropped-tail", "--only", "case", "--max-chunks", 9, status=1
    ):
        assert (entry["verdict"], entry["seconds"], entry["samples"]) == ("fail", None, [])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "absent.toml"], "absent.toml: No such file"),
        (["check", "--only", "paded-planes"], "did you mean 'padded-planes'"),
        (["check", "--path", "fussed"], "did you mean fused"),
        (["check", "--inject", "stalled-cursor"], "the naive path has no such fault"),
        (["check", "--json", "-", "--junit", "-"], "already an input or an output"),
        (["check", "p.toml", "--json", "p.toml"], "already an input or an output"),
        (["check", "--json", "p.toml/results.json"], "not a folder that can be written"),
        (["trace", "p.toml", "p.toml"], "found no header"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(tmp_path, arguments, words):
    save(tmp_path / "p.toml", [pattern(shape=[4])])
    finished = dmabench(*arguments, cwd=tmp_path)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert words in finished.stderr and finished.stderr.count("\n") == 1
    assert len(load(tmp_path / "p.toml")) == 1


@pytest.mark.parametrize(
    "option", [("--timeout", "nan"), ("--max-chunks", "0"), ("--backend", "tpu")]
)
def test_bad_options_exit_2(option):
    assert dmabench("check", *option).returncode == 2


def test_a_gpu_backend_that_cannot_run_names_the_remedy():
    if default_backend() == "cuda":
        pytest.skip("this machine has a GPU")
    finished = dmabench("check", "--backend", "cuda")
    assert finished.returncode == 2 and "--backend cpu" in finished.stderr


def test_a_skip_is_never_a_pass(tmp_path):
    huge, small = pattern(name="huge", shape=[1 << 45]), pattern(shape=[1])
    save(file := tmp_path / "p.toml", [huge, small])
    skipped = results_of("check", file)[0]
    assert skipped["verdict"] == "skipped"
    assert "needs 64 TiB of host memory, and " in skipped["reason"]
    results_of("check", file, "--no-skips", status=1)
    results_of("check", file, "--only", "huge", status=2)


def test_names_stay_text_everywhere(tmp_path):
    name = '[bold]<a href="x">&:smile:[/] ../'
    save(tmp_path / "p.toml", [pattern(name=name, shape=[9])])
    options = ("--backend", "cpu", "--inject", "overrun", "--shrink", "--junit", "out/j.xml")
    finished = dmabench("check", "p.toml", *options, cwd=tmp_path)
    assert finished.returncode == 1 and f"{name} on fused: fail" in finished.stdout
    assert "       found  " in finished.stdout
    suite = ElementTree.parse(tmp_path / "out/j.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "2")
    assert suite.find("testcase").get("name") == name
    (saved,) = (tmp_path / "dmabench-failures").iterdir()
    assert (load(saved)[0].name, load(saved)[0].shape) == (name, ())


def test_an_engines_printing_stays_out_of_the_results(tmp_path):
    save(file := tmp_path / "p.toml", [pattern(shape=[3, 3])])
    assert results_of("check", file, "--path", f"{ENGINES}:no_ledger")[0]["evidence"] == ["memory"]


def test_the_command_that_fuzz_prints_repeats_the_failure(tmp_path):
    options = ("--backend", "cpu", "--path", "pitched", "--inject", "stalled-cursor")
    finished = dmabench("fuzz", "--seed", 1, "--count", 500, *options, cwd=tmp_path)
    assert finished.returncode == 1
    again = dmabench(*shlex.split(finished.stdout.splitlines()[-1])[1:], cwd=tmp_path)
    assert again.returncode == 1 and "2 cases: 1 pass, 1 stalled" in again.stdout


def test_selftest_says_which_check_caught_what():
    finished = dmabench("selftest", "--backend", "cpu", "--only", "chunk-twice")
    assert finished.returncode == 0 and finished.stdout.count("caught by ledger (duplicate") == 3


def test_neither_a_closed_pipe_nor_an_ascii_terminal_changes_the_status(tmp_path):
    save(tmp_path / "p.toml", [pattern(name="größe", shape=[3])])
    command = [*COMMAND, "check", tmp_path / "p.toml", "--backend", "cpu"]
    ascii_only = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert ascii_only.returncode == 0 and rb"gr\xf6" in ascii_only.stdout
    with subprocess.Popen(command, stdout=subprocess.PIPE) as closed:
        closed.stdout.close()
    assert closed.returncode == 0


def test_explain_shows_both_legs_of_a_pageable_copy():
    shown = dmabench("explain", "--only", "upload-pageable-transpose").stdout
    places = [shown.index(leg) for leg in ("on the host, rows", "one driver copy", "transpose.cu")]
    assert places == sorted(places)


def test_explain_names_the_family():
    assert "tiles: 1-byte elements" in dmabench("explain", "--only", "transpose-u8").stdout


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_keeps_what_was_finished_and_leaves_no_process(tmp_path, stop):
    save(tmp_path / "p.toml", [pattern(name=name, shape=[2, 2]) for name in ("first", "second")])
    options = ["--backend", "cpu", "--json", "r.json", "--path", f"{ENGINES}:hanging_with_a_child"]
    with subprocess.Popen([*COMMAND, "check", "p.toml", *options], cwd=tmp_path) as command:
        assert eventually((tmp_path / "pids").exists)
        command.send_signal(stop)
    pids = (tmp_path / "pids").read_text().split()
    assert eventually(lambda: not any(map(is_alive, pids)))
    if stop != signal.SIGKILL:
        document = json.loads((tmp_path / "r.json").read_text())
        assert (command.returncode, document["interrupted"]) == (128 + stop, True)
        assert [(e["pattern"], e["verdict"]) for e in document["results"]] == [("first", "pass")]
