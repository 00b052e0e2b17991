"""`compare` on folders: which file meets which, and what the command makes of them."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from fleets import write_rank
from support import dmabench, entry, result_file

from dmabench.analysis.facts import differences
from dmabench.analysis.pairing import pairs_named
from dmabench.results import Environment

SOAK = {"duration_seconds": 1, "threads": 1, "streams": 1, "devices": [0]}


@pytest.fixture(autouse=True)
def _in_two_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        Path(name).mkdir()


def labels(first="a", second="b"):
    return sorted((a.label, b.label) for a, b in pairs_named(first, second, Path("results")))


def write_steps(folder, host, seconds=1, names=("check", "bench", "soak")):
    """Three commands that share a case."""
    Path(folder).mkdir(exist_ok=True)
    for name, own in zip(names, (entry(), entry(seconds=seconds), entry()), strict=True):
        file = result_file(Path(folder, f"{host}-{name}.json"), [own], host=host)
    file.write_text(json.dumps(json.loads(file.read_text()) | {"soak": SOAK}))


def test_a_gpu_meets_itself_whatever_its_rank_and_else_its_rank():
    for folder, uuids in (("a", "wxyz"), ("b", "xwPQ")):
        for rank, uuid in enumerate(uuids):
            write_rank(Path(folder), rank, name=f"{folder}{9 - rank}", uuid=uuid, bus_id=uuid)
    assert labels() == [(f"a/a{a}.json", f"b/b{b}.json") for a, b in ("66", "77", "89", "98")]


def test_each_command_meets_its_own_on_another_host_in_a_folder_below():
    write_steps("a/old", "old", names="123")
    write_steps("b/new", "new", names="321")
    assert labels() == [
        (f"a/old/old-{a}.json", f"b/new/new-{b}.json") for a, b in ("13", "22", "31")
    ]


def test_one_file_meets_every_rank_and_a_folder_only_the_file_s_counterpart():
    write_steps("a", "node")
    for rank in range(2):
        write_rank(Path("b"), rank)
    assert labels("a/node-bench.json", "b") == [("a/node-bench.json", f"b/{n}.json") for n in "01"]
    assert labels("a", "b/1.json") == [("a/node-bench.json", "b/1.json")]


def test_the_command_fails_a_slower_a_missing_and_a_failing_file(tmp_path):
    def run(*words):
        finished = dmabench("compare", "a", "b", *words, cwd=tmp_path)
        return finished.returncode, finished.stdout.splitlines()[-1]

    write_steps("a", "node")
    write_steps("b", "node")
    for _ in range(2):  # what it wrote into the folder is no result
        assert run("--json=b/compared.json") == (0, "3 comparisons: 0 regressions")
    write_steps("b", "node", seconds=2)
    Path("b/node-soak.json").unlink()
    result_file(Path("b/more.json"), [entry("new", verdict="fail")], host="node")
    assert run("--junit=j.xml") == (1, "4 comparisons: 3 regressions")
    failed = ElementTree.parse("j.xml").findall(".//failure/..")
    assert {one.get("classname") for one in failed} == {
        f"{name}.json: fused" for name in ("node-bench", "node-soak", "more")
    }
    assert run("--only=new") == (1, "1 case: 1 regression")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("a empty", "empty: holds no result files"),
        ("a ./absent", "no such file or folder"),
        ("a b --csv a/0.json", "already an input"),
        ("a b", "b/0.json: is of a run that did not finish"),
    ],
)
def test_what_cannot_be_compared_is_exit_2(tmp_path, words, complaint):
    Path("empty").mkdir()
    write_rank(Path("a"), 0)
    write_rank(Path("b"), 0, interrupted=True)
    finished = dmabench("compare", *words.split(), cwd=tmp_path)
    assert finished.returncode == 2 and complaint in finished.stderr


def test_only_facts_that_could_matter_are_differences():
    def facts(number, **more):
        device = {"name": "card", "architecture": "", "memory_bytes": 1, "bus_id": ""}
        varying = {"started": str(number), "devices": [device | {"replays": number}], "new": number}
        return Environment.from_json(varying | more)

    launcher = {"host": "old", "rank": 0, "ranks": 1, "local_rank": 0, "job": "1"}
    found = differences(facts(1, launcher=launcher, driver="1"), facts(2, host="new", driver="2"))
    assert found == [("driver", "1", "2"), ("host", "old", "new")]
