import json
import os
import shutil
import subprocess

import pytest
from fleets import write_rank
from host_hip import environment
from support import COMMAND, dmabench, document_of, entry, require_backend

from dmabench.analysis.fleet import judge_fleet
from dmabench.analysis.folders import result_files
from dmabench.ranks import own_rank
from dmabench.reporting.fleet import ranks_text, remarks


def states(folder, expected=None):
    return [member.state for member in judge_fleet(result_files([folder]), expected).members]


def test_nothing_but_a_whole_clean_file_of_this_job_passes(tmp_path):
    write_rank(tmp_path, 0)
    write_rank(tmp_path, 1, [entry(seconds=1)], interrupted=True)
    write_rank(tmp_path, 2, [entry(verdict="skipped")])
    write_rank(tmp_path, 3, [entry(), entry("b", verdict="skipped")], no_skips=True)
    write_rank(tmp_path, 4, job="6")
    (tmp_path / "node2-5.json").write_text('{"schema": 1, "envi')
    assert states(tmp_path) == ["pass", "unfinished", "failed", "failed", "missing", "failed"]


def test_slow_is_against_the_same_model_and_on_any_one_path(tmp_path):
    for rank, (model, naive) in enumerate([("a", 1), ("a", 1.05), ("a", 1.2), ("b", 3), ("b", 3)]):
        entries = [entry(seconds=1), entry(path="naive", seconds=naive)]
        write_rank(tmp_path, rank, entries, device=model, driver="570" if rank == 3 else "580")
    fleet = judge_fleet(result_files([tmp_path]), 5)
    assert [member.state for member in fleet.members] == ["pass", "pass", "slow", "pass", "pass"]
    assert "on naive it takes 1.14 times" in fleet.members[2].reason
    assert remarks(fleet) == ["driver differs: 580 on 4 ranks; 570 on rank 3"]


def test_two_ranks_on_one_gpu_and_two_files_of_one_rank_fail(tmp_path):
    for rank in range(4):
        write_rank(tmp_path, rank, bus_id="0000:01:00.0" if rank < 3 else "0000:02:00.0")
    write_rank(tmp_path, 3, name="again")
    assert states(tmp_path, 4) == ["failed", "failed", "pass", "failed", "failed"]


@pytest.mark.parametrize(
    ("uuids", "expected"),
    [
        (("MIG-a", "MIG-b"), "pass"),
        (("MIG-a", "MIG-a"), "failed"),
        (("MIG-a", None), "failed"),
    ],
)
def test_slices_of_one_gpu_are_told_apart_by_uuid(tmp_path, uuids, expected):
    for rank, uuid in enumerate(uuids):
        write_rank(tmp_path, rank, bus_id="0000:01:00.0", uuid=uuid)
    assert states(tmp_path, 2) == [expected] * 2


def test_a_rank_that_fell_back_to_the_cpu_fails_and_an_old_file_is_no_pass(tmp_path):
    write_rank(tmp_path, 0, job=None)
    write_rank(tmp_path, 1, job=None, backend="cpu", bus_id=[])
    write_rank(tmp_path, 2, job=None, started="2025-01-01T00:00:00+00:00")
    assert states(tmp_path, 3) == ["pass", "failed", "missing"]


def judged(folder, expected):
    return judge_fleet(result_files([folder]), expected)


def test_a_rank_past_those_expected_is_named(tmp_path):
    for rank in range(2):
        write_rank(tmp_path, rank)
    assert "rank 1 is not among the 1 rank expected" in "\n".join(remarks(judged(tmp_path, 1)))


@pytest.mark.parametrize("others", [{}, {"launcher": None}], ids=["launched", "by hand"])
@pytest.mark.parametrize(
    ("started", "words"),
    [
        ("2025-12-13T00:00:00+00:00", "25 days older"),
        ("2026-01-05T20:00:00+00:00", "28.0 hours older"),
        (None, "does not say when"),
        ("2026-01-06T23:50:00+00:00", None),
    ],
)
def test_an_old_file_with_no_launcher_is_no_pass(tmp_path, others, started, words):
    for rank in range(3):
        write_rank(tmp_path, rank, **others)
    write_rank(tmp_path, 3, name="old-3", launcher=None, started=started)
    last = judged(tmp_path, 4).members[3]
    assert states(tmp_path, 4) == ["pass"] * 3 + ["missing" if words else "pass"]
    if words:
        assert words in last.reason and states(tmp_path, 3) == ["pass"] * 3 + ["failed"]
        write_rank(tmp_path, 3, **others)
        assert states(tmp_path, 4) == ["pass"] * 4


UPLOAD = "upload-contiguous"
SKIP = entry(UPLOAD, verdict="skipped", reason="no pinned memory", bytes=0)


@pytest.mark.parametrize(("ranks", "lacking"), [(2, 1), (8, 1), (8, 6)])
@pytest.mark.parametrize(
    ("instead", "words"),
    [
        ([SKIP], "skipped {}, which others passed: no pinned memory"),
        ([], "did not run {}"),
        ([entry(UPLOAD)], "did not time {}"),
    ],
)
def test_a_rank_must_do_what_the_others_did(tmp_path, ranks, lacking, instead, words):
    for rank in range(ranks):
        own = instead if rank < lacking else [entry(UPLOAD, seconds=1)]
        write_rank(tmp_path, rank, [entry(seconds=1), *own])
    assert states(tmp_path, ranks) == ["failed"] * lacking + ["pass"] * (ranks - lacking)
    assert words.format(f"{UPLOAD} on fused (upload)") in judged(tmp_path, ranks).members[0].reason


