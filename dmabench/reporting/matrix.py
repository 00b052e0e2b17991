"""The link tests as matrices, for the terminal and the page. A row is a source, or a test."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rich.console import Console
from rich.text import Text

from dmabench.reporting.speed import rate_text, rough
from dmabench.reporting.submission import submission_text
from dmabench.reporting.terminal import plain, print_table, verdict_cell
from dmabench.results import Link, LinkTest, Result, Verdict
from dmabench.results.link import HOST

_PAIR_TITLES = {
    LinkTest.STAGED: "peer access off",
    LinkTest.PULL: "peer access on",
    LinkTest.PUSH: "pushed",
    LinkTest.PULL_BOTH_WAYS: "pulled both ways at once",
    LinkTest.PUSH_BOTH_WAYS: "pushed both ways at once",
    LinkTest.ALL_TO_ONE: "all to one, a column at a time",
    LinkTest.ONE_TO_ALL: "one to all, a row at a time",
    LinkTest.ALL_TO_ALL: "all to all at once",
    LinkTest.LATENCY: "latency",
}
_HOST_ROWS = {
    LinkTest.HOST_BOTH_WAYS: ", both ways at once",
    LinkTest.ALL_UPLOAD: ", all devices at once",
    LinkTest.ALL_DOWNLOAD: ", all devices at once",
    LinkTest.ALL_HOST_BOTH_WAYS: ", all devices both ways",
}
_RATES = "GB/s of the largest pattern, if all passed"


@dataclass
class Matrix:
    """One path's cases of one test, or of all its tests with the host, by row and by column."""

    title: str
    cells: dict[tuple[str, str], list[Result]] = field(default_factory=dict)
    rows: dict[str, None] = field(default_factory=dict)
    columns: dict[str, None] = field(default_factory=dict)

    def add(self, row: str, column: str, result: Result) -> None:
        self.rows[row] = self.columns[column] = None
        self.cells.setdefault((row, column), []).append(result)

    def shown(self, row: str, column: str) -> Result | None:
        """The case that stands for a cell: one that failed, or else the largest that was timed."""
        own = self.cells.get((row, column), [])
        return max(own, key=lambda one: (one.failed, bool(one.timing), one.bytes), default=None)

    def remarks(self) -> Iterator[str]:
        shown = [one for place in self.cells if (one := self.shown(*place)) and one.timing]
        if ways := sorted(set(map(submission_text, shown)) - {""}):
            yield f"submission: {' or '.join(ways)}"
        links = [one.link for one in shown if one.link and one.link.total_gbps]
        for test in dict.fromkeys(link.test for link in links):
            own = [link for link in links if link.test is test]
            totals = range_text([link.total_gbps or 0 for link in own])
            yield f"{test}: {totals} GB/s in all; {overlap_text(own)}"


def overlap_text(links: Sequence[Link]) -> str:
    """The proof that transfers ran together."""
    return f"overlap at least {math.floor(100 * min(link.overlap or 0 for link in links))}%"


def range_text(figures: Sequence[float]) -> str:
    ends = (f"{one:,.0f}" if one >= 100 else f"{one:.3g}" for one in (min(figures), max(figures)))
    return " to ".join(dict.fromkeys(ends))


def figure_text(result: Result) -> str:
    """A timed case's GB/s, or its microseconds if it is a test of latency."""
    assert result.link and result.timing
    if result.link.test is LinkTest.LATENCY:
        return f"{result.timing.seconds * 1e6:.1f}"
    return rough(rate_text(result), result.partial)


def matrices(results: Sequence[Result]) -> list[Matrix]:
    """Each path's, less those in which nothing ran."""
    return [
        matrix
        for matrix in _all_matrices(results)
        if any(one.verdict is not Verdict.SKIPPED for own in matrix.cells.values() for one in own)
    ]


def _all_matrices(results: Sequence[Result]) -> Iterator[Matrix]:
    links = [(one, one.link) for one in results if one.link]
    for path in dict.fromkeys(result.variant for result, _ in links):
        own = [(result, link) for result, link in links if result.variant == path]
        yield _with_the_host(path, own)
        tests = {link.test for _, link in own}
        if not tests & {LinkTest.STAGED, LinkTest.PULL} and LinkTest.WITHIN in tests:
            yield _between(f"{path}: {_RATES}", own, [LinkTest.WITHIN])
        for test, title in _PAIR_TITLES.items():
            if test in tests:
                unit = "microseconds" if test is LinkTest.LATENCY else _RATES
                diagonal = [LinkTest.WITHIN] if test in (LinkTest.STAGED, LinkTest.PULL) else []
                yield _between(f"{path}, {title}: {unit}", own, [test, *diagonal])


def _with_the_host(path: str, cases: Sequence[tuple[Result, Link]]) -> Matrix:
    matrix = Matrix(f"{path}, with the host: {_RATES}")
    for result, link in cases:
        if HOST in (link.source, link.destination) and link.test is not LinkTest.LATENCY:
            way = "upload" if link.source == HOST else "download"
            matrix.add(way + _HOST_ROWS.get(link.test, ""), f"device {link.issuer}", result)
    return matrix


def _between(title: str, cases: Sequence[tuple[Result, Link]], tests: Sequence[LinkTest]) -> Matrix:
    own = [(result, link) for result, link in cases if link.test in tests]
    ends = {end for _, link in own for end in (link.source, link.destination)}
    ordered = sorted(ends, key=lambda end: -1 if end == HOST else int(end))
    matrix = Matrix(title)
    matrix.rows = dict.fromkeys(f"from {end}" for end in ordered)
    matrix.columns = dict.fromkeys(f"to {end}" for end in ordered)
    for result, link in own:
        matrix.add(f"from {link.source}", f"to {link.destination}", result)
    return matrix


def print_matrices(console: Console, results: Sequence[Result]) -> None:
    for matrix in matrices(results):
        console.print(plain(f"\n{matrix.title}", "bold"))
        rows = (
            [row, *(_cell(matrix.shown(row, column)) for column in matrix.columns)]
            for row in matrix.rows
        )
        print_table(console, ("", *(f">{column}" for column in matrix.columns)), rows)
        for remark in matrix.remarks():
            console.print(remark)


def _cell(result: Result | None) -> str | Text:
    if not result:
        return ""
    if not (result.timing and result.bytes):
        return verdict_cell(result)
    return plain(f"{figure_text(result)} slow", "red") if result.failed else figure_text(result)
