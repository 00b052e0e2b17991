"""What engines print: all of it under the limits, and its start and end over them."""

import re
import tracemalloc
from pathlib import Path

import pytest
from support import pattern

from dmabench.runner import output
from dmabench.runner.output import MAX_CASE_BYTES, Printed
from dmabench.runner.process import WorkerProcess
from dmabench.runner.requests import Case, Limits, Setup
from dmabench.runner.supervisor import Supervisor

ENGINES = """
import ctypes, os, sys

def counting(job):
    for k in range(20_000):
        print(k, "é", file=sys.stderr if k % 2 else sys.stdout)
    job.dst[:] = job.src

def endless(job):
    print("first words")
    while True:
        os.write(1, b"x" * 100_000)

def faulting(job):
    os.write(1, b"x" * 5_000_000 + b"last words")
    ctypes.string_at(8)
"""
COUNTED = "".join(f"{k} é\n" for k in range(20_000))


@pytest.fixture
def case(tmp_path):
    (file := tmp_path / "printing.py").write_text(ENGINES, encoding="utf-8")
    return lambda engine: Case(pattern(shape=[64]), f"{file}:{engine}")


def test_output_under_the_limit_comes_whole_and_in_order_with_its_case(cpu, case, capsys):
    for _ in range(3):
        assert cpu.run(case("counting")).verdict == "pass"
        shown = capsys.readouterr().err
        assert shown and not shown.replace(COUNTED, "")  # once for each call of the engine


def test_an_engine_that_prints_for_ever_gets_its_verdict(cpu, case, capsys, monkeypatch):
    monkeypatch.setattr(cpu, "limits", Limits(timeout_seconds=1))
    assert cpu.run(case("endless")).verdict == "timeout"
    shown = capsys.readouterr().err
    assert shown.startswith("first words\n") and "dmabench: left out" in shown
    assert MAX_CASE_BYTES <= len(shown) < MAX_CASE_BYTES + 100


def test_a_long_output_is_held_in_little_memory_and_its_gap_is_counted():
    printed, block = Printed(), bytes(1 << 16)
    tracemalloc.start()
    for content in (b"start", *[block] * 1000, b"end"):
        printed.add(content)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 4 * MAX_CASE_BYTES
    gap = f"\ndmabench: left out {1000 * len(block) - 2:,} bytes of output here\n"
    assert printed.excerpt(10) == f"start{gap}\0\0end"


def test_last_words_and_a_tools_report_are_shown_past_the_runs_limit(case, capsys, monkeypatch):
    monkeypatch.setattr(output, "MAX_RUN_BYTES", 1000)
    setup = Setup(wrap=("sh", "-c", '"$@"; status=$?; seq 30000; exit $status', "sh"))
    with Supervisor("cpu", [], Limits(), setup) as wrapped:
        assert [wrapped.run(case("counting")).verdict for _ in range(3)] == ["pass"] * 3
        shown = capsys.readouterr().err
        assert len(shown) < 1300 and shown.count("this run has printed its limit") == 1
        with wrapped.another(wrap=()) as bare:
            crash = bare.run(case("faulting"))
        assert crash.verdict == "crashed" and "address 0x8" in crash.reason
        shown = capsys.readouterr().err
        assert re.match(r"dmabench: left out [\d,]+ bytes", shown)
        assert len(shown) < 20_000 and "last words" in shown
        assert wrapped.finish() is None
    assert capsys.readouterr().err.split() == [str(k + 1) for k in range(30_000)]


def test_a_second_stack_has_no_nul_bytes_and_a_closed_worker_leaves_nothing_open():
    before = list(Path("/proc/self/fd").iterdir())
    worker = WorkerProcess(Setup())
    try:
        worker.send(0, ("cpu", (), Setup()))
        while not worker.receive(1):
            assert worker.exit_status() is None
        stacks = [worker.stack(), worker.stack()]
    finally:
        worker.close()
    assert all("in serve" in stack and "\0" not in stack for stack in stacks)
    del worker
    assert len(list(Path("/proc/self/fd").iterdir())) <= len(before)
