"""`bench --beside`: the loads, their length, and what is reported. No test judges a real time."""

import json
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import BUILT_IN, GPUS, device_of, dmabench, kinds, pattern, run_here

from dmabench._native import HOST_LOAD_PIECE_BYTES, SharedProgress
from dmabench.backends import host
from dmabench.measure import loads, sampling
from dmabench.measure.loads import open_loads
from dmabench.measure.timer import Sample, Timer
from dmabench.paths.calls import Naive
from dmabench.results import Load, Submission
from dmabench.results.files import read_report
from dmabench.runner import timed_runs
from dmabench.runner.beside import LONGEST_LOAD_SECONDS, BesideRuns
from dmabench.runner.requests import Case, Limits, Phase, enter
from dmabench.runner.timed_runs import GATE_TIMED_OUT
from dmabench.runner.watchdog import Watchdog

ENGINES = Path(__file__).with_name("driver_engines.py")
FLAT = BUILT_IN["size-copy-4096"]


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr(sampling, "_SLOW_CASE_SECONDS", 0)
    monkeypatch.setattr(loads, "_CALIBRATION_SECONDS", 1e-4)
    monkeypatch.setattr(loads, "_SMALLEST_BUFFER_BYTES", 1 << 20)
    monkeypatch.setattr(loads._HostLoads, "shortest_seconds", 1e-3)
    monkeypatch.setattr(host, "last_level_cache_bytes", lambda: 1 << 18)


class ModelLoads:
    """A device on which `together(load, transfer)` gives both times. A block takes 1 us."""

    shortest_seconds = 200e-6
    stream = SimpleNamespace(synchronize=lambda: None)

    def __init__(self, transfer_seconds, together):
        self._seconds, self._together = transfer_seconds, together

    def blocks_for(self, load, seconds):
        return round(seconds * 1e6)

    def time_alone(self, load, blocks):
        return Sample((blocks / 1e6,) * 2, 0, None)

    def time(self, load, blocks, job, submission):
        job[1]()
        times = self._together(blocks / 1e6, self._seconds) if blocks else (0, self._seconds)
        return Sample(times, 0, None)


def modelled(transfer_seconds, together, run=lambda progress: None):
    progress = SharedProgress()
    path = SimpleNamespace(run=lambda: run(progress))
    checked = SimpleNamespace(progress=progress, owner=ExitStack(), stream=None, path=path)

    def verified(timed):
        enter(progress, Phase.RUNNING)
        return timed()

    runs = BesideRuns(ModelLoads(transfer_seconds, together), checked, verified, Submission.HIDDEN)
    return runs.measure()[0], runs.notes


@pytest.mark.parametrize(
    ("transfer_seconds", "together", "expected"),
    [
        (0.01, lambda load, transfer: (load, transfer), (1, 1, 0.0125)),  # a copy engine
        (0.01, lambda load, transfer: (load + transfer, transfer), (1, 1.8, 0.0125)),  # all blocks
        (0.01, lambda load, transfer: (load, 3 * transfer), (3, 1, 0.05)),
        (4e-6, lambda load, transfer: (load + transfer, transfer), (1, 1.02, 200e-6)),
    ],
)
def test_the_load_is_just_long_enough_to_end_last(transfer_seconds, together, expected):
    found, notes = modelled(transfer_seconds, together)
    figures = found.slowdown, found.load_slowdown, found.load_alone_seconds
    assert figures == pytest.approx(expected) and not found.poor_overlap and not notes


def test_a_transfer_that_waits_for_the_load_is_not_taken_to_overlap_it():
    found, notes = modelled(0.01, lambda load, transfer: (load, load + transfer))
    assert found.poor_overlap and found.load_alone_seconds == 0.0125
    assert "outlasted even a far longer compute load" in notes[0] and "memory load" in notes[1]


def test_the_load_has_a_longest_length():
    found, notes = modelled(4 * LONGEST_LOAD_SECONDS, lambda load, transfer: (load, transfer))
    assert found.poor_overlap and found.load_alone_seconds == LONGEST_LOAD_SECONDS
    assert "ran for only 25% of the transfer's time" in notes[0]


@pytest.mark.parametrize(("announces", "later_seconds"), [(True, 1.5), (False, 30)])
def test_the_watchdog_takes_no_load_for_a_stall(announces, later_seconds):
    alarms = []

    def run(progress):
        watchdog = Watchdog(progress, Limits(stall_seconds=0.1), 0, now=0)
        if announces:
            progress.announce(0, 1)
        alarms.append(watchdog.look(0) or watchdog.look(later_seconds))

    modelled(0.5, lambda load, transfer: (load, transfer), run)
    assert alarms[-1] is None
    assert bool(alarms[0]) == announces  # with no load, as long a silence is a stall


