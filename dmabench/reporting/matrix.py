"""Copies between devices as matrices: a row for each source, and a column for each destination."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

from dmabench.reporting.speed import rate_text, rough
from dmabench.reporting.submission import submission_text
from dmabench.reporting.terminal import plain, print_table, verdict_cell
from dmabench.results import Result, Verdict


@dataclass(frozen=True)
class DeviceCopy:
    """The result of a copy from one device to another, or within one."""

    src: int
    dst: int
    peer_access: bool | None  # None within one device
    result: Result


def print_matrices(console: Console, copies: Sequence[DeviceCopy]) -> None:
    devices = sorted({copy.dst for copy in copies})
    for path in dict.fromkeys(copy.result.variant for copy in copies):
        for access in (False, True) if devices[1:] else (False,):
            cells: dict[tuple[int, int], list[Result]] = {}
            for copy in copies:
                if copy.result.variant == path and copy.peer_access in (None, access):
                    cells.setdefault((copy.src, copy.dst), []).append(copy.result)
            title = f", peer access {'on' if access else 'off'}" if devices[1:] else ""
            console.print(
                plain(f"\n{path}{title}: GB/s of the largest pattern, if all passed", "bold")
            )
            rows = (
                [f"from {src}", *(_cell(cells.get((src, dst), [])) for dst in devices)]
                for src in devices
            )
            print_table(console, ("", *(f">to {dst}" for dst in devices)), rows)
            largest = filter(None, map(_largest_timed, cells.values()))
            if ways := sorted(set(map(submission_text, largest)) - {""}):
                console.print(f"submission: {' or '.join(ways)}")


def _largest_timed(results: Sequence[Result]) -> Result | None:
    timed = (result for result in results if result.timing and result.bytes)
    return max(timed, key=lambda result: result.bytes, default=None)


def _cell(results: Sequence[Result]) -> str | Text:
    if failures := [result for result in results if result.failed]:
        return verdict_cell(failures[0])
    if largest := _largest_timed(results):
        return rough(rate_text(largest), largest.partial)
    passed = [result for result in results if result.verdict is Verdict.PASS]
    return verdict_cell((passed or results)[0]) if results else ""
