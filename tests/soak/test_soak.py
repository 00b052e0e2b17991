import json
import shlex
import subprocess
import sys
import time

import pytest
from host_hip import environment
from support import BUILT_IN, COMMAND, GPUS, dmabench, document_of, require_backend

from dmabench.results import Report
from dmabench.results.files import read_report
from dmabench.results.journal import Journal
from dmabench.results.soak import Moment, SoakRecord
from dmabench.runner.requests import Variant
from dmabench.soak.rounds import Rounds

FLAT = '[[pattern]]\nname="a"\nop="copy"\nshape=[64]\nitemsize=1\n'
# The tests' HIP runtime runs the checker on one core, which is too slow for a GPU's probe.
WITH_A_CPUS_PROBE = """
from dmabench import cli
from dmabench.soak import rounds
rounds._GPU_PROBE_BYTES = rounds._CPU_PROBE_BYTES
cli.main()
"""
ENGINES = """
import itertools, os, threading, time
calls, inside = itertools.count(), []
RUNS = 4  # of each round

def logged(job):
    with open("data.log", "a") as log:
        print(threading.get_ident(), job.src.tobytes().hex(), file=log)
    job.dst[:] = job.src

def once(job):
    job.dst[:] = job.src
    job.dst[9] ^= 0x20 * (next(calls) == 50 * RUNS)

def not_thread_safe(job):
    inside.append(job)
    time.sleep(0.005)
    job.dst[:] = inside[-1].src
    inside.remove(job)

def asynchronous(job):
    if "CUDA_LAUNCH_BLOCKING" in os.environ:
        job.dst[:] = job.src

def blocks(job):
    job.record(dst_offset=0, src_offset=0, bytes=1)
    threading.Event().wait()

def tires(job):
    if next(calls) >= 3 * RUNS:
        job.skip("out of handles")
    job.dst[:] = job.src

def dawdles(job):
    time.sleep(0.2)
    job.dst[:] = job.src

def aborts(job):
    os.abort()

def refuses(job):
    job.skip("no")
"""


@pytest.fixture
def soak(tmp_path):
    (tmp_path / "flat.toml").write_text(FLAT)
    (tmp_path / "engines.py").write_text(ENGINES)

    def run(engine, *words, status=0):
        # Seeded: a run of special values has few enough choices to repeat another's 64 bytes.
        common = ("soak", "flat.toml", "--backend=cpu", "--seed=4", f"--path=engines.py:{engine}")
        return document_of(*common, *words, status=status, cwd=tmp_path)

    return run


def retries(failure):
    return [retry["verdict"] for retry in failure["retries"]]


def test_every_round_has_new_data_and_every_thread_works(soak, tmp_path):
    document = soak("logged", "--threads=3", "--streams=2", "--rounds=60")
    threads, data = zip(*map(str.split, (tmp_path / "data.log").open()), strict=True)
    assert (len(set(threads)), len(data)) == (3, 4 * 60)
    noise = [one for one in data if one != "00" * 64]  # special values hold whole lines of zeros
    assert len(set(noise)) == len(noise) > 3 * 60
    last = document["soak"]["timeline"][-1]
    assert (last["rounds"], last["bytes"]) == (60, 60 * 64) and last["host_bytes"] > 0
    assert [entry["pattern"] for entry in document["results"]] == ["a", "(probe)"]
    (kept,) = tmp_path.glob("soak-*.json")
    assert json.loads(kept.read_text()) == document


@pytest.mark.slow
def test_a_soak_of_lists_and_one_buffer_passes_until_its_planted_fault(tmp_path):
    chosen = ["--only=index-looks-consecutive-blocks-gather", "--only=in-place-fields-up-4b"]
    words = ["--set=indexed", "--set=in-place", *chosen, "--seed=1", "--rounds=200", "--streams=2"]
    planted = ["--inject=unpermuted-run", "--inject-every=20", "--backend=cpu"]
    document = document_of("soak", *words, *planted, status=1, cwd=tmp_path)
    failure = document["soak"]["failure"]
    assert failure["round"] % 20 == 19 and retries(failure)[0] == "fail"
    assert {(one["pattern"], one["verdict"]) for one in document["results"]} >= {
        ("index-looks-consecutive-blocks-gather", "fail"),
        ("in-place-fields-up-4b", "pass"),
    }


def test_a_fill_gets_a_new_value_unless_one_was_chosen():
    def values(name):
        rounds = Rounds(1, [BUILT_IN[name]], [Variant("fused")], [0], None, on_gpu=False)
        return {rounds.case(number).pattern.value for number in range(20)}

    assert len(values("fill-rows-4b")) > 15 and values("fill-value-zero") == {bytes(8)}


@pytest.mark.parametrize(
    ("path", "first_round"), [("fused", 9_900), pytest.param("naive", 0, marks=pytest.mark.slow)]
)
def test_a_fault_in_one_round_of_10000_is_caught_and_its_command_repeats_it(
    tmp_path, path, first_round
):
    words = "soak --backend=cpu --seed=1 --threads=2 --inject=dropped-tail --inject-every=10000"
    first = document_of(
        *words.split(),
        "--duration=3m",
        f"--path={path}",
        f"--first-round={first_round}",
        status=1,
        cwd=tmp_path,
    )
    failure = first["soak"]["failure"]
    assert (failure["round"], retries(failure)) == (9_999, ["fail", "fail"])
    assert failure["reading_again"] == failure["running_again"] == "the same"
    again = document_of(*shlex.split(failure["command"])[1:], status=1, cwd=tmp_path)
    assert again["results"][0] == first["results"][0]


