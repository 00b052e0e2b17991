import pytest
from support import pattern, results_of, run_here

from dmabench.runner import timed_runs
from dmabench.runner.requests import Case


def test_a_long_run_of_calls_is_timed_in_part_and_scaled(monkeypatch):
    # No host makes 262,144 calls in this time.
    monkeypatch.setattr(timed_runs, "_PARTIAL_RUN_SECONDS", 1e-4)
    sparse = pattern(shape=[262_144], src={"strides": [2]})
    result = run_here("cpu", Case(sparse, "naive", timed=True))
    assert result.verdict == "pass" and result.partial and result.timing.extrapolated
    assert 0 < result.chunks_checked < result.chunks == 262_144


ENGINE = """
import os, pathlib
seen = pathlib.Path(__file__).with_suffix(".pids")

def run(job):
    pids = {*seen.read_text().split(), str(os.getpid())}
    seen.write_text(" ".join(pids))
    if len(pids) != %d:
        job.dst[:] = job.src
"""


def bench_in_rounds(folder, wrong_round, status):
    (engine := folder / "engine.py").write_text(ENGINE % wrong_round)
    (folder / "engine.pids").write_text("")
    (file := folder / "flat.toml").write_text(
        '[[pattern]]\nname="a"\nop="copy"\nshape=[64]\nitemsize=1'
    )
    (result,) = results_of("bench", file, f"--path={engine}:run", "--rounds=3", status=status)
    return result, (folder / "engine.pids").read_text().split()


def test_rounds_pool_the_samples_of_several_processes(tmp_path):
    result, pids = bench_in_rounds(tmp_path, wrong_round=0, status=0)
    assert len(pids) == len(result["round_seconds"]) == 3 and len(result["samples"]) >= 33
    assert min(result["round_seconds"]) <= result["seconds"] <= max(result["round_seconds"])


def test_a_failure_in_one_round_does_not_vanish(tmp_path):
    result, _ = bench_in_rounds(tmp_path, wrong_round=2, status=1)
    assert (result["verdict"], result["seconds"]) == ("fail", None)


@pytest.mark.slow
def test_a_time_says_whether_it_depends_on_host_memory():
    results = results_of("bench", "--only=small-box", "--only=download-halo-x", "--path=fused")
    found = {result["pattern"]: result["host_memory"] for result in results}
    assert found == {"small-box": False, "download-halo-x": True}
