"""The trace command."""

from pathlib import Path
from typing import Annotated

import typer

from dmabench.cli import options as opt
from dmabench.cli.outputs import Outputs
from dmabench.errors import InputError
from dmabench.patterns.selection import select
from dmabench.reporting.terminal import (
    plain,
    print_outcome,
    print_verdicts,
)
from dmabench.results import Report
from dmabench.units import counted
from dmabench.verify.cells import COLUMNS
from dmabench.verify.trace import judge_trace
from dmabench.verify.trace_files import TraceFile


def trace(
    file: Annotated[Path, typer.Argument(help="A pattern file.")],
    trace: Annotated[Path, typer.Argument(help="The engine's log, as CSV or JSON Lines.")],
    only: opt.Only = None,
    backend: Annotated[str | None, typer.Option("--backend", hidden=True)] = None,
    device: Annotated[int | None, typer.Option("--device", hidden=True)] = None,
    no_skips: Annotated[bool, typer.Option("--no-skips", hidden=True)] = False,
    json: opt.Json = None,
    junit: opt.Junit = None,
) -> None:
    """Judge an engine's log against one pattern. It needs no GPU."""
    patterns = select([file], only or (), list)
    if len(patterns) > 1:
        raise InputError(
            f"{file}: a trace is of one pattern, not {len(patterns)}; choose it with --only"
        )
    outputs, log = Outputs(json, junit, (file, trace)), TraceFile(trace)
    result = judge_trace(patterns[0], log)
    report = Report({"backend": "none", "device": "none"}, results=[result])
    outputs.write(report)

    # A misspelt column would otherwise lose its check unnoticed.
    console, read = outputs.console, [name for name in COLUMNS if name in log.columns]
    console.print(plain(f"backend none: {result.rows:,} rows with {', '.join(read)}", "bold"))
    if log.title_lines:
        console.print(f"passed over {counted(log.title_lines, 'line')} of title")
    if ignored := sorted(filter(None, log.ignored)):
        console.print(plain(f"ignored columns: {', '.join(ignored)}"))
    if "total_bytes" not in log.columns:
        console.print("there is no total_bytes column, so no counter was checked")
    print_verdicts(console, report.results)
    print_outcome(console, report)
    raise typer.Exit(report.exit_status())
