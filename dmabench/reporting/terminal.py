"""Verdicts for a person to read. Every cell is plain text, so users' names are never markup."""

import io
import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import astuple

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from dmabench.reporting.groups import shown_groups
from dmabench.results import Report, Result, Verdict
from dmabench.results.case import verdict_counts
from dmabench.results.known import NOW_PASSES, known_but_passing
from dmabench.units import counted

MAX_LISTED_CASES = 120
_MAX_EXPLAINED_FAILURES = 10
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has seen enough, such as head, must not change the exit status."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def open_console(stderr: bool) -> Console:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    console = _Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 400  # a log is not wrapped
    return console


def plain(text: str, style: str = "") -> Text:
    return Text(_CONTROL_CHARACTERS.sub("\ufffd", text), style)


def verdict_cell(result: Result) -> Text:
    style = "green" if result.verdict is Verdict.PASS else "yellow"
    if result.failed and not result.known:
        style = "red"
    marks = [mark for mark in ("partial", "known") if getattr(result, mark)]
    if result.vendor_fault:
        marks.append(f"vendor's {result.vendor_fault}")
    return plain(f"{result.verdict} ({', '.join(marks)})" if marks else result.verdict, style)


def print_table(
    console: Console, headings: Sequence[str], rows: Iterable[Sequence[str | Text]]
) -> None:
    """A heading that starts with > is set to the right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        justify: JustifyMethod = "right" if heading.startswith(">") else "left"
        table.add_column(plain(heading.removeprefix(">")), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(plain(cell) if isinstance(cell, str) else cell for cell in row))
    console.print(table, soft_wrap=False)


def print_groups(console: Console, report: Report) -> None:
    """The cases that did not pass, by their likely cause."""
    groups = shown_groups(report)
    for group in groups:
        console.print(plain(f"\n{group.title}", "bold yellow" if group.is_known else "bold red"))
        for name, text in group.facts():
            console.print(plain(f"  {name + ':':<11}{text}"))
    if groups:
        console.print()


def print_verdicts(console: Console, results: Sequence[Result]) -> None:
    """Every case of a short run; of a long one, each path's counts and the unusual cases."""
    listed = results
    if len(results) > MAX_LISTED_CASES:
        _print_counts(console, results)
        listed = [one for one in results if (one.failed or one.partial) and not one.known]
    if listed:
        headings = ("pattern", "path", "verdict", "evidence", ">chunks", ">checked")
        print_table(console, headings, map(_verdict_row, listed[:MAX_LISTED_CASES]))
    if (unlisted := len(listed) - MAX_LISTED_CASES) > 0:
        console.print(f"... and {unlisted:,} more; --json has them all")


def _verdict_row(result: Result) -> tuple[str | Text, ...]:
    evidence = "memory only" if result.evidence == ("memory",) else " + ".join(result.evidence)
    numbers = f"{result.chunks:,}", f"{result.chunks_checked:,}"
    return (result.pattern, result.variant, verdict_cell(result), evidence, *numbers)


def _print_counts(console: Console, results: Sequence[Result]) -> None:
    rows = []
    for path in dict.fromkeys(result.variant for result in results):
        own = [result for result in results if result.variant == path]
        ran = [result for result in own if result.verdict is not Verdict.SKIPPED]
        numbers = (
            sum(not result.failed for result in ran),
            sum(result.failed for result in ran),
            len(own) - len(ran),
            sum(result.evidence == ("memory",) for result in ran),
            sum(result.chunks for result in ran),
            sum(result.chunks_checked for result in ran),
        )
        rows.append((path, *(f"{number:,}" for number in numbers)))
    headings = ("path", ">passed", ">failed", ">skipped", ">memory only", ">chunks", ">checked")
    print_table(console, headings, rows)


def print_activity(console: Console, results: Sequence[Result]) -> None:
    """What the profiler saw: of every case of a short run, and of each path in a long one."""
    traced = [result for result in results if result.profiler]
    groups: dict[tuple[str, str], list[Result]] = {}
    for result in traced:
        name = result.pattern if len(traced) <= MAX_LISTED_CASES else "(all)"
        groups.setdefault((name, result.variant), []).append(result)
    rows = []
    for case, own in groups.items():
        seen = zip(*(astuple(one.profiler) for one in own if one.profiler), strict=True)
        unjudged = sum("profiler" not in one.evidence for one in own)
        numbers = sum(one.rows for one in own), *map(sum, seen), unjudged
        rows.append([*case, *(f"{number:,}" for number in numbers)])
    if rows:
        console.print("\nwhat the driver saw, staging included:")
        counts = ("ledger rows", "copies", "memsets", "launches", "bytes", "dropped", "not judged")
        print_table(console, ("pattern", "path", *(f">{name}" for name in counts)), rows)


def print_explanation(console: Console, result: Result) -> None:
    console.print()
    console.print(plain(f"{result.pattern} on {result.variant}: {result.verdict}", "bold red"))
    for line in result.explanation():
        console.print(plain(f"  {line}"))


def _print_failures(console: Console, report: Report) -> None:
    """Every new failure if there are few, and otherwise one of each group."""
    failures = shown = [one for one in report.results if one.failed and not one.known]
    if len(failures) > _MAX_EXPLAINED_FAILURES:
        shown = [group.cases[0] for group in shown_groups(report) if not group.is_known]
    for result in shown:
        print_explanation(console, result)
    if unexplained := len(failures) - len(shown):
        console.print(f"\n... and {unexplained:,} more in the same groups; --json has them all")
    console.print()


def print_outcome(console: Console, report: Report) -> None:
    """Why cases failed or were skipped, and the closing counts."""
    _print_failures(console, report)
    skips: dict[tuple[str, str | None], list[str]] = {}
    notes: dict[str, list[Result]] = {}
    for result in report.results:
        if result.verdict is Verdict.SKIPPED:
            skips.setdefault((result.variant, result.reason), []).append(result.pattern)
        if not result.failed:
            for note in result.notes:
                notes.setdefault(note, []).append(result)
    for (path, reason), names in skips.items():
        console.print(plain(f"skipped {_first_of(names)} on {path}: {reason}", "yellow"))
    for note, noted in notes.items():
        cases = [f"{result.pattern} on {result.variant}" for result in noted]
        if note == NOW_PASSES:
            console.print(plain(known_but_passing(noted), "green"))
        else:
            console.print(plain(f"note for {_first_of(cases)}: {note}", "yellow"))

    line = f"{counted(len(report.results), 'case')}: {verdict_counts(report.results)}"
    if report.no_skips and skips:
        line += " (a skip is a failure under --no-skips)"
    if report.interrupted:
        line += "; interrupted before the end"
    console.print(line, style="bold")


def _first_of(names: Sequence[str]) -> str:
    return f"{names[0]} and {len(names) - 1:,} more" if len(names) > 1 else names[0]
