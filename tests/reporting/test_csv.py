"""CSV from the commands, as a program and a spreadsheet would read it."""

import csv
import io
import json

import pytest
from support import ROOT, dmabench, entry, result_file

from dmabench.reporting.spreadsheet import csv_bytes


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize(
    "text",
    ["=1+1", "+1", "-1", "@SUM(1)", " =1", "\t=1", "\n=1", "\uff1d1", "a;=1", 'a;"=1', '"=1'],
)
@pytest.mark.parametrize("separator", ",;\t")
def test_no_text_starts_a_formula_whatever_the_separator(text, separator):
    content = csv_bytes(["a", "b"], [[text, text]]).decode()
    _, cells = csv.reader(io.StringIO(content), delimiter=separator)
    assert not any(cell.lstrip().startswith(tuple("=+-@\uff1d")) for cell in cells)


def test_numbers_and_other_text_are_kept():
    content = csv_bytes("abcdef", [[-1.5, 'a-b,"c"=é', None, True, 0, "\udcff\r"]]).decode()
    (row,) = rows_of(content)
    assert list(row.values()) == ["-1.5", 'a-b,"c"=é', "", "true", "0", "\ufffd\ufffd"]


def test_bench_writes_the_figures_of_its_result_file(tmp_path):
    (tmp_path / "p.toml").write_text('[[pattern]]\nname="-a"\nop="copy"\nshape=[64]\nitemsize=1')
    words = "bench p.toml --backend cpu --path fused --json run.json --csv -"
    (row,) = rows_of(dmabench(*words.split(), cwd=tmp_path).stdout)
    (result,) = json.loads((tmp_path / "run.json").read_text())["results"]
    assert (row["pattern"], row["verdict"], row["backend"]) == ("'-a", "pass", "cpu")
    assert float(row["gbps"]) == pytest.approx(64 / result["seconds"] / 1e9)


def test_report_joins_stored_files_and_shows_a_rank_that_left_none_whole(tmp_path):
    stored = ROOT / "tests/stored/format-1/bench.json"
    launcher = {"host": "=node", "rank": 0, "ranks": 2, "local_rank": 0, "job": None}
    result_file(tmp_path / "0.json", [entry(seconds=0.5, params={"a": "1"})], launcher=launcher)
    (tmp_path / "1.json").write_text('{"sche')
    *old, first, second = rows_of(dmabench("report", stored, tmp_path, "--csv=-", cwd=ROOT).stdout)
    assert [row["pattern"] for row in old] == [
        one["pattern"] for one in json.loads(stored.read_text())["results"]
    ]
    assert (first["host"], first["params"], first["gbps"]) == ("'=node", "a=1", "2.0")
    assert (second["verdict"], second["interrupted"]) == ("", "true")
    assert "is cut off" in second["reason"]


def test_compare_and_fleet_write_their_judgements(tmp_path):
    for rank, seconds in enumerate((1, 2)):
        result_file(tmp_path / f"{rank}.json", [entry("@a", seconds=seconds)])
    (row,) = rows_of(dmabench("compare", "0.json", "1.json", "--csv=-", cwd=tmp_path).stdout)
    assert [row[key] for key in ("pattern", "b_gbps", "ratio", "regressed")] == [
        "'@a",
        "0.5",
        "2.0",
        "true",
    ]
    rows = rows_of(dmabench("fleet", tmp_path, "--expect=3", "--csv=-").stdout)
    assert [row["state"] for row in rows] == ["pass", "slow", "missing"]
