"""Engines in shared libraries: the header, the job, the ledger and the loader."""

import re
import shutil

import pytest
from c_libraries import C99, CPP11, ROWS, VARIED, build
from support import GPUS, INCLUDE, ROOT, dmabench, document_of, kinds, pattern

from dmabench.errors import InputError
from dmabench.paths.engine.loading import load_engine
from dmabench.runner.requests import Case


@pytest.fixture(scope="module")
def contract(tmp_path_factory):
    return build("contract.c", tmp_path_factory.mktemp("contract") / "libmine.so")


def test_the_plainest_engine(run, contract):
    result = run(f"{contract}:my_engine", pattern(shape=[9], itemsize=4, src={"strides": [8]}))
    assert (result.verdict, result.evidence, result.rows) == ("pass", ("ledger", "memory"), 9)
    assert run(f"{contract}:my_engine").reason == "1-D copies only"


@pytest.mark.parametrize(
    ("compiler", "include"),
    [(CPP11, INCLUDE), (C99, ROOT / "tests/stored/header-1")],
    ids=["as C++", "with the first header"],
)
def test_the_whole_interface(run, tmp_path, compiler, include):
    library = build("whole.c", tmp_path / "a.so", compiler, "-fvisibility=hidden", include=include)
    results = [run(f"{library}:whole", one) for one in VARIED]
    assert {result.verdict for result in results} == {"pass"}
    assert all(result.rows or not result.bytes for result in results)
    assert run(f"{library}:describe", piece="64").reason == (
        "case cpu 0 stream=0 recording=1 op=1 2x40x1 piece=64 "
        "[device 1 0 1281 3 3 32] [device 1 0 2526 0 0 64]"
    )


def test_chunks_are_as_long_as_both_sides_allow(run, whole):
    packed = pattern(shape=[5, 1, 7], itemsize=2, src={"strides": [14, 999, 2]})
    assert [run(f"{whole}:whole", one).rows for one in (packed, ROWS)] == [1, 40]


@pytest.mark.parametrize("backend", ["emulated", *GPUS])
def test_the_job_on_a_gpu(supervisors, whole, backend):
    supervisor = supervisors(backend)
    fill = pattern(op="fill", shape=[3], itemsize=2)
    assert supervisor.run(Case(fill, f"{whole}:describe")).reason.endswith(
        " 0 stream=1 recording=1 op=2 1x3x2 piece=none [device 0 0 6 0 0 2] [ 0 0 0 0 0 0]"
    )
    on_host = pattern(shape=[4096], src={"memory": "pinned"}, dst={"memory": "pinned"})
    result = supervisor.run(Case(on_host, f"{whole}:whole", timed=True))
    assert (result.verdict, result.timing.submission) == ("pass", "included")
    assert "its time includes submission, because the engine has a wait step" in result.notes


def test_threads_may_record_together(run, unusual):
    tall = pattern(shape=[50_000, 3], src={"strides": [4, 1]})
    result = run(f"{unusual}:threaded", tall)
    assert (result.verdict, result.rows) == ("pass", 50_000)


def test_a_job_whose_run_has_ended_records_nothing(cpu, unusual):
    case = Case(ROWS, f"{unusual}:recording_in_old_jobs", repeats=2100)  # past a job's memory
    assert [cpu.run(case).verdict, cpu.run(Case(ROWS, case.path)).verdict] == ["pass", "pass"]


def test_only_timed_runs_go_unrecorded(run, unusual):
    spec = f"{unusual}:recording_only_when_told"
    assert run(spec).rows == 40 and run(spec, report="").reason == "0"
    samples = run(spec, timed=True).timing.samples
    assert run(spec, report="").reason == str(len(samples))


def test_every_column_reaches_the_ledger(run, unusual):
    assert run(f"{unusual}:one_row").chunks_checked == 40
    assert run(f"{unusual}:counting_in_slices").verdict == "pass"
    assert kinds(run(f"{unusual}:one_row", total_bytes="5")) == {"byte-count"}
    assert kinds(run(f"{unusual}:one_row", src_pitch="63")) == {"src-offset"}
    assert kinds(run(f"{unusual}:one_row", rows="", total_bytes="")) == {"missing"}


@pytest.mark.parametrize(
    ("cell", "text", "words"),
    [
        ("src_pitch", "", "src_pitch: is empty, but this row needs it"),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("size", "0", "the row: must start as DMABENCH_ROW_INIT"),
                ("bytes", "", "bytes: is empty"),
                ("rows", "-1", "rows: cannot be negative"),
                ("dst_offset", "", "dst_offset: is empty"),
                ("dst_plane_pitch", "", "dst_plane_pitch: is empty"),
                ("value_bytes", "4", "value: goes with value_bytes"),
            ]
        ),
    ],
)
def test_a_bad_row_is_a_crash_at_the_call_that_made_it(run, unusual, cell, text, words):
    result = run(f"{unusual}:one_row", **{cell: text})
    assert result.verdict == "crashed" and f"dmabench_record: {words}" in result.reason
    assert "one_row" in result.stack


