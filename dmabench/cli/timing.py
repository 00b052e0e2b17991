"""The commands about speed: bench, devices and explain."""

from collections.abc import Collection, Sequence
from itertools import product
from typing import Annotated

import typer
from rich.console import Console

from dmabench.cli import options as opt
from dmabench.cli.outputs import Outputs
from dmabench.cli.run import chosen_paths, running
from dmabench.cli.setups import companies_of, worker_setup
from dmabench.errors import InputError
from dmabench.faults import Fault
from dmabench.paths import BUILT_IN, DEFAULT_PATHS
from dmabench.patterns.catalogue import chunk_sweep, workloads
from dmabench.patterns.selection import select
from dmabench.patterns.sets import ALL, patterns_of
from dmabench.reporting import explanation
from dmabench.reporting.matrix import DeviceCopy, print_matrices
from dmabench.reporting.speed import print_times
from dmabench.reporting.terminal import open_console, plain
from dmabench.results import Environment, Report, Result
from dmabench.runner import links
from dmabench.runner.benchmark import Benchmark
from dmabench.runner.requests import DEFAULT_MAX_CHUNKS, Case, Limits

_SWEEP_PATHS = ("naive", "pitched", "fused")


def _timed_paths(
    given: Sequence[str] | None,
    backend: str | None,
    fault: Fault | None,
    profiler: bool,
    default: Sequence[str] = DEFAULT_PATHS,
    usable: Collection[str] = BUILT_IN,
) -> list[str]:
    if companies_of(False, False, fault, profiler) != [None]:
        raise InputError(f"--inject {fault}: a timed run cannot show it; check can")
    return chosen_paths(given, backend, fault, default, usable)


def bench(
    files: opt.Files = None,
    backend: opt.Backend = None,
    device: opt.Device = None,
    path: opt.Paths = None,
    sets: opt.Sets = None,
    only: opt.Only = None,
    timeout: opt.Timeout = Limits.timeout_seconds,
    stall_seconds: opt.StallSeconds = Limits.stall_seconds,
    max_chunks: opt.MaxChunks = DEFAULT_MAX_CHUNKS,
    full: opt.Full = False,
    inject: opt.Inject = None,
    no_skips: opt.NoSkips = False,
    fail_fast: opt.FailFast = False,
    profiler: opt.Profiler = False,
    wrap: opt.Wrap = None,
    json: opt.Json = None,
    junit: opt.Junit = None,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Vary the chunk size at a fixed payload.")
    ] = False,
    rounds: Annotated[
        int,
        typer.Option(min=1, max=1000, help="Run it all this often, each time in a new process."),
    ] = 1,
) -> None:
    """Validate patterns, then time them; with no file or set, the reference workloads that fit."""
    if sweep and (files or sets):
        raise InputError("--sweep makes its own patterns, so it takes no file or set")
    paths = _timed_paths(path, backend, inject, profiler, _SWEEP_PATHS if sweep else DEFAULT_PATHS)
    patterns = select(files or (), only or (), chunk_sweep if sweep else workloads, sets or ())
    outputs = Outputs(json, junit, files or ())
    max_calls = None if full else max_chunks
    cases = [
        Case(pattern, one, inject, max_calls, timed=True) for pattern in patterns for one in paths
    ]
    report = Report(Environment(injected=inject), timed=True, no_skips=no_skips)

    def print_results(console: Console, results: Sequence[Result]) -> None:
        print_times(console, results, sweep)

    setup, limits = worker_setup(device, profiler, wrap), Limits(timeout, stall_seconds)
    with running(backend, paths, limits, setup, report, outputs, print_results) as run:
        benchmark = Benchmark(run.supervisor)
        for number, case in enumerate(run.track(cases * rounds, len(cases) * rounds, fail_fast)):
            if number and number % len(cases) == 0:
                benchmark.begin_round()
            benchmark.run(case)
            report.results = benchmark.results()


def devices(
    files: opt.Files = None,
    devices: Annotated[
        str, typer.Option(metavar="LIST", help="Their numbers, such as 0,1; or all.")
    ] = "all",
    device: Annotated[
        int | None, typer.Option(min=0, help="Just the copies to and from this one.")
    ] = None,
    backend: opt.Backend = None,
    path: opt.Paths = None,
    only: opt.Only = None,
    timeout: opt.Timeout = Limits.timeout_seconds,
    stall_seconds: opt.StallSeconds = Limits.stall_seconds,
    max_chunks: opt.MaxChunks = DEFAULT_MAX_CHUNKS,
    full: opt.Full = False,
    inject: opt.Inject = None,
    no_skips: opt.NoSkips = False,
    profiler: opt.Profiler = False,
    wrap: opt.Wrap = None,
    json: opt.Json = None,
    junit: opt.Junit = None,
) -> None:
    """Validate and time copies between devices, with peer access off and on, as a matrix."""
    paths = _timed_paths(path, backend, inject, profiler, usable=links.PATHS)
    listed = opt.device_list(devices)
    for one in paths:
        if one in BUILT_IN and one not in links.PATHS:
            raise InputError(
                f"--path {one}: cannot go between devices; {', '.join(links.PATHS)} can"
            )
    patterns = select(files or (), only or (), links.link_patterns)
    outputs = Outputs(json, junit, files or ())
    report = Report(Environment(injected=inject), timed=True, no_skips=no_skips)
    if listed and device is not None and device not in listed:
        raise InputError(f"--device {device}: is not among --devices")
    cases: list[Case] = []

    def print_results(console: Console, results: Sequence[Result]) -> None:
        print_matrices(console, list(map(_device_copy, cases, results)))

    setup = worker_setup(device or (listed or [0])[0], profiler, wrap, more_devices=listed)
    limits = Limits(timeout, stall_seconds)
    with running(backend, paths, limits, setup, report, outputs, print_results) as run:
        numbers = listed or report.environment.device_numbers
        for pattern, one in product(patterns, paths):
            case = Case(pattern, one, inject, None if full else max_chunks, timed=True)
            cases += links.link_cases(case, numbers, device)
        for case in run.track(cases, len(cases)):
            report.results.append(links.run_link(run.supervisor, case))
        if len(numbers) == 1:
            report.results += links.lone_device_skips(paths)


def _device_copy(case: Case, result: Result) -> DeviceCopy:
    dst = case.device or 0
    if case.link:
        return DeviceCopy(case.link.src_device, dst, case.link.peer_access, result)
    return DeviceCopy(dst, dst, None, result)


def explain(files: opt.Files = None, sets: opt.Sets = None, only: opt.Only = None) -> None:
    """Show what each path would do; with no file or set, for the workloads. It needs no GPU."""
    console = open_console(stderr=False)
    searched = ["workloads", ALL] if only else ["workloads"]
    for pattern in select(files or (), only or (), lambda: patterns_of(searched), sets or ()):
        console.print(plain("\n".join(explanation.explain(pattern))))
