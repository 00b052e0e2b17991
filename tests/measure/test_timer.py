"""The timer, the gate, and the notes on what disturbed a time.

These open devices in this process, which can hold only one HIP runtime: the tests' own.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from support import BUILT_IN, device_of, run_here

from dmabench.backends.allocation import host_bytes
from dmabench.measure import disturbances
from dmabench.measure.disturbances import BUSY_HOST, CpuUse, Disturbances
from dmabench.measure.sampling import pooled, take_samples, timing_of
from dmabench.measure.timer import Timer
from dmabench.paths.calls import Naive
from dmabench.results import IncludedTiming, Submission, Timing
from dmabench.results.soak import Readings
from dmabench.runner.requests import Case
from dmabench.runner.timed_runs import GATE_TIMED_OUT

HIDDEN, INCLUDED = Submission.HIDDEN, Submission.INCLUDED


@pytest.fixture
def opened():
    """A timer and some streams."""
    with ExitStack() as owner:

        def open_on(backend, streams=1):
            device = owner.enter_context(device_of(backend))
            made = [owner.enter_context(device.new_stream()) for _ in range(streams)]
            return owner.enter_context(Timer(device)), *made

        yield open_on


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_included_submission_counts_the_hosts_time(opened, backend):
    timer, stream = opened(backend)
    samples = take_samples(lambda: timer.time([(stream, lambda: time.sleep(0.02))], INCLUDED))
    timing = timing_of([], samples, scale=2)
    assert timing.extrapolated and timing.submission is INCLUDED
    assert timing.seconds >= 0.03 and timing.wall_seconds >= 0.04


@pytest.mark.parametrize("backend", ["emulated", "cuda"])
def test_work_that_waits_for_a_held_stream_ends_and_is_reported(opened, backend):
    timer, stream = opened(backend)
    sample = timer.time([(stream, stream.synchronize)], HIDDEN)
    assert sample.gate_timed_out and sample.wall_seconds is None
    assert not timer.time([(stream, lambda: None)], HIDDEN).gate_timed_out


@pytest.mark.parametrize("backend", ["emulated", "cuda"])
def test_no_stream_starts_before_all_the_work_is_queued(opened, backend):
    timer, first, second = opened(backend, streams=2)
    with first.device.allocate(8, "pinned") as block:
        first.write(block.address, b"unmoved!")
        seen = []

        def zero_and_look():
            second.zero(block.address, 8)
            time.sleep(0.005)
            seen.append(bytes(host_bytes(block.address, 8)))

        sample = timer.time([(first, lambda: None), (second, zero_and_look)], HIDDEN)
        assert seen == [b"unmoved!"] and first.read(block.address, 8) == bytes(8)
    assert len(sample.stream_seconds) == 2 and sample.seconds == max(sample.stream_seconds) > 0


def test_on_the_host_streams_are_threads_that_run_together(opened):
    timer, *streams = opened("cpu", streams=2)
    both_inside = threading.Barrier(2, timeout=10)
    works = both_inside.wait, lambda: (both_inside.wait(), time.sleep(0.03))
    sample = timer.time(list(zip(streams, works, strict=True)), INCLUDED)
    assert sample.stream_seconds[1] >= 0.03 and sample.wall_seconds >= sample.seconds


@pytest.mark.parametrize(
    ("backend", "name", "path", "submission"),
    [
        ("cpu", "size-copy-4096", "fused", INCLUDED),
        ("emulated", "size-copy-4096", "fused", HIDDEN),
        ("emulated", "size-copy-4096", "naive", HIDDEN),
        ("emulated", "small-box", "naive", INCLUDED),
        ("emulated", "upload-pageable-flat", "fused", INCLUDED),
    ],
)
def test_a_time_says_how_it_was_taken(backend, name, path, submission):
    result = run_here(backend, Case(BUILT_IN[name], path, timed=True))
    assert (result.timing.submission, result.timing.included) == (submission, None)
    assert GATE_TIMED_OUT not in result.notes


def test_a_built_in_path_that_outlasts_the_gate_gets_a_note(monkeypatch):
    def run_and_wait(path):
        path.run_recorded(None)
        path._task.stream.synchronize()

    monkeypatch.setattr(Naive, "run", run_and_wait)
    result = run_here("emulated", Case(BUILT_IN["size-copy-4096"], "naive", timed=True))
    assert result.verdict == "pass" and GATE_TIMED_OUT in result.notes


def timing(seconds, included=None):
    also = included and IncludedTiming(included, (included,))
    return Timing(
        seconds, (seconds,), 9, False, submission=HIDDEN if also else INCLUDED, included=also
    )


def test_rounds_pool_both_kinds_of_sample():
    whole = pooled(timing(1, included=5), timing(3, included=7))
    assert (whole.submission, whole.seconds, whole.round_seconds) == (HIDDEN, 2, (1, 3))
    assert whole.included == IncludedTiming(6, (5, 7), (5, 7))


def test_rounds_that_were_timed_in_different_ways_are_not_mixed():
    for rounds in [(timing(1, included=5), timing(7)), (timing(5), timing(1, included=7))]:
        whole = pooled(*rounds)
        assert (whole.submission, whole.samples, whole.included) == (INCLUDED, (5, 7), None)


def test_a_built_in_paths_hidden_round_is_left_out_beside_an_included_one():
    hidden = Timing(1, (1,), 9, False, submission=HIDDEN)
    assert pooled(hidden, timing(7)) == pooled(timing(7), hidden) == timing(7)


def watched(monkeypatch, uses, throttling=()):
    monkeypatch.setattr(disturbances, "cpu_use", iter(CpuUse(*use) for use in uses).__next__)
    watch = Disturbances(SimpleNamespace(read=lambda only: Readings(throttling=throttling)))
    watch.begin()
    watch.look()
    return watch.notes()


@pytest.mark.parametrize(
    ("uses", "is_busy"),
    [
        ([(0, 0), (10, 0), (11, 0.6)], True),
        ([(0, 0), (10, 10), (11, 10.1)], False),  # only before the case
        ([(0, 0), (1, 0.9), (1.01, 0.9)], True),  # too short to tell by itself
        ([(0, 0), (0.01, 0.01), (0.02, 0.02)], False),
    ],
)
def test_a_busy_host_is_reported(monkeypatch, uses, is_busy):
    assert watched(monkeypatch, uses) == ([BUSY_HOST] if is_busy else [])


def test_a_throttled_gpu_is_reported(monkeypatch):
    notes = watched(monkeypatch, [(0, 0)] * 3, throttling=("power cap",))
    assert notes == ["the GPU was throttled while it was timed (power cap)"]


def test_other_processes_count_towards_a_busy_host():
    before = disturbances.cpu_use()
    spin = "import time\nwhile time.process_time() < 0.5: pass\nprint(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", spin], **pipes) as other:
        other.stdout.readline()
        used_seconds = disturbances.cpu_use().others_seconds - before.others_seconds
        other.kill()
    assert used_seconds * len(os.sched_getaffinity(0)) > 0.3
