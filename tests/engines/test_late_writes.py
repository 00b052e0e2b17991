"""Writes that land after an engine has said that it is done."""

import threading
from pathlib import Path

import pytest
from c_libraries import ROWS
from support import kinds, pattern

from dmabench._native import awake_threads
from dmabench.patterns.model import Pattern, Side
from dmabench.runner import engine_threads
from dmabench.runner.engine_threads import EngineThreads
from dmabench.runner.requests import Case, Limits
from dmabench.runner.supervisor import Supervisor

ENGINES = Path(__file__).with_name("late_engines.py")


@pytest.fixture(scope="module")
def run():
    """A worker of its own, since these engines leave threads in it."""
    with Supervisor("cpu", [], Limits()) as supervisor:

        def run(engine, one=ROWS, timed=False, **params):
            case = Case(one, f"{ENGINES}:{engine}", timed=timed, params=tuple(params.items()))
            return supervisor.run(case)

        yield run


@pytest.mark.parametrize("how", ["in_a_new_thread", "in_a_pool"])
@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"then": "move"}, "went on writing"),
        ({"first": "move", "then": "move"}, "wrote to the destination, at offset 3"),
        ({"first": "move", "then": "scribble"}, "wrote to the destination, at offset 5"),
        ({"first": "move", "then": "scribble_on_the_source"}, "wrote to the source"),
    ],
)
def test_a_late_write_is_named_in_its_own_case(run, how, params, words):
    result = run("late", how=how, **params)
    assert (result.verdict, kinds(result)) == ("fail", {"late-write"})
    assert words in result.findings[0].message
    assert run("move", pattern(shape=[99])).verdict == "pass"


@pytest.mark.parametrize(
    ("src", "then", "words"),
    [
        (Side((8,), indices=[0, 1]), "scribble_on_the_list", "wrote to the index lists"),
        (Side((8,), buffer="dst"), "scribble_on_the_source", "wrote to the source, at offset 5"),
    ],
)
def test_a_late_write_to_a_list_or_to_a_source_in_the_same_buffer(run, src, then, words):
    one = Pattern("case", "copy", (2,), 8, Side((8,), 16), src)
    result = run("late", one, how="in_a_new_thread", first="move", then=then)
    assert kinds(result) == {"late-write"} and words in result.findings[0].message


def test_a_second_late_write_is_not_blamed_on_the_next_case(run):
    result = run("late", how="twice_in_a_pool", first="move", then="scribble_on_the_source")
    assert kinds(result) == {"late-write"}
    assert run("move", pattern(shape=[99])).verdict == "pass"


def test_wrong_data_that_stays_wrong_is_not_late(run):
    assert kinds(run("wrong_beside_a_timer")) == {"wrong-data"}


def test_a_right_engine_may_keep_threads(run):
    assert run("right_in_a_pool", timed=True).timing
    assert run("right_in_a_pool", polls="").verdict == "pass"


@pytest.mark.parametrize(
    ("engine", "params"),
    [
        ("on_another_stream", ()),
        ("on_another_stream", (("first", ""),)),
        ("spoiling_the_next_run", ()),
    ],
)
def test_a_write_on_another_stream_is_late(supervisors, engine, params):
    case = Case(pattern(shape=[4096]), f"{ENGINES}:{engine}", params=params)
    assert kinds(supervisors("emulated").run(case)) == {"late-write"}


@pytest.mark.parametrize(("timeout", "is_awake"), [(None, False), (60, True)])
def test_a_thread_rests_only_if_nothing_but_another_can_wake_it(timeout, is_awake):
    done = threading.Event()
    (thread := threading.Thread(target=done.wait, args=[timeout])).start()
    looks = [done.wait(0.002) or thread.native_id in awake_threads() for _ in range(50)]
    done.set()
    thread.join()
    assert looks[-1] == is_awake


class Clock:
    """Stands in for `time`, so that waiting costs nothing."""

    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += max(seconds, 1e-9)


@pytest.fixture
def waits(monkeypatch):
    """Gives how long each of some watches took, with these threads awake."""
    monkeypatch.setattr(engine_threads, "time", clock := Clock())
    threads = EngineThreads()

    def waits(awake_in_each, written_after=float("inf")):
        seconds = []
        for awake in awake_in_each:
            monkeypatch.setattr(engine_threads, "awake_threads", awake.copy)
            clock.now = 0.0
            was_written = threads.watch(lambda: clock.now > written_after, 0.005)
            assert was_written == (clock.now > written_after)
            seconds.append(round(clock.now, 3))
        return seconds

    return waits


def test_a_thread_that_never_rests_has_one_long_wait(waits):
    assert waits([[], [7], [7], [], [7, 8], [7, 8]]) == [0, 0.5, 0.005, 0, 0.5, 0.005]


def test_long_waits_end_even_if_threads_keep_coming(waits):
    assert waits([[new] for new in range(13)]) == [0.5] * 11 + [0.005] * 2


def test_waits_that_find_a_write_become_short_and_cost_no_allowance(waits):
    seconds = waits([[7]] * 20, written_after=0.02)
    assert seconds[0] > 0.5 and max(seconds[11:]) < 0.1
    assert waits([[7]]) == [0.5]
