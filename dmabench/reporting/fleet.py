"""A fleet's outcome for a person to read, and as results."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import astuple, fields
from itertools import groupby

from rich.console import Console

from dmabench.analysis.fleet import Fleet
from dmabench.analysis.members import Member, State
from dmabench.reporting.spreadsheet import csv_bytes
from dmabench.reporting.terminal import MAX_LISTED_CASES, plain, print_table
from dmabench.results import Result, Verdict
from dmabench.units import counted

_MAX_NOTES = 20


def ranks_text(ranks: Iterable[int | None]) -> str:
    """As launchers write them: 0-3,7."""
    numbers = sorted({rank for rank in ranks if rank is not None})
    runs = (
        [rank for _, rank in run]
        for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    )
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs) or "?"


def outcome(fleet: Fleet) -> str:
    counts = Counter(member.state for member in fleet.members)
    parts = [f"{counts[state]:,} {state}" for state in reversed(State) if counts[state]]
    held = f", against the baseline {fleet.baseline}" if fleet.baseline else ""
    return f"{counted(fleet.expected, 'rank')} expected{held}: {', '.join(parts)}"


def remarks(fleet: Fleet) -> list[str]:
    lines = []
    for key, values in fleet.versions.items():
        usual, *others = sorted(values, key=lambda value: -len(values[value]))
        unusual = "; ".join(f"{value} on rank {ranks_text(values[value])}" for value in others)
        lines.append(f"{key} differs: {usual} on {counted(len(values[usual]), 'rank')}; {unusual}")
    return lines + fleet.notes


def in_trouble(fleet: Fleet) -> list[Member]:
    """Those that did not pass, less the ones of which there is no file to tell of."""
    return [one for one in fleet.members if one.state is not State.PASS and one.file]


def time_headings(fleet: Fleet) -> list[str]:
    headings = [">path / healthy", ">case / healthy"]
    return [*headings, ">case / baseline"] if fleet.baseline else headings


def time_cells(fleet: Fleet, member: Member) -> list[str]:
    """Its worst path's time and its worst case's, against the healthy devices of its model."""
    ratios = [member.relative_time, member.worst_case_time]
    if fleet.baseline:
        ratios.append(member.baseline_time)
    return [f"{one:.2f}" if one else "" for one in ratios]


def print_fleet(console: Console, fleet: Fleet) -> None:
    """Every rank of a small job; of a large one, those in trouble that have something to say."""
    listed = fleet.members
    if len(listed) > MAX_LISTED_CASES:
        listed = in_trouble(fleet)
    if listed:
        headings = (">rank", "host", "device", "state", *time_headings(fleet), "why")
        print_table(console, headings, (_row(fleet, one) for one in listed[:MAX_LISTED_CASES]))
        console.print()
    lines = remarks(fleet)
    for line in lines[:_MAX_NOTES]:
        console.print(plain(line, "yellow"))
    if lines[_MAX_NOTES:]:
        console.print(f"... and {len(lines) - _MAX_NOTES:,} more; --json has them all")
    for state in State:
        ranks = [member.rank for member in fleet.members if member.state is state]
        if ranks and state is not State.PASS:
            console.print(f"{state}: rank {ranks_text(ranks)}", style="red")
    console.print(plain(outcome(fleet), "bold"))


def _row(fleet: Fleet, member: Member) -> list[str]:
    device = member.model if member.device is None else f"{member.device}: {member.model}"
    return [
        ranks_text([member.rank]),
        member.host,
        device,
        member.state,
        *time_cells(fleet, member),
        member.reason,
    ]


def as_csv(fleet: Fleet) -> bytes:
    return csv_bytes([one.name for one in fields(Member)], map(astuple, fleet.members))


def as_results(fleet: Fleet) -> Iterator[Result]:
    for member in fleet.members:
        name = member.file if member.rank is None else f"rank {member.rank}"
        if member.state is State.PASS:
            yield Result(name, member.host, Verdict.PASS)
        else:
            yield Result(name, member.host, Verdict.FAIL, f"{member.state}: {member.reason}")
