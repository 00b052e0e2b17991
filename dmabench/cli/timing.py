"""The commands about speed: bench and explain."""

from collections.abc import Sequence
from typing import Annotated

import typer
from rich.console import Console

from dmabench.cli import options as opt
from dmabench.cli.outputs import Outputs
from dmabench.cli.run import chosen_paths, running
from dmabench.errors import InputError
from dmabench.paths import DEFAULT_PATHS
from dmabench.patterns.catalogue import catalogue, chunk_sweep, workloads
from dmabench.patterns.selection import select
from dmabench.reporting import explanation
from dmabench.reporting.speed import crossovers, print_times
from dmabench.reporting.terminal import open_console, plain
from dmabench.results import Report, Result
from dmabench.runner.benchmark import Benchmark
from dmabench.runner.requests import DEFAULT_MAX_CHUNKS, Case, Limits

_SWEEP_PATHS = ("naive", "pitched", "fused")


def bench(
    files: opt.Files = None,
    backend: opt.Backend = None,
    path: opt.Paths = None,
    only: opt.Only = None,
    timeout: opt.Timeout = Limits.timeout_seconds,
    stall_seconds: opt.StallSeconds = Limits.stall_seconds,
    max_chunks: opt.MaxChunks = DEFAULT_MAX_CHUNKS,
    full: opt.Full = False,
    inject: opt.Inject = None,
    no_skips: opt.NoSkips = False,
    json: opt.Json = None,
    junit: opt.Junit = None,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Vary the chunk size at a fixed payload.")
    ] = False,
) -> None:
    """Validate patterns, then time them; with no file, the reference workloads that fit."""
    if sweep and files:
        raise InputError("--sweep makes its own patterns, so it takes no file")
    paths = chosen_paths(path, inject, _SWEEP_PATHS if sweep else DEFAULT_PATHS)
    patterns = select(files or (), only or (), chunk_sweep if sweep else workloads)
    outputs = Outputs(json, junit, files or ())
    max_calls = None if full else max_chunks
    cases = [
        Case(pattern, one, inject, max_calls, timed=True) for pattern in patterns for one in paths
    ]
    report = Report({"injected": inject} if inject else {}, timed=True, no_skips=no_skips)

    def print_results(console: Console, results: Sequence[Result]) -> None:
        print_times(console, results)
        for line in crossovers(results) if sweep else ():
            console.print(plain(line))

    with running(
        backend, paths, Limits(timeout, stall_seconds), report, outputs, print_results
    ) as run:
        benchmark = Benchmark(run.supervisor)
        for case in run.track(cases, len(cases)):
            report.results += benchmark.run(case)


def explain(files: opt.Files = None, only: opt.Only = None) -> None:
    """Show what each path would do; with no file, for the built-in patterns. It needs no GPU."""
    console = open_console(stderr=False)
    for pattern in select(files or (), only or (), lambda: workloads() + catalogue() * bool(only)):
        console.print(plain("\n".join(explanation.explain(pattern))))
