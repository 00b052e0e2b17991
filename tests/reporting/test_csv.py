"""CSV from the commands, as a program and a spreadsheet would read it."""

import csv
import io
import json

import pytest
from support import dmabench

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
