"""The trace command."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from dmabench.analysis.causes import groups_of
from dmabench.cli import options as opt
from dmabench.cli.outputs import Outputs
from dmabench.errors import InputError
from dmabench.patterns.selection import select
from dmabench.reporting.terminal import (
    plain,
    print_outcome,
    print_verdicts,
)
from dmabench.results import Environment, Report
from dmabench.units import counted
from dmabench.verify.cells import COLUMNS
from dmabench.verify.trace import judge_trace
from dmabench.verify.trace_files import TraceFile


def trace(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="A pattern file. If it has several patterns, choose one with --only.",
        ),
    ],
    trace: Annotated[
        str,
        typer.Argument(
            metavar="LOG", help="The engine's log, as CSV or JSON Lines; - is standard input."
        ),
    ],
    only: opt.Only = None,
    backend: Annotated[str | None, typer.Option("--backend", hidden=True)] = None,
    device: Annotated[int | None, typer.Option("--device", hidden=True)] = None,
    no_skips: Annotated[bool, typer.Option("--no-skips", hidden=True)] = False,
    json: opt.Json = None,
    csv: opt.Csv = None,
    junit: opt.Junit = None,
) -> None:
    """Check an engine's log of calls against a pattern.

    The log has a row for each copy or memset that the engine issued. Together they must write
    every byte of the pattern once, from the right place. No GPU is needed.
    """
    patterns = select([file], only or (), list)
    if len(patterns) > 1:
        raise InputError(
            f"{file}: a trace is of one pattern, not {len(patterns)}; choose it with --only"
        )
    path = None if trace == "-" else Path(trace)
    outputs, log = Outputs(json, junit, (file, path or Path("/dev/stdin")), csv), TraceFile(path)
    result = judge_trace(patterns[0], log)
    report = Report(Environment(backend="none", device="none"), results=[result])
    report.groups = groups_of(report.results)
    try:
        outputs.write(report)
    finally:
        _print_what_was_read(outputs.console, log, result.rows)
        print_verdicts(outputs.console, report.results)
        print_outcome(outputs.console, report)
    raise typer.Exit(report.exit_status())


def _print_what_was_read(console: Console, log: TraceFile, rows: int) -> None:
    """Names the columns, because a misspelt one would otherwise lose its check unnoticed."""
    read = [name for name in COLUMNS if name in log.columns]
    console.print(plain(f"backend none: {counted(rows, 'row')} with {', '.join(read)}", "bold"))
    if log.title_lines:
        console.print(f"passed over {counted(log.title_lines, 'line')} of title")
    if ignored := sorted(filter(None, log.ignored)):
        console.print(plain(f"ignored columns: {', '.join(ignored)}"))
