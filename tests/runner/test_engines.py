"""Other people's engines, and the watchdog's verdicts on them."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from support import kinds, pattern

from dmabench.errors import InputError
from dmabench.runner.requests import Case, Limits, Phase
from dmabench.runner.supervisor import Supervisor
from dmabench.runner.watchdog import Watchdog

ENGINES = Path(__file__).with_name("engines.py")
ROWS = pattern(shape=[40, 30], src={"strides": [64, 1]}, dst={"strides": [32, 1], "offset": 3})


@pytest.fixture
def run(cpu, monkeypatch):
    def run(engine, one=ROWS, timed=False, **limits):
        monkeypatch.setattr(cpu, "limits", Limits(**limits))
        return cpu.run(Case(one, f"{ENGINES}:{engine}", timed=timed))

    return run


@pytest.mark.parametrize("engine", ["backwards", "splitting", "merging"])
def test_right_engines_pass_however_they_work(run, engine):
    result = run(engine, timed=True)
    assert (result.verdict, result.evidence, result.chunks_checked) == (
        "pass",
        ("ledger", "memory"),
        40,
    )
    assert len(result.timing.samples) >= 3


def test_an_engine_with_no_ledger_is_judged_on_memory_and_shown_so(run):
    result = run("no_ledger")
    assert (result.verdict, result.evidence, result.chunks_checked) == ("pass", ("memory",), 0)


def test_a_perfect_ledger_does_not_excuse_the_memory(run):
    assert kinds(run("lying")) == {"wrong-data"}


def test_a_blocked_engine_is_stalled_with_its_chunk_rate_and_stack(run):
    result = run("blocked_in_the_driver", stall_seconds=0.3)
    assert (result.verdict, result.findings[0].chunk, result.chunks_checked) == ("stalled", 4, 5)
    assert "chunk 4 at index [4, 0]" in result.reason and "B/s" in result.reason
    assert "in blocked_in_the_driver" in result.stack


@pytest.mark.parametrize(
    ("engine", "verdict"),
    [
        ("looping", "stalled"),
        ("silent_hang", "timeout"),
        ("slow", "timeout"),
        ("slow_and_wrong", "fail"),
    ],
)
def test_verdicts_when_time_runs_out(run, engine, verdict):
    assert run(engine, timeout_seconds=1.2, stall_seconds=0.8).verdict == verdict


@pytest.mark.slow
def test_a_long_2d_call_is_slow_and_not_stuck(run):
    tall = pattern(shape=[200_000, 1], src={"strides": [2, 1]})
    assert run("one_long_call", tall, stall_seconds=0.3).verdict == "pass"
    assert run("one_long_call", ROWS, stall_seconds=0.3).verdict == "stalled"


@pytest.mark.parametrize(
    ("engine", "words"),
    [
        ("raising", "RuntimeError: the ring is full"),
        ("exiting", "SystemExit"),
        ("vanishing", "exited with status 0"),
        ("misspelling", "total: is not one of the columns"),
        ("overrunning", "offset 204800 of the destination, outside its 1281 bytes"),
        ("aborting_as_rocm_does", "offset 8 of the source, inside its"),
    ],
)
def test_a_crash_costs_one_case(run, engine, words):
    result = run(engine)
    assert result.verdict == "crashed" and words in result.reason
    assert run("backwards").verdict == "pass"


def test_an_engine_may_decline(run):
    result = run("declining")
    assert (result.verdict, result.reason) == ("skipped", "no rows today")
    assert run("declining_silently").explanation() == ["the engine gave no reason"]


@pytest.mark.parametrize(("engine", "verdict"), [("crashing", "crashed"), ("hanging", "timeout")])
def test_trouble_at_exit_counts(engine, verdict):
    with Supervisor("cpu", [], Limits(timeout_seconds=2)) as supervisor:
        assert supervisor.run(Case(ROWS, f"{ENGINES}:{engine}_at_exit")).verdict == "pass"
        assert supervisor.finish().verdict == verdict


@pytest.mark.parametrize(
    "spec", ["absent.py:run", f"{ENGINES}:absent", "absent.module:run", "os:sep"]
)
def test_an_engine_that_cannot_be_loaded_is_bad_input(spec):
    with pytest.raises(InputError, match="--path"):
        Supervisor("cpu", [spec], Limits())


def test_the_allowances_of_queued_work_add_up():
    progress = SimpleNamespace(step=1, phase=Phase.RUNNING, announcements=0, allowance_seconds=0)
    progress.idle_entries = 0
    watchdog = Watchdog(progress, Limits(timeout_seconds=1000), 0, now=0)
    assert watchdog.look(100) is None  # nothing announced, so nothing can be seen to stall
    for now in (101, 102):
        progress.announcements += 1
        progress.allowance_seconds += 50  # a million rows
        assert watchdog.look(now) is None
    assert watchdog.look(203.9) is None
    assert watchdog.look(204.1).verdict == "stalled"