@pytest.mark.parametrize("engine", ["looping", "looping_until_told"])
def test_an_endless_loop_is_stalled(run, unusual, engine):
    result = run(f"{unusual}:{engine}")
    assert (result.verdict, result.rows) == ("stalled", 1001)
    assert result.findings[0].message.startswith("1,000 consecutive calls wrote no new bytes")


@pytest.mark.parametrize(
    ("engine", "words"),
    [
        ("throwing", "it threw std::out_of_range: no such channel"),
        pytest.param("throwing_a_number", "it threw int", marks=pytest.mark.slow),
        ("failing_in_a_thread", "a bad \ufffd byte"),
    ],
)
def test_an_engines_own_error_is_a_crash(run, unusual, engine, words):
    result = run(f"{unusual}:{engine}")
    assert result.verdict == "crashed" and words in result.reason
    assert result.stack is None


def test_a_hang_shows_where_it_is_in_the_library(run, unusual):
    result = run(f"{unusual}:hanging", timeout=0.3)
    assert (result.verdict, result.reason) == ("timeout", "not finished after 0.3 s")
    assert re.search(r"hanging\+0x\w+ in libunusual.so", result.stack)


@pytest.mark.parametrize("file", ["libmine.so", "./libmine.so", "build/libmine.so.1", "a:b/mine"])
def test_a_library_is_found_however_it_is_named(contract, tmp_path, monkeypatch, file):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / file).parent.mkdir(exist_ok=True)
    shutil.copy(contract, file)
    assert len(load_engine.__wrapped__(f"{file}:my_engine").functions) == 1


def test_a_module_called_so_is_still_a_module(contract, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "movers").mkdir()
    (tmp_path / "movers/__init__.py").touch()
    (tmp_path / "movers/so.py").write_text("def run(job): pass\nrun.version = 'Python'")
    shutil.copy(contract, "movers.so")
    assert load_engine("movers.so:run").version() == "Python"


def test_what_cannot_be_loaded_says_why(tmp_path, whole, unusual):
    mangled = build("contract.c", tmp_path / "libmangled.so", CPP11)
    gone = build("contract.c", tmp_path / "libgone.so")
    flags = f"-L{tmp_path}", "-Wl,--no-as-needed", "-lgone"
    needy = build("contract.c", tmp_path / "libneedy.so", C99, *flags)
    gone.write_text("not a library, though long enough to have the header of one" * 2)
    for spec, words in {
        f"{tmp_path}/absent.so:run": "absent.so: cannot open shared object file",
        f"{gone}:my_engine": "invalid ELF header",
        f"{needy}:my_engine": "libgone.so: cannot open shared object file",
        f"{whole}:absent": "exports no absent",
        f"{whole}:": "name the engine's function",
        f"{unusual}:with_bad_steps": "its DMABENCH_STEPS threw: no licence",
        f"{whole}:abort": "abort is not in this library",
        f"{unusual}:table": "table is not a function",
        f"{mangled}:my_engine": 'declare it extern "C"',
    }.items():
        with pytest.raises(InputError, match=f"^--path .*{words}[^\n]*$"):
            load_engine(spec)


def test_a_missing_library_is_one_line(tmp_path):
    finished = dmabench("check", "--backend=cpu", "--path", "libabsent.so:run", cwd=tmp_path)
    assert finished.returncode == 2
    assert finished.stderr.startswith("dmabench: --path libabsent.so:run: cannot load it")
    assert finished.stderr.count("\n") == 1


def test_results_record_the_version_and_compare_lists_it(whole, tmp_path):
    paths = "--path", f"mine={whole}:whole", "--path", f"{whole}:describe"
    a, b = tmp_path / "a.json", tmp_path / "b.json"
    finished = dmabench("check", "--backend=cpu", "--only=one-element", *paths, "--json", a)
    assert finished.returncode == 0 and finished.stderr.count("stopped on cpu") == 1
    b.write_text(a.read_text().replace("1.2 on", "1.3 on"))
    (line,) = (one for one in dmabench("compare", a, b).stdout.splitlines() if "engines" in one)
    assert line.split() == ["engines.mine", "1.2", "on", "cpu", "0", "1.3", "on", "cpu", "0"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        "fuzz --seed 1 --count 30",
        "bench --only small-box",
        "soak --duration 1s --threads 2 --streams 2 --only signs-*",
    ],
)
def test_the_other_commands_take_a_library(whole, tmp_path, words):
    arguments = *words.split(), "--backend=cpu", "--path", f"{whole}:whole"
    document = document_of(*arguments, cwd=tmp_path)
    assert {result["verdict"] for result in document["results"]} == {"pass"}
    assert list(document["environment"]["engines"].values()) == ["1.2 on cpu 0"]