def test_a_passing_glitch_has_its_bit_and_a_command_for_the_whole_soak(soak, tmp_path):
    failure = soak("once", status=1)["soak"]["failure"]
    assert failure["flipped_bits"].startswith("00100000 at offset 9: ")
    assert (failure["reading_again"], failure["running_again"]) == ("the same", "right")
    assert retries(failure) == ["pass", "pass"]
    again = document_of(*shlex.split(failure["command"])[1:], status=1, cwd=tmp_path)
    assert again["soak"]["failure"]["round"] == failure["round"] == 50


@pytest.mark.parametrize(
    ("engine", "verdict", "retried"),
    [
        ("not_thread_safe", "fail", ["pass", "pass"]),
        ("asynchronous", "fail", ["fail", "pass"]),
        ("blocks", "stalled", ["stalled", "stalled"]),
    ],
)
@pytest.mark.slow
def test_it_says_which_retries_still_fail(soak, engine, verdict, retried):
    document = soak(engine, "--threads=2", "--streams=2", "--stall-seconds=0.3", status=1)
    assert document["results"][0]["verdict"] == verdict
    assert retries(document["soak"]["failure"]) == retried


@pytest.mark.slow
def test_a_crash_is_laid_on_the_case_that_crashes_alone(soak):
    document = soak("dawdles", "--path=engines.py:aborts", "--threads=2", "--wrap=env", status=1)
    failures = [one for one in document["results"] if one["verdict"] != "pass"]
    assert [one["path"] for one in failures] == [document["soak"]["failure"]["path"]]
    assert failures[0]["path"] == "engines.py:aborts" and "only under" not in failures[0]["reason"]


def test_skips_after_passes_are_kept_and_warned_of(soak):
    document = soak("tires", "--rounds=20", "--no-skips", status=1)
    assert [one["verdict"] for one in document["results"]][:2] == ["pass", "skipped"]
    assert document["soak"]["warnings"] == [
        "1 case passed in some rounds and skipped others: out of handles"
    ]


def test_a_probe_that_fails_first_of_all_is_a_failure(tmp_path):
    require_backend("emulated")
    variables = environment(devices=2, fault="hipMalloc 700 3")
    words = ["soak", "--backend=hip", "--devices=all", "--rounds=2"]
    document = document_of(*words, status=1, env=variables, cwd=tmp_path)
    assert document["soak"]["failure"]["pattern"] == "(probe on device 0)"


def test_a_journal_that_cannot_be_written_says_so_once_and_recovers(tmp_path, capsys):
    journal = Journal(tmp_path / "gone/soak.json")
    (tmp_path / "gone").touch()
    report = Report({}, soak=SoakRecord(1, 1, 1, (0,), timeline=[Moment(0, 0, 0, 0, ())]))
    journal.rewrite(report)
    journal.append(report.soak.timeline[0])
    assert not journal.is_whole and capsys.readouterr().err.count("cannot be written") == 1
    (tmp_path / "gone").unlink()
    journal.rewrite(report)
    journal.append(Moment(1, 7, 0, 0, ()))
    assert [moment.rounds for moment in read_report(journal.file).soak.timeline] == [0, 7]


def test_a_soak_of_skips_ends_at_once_and_is_no_pass(soak):
    assert [one["verdict"] for one in soak("refuses", status=2)["results"]] == ["skipped"]


def test_after_kill_9_its_file_still_opens_wherever_it_was_cut(tmp_path):
    file = tmp_path / "soak.json"
    words = ["soak", "--backend=cpu", "--only=one-element", "--duration=1m", f"--json={file}"]
    with subprocess.Popen([*COMMAND, *words]) as running:
        while not (file.exists() and len(read_report(file).soak.timeline) > 1):
            assert running.poll() is None
            time.sleep(0.1)
        running.kill()
    whole = file.read_bytes()
    assert json.loads(whole)["interrupted"] and json.loads(whole)["soak"]["timeline"][1]["rounds"]
    assert json.loads(whole)["results"][0]["verdict"] == "pass"
    for end in range(whole.rindex(b"\n,") + 1, len(whole)):
        file.write_bytes(whole[:end])
        assert read_report(file).soak.timeline[0].rounds == 0
    assert dmabench("report", file, "-o", tmp_path / "soak.html").returncode == 0


@pytest.mark.parametrize("backend", [pytest.param("emulated", marks=pytest.mark.slow), *GPUS])
def test_threads_and_streams_on_a_gpu(backend, tmp_path, monkeypatch):
    require_backend(backend)
    words = ["soak", "--only=align-copy-1-*", "--threads=2", "--streams=2", "--devices=all"]
    words += ["--backend", backend.replace("emulated", "hip"), "--rounds=40", "--ordering"]
    variables = None
    if backend == "emulated":
        variables = environment(devices=2)
        monkeypatch.setattr("support.COMMAND", [sys.executable, "-P", "-c", WITH_A_CPUS_PROBE])
    record = document_of(*words, "--seed=1", cwd=tmp_path, env=variables)["soak"]
    last = record["timeline"][-1]
    assert last["rounds"] == 40 and [one["device"] for one in last["devices"]] == record["devices"]
    assert all(one["probe_bytes_per_second"] and one["used_bytes"] for one in last["devices"])


@pytest.mark.parametrize(
    "words",
    ["--duration=soon", "--duration=0", "--devices=a", "--devices=0,1", "--inject=phantom-row"],
)
def test_bad_options(words, tmp_path):
    finished = dmabench("soak", "--backend=cpu", words, cwd=tmp_path)
    assert (finished.returncode, finished.stderr.count("\n")) == (2, 1)
    assert not list(tmp_path.iterdir())
