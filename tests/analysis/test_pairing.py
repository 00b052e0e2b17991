import json
import math

import pytest
from support import entry, result_file

from dmabench.analysis.comparison import compare
from dmabench.analysis.pairing import pairs_named
from dmabench.errors import InputError

OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture
def folder(tmp_path):
    """Two machines. On the second, the newer commit has lost HIP and broken CUDA."""
    for machine, commit, date, cuda, hip in (
        ("one", OLD, 1, 1.0, 1.0),
        ("one", NEW, 2, 2.0, 2.0),
        ("two", OLD, 1, 1.0, 1.0),
        ("two", NEW, 2, None, math.nan),
    ):
        params = [["'small-box'"], ["'fused'"], ["'cpu'", "'cuda'", "'hip'"]]
        document = {"version": 2, "commit_hash": commit, "date": date}
        document["params"] = {"machine": machine, "gpu": f"card {machine}"}
        document["result_columns"] = ["result", "params"]
        document["results"] = {"suite.Workloads.track_seconds": [[math.nan, cuda, hip], params]}
        (tmp_path / machine).mkdir(exist_ok=True)
        (tmp_path / machine / f"{commit[:8]}.json").write_text(json.dumps(document))
    return tmp_path


def labels(folder, *words):
    return [(a.label, b.label) for a, b in pairs_named(*map(str, words), folder)]


def test_two_commits_are_compared_on_every_series_and_no_loss_is_hidden(folder):
    pairs = pairs_named("aaaa", "bbbb", folder)
    assert {a.label: compare(a.report, b.report).regressions[0].change for a, b in pairs} == {
        "cuda at aaaaaaaa on one": "slower",
        "hip at aaaaaaaa on one": "slower",
        "cuda at aaaaaaaa on two": "no longer passes",
        "hip at aaaaaaaa on two": "no longer passes",
    }


def test_backends_and_machines_meet_at_the_newest_commit_that_has_both(folder):
    assert labels(folder, "cuda", "hip") == [
        ("cuda at bbbbbbbb on one", "hip at bbbbbbbb on one"),
        ("cuda at aaaaaaaa on two", "hip at aaaaaaaa on two"),
    ]
    assert labels(folder, "one,hip", "two") == [
        ("hip at aaaaaaaa on one", "hip at aaaaaaaa on two")
    ]


def test_a_file_meets_the_run_that_is_most_like_it(folder):
    file = result_file(folder / "new.json", [entry()], backend="hip", device="card two")
    assert labels(folder, "aaaa", file) == [("hip at aaaaaaaa on two", str(file))]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [(("cuda", "cpu"), "two different runs"), (("cuda", "nope"), "machines one, two")],
)
def test_a_word_that_names_nothing_is_refused(folder, words, complaint):
    with pytest.raises(InputError, match=complaint):
        pairs_named(*words, folder)


def test_a_cut_off_file_in_the_history_is_refused(folder):
    (folder / "one/cccccccc.json").write_text('{"version": 2, "comm')
    with pytest.raises(InputError, match=r"cccccccc\.json: is cut off"):
        pairs_named("cuda", "hip", folder)


@pytest.mark.parametrize(
    ("name", "is_stored"), [("cuda", True), ("one", True), ("aaaa", True), ("20260131", False)]
)
def test_a_stored_name_wins_over_a_folder_unless_it_is_spelt_as_one(
    folder, tmp_path_factory, monkeypatch, name, is_stored
):
    monkeypatch.chdir(here := tmp_path_factory.mktemp("here"))
    (here / name).mkdir()
    result_file(here / name / "old.json", [entry()])
    new = result_file(here / "new.json", [entry()])
    assert labels(folder, f"./{name}", new) == [(f"{name}/old.json", str(new))]
    assert (" at " in labels(folder, name, new)[0][0]) == is_stored


def test_a_backend_with_no_stored_run_is_still_no_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("cuda", "monday"):
        (tmp_path / name).mkdir()
        result_file(tmp_path / name / "run.json", [entry()])
    assert labels(tmp_path, "monday", "./cuda") == [("monday/run.json", "cuda/run.json")]
    with pytest.raises(InputError, match=r"write \./cuda"):
        pairs_named("monday", "cuda", tmp_path / "results", ["cuda"])