@pytest.mark.parametrize("backend", ["cpu", "emulated", "cuda"])
def test_the_memory_load_touches_one_piece_for_each_block(backend):
    piece_bytes = HOST_LOAD_PIECE_BYTES if backend == "cpu" else loads._PIECE_BYTES
    with device_of(backend) as device, Timer(device) as timer, open_loads(device, timer) as own:
        own.time_alone(Load.COMPUTE, 2)
        own.time_alone(Load.MEMORY, 3)
        words = np.frombuffer(own.stream.read(own.buffer.address, 4 * piece_bytes), np.uint32)
    assert [set(piece) for piece in words.reshape(4, -1).tolist()] == [{1}, {1}, {1}, {0}]


def assert_both_loads(result):
    assert result.verdict == "pass", result.explanation()
    assert [one.load for one in result.timing.beside] == list(Load)
    for one in result.timing.beside:
        assert one.slowdown == one.seconds / one.alone_seconds
        assert one.load_slowdown == one.load_seconds / one.load_alone_seconds
        assert one.poor_overlap == any(f"{one.load} load" in note for note in result.notes)


@pytest.mark.parametrize("backend", ["cpu", "emulated", "cuda"])
def test_a_built_in_path_is_timed_beside_both_loads(backend):
    assert_both_loads(run_here(backend, Case(FLAT, "naive", timed=True, beside=True)))


@pytest.mark.parametrize("backend", ["emulated", "cuda"])
def test_a_path_that_waits_for_the_device_meets_an_open_gate_and_gets_a_note(monkeypatch, backend):
    def wait_and_run(path):
        path._task.device.synchronize()
        path.run_recorded(None)

    monkeypatch.setattr(Naive, "run", wait_and_run)
    result = run_here(backend, Case(BUILT_IN["small-box"], "naive", timed=True, beside=True))
    assert_both_loads(result)
    assert all(one.poor_overlap for one in result.timing.beside)
    assert not any(GATE_TIMED_OUT in note for note in result.notes)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["emulated", *GPUS])
@pytest.mark.parametrize("engine", ["queues_one_copy", "synchronises", "uses_its_own_stream"])
def test_an_engine_is_timed_beside_both_loads(supervisors, backend, engine):
    case = Case(pattern(shape=[4096]), f"{ENGINES}:{engine}", timed=True, beside=True)
    assert_both_loads(supervisors(backend).run(case))


def test_a_sample_that_is_wrong_only_beside_a_load_fails_the_case(monkeypatch):
    is_loaded, time = [False], loads._HostLoads.time

    def noting(self, load, blocks, *more):
        is_loaded[0] = load is Load.MEMORY and blocks
        return time(self, load, blocks, *more)

    monkeypatch.setattr(loads._HostLoads, "time", noting)
    monkeypatch.setattr(Naive, "run", lambda path: is_loaded[0] or path.run_recorded(None))
    result = run_here("cpu", Case(FLAT, "naive", timed=True, beside=True))
    assert (result.verdict, result.timing) == ("fail", None)
    assert kinds(result) and "--beside" in result.reason


def test_with_no_memory_for_the_loads_the_case_keeps_its_time(monkeypatch):
    def refuse(*_):
        raise MemoryError

    monkeypatch.setattr(timed_runs, "open_loads", refuse)
    result = run_here("cpu", Case(FLAT, "naive", timed=True, beside=True))
    assert result.timing.beside == () and any("no memory left" in note for note in result.notes)


@pytest.mark.slow
def test_the_command_prints_and_stores_it_and_rounds_keep_it(tmp_path):
    file, page = tmp_path / "run.json", tmp_path / "run.html"
    words = ["--backend=cpu", "--only=small-box", "--path=fused", "--rounds=2", "--json", file]
    finished = dmabench("bench", "--beside", *words)
    assert finished.returncode == 0, finished.stderr
    (result,) = read_report(file).results
    assert_both_loads(result)
    assert len(result.timing.round_seconds) == 2
    assert json.loads(file.read_text())["results"][0]["beside"][1]["load"] == "memory"
    assert dmabench("report", file, "-o", page).returncode == 0
    for text in (finished.stdout, page.read_text()):
        assert all(f"{one.load_slowdown:,.2f}x" in text for one in result.timing.beside)
