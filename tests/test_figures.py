"""The published figures follow from the stored result file."""

import importlib
import json
import shutil

import pytest
from support import ROOT, entry, result_file

from dmabench.errors import InputError
from dmabench.patterns.catalogue import workloads
from dmabench.reporting.speed import rate_text
from dmabench.results.files import read_report

TIMES = {"naive": 1.0, "fused": 1e-4, "cupy": 4e-4, "torch": 3e-4, "torch-compile": 2e-4}


@pytest.fixture
def figures(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return importlib.import_module("figures")


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "docs").mkdir()
    for page in ("README.md", "docs/benchmarking.md"):
        shutil.copy(ROOT / page, tmp_path / page)
    return tmp_path


def cases(without=()):
    return [
        entry(one.name, path, seconds, ceiling_seconds=9e-5, extrapolated=path == "naive")
        | {"submission": "included" if path == "naive" else "hidden"}
        for one in workloads()
        for path, seconds in TIMES.items()
        if (one.name, path) not in without
    ]


def imported(figures, root, entries, **facts):
    file = result_file(root / "run.json", entries, **facts)
    figures.store(figures.for_storing(figures.merged([file]), "abc1234"), root)
    figures.rewrite_pages(root)
    return [
        " ".join((root / page).read_text().split())
        for page in ("README.md", "docs/benchmarking.md", figures.STORED)
    ]


def test_the_docs_match_the_stored_file(figures):
    if not (ROOT / figures.STORED).exists():
        pytest.skip(f"{figures.STORED} is absent; `tools/figures.py import` makes it")
    report, remedy = read_report(ROOT / figures.STORED), "run `python tools/figures.py update`"
    for page, text in figures.pages_of(report, ROOT).items():
        assert page.read_text() == text, remedy
    chart = (ROOT / figures.CHART).read_text()
    assert report.environment.device in chart, remedy
    for score in figures.scores_of(report, workloads()):
        assert f">{rate_text(score.fused)}<" in chart, remedy


def test_both_pages_get_the_same_times_and_the_files_hardware(figures, checkout):
    system = "Linux 6.1, nvidia 1.2.3"
    readme, manual, _ = imported(figures, checkout, cases(), system=system)
    assert "| ~1.00 s | 100.0 µs | 0.90 | ~10,000\N{MULTIPLICATION SIGN}\\* |" in readme
    assert "**3.00 times as fast as the best** of CuPy and PyTorch on each, and 2.00" in readme
    assert "| the best but `torch-compile` | 3.00 | 3.00 | 36 |" in manual
    assert "| `small-box` | 100.0 | 0.90 |" in manual
    assert "card, driver 1.2.3" in readme and "card, driver 1.2.3, at commit `abc1234`" in manual
    assert imported(figures, checkout, cases(), system=system)[:2] == [readme, manual]


def test_missing_peers_are_left_out_of_the_means(figures, checkout):
    without = [("rows-4k", path) for path in ("cupy", "torch", "torch-compile")]
    without += [("rows-odd", "cupy"), ("rows-odd", "torch")]
    entries = [*cases(without), entry("rows-odd", "torch", verdict="skipped")]
    readme, manual, _ = imported(figures, checkout, entries)
    assert "Over 34 workloads" in readme and "1 `skipped`" in manual
    assert "| the best peer of each workload | 2.00 | 2.00 | 35 |" in manual


def test_the_stored_file_names_no_host_or_folder(figures, checkout):
    entries = [
        *cases(),
        entry("rows-4k", "pitched", verdict="crashed", reason="in /secret/a", stack="/secret/b"),
        entry("rows-4k", "/secret/engine.py:run", 1.0),
    ]
    facts = {"bus_id": "secret", "variables": {"A": "secret"}, "system": "Linux secret", "new": "/"}
    *_, stored = imported(figures, checkout, entries, **facts)
    assert "secret" not in stored and "/" not in stored
    assert not any(one["samples"] for one in json.loads(stored)["results"])


@pytest.mark.parametrize("case", [("rows-odd", "fused"), ("small-box", "naive")])
def test_a_file_that_lacks_a_needed_time_changes_nothing(figures, checkout, case):
    with pytest.raises(InputError, match=f"{case[0]}: has no time on {case[1]}"):
        imported(figures, checkout, cases([case]))
    assert not (checkout / figures.STORED).exists()
    assert (checkout / "README.md").read_text() == (ROOT / "README.md").read_text()


def test_files_from_two_devices_are_not_merged(figures, tmp_path):
    files = [result_file(tmp_path / f"{name}.json", cases(), device=name) for name in "ab"]
    with pytest.raises(InputError, match="another backend or device"):
        figures.merged(files)
