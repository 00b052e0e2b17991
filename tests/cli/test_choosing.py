"""Choosing what runs: --set, --path all and --fail-fast; and export, which writes the choice."""

import json

import pytest
from support import dmabench, document_of, pattern, results_of

from dmabench import load, save
from dmabench.faults import Fault
from dmabench.patterns.catalogue import catalogue, workloads
from dmabench.patterns.files import parse
from dmabench.patterns.in_place import in_place
from dmabench.patterns.indexed import indexed
from dmabench.patterns.limits import limits
from dmabench.patterns.randomised import random_pattern
from dmabench.patterns.selection import select, select_random
from dmabench.reporting.explanation import explain
from dmabench.runner.variants import chosen_paths

LIMIT = "past-rows-pitched-dst-1b"
ON_CPU = ["naive", "fused", "pitched", "batch", "graph"]


def names(results):
    return [entry["pattern"] for entry in results]


def test_files_and_sets_add_up_and_nothing_comes_twice(tmp_path):
    save(file := tmp_path / "p.toml", [own := pattern(shape=[4])])
    chosen = select([file], (), workloads, ["limits", "all", "limits"])
    assert chosen == [own, *limits(), *catalogue(), *indexed(), *in_place()]
    assert select([file], (), workloads) == [own]
    assert select((), (), workloads) == select((), (), catalogue, ["workloads"]) == workloads()


@pytest.mark.parametrize("command", ["check", "bench"])
def test_a_set_takes_the_place_of_the_default(command):
    results = results_of(command, "--set", "limits", "--only", LIMIT, "--path", "fused")
    assert [(entry["pattern"], entry["verdict"]) for entry in results] == [(LIMIT, "pass")]


def test_explain_takes_a_set_and_finds_a_name_in_any():
    names = (LIMIT, "kv-swap-in-2m", "index-runs-blocks-both")
    found = dmabench("explain", *(f"--only={name}" for name in names)).stdout
    assert all(name in found for name in names)
    shown = dmabench("explain", "--set", "limits", "--only", "*-fill-12b").stdout
    assert "past-planes-3d-fill-12b" in shown and "item-fill" not in shown


def test_explain_counts_what_the_lists_move_in_one_buffer():
    (blocks,) = (one for one in indexed() if one.name == "index-in-place-padded-blocks")
    assert list(explain(blocks))[:4] == [
        f"{blocks.name}: copy of 74 B, in 2 chunks of 37 bytes",
        "  buffer      one, which holds both sides",
        "  indices     on src and dst: 4 places of 37 B, of which -1 leaves out 2",
        "  naive       2 calls: 2 copy-1d",
    ]


def test_the_command_that_repeats_a_soak_has_its_set(tmp_path):
    words = ["--set", "limits", "--only", LIMIT, "--path", "fused", "--inject", "dropped-tail"]
    soak = document_of("soak", *words, "--rounds=1", "--backend=cpu", status=1, cwd=tmp_path)
    assert names(soak["results"])[0] == LIMIT
    assert "--set limits" in json.dumps(soak["soak"]["failure"])


def test_the_set_chooses_the_kind_of_random_pattern():
    def drawn(*sets):
        return list(select_random(4, 6, (), sets)[0])

    assert drawn() == drawn("catalogue") == [random_pattern(4, number) for number in range(6)]
    for turn, name in enumerate(("catalogue", "limits", "indexed", "in-place")):
        assert drawn("all")[turn::4] == drawn(name)[: 2 if turn < 2 else 1]


def test_path_all_is_what_applies():
    def paths(*arguments):
        return [one.path for one in chosen_paths(*arguments)]

    assert paths(["all"], "cuda", None) == [*ON_CPU, "pool-relay"]
    assert paths(["numpy", "all", "fused"], "cpu", None) == ["numpy", *ON_CPU]
    assert paths(["all"], "cuda", Fault.STALLED_CURSOR) == ["pitched"]


@pytest.mark.parametrize(
    ("words", "paths"),
    [
        (["check", "--only=one-element"], ON_CPU),
        (["fuzz", "--seed=1", "--count=1"], ON_CPU),
        (["selftest", "--only=overrun"], ON_CPU[:3]),
        (["devices", "--only=align-copy-3-5"], ON_CPU[:4]),
    ],
)
def test_commands_take_path_all(words, paths):
    assert {entry["path"] for entry in results_of(*words, "--path=all")} == set(paths)