def test_what_a_whole_model_skips_or_one_rank_adds_is_no_fault(tmp_path):
    for rank in range(6):
        own = [SKIP] if rank < 2 else [entry(UPLOAD)]
        own += [entry("extra")] if rank == 5 else []
        write_rank(tmp_path, rank, [entry(), *own], device="small" if rank < 2 else "large")
    assert states(tmp_path) == ["pass"] * 6
    assert "rank 5 passed 3 cases, and most ranks 2" in judged(tmp_path, 6).notes


def test_a_soak_need_not_pick_a_case_but_must_not_always_skip_it(tmp_path):
    soak = {"duration_seconds": 1, "threads": 1, "streams": 1, "devices": [0]}
    for rank, own in enumerate([[entry(UPLOAD)], [SKIP, entry(UPLOAD)], [], [SKIP]]):
        file = write_rank(tmp_path, rank, [*own, entry()], seed=rank)
        file.write_text(json.dumps(json.loads(file.read_text()) | {"soak": soak}))
    assert states(tmp_path, 4) == ["pass", "pass", "pass", "failed"]


def test_ranks_may_fuzz_with_seeds_of_their_own(tmp_path):
    for rank in range(2):
        write_rank(tmp_path, rank, [entry(f"fuzz-{rank}-0")], seed=rank)
    assert states(tmp_path, 2) == ["pass", "pass"]


def test_its_own_summary_is_not_taken_for_a_rank_nor_written_over_one(tmp_path):
    write_rank(tmp_path, 0)
    for name, status in (("all.json", 0), ("all.json", 0), ("0.json", 2)):
        words = ("fleet", tmp_path, "--expect=1", "--json", tmp_path / name)
        assert dmabench(*words).returncode == status


@pytest.mark.slow
def test_ten_thousand_ranks(tmp_path):
    for rank in range(9_990):
        write_rank(tmp_path, rank, [entry(seconds=2 if rank == 77 else 1 + rank % 50 / 1000)])
    finished = dmabench("fleet", tmp_path, "--expect", 10_000)
    assert finished.returncode == 1 and finished.stdout.splitlines()[-3:] == [
        "missing: rank 9990-9999",
        "slow: rank 77",
        "10,000 ranks expected: 9,989 pass, 1 slow, 10 missing",
    ]
    assert ranks_text([5, 0, 1, 2, None]) == "0-2,5"


def test_mpirun_inside_a_slurm_job_gives_the_rank():
    slurm = {"SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_JOB_ID": "9", "SLURM_STEP_ID": "1"}
    mpi = {"OMPI_COMM_WORLD_RANK": "5", "OMPI_COMM_WORLD_LOCAL_RANK": "1"}
    assert (own_rank(slurm).rank, own_rank(slurm).job, own_rank({})) == (0, "9.1", None)
    assert (own_rank(slurm | mpi).rank, own_rank(slurm | mpi).local_rank) == (5, 1)


@pytest.mark.parametrize(
    ("devices", "words", "taken"), [(4, [], 2), (1, [], 0), (4, ["--device=3"], 3)]
)
def test_a_rank_takes_its_local_device(devices, words, taken):
    require_backend("emulated")
    variables = environment(devices=devices) | {"SLURM_PROCID": "6", "SLURM_LOCALID": "2"}
    words = ["check", "--backend=hip", "--only=one-element", "--path=naive", *words]
    facts = document_of(*words, env=variables)["environment"]
    assert (facts["device_index"], facts["bus_id"]) == (taken, f"ffff:0{taken}:00.0")


def test_a_rank_whose_backend_cannot_start_says_why(tmp_path):
    variables = os.environ | {"SLURM_PROCID": "0", "SLURM_LOCALID": "0"}
    words = ["check", "--backend=cpu", "--device=1", f"--json={tmp_path}/{{host}}-{{rank}}.json"]
    assert dmabench(*words, env=variables).returncode == 2
    (member,) = judge_fleet(result_files([tmp_path]), 1).members
    assert (member.state, member.reason[:8]) == ("failed", "device 1")


ENGINE = """
import os, signal, time

def run(job):
    rank = int(os.environ["OMPI_COMM_WORLD_RANK"])
    job.dst[:] = job.src
    if rank == 1:
        job.dst[3] ^= 1
    if rank == 3:
        os.kill(os.getppid(), signal.SIGKILL)
    time.sleep(0.2 if rank == 2 else 0.01)
"""


@pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")
@pytest.mark.slow
def test_under_mpirun_the_wrong_the_slow_and_the_killed_are_named(tmp_path):
    (tmp_path / "engine.py").write_text(ENGINE)
    (tmp_path / "flat.toml").write_text('[[pattern]]\nname="a"\nop="copy"\nshape=[64]\nitemsize=1')
    launcher = ["mpirun", "-n", "4", "--oversubscribe", "--allow-run-as-root", "--enable-recovery"]
    words = "bench flat.toml --backend cpu --path engine.py:run --json out/{host}-{rank}.json"
    subprocess.run([*launcher, *COMMAND, *words.split()], cwd=tmp_path, timeout=120, check=False)
    finished = dmabench("fleet", "out", "--expect=4", "--json=-", cwd=tmp_path)
    members = json.loads(finished.stdout)["fleet"]["members"]
    assert [member["state"] for member in members] == ["pass", "failed", "slow", "unfinished"]
    assert finished.returncode == 1 and "wrong-data" in members[1]["reason"]
    assert all(member["host"] for member in members)
