"""format-1/ holds files as releases wrote them. Every later one must open them: never edit them."""

import json
from pathlib import Path

import pytest
from support import dmabench as command

import dmabench
from dmabench.errors import InputError
from dmabench.patterns.model import Side
from dmabench.results.files import read_report
from dmabench.results.history import read_history
from dmabench.verify.trace import judge_trace
from dmabench.verify.trace_files import TraceFile

KEPT = Path(__file__).with_name("format-1")


@pytest.mark.parametrize("name", ["patterns.toml", "patterns.json"])
def test_patterns(name):
    rows, box, defaults = dmabench.load(KEPT / name)
    assert (rows.src, rows.dst) == (Side((-16, 4), 32, "pinned"), Side((12, 4), 1, "pool"))
    assert (box.shape, box.itemsize, box.value) == ((2, 2, 2), 2, b"\1\2")
    assert (defaults.dst, defaults.value.hex()) == (Side((), 0, "device"), "01367a")


@pytest.mark.parametrize(("number", "name", "rows"), [(0, "rows.csv", 2), (1, "box.jsonl", 3)])
def test_traces(number, name, rows):
    result = judge_trace(dmabench.load(KEPT / "patterns.toml")[number], TraceFile(KEPT / name))
    assert (result.verdict, result.rows) == ("pass", rows)


def holds(new, old):
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", ["check.json", "bench.json", "soak.json"])
def test_results_open_whole(name):
    assert holds(read_report(KEPT / name).document(), json.loads((KEPT / name).read_text()))


def test_asv_results_open_and_all_of_it_is_drawn(tmp_path):
    (run,) = read_history(KEPT / "results")
    assert len(run.report.results) == 8 and run.report.results[0].bytes == 256 << 20
    assert all(len(result.timing.samples) > 10 for result in run.report.results)
    files = [KEPT / name for name in ("check.json", "bench.json", "soak.json", "results")]
    assert command("report", *files, "-o", tmp_path / "page.html").returncode == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_result_file_as_another_tool_saves_it(tmp_path, encoding):
    document = json.loads((KEPT / "bench.json").read_text())
    document["environment"]["variables"] = {"LD_PRELOAD": "\udcff"}
    (tmp_path / "copy.json").write_text(json.dumps(document), encoding)
    assert read_report(tmp_path / "copy.json").results == read_report(KEPT / "bench.json").results


@pytest.mark.parametrize(
    ("right", "wrong"),
    [('"pass"', '"fine"'), ('"seconds": ', '"seconds": -'), ('"rows": 0', '"rows": NaN')],
)
def test_a_damaged_result_file_is_refused(tmp_path, right, wrong):
    (tmp_path / "bad.json").write_text((KEPT / "bench.json").read_text().replace(right, wrong))
    with pytest.raises(InputError, match=r"bad\.json: is "):
        read_report(tmp_path / "bad.json")
