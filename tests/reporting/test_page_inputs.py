"""What `report` takes and refuses, and how it sorts it into runs, a history and a fleet."""

import json
import os
import sys

import pytest
from page_samples import timed, write, write_history, write_rank, wrong

from dmabench.cli import main
from dmabench.reporting.page import inputs
from dmabench.reporting.page.inputs import find_sources, read_inputs

PASSING = [timed("halo", "fused", 0.001)]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def report(monkeypatch, capfd):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["dmabench", "report", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capfd.readouterr()

    return run


def read(*places, expected=None):
    return read_inputs(find_sources(places, None, expected), expected)


def test_a_page_of_failures_is_still_a_success(report, tmp_path):
    file = write(tmp_path / "run.json", [wrong()])
    status, printed, _ = report(file, "-o", "new/page.html")
    assert (status, printed.split(":")[0]) == (0, "wrote new/page.html")
    assert report(file, "-o", "-") == (0, (tmp_path / "new/page.html").read_text(), "")


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("cut.json -o page.html", "cut.json: is cut off"),
        ("newer.json -o page.html", "upgrade dmabench"),
        ("absent.json -o page.html", "no such file"),
        ("empty -o page.html", "holds no result files"),
        ("run.json --results empty -o page.html", "not a folder of asv's results"),
        ("run.json -o ./run.json", "already an input"),
        ("stored -o stored/box/0.json", "already an input"),
        ("run.json", "give -o FILE"),
        ("run.json --csv run.json", "already an input"),
        ("cut.json --csv page.html", "cut.json: is cut off"),
        ("run.json --baseline empty -o page.html", "holds no result files"),
        ("run.json -o empty", "is a folder"),
        ("run.json -o run.json/page.html", "not a folder that can be written to"),
    ],
)
def test_bad_input_is_one_line_and_changes_nothing(report, tmp_path, words, reason):
    whole = write(tmp_path / "run.json", PASSING).read_text()
    (tmp_path / "cut.json").write_text(whole[:-20])
    (tmp_path / "newer.json").write_text(json.dumps(json.loads(whole) | {"schema": 99}))
    (tmp_path / "page.html").write_text("an earlier page")
    (tmp_path / "empty").mkdir()
    write_history(tmp_path / "stored", {"cuda": [0.001]})
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    status, printed, error = report(*words.split())
    assert (status, printed, len(error.splitlines())) == (2, "", 1)
    assert reason in error
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*")} == before


def test_a_pipe_is_read_once(report, tmp_path):
    reader, writer = os.pipe()
    os.write(writer, write(tmp_path / "run.json", PASSING).read_bytes())
    os.close(writer)
    status, printed, _ = report(f"/dev/fd/{reader}", "-o", "page.html", "--csv", "all.csv")
    os.close(reader)
    assert status == 0 and "Throughput" in printed
    assert "halo" in (tmp_path / "all.csv").read_text()


def test_the_default_history_is_used_only_if_it_is_asvs(tmp_path):
    file = write(tmp_path / "run.json", PASSING)
    (tmp_path / "results").mkdir()
    write(tmp_path / "results/monday/run.json", PASSING)
    assert not read(file).history
    write_history(tmp_path / "results", {"cuda": [0.001]})
    (tmp_path / "results/monday/run.json").unlink()
    assert [run.backend for run in read(file).history] == ["cuda"]


def test_a_history_alone_shows_the_newest_run_of_each_backend_that_ran(tmp_path):
    folder = write_history(tmp_path / "h", {"cuda": [0.002, 0.001], "hip": [float("nan")] * 2})
    assert [run.label for run in read(folder).runs] == ["cuda at bbbbbbbb on box"]


def test_ranks_are_a_fleet_as_a_folder_or_as_files(tmp_path):
    files = [write_rank(tmp_path / "out", rank, 4, PASSING) for rank in range(3)]
    files[2].write_text('{"schema"')
    other = write(tmp_path / "other.json", PASSING)
    for places in (files, [tmp_path / "out"]):
        found = read(*places, other)
        assert [one.state for one in found.fleet.members] == ["pass", "pass", "failed", "missing"]
        assert [run.label for run in found.runs] == ["other.json"]
    assert read(tmp_path / "out", expected=6).fleet.expected == 6


def test_runs_that_are_no_fleet(tmp_path):
    one_rank_twice = [write_rank(tmp_path / name, 0, 1, PASSING) for name in ("base", "head")]
    assert [run.label for run in read(*one_rank_twice).runs] == list(map(str, one_rank_twice))
    for name in "ab":
        write(tmp_path / f"plain/{name}.json", PASSING, launcher="by hand")
    assert [run.label for run in read(tmp_path / "plain").runs] == ["a.json", "b.json"]


def test_only_the_first_failed_ranks_are_loaded_whole(tmp_path, monkeypatch):
    files = [write_rank(tmp_path / "out", rank, 9, [wrong()]) for rank in range(9)]
    loaded, load = [], inputs.read_report
    monkeypatch.setattr(inputs, "read_report", lambda file: loaded.append(file) or load(file))
    labels = [run.label for run in read(tmp_path / "out").failed_ranks]
    assert labels == [f"rank {rank} on node0" for rank in range(3)]
    assert loaded == files[:3]


def test_two_files_of_one_command_are_compared_in_the_order_given(tmp_path):
    slow = write(tmp_path / "a.json", [timed("halo", "fused", 0.002)])
    quick = write(tmp_path / "b.json", PASSING)
    check = write(tmp_path / "c.json", [wrong()])
    assert [
        len(read(*files).comparisons[0].comparison.regressions)
        for files in ((quick, slow), (slow, quick))
    ] == [1, 0]
    assert not read(check, quick).comparisons


def test_a_baseline_is_held_against_the_runs_or_the_fleet(tmp_path):
    def against(baseline, *places):
        return read_inputs(find_sources(places, None, None, baseline), None)

    baseline, slow = write(tmp_path / "old.json", PASSING), [timed("halo", "fused", 0.002)]
    runs = write(tmp_path / "check.json", [wrong()]), write(tmp_path / "bench.json", slow)
    (found,) = against(baseline, *runs).comparisons
    assert (found.b_label, found.comparison.regressions[0].ratio) == ("bench.json", 2)
    ranks = [write_rank(tmp_path / "out", rank, 2, slow) for rank in range(2)]
    assert read(*ranks).fleet.passed and not against(baseline, *ranks).fleet.passed


def test_a_rank_with_a_file_for_each_step_is_no_fleet(tmp_path):
    for step, results in (("check", [wrong()]), ("bench", PASSING)):
        for rank in range(2):
            file = write_rank(tmp_path / "out", rank, 2, results, started="2026-03-02T02:00:00Z")
            file.rename(file.with_stem(f"{step}-{rank}"))
    found = read(tmp_path / "out")
    assert (found.fleet, len(found.runs), found.trends) == (None, 4, [])
