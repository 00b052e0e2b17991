"""The table of `bench --beside`, for the terminal and the page."""

from collections.abc import Iterable

from dmabench.results import Beside, Result
from dmabench.units import time_text

HEADINGS = ("pattern", "path", "load", ">transfer takes", ">load takes", ">load alone", ">delayed")
_POOR_OVERLAP = "?"


def beside_rows(results: Iterable[Result]) -> list[list[str]]:
    return [
        [result.pattern, result.variant, *_cells(beside)]
        for result in results
        if result.timing
        for beside in result.timing.beside
    ]


def beside_key(results: Iterable[Result]) -> list[str]:
    """The lines that explain the table."""
    lines = ["Each side takes that many times as long as alone; delayed is the time the load lost."]
    if any(one.poor_overlap for result in results if result.timing for one in result.timing.beside):
        lines.append(f"{_POOR_OVERLAP} the transfer outlasted the load, so it may slow down more")
    return lines


def _cells(beside: Beside) -> list[str]:
    mark = _POOR_OVERLAP if beside.poor_overlap else ""
    lost_seconds = max(beside.load_seconds - beside.load_alone_seconds, 0)
    return [
        beside.load,
        f"{beside.slowdown:,.2f}x{mark}",
        f"{beside.load_slowdown:,.2f}x{mark}",
        time_text(beside.load_alone_seconds),
        time_text(lost_seconds),
    ]