def test_a_plain_check_ends_with_what_it_did_not_run():
    check = ("check", "--backend=cpu", "--only=one-element")
    assert dmabench(*check).stdout.splitlines()[-2:] == [
        "sets not run: limits, indexed, in-place (--set all runs them too)",
        "paths not run: pitched, batch, graph (--path all runs them too)",
    ]
    assert dmabench(*check, "--set=all", "--path=all").stdout.endswith("5 cases: 5 pass\n")


@pytest.mark.parametrize("command", ["check", "bench"])
def test_fail_fast_stops_at_a_failure_and_not_at_a_skip(tmp_path, command):
    shapes = {"skipped": [1 << 45], "passes": [0], "fails": [9], "left": [9]}
    save(file := tmp_path / "p.toml", [pattern(name=k, shape=v) for k, v in shapes.items()])
    words = (command, file, "--path=naive", "--inject=dropped-tail", "--fail-fast")
    assert names(results_of(*words, status=1)) == ["skipped", "passes", "fails"]
    assert names(results_of(*words, "--no-skips", status=1)) == ["skipped"]
    assert "1 more case did not run" in dmabench(*words, "--backend=cpu").stdout


@pytest.mark.parametrize("name", ["all.toml", "all.json"])
def test_every_set_exports_to_a_file_that_loads(tmp_path, name):
    assert dmabench("export", "--set=all", "-o", tmp_path / name).returncode == 0
    assert load(tmp_path / name) == catalogue() + limits() + indexed() + in_place()


def test_export_joins_files_on_standard_output(tmp_path):
    save(file := tmp_path / "p.toml", [pattern(shape=[4]), pattern(name="other", shape=[5])])
    written = parse(dmabench("export", file, file, "--only=case", "-o", "-").stdout.encode())
    assert [one.name for one in written] == ["case", "case#2"]


@pytest.mark.parametrize(
    "choice",
    [["--count=30", "--set=catalogue", "--set=indexed"], ["--count=4", "--set=all", "--only=*-0"]],
)
def test_export_writes_what_fuzz_runs(tmp_path, choice):
    dmabench("export", "--seed=0", *choice, "-o", file := tmp_path / "fuzz.toml")
    fuzzed = results_of("fuzz", "--seed=0", *choice, "--path=fused")
    assert results_of("check", file, "--path=fused") == fuzzed
    assert load(file)[0] == random_pattern(0, 0)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        *(
            (
                [command, "--set", "limit"],
                "give one of catalogue, limits, indexed, in-place, workloads, paged, all",
            )
            for command in ("check", "bench", "soak", "fuzz", "explain")
        ),
        *(
            ([*command, "--inject=unpermuted-run"], "like those of --set indexed")
            for command in (["check", "p.toml"], ["bench"], ["soak", "p.toml"], ["fuzz"])
        ),
        (["devices", "p.toml", "--inject=in-place-skipped"], "like those of --set in-place"),
        (["fuzz", "--set", "workloads"], "has no random patterns"),
        (["bench", "--sweep", "--set", "catalogue"], "too few bytes"),
        (["export", "p.toml", "-o", "p.toml"], "already an input"),
        (["export", "-o", "p.toml/out.toml"], "not a folder that can be written"),
        (["export", "-o", "."], "is a folder"),
        (["export", "-o", "out.toml", "--count", "5"], "needs --seed"),
        (["export", "p.toml", "-o", "out.toml", "--seed", "1"], "takes no file"),
        (["export", "-o", "out.toml", "--seed=1", "--count=1000000000"], "at most 10,000"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(tmp_path, arguments, words):
    save(tmp_path / "p.toml", [pattern(shape=[4])])
    finished = dmabench(*arguments, cwd=tmp_path)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert words in finished.stderr and finished.stderr.count("\n") == 1
    assert [file.name for file in tmp_path.iterdir()] == ["p.toml"]


@pytest.mark.slow
def test_export_refuses_more_than_a_file_holds(tmp_path):
    save(file := tmp_path / "p.toml", [pattern(name=str(k), shape=[4]) for k in range(9000)])
    finished = dmabench("export", file, "--set=all", "-o", "-")
    assert (finished.returncode, finished.stdout) == (2, "")
    assert "the limit is 10,000" in finished.stderr
