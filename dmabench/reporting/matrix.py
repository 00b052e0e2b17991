"""Copies between devices as matrices: a row for each source, and a column for each destination."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from dmabench.reporting.speed import rate_text
from dmabench.reporting.terminal import plain, print_table, verdict_cell
from dmabench.results import Result, Verdict
from dmabench.runner.requests import Case


def print_matrices(console: Console, outcomes: Sequence[tuple[Case, Result]]) -> None:
    devices = sorted({case.device or 0 for case, _ in outcomes})
    for path in dict.fromkeys(case.path for case, _ in outcomes):
        for access in (False, True) if devices[1:] else (False,):
            cells: dict[tuple[int | None, int | None], list[Result]] = {}
            for case, result in outcomes:
                if case.path == path and (not case.link or case.link.peer_access == access):
                    src = case.link.src_device if case.link else case.device
                    cells.setdefault((src, case.device), []).append(result)
            title = f", peer access {'on' if access else 'off'}" * bool(devices[1:])
            console.print(
                plain(f"\n{path}{title}: GB/s of the largest pattern, if all passed", "bold")
            )
            rows = (
                [f"from {src}", *(_cell(cells.get((src, dst), [])) for dst in devices)]
                for src in devices
            )
            print_table(console, ("", *(f">to {dst}" for dst in devices)), rows)


def _cell(results: Sequence[Result]) -> str | Text:
    if failures := [result for result in results if result.failed]:
        return verdict_cell(failures[0])
    timed = [result for result in results if result.timing and result.bytes]
    if timed:
        largest = max(timed, key=lambda result: result.bytes)
        return "~" * largest.partial + rate_text(largest)
    passed = [result for result in results if result.verdict is Verdict.PASS]
    return verdict_cell((passed or results)[0]) if results else ""
