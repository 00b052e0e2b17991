"""A trace on standard input, and outputs that cannot be written."""

import json
import os
import subprocess
from xml.etree import ElementTree

import pytest
from support import COMMAND, ROOT, dmabench

BOX = ROOT / "tests/verify/traces/box.toml"
TRACE = ["trace", BOX, BOX.with_name("comment-after-row.jsonl")]
CHECK = ["check", BOX, "--backend=cpu", "--path=naive"]
HEADER = "dst_offset,src_offset,bytes\n"


def traced(content, *words):
    command = [*COMMAND, "trace", BOX, "-", *words]
    return subprocess.run(command, input=content, capture_output=True, text=True, timeout=60)


def test_a_trace_on_standard_input_passes_with_its_note_in_every_output(tmp_path):
    junit = tmp_path / "junit.xml"
    finished = traced(HEADER + "0,0,16\n16,32,16\n32,64,16\n", "--json", "-", "--junit", junit)
    (result,) = json.loads(finished.stdout)["results"]
    assert (finished.returncode, result["verdict"]) == (0, "pass")
    (note,) = result["notes"]
    assert "no total_bytes column" in note and note in finished.stderr
    assert ElementTree.parse(junit).findtext(".//testcase/system-out") == f"note: {note}"


def test_an_error_names_standard_input():
    finished = traced(HEADER + "0,0,lots\n")
    assert finished.returncode == 2
    assert finished.stderr.startswith("dmabench: standard input: line 2, column 3")


def test_a_stall_is_judged_while_standard_input_is_still_open():
    command = [*COMMAND, "trace", BOX, "-", "--json", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as judge:
        judge.stdin.write((HEADER + "0,0,16\n" * 1001).encode())
        judge.stdin.flush()
        assert judge.wait(60) == 1
        assert json.load(judge.stdout)["results"][0]["verdict"] == "stalled"


@pytest.mark.parametrize("words", [TRACE, CHECK], ids=["trace", "check"])
@pytest.mark.parametrize(("lost", "kept"), [("--json", "--junit"), ("--junit", "--json")])
def test_a_full_disk_under_one_output_loses_no_other(tmp_path, words, lost, kept):
    finished = dmabench(*words, lost, "/dev/full", kept, tmp_path / "kept")
    assert finished.returncode == 2 and "1 case: 1 pass" in finished.stdout
    assert finished.stderr == "dmabench: /dev/full: cannot be written: No space left on device\n"
    assert '"box"' in (tmp_path / "kept").read_text()


def test_a_closed_pipe_is_named_beside_another_failure():
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [*COMMAND, *TRACE, "--json", "-", "--junit", "/dev/full"]
    with os.fdopen(write_end, "wb") as pipe:
        finished = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert finished.returncode == 2 and "1 case: 1 pass" in finished.stderr
    assert finished.stderr.splitlines()[-1] == (
        "dmabench: standard output: cannot be written: Broken pipe; "
        "/dev/full: cannot be written: No space left on device"
    )
