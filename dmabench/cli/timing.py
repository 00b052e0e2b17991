"""The commands about speed: bench and explain."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import Annotated

import typer
from rich.console import Console

from dmabench.cli import options as opt
from dmabench.cli import sweeping
from dmabench.cli.run import Run, running
from dmabench.cli.setups import require_plantable
from dmabench.cli.shared import GateOptions
from dmabench.paths import DEFAULT_PATHS
from dmabench.patterns.catalogue import workloads
from dmabench.patterns.model import Pattern
from dmabench.patterns.selection import select
from dmabench.patterns.sets import ALL, patterns_of
from dmabench.reporting import explanation
from dmabench.reporting.speed import print_times
from dmabench.reporting.terminal import open_console, plain
from dmabench.results import Result
from dmabench.runner.benchmark import Benchmark
from dmabench.runner.requests import Case


def bench(
    shared: GateOptions,
    files: opt.Files = None,
    sets: opt.Sets = None,
    fail_fast: opt.FailFast = False,
    sweep: Annotated[
        bool,
        typer.Option(
            "--sweep",
            help="Time each pattern in chunks of many sizes, and find where one path overtakes "
            "another or has a cliff. With no FILE or --set, it is a copy of 64 MiB. The default "
            f"paths are then {', '.join(sweeping.PATHS)}.",
        ),
    ] = False,
    beside: Annotated[
        bool,
        typer.Option(
            "--beside",
            help="Also run each case beside a compute load and a memory-bound one, and show how "
            "much each side slows down.",
        ),
    ] = False,
    rounds: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=1,
            max=1000,
            help="Run everything N times, each in a new process, to measure the noise between "
            "runs.",
        ),
    ] = 1,
) -> None:
    """Check patterns, then time them.

    With no FILE or --set, the patterns are the built-in workloads that fit in memory. Each time is
    shown beside its ceiling, which is a contiguous copy or memset of as many bytes. The column
    `submission` says whether a time includes the host's work of issuing the calls, and the last
    column marks each pattern's best path.
    """
    variants = shared.timed_variants(sweeping.PATHS if sweep else DEFAULT_PATHS)
    files, only, sets = files or [], shared.only or [], sets or []
    sweeps = sweeping.Sweeps(files, only, sets) if sweep else None
    patterns = sweeps.coarse if sweeps else select(files, only, workloads, sets)
    require_plantable(shared.inject, patterns)
    outputs, report = shared.outputs(files), shared.new_report(timed=True)

    def cases_of(patterns: Iterable[Pattern]) -> list[Case]:
        return [
            variant.case(pattern, shared.inject, shared.max_calls, timed=True, beside=beside)
            for pattern, variant in product(patterns, variants)
        ]

    def print_results(console: Console, results: Sequence[Result]) -> None:
        print_times(console, results, sweep)

    with running(shared, variants, shared.setup(), report, outputs, print_results) as run:
        benchmark, cases = Benchmark(run.supervisor), cases_of(patterns)
        _time(run, benchmark, cases, fail_fast)
        while sweeps and not run.cases_left and (more := sweeps.narrowing(report.results)):
            narrowing = [replace(case, narrowing=True) for case in cases_of(more)]
            _time(run, benchmark, narrowing, fail_fast)
            cases += narrowing
        for _ in range(1, rounds):
            if not run.cases_left:
                benchmark.begin_round()
            _time(run, benchmark, cases, fail_fast)


def _time(run: Run, benchmark: Benchmark, cases: Sequence[Case], fail_fast: bool) -> None:
    for case in run.track(cases, len(cases), fail_fast):
        benchmark.run(case)
        run.report.results = list(map(run.known.marked, benchmark.results()))


def explain(files: opt.Files = None, sets: opt.Sets = None, only: opt.Only = None) -> None:
    """Show the calls and kernels that a pattern would take.

    Nothing is run, and no GPU is needed. With no FILE or --set, the patterns are the built-in
    workloads; --only then searches every built-in set.
    """
    console = open_console(stderr=False)
    searched = ["workloads", "paged", ALL] if only else ["workloads"]
    for pattern in select(files or (), only or (), lambda: patterns_of(searched), sets or ()):
        console.print(plain("\n".join(explanation.explain(pattern))))
