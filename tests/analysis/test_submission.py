"""compare and fleet hold a time against one that was taken in the same way, where there is one."""

import pytest
from fleets import write_rank
from support import entry, result_file

from dmabench.analysis.comparison import compare
from dmabench.analysis.fleet import judge_fleet
from dmabench.analysis.submission import EARLY_BUILT_IN_PATHS
from dmabench.paths import BUILT_IN
from dmabench.reporting.comparison import Titled, case_table, conclusions, markdown
from dmabench.reporting.submission import KEY
from dmabench.results.files import read_report

ENGINE = "mine.py:copy"


def old(seconds, path=ENGINE):
    return entry(path=path, seconds=seconds)


def included(seconds, path=ENGINE):
    return entry(path=path, seconds=seconds, submission="included")


def hidden(seconds, with_submission=None, path=ENGINE):
    further = with_submission and {"seconds": with_submission, "samples": [with_submission] * 3}
    return entry(path=path, seconds=seconds, submission="hidden", included=further)


def compared(folder, a, b):
    return compare(*(read_report(result_file(folder / n, [e])) for n, e in (("a", a), ("b", b))))


@pytest.mark.parametrize(
    ("a", "b", "ratio", "marked"),
    [
        (old(9), hidden(3, 9), 1, False),
        (old(9), hidden(3, 18), 2, False),
        (hidden(3, 9), old(9), 1, False),
        (old(9), included(18), 2, False),
        (old(9), hidden(3), 1 / 3, True),
        (old(9), hidden(3) | {"included": {"seconds": 0, "samples": []}}, 1 / 3, True),
        (old(3, "fused"), hidden(3, 9, "fused"), 1, False),
        (old(3, "naive"), included(6, "naive"), 2, False),
        (hidden(3, 9), hidden(6, 9), 2, False),
        (hidden(3, 9), included(18), 2, False),
        (included(9), hidden(3, 9), 1, False),
        (hidden(3), included(9), 3, True),
        (hidden(3, path="fused"), included(9, "fused"), 3, True),
    ],
)
def test_compare(tmp_path, a, b, ratio, marked):
    comparison = compared(tmp_path, a, b)
    (case,) = comparison.cases
    assert (case.ratio, case.regressed) == (pytest.approx(ratio), ratio > 1)
    headings, (row,) = case_table(comparison)
    assert row[headings.index(">time B/A")].endswith("*") == marked
    assert (KEY in conclusions(comparison)) == marked


def test_compare_says_which_times_it_shows(tmp_path):
    text = markdown(Titled("a", "b", compared(tmp_path, hidden(0.25, 0.5), included(1))))
    assert "| 2 | 1 | 2.000" in text
    assert "| included | REGRESSION: slower; A's time with submission included" in text
    text = markdown(Titled("a", "b", compared(tmp_path, hidden(1), included(1))))
    assert "| A hidden, B included |" in text and r"(geometric mean of 1 case)\*" in text


@pytest.mark.parametrize(
    ("usual", "odd", "slow", "noted"),
    [
        (hidden(3, 9), old(9), False, False),
        (hidden(3, 9), included(9), False, False),
        (hidden(3, 9), included(20), True, False),
        (old(9), hidden(3, 20), True, False),
        (hidden(3, 9), hidden(6, 9), True, False),
        (hidden(3), included(9), True, True),
        (hidden(3, 9, "fused"), old(3, "fused"), False, False),
    ],
)
def test_fleet(tmp_path, usual, odd, slow, noted):
    cases = [usual, usual, usual, odd]
    files = [
        write_rank(tmp_path, k, [entry("x"), entry("y", seconds=1), one])
        for k, one in enumerate(cases)
    ]
    fleet = judge_fleet(files, 4)
    assert [one.state for one in fleet.members] == ["pass"] * 3 + ["slow" if slow else "pass"]
    assert any("submission" in note for note in fleet.notes) == noted


def test_the_paths_of_older_files_are_still_built_in():
    assert set(BUILT_IN) >= EARLY_BUILT_IN_PATHS
