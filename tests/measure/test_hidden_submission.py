"""An engine's submission is hidden only where that hides none of its work."""

import os
from pathlib import Path

import pytest
from support import GPUS, pattern

from dmabench.measure.timer import Sample
from dmabench.runner.requests import Case
from dmabench.runner.submission import escaped_the_timer

ENGINES = Path(__file__).with_name("driver_engines.py")
INCLUDED = "its time includes submission, because "


def timed(supervisor, engine, memory="device"):
    """The result, and why its submission is included."""
    one = pattern(shape=[4096], src={"memory": memory}, dst={"memory": memory})
    result = supervisor.run(Case(one, f"{ENGINES}:{engine}", timed=True))
    assert result.verdict == "pass", result.explanation()
    reasons = [note.removeprefix(INCLUDED) for note in result.notes if note.startswith(INCLUDED)]
    return result.timing, "".join(reasons)


@pytest.mark.parametrize("backend", ["emulated", *GPUS])
@pytest.mark.parametrize("engine", ["queues_one_copy", "forks_and_joins"])
def test_an_engine_that_only_queues_work_is_timed_both_ways(supervisors, backend, engine):
    timing, reason = timed(supervisors(backend), engine)
    if reason and backend != "emulated" and "PYTEST_XDIST_WORKER" in os.environ:
        pytest.skip(f"other tests share the GPU: {reason}")
    assert (timing.submission, reason) == ("hidden", "")
    assert len(timing.included.samples) >= 3 and timing.wall_seconds > 0


@pytest.mark.parametrize("backend", ["emulated", *GPUS])
@pytest.mark.parametrize(
    ("engine", "memory", "words"),
    [
        ("synchronises", "device", "waits for its stream"),
        ("synchronises_now_and_then", "device", "waits for its stream"),
        ("takes_its_time", "device", "takes over 2 ms to return"),
        ("uses_its_own_stream", "device", "on a stream of its own"),
        ("copies_on_the_host", "pinned", "writes from the host"),
    ],
)
def test_any_other_is_timed_with_its_submission_and_says_why(
    supervisors, backend, engine, memory, words
):
    timing, reason = timed(supervisors(backend), engine, memory)
    assert (timing.submission, timing.included) == ("included", None)
    # On a GPU that others share, waiting for a copy takes longer than a prompt return.
    assert words in reason or (backend != "emulated" and "to return" in reason)


@pytest.mark.parametrize("backend", GPUS)
def test_work_that_starts_early_on_another_stream_is_seen(supervisors, backend):
    """The tests' own runtime cannot show this: it starts nothing until it is waited for."""
    timing, reason = timed(supervisors(backend), "joins_its_own_stream")
    assert timing.submission == "included" and reason


def test_on_the_host_submission_always_counts(cpu):
    timing, reason = timed(cpu, "copies_on_the_host")
    assert (timing.submission, reason) == ("included", "")


@pytest.mark.parametrize(
    ("hidden_us", "included_us", "submit_us", "has_escaped"),
    [(4, 10, 6, False), (500, 530, 40, False), (4, 400, 395, False), (250, 530, 40, True)],
)
def test_a_hidden_time_must_explain_the_other(hidden_us, included_us, submit_us, has_escaped):
    hidden, included = (
        [Sample((us / 1e6,), submit_us / 1e6, None)] for us in (hidden_us, included_us)
    )
    assert bool(escaped_the_timer(hidden, included)) == has_escaped
