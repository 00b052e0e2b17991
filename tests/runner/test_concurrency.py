"""Cases that run between other streams, and beside another writer."""

from itertools import product
from types import SimpleNamespace

import pytest
from host_hip import environment
from support import (
    BLOCKS,
    BUILT_IN,
    FIELDS,
    GPUS,
    document_of,
    kinds,
    pattern,
    require_backend,
    run_here,
)

from dmabench.faults import Fault
from dmabench.runner.requests import Case, ConcurrencyCheck
from dmabench.verify.neighbour import NeighbourWriter, is_enough_overlap, watched_offsets
from dmabench.verify.oracle import Oracle

STRIDED = ("align-copy-3-5", "fill-rows-3b", "download-pinned-rows")
ENGINES = """
def rewrites_gaps(job):
    whole = job.dst.copy()
    for row in range(3):
        whole[96 * row + 5 : 96 * row + 89] = job.src[112 * row + 3 : 112 * row + 87]
    job.dst[:] = whole

def own_stream(job):
    import cupy
    with cupy.cuda.Stream(non_blocking=True) as stream:
        job.dst[:] = job.src
        stream.synchronize()
"""


@pytest.fixture
def engines(tmp_path):
    (tmp_path / "engines.py").write_text(ENGINES)
    return tmp_path / "engines.py"


@pytest.mark.parametrize("backend", ["cpu", "emulated", *GPUS])
@pytest.mark.parametrize("concurrency", ConcurrencyCheck)
@pytest.mark.parametrize(
    ("path", "one"),
    [
        *product(["naive", "pitched", "fused"], map(BUILT_IN.get, STRIDED)),
        ("fused", BLOCKS),
        ("pitched", FIELDS),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_right_paths_pass_beside_other_streams(supervisors, backend, concurrency, path, one):
    result = supervisors(backend).run(Case(one, path, concurrency=concurrency))
    assert result.path == f"{path}+{concurrency}"
    if (backend, concurrency) == ("cpu", "ordering"):
        assert result.verdict == "skipped"
    elif result.verdict == "skipped" and concurrency == "neighbours":
        pytest.skip(result.reason)
    else:
        assert result.verdict == "pass", result.explanation()


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_an_engine_that_rewrites_gaps_is_right_alone_and_caught_by_a_neighbour(
    supervisors, backend, engines
):
    one, path = BUILT_IN["align-copy-3-5"], f"{engines}:rewrites_gaps"
    assert supervisors(backend).run(Case(one, path)).verdict == "pass"
    result = supervisors(backend).run(Case(one, path, concurrency=ConcurrencyCheck.NEIGHBOURS))
    if result.verdict == "skipped":
        pytest.skip(result.reason)
    assert kinds(result) == {"stray-write"} and "beside another writer" in result.reason


@pytest.mark.parametrize(("overlapping_runs", "verdict"), [(511, "skipped"), (512, "pass")])
def test_a_few_short_runs_beside_a_neighbour_are_no_pass(monkeypatch, overlapping_runs, verdict):
    overlaps = iter([2e-4] * overlapping_runs)

    def side_by_side(_, run):
        run()
        return next(overlaps, 0)

    monkeypatch.setattr(NeighbourWriter, "_seconds_side_by_side", side_by_side)
    result = run_here(
        "cpu", Case(BUILT_IN["align-copy-3-5"], "fused", concurrency=ConcurrencyCheck.NEIGHBOURS)
    )
    if "second core" in (result.reason or ""):
        pytest.skip(result.reason)
    assert result.verdict == verdict


@pytest.mark.parametrize(
    ("run_seconds", "overlap_seconds", "one_in", "verdict", "seconds"),
    [
        (1e-3, 1e-4, 10, "pass", 5.12),  # a busy host
        (1e-2, 1e-4, 10, "skipped", 20),  # too busy
        (1e-2, 0, 1, "skipped", 2),  # never side by side
        (0.5, 0.5, 1, "pass", 2.5),  # a slow path
    ],
)
def test_a_neighbour_is_waited_for_while_runs_overlap_but_not_for_ever(
    monkeypatch, run_seconds, overlap_seconds, one_in, verdict, seconds
):
    runs = []

    def side_by_side(_, run):
        runs.append(run())
        return 0 if len(runs) % one_in else overlap_seconds

    clock = SimpleNamespace(monotonic=lambda: len(runs) * run_seconds)
    monkeypatch.setattr("dmabench.verify.neighbour.time", clock)
    monkeypatch.setattr(NeighbourWriter, "_seconds_side_by_side", side_by_side)
    result = run_here(
        "cpu", Case(BUILT_IN["align-copy-3-5"], "fused", concurrency=ConcurrencyCheck.NEIGHBOURS)
    )
    if "second core" in (result.reason or ""):
        pytest.skip(result.reason)
    assert (result.verdict, clock.monotonic()) == (verdict, pytest.approx(seconds, abs=0.02))


def test_a_concurrency_check_that_cannot_be_had_hides_no_failure(cpu):
    case = Case(
        BUILT_IN["align-copy-3-5"], "naive", Fault.OVERRUN, concurrency=ConcurrencyCheck.ORDERING
    )
    assert cpu.run(case).verdict == "fail"


def test_an_engine_that_ignores_its_stream_is_caught(supervisors, engines):
    one, path = BUILT_IN["size-copy-4096"], f"{engines}:own_stream"
    assert supervisors("cuda").run(Case(one, path)).verdict == "pass"
    assert (
        supervisors("cuda").run(Case(one, path, concurrency=ConcurrencyCheck.ORDERING)).verdict
        == "fail"
    )


@pytest.mark.parametrize("wait", [1, 2])
@pytest.mark.parametrize("name", ["align-copy-3-5", "fill-rows-4b"])
def test_a_driver_that_loses_either_wait_is_caught(wait, name):
    require_backend("emulated")
    variables = environment(fault=f"hipStreamWaitEvent 0 {wait}")
    words = ["check", "--backend=hip", "--ordering", "--path=naive", f"--only={name}"]
    (result,) = document_of(*words, status=1, env=variables)["results"]
    assert result["verdict"] == "fail" and "joined by events" in result["reason"]


def test_the_neighbour_owns_just_the_bytes_that_touch_chunks():
    touching = pattern(shape=[2, 2], itemsize=4, dst={"strides": [12, 8], "offset": 1})
    assert sorted(watched_offsets(Oracle(touching))) == [0, 5, 8, 17, 20, 25]
    many = watched_offsets(Oracle(pattern(shape=[10**6, 3], dst={"strides": [5, 1]})))
    assert 200 < len(many) <= 256 and all(offset % 5 >= 3 for offset in many)


def test_time_spent_waiting_for_a_shared_gpu_is_no_overlap():
    assert is_enough_overlap([0.01] * 40) and is_enough_overlap([20e-6] * 512)
    assert not is_enough_overlap([20e-6] * 30 + [0.03] * 10)
