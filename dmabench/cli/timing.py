"""The commands about speed: bench, devices and explain."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated

import typer
from rich.console import Console

from dmabench.cli import options as opt
from dmabench.cli import sweeping
from dmabench.cli.run import Run, running
from dmabench.cli.setups import concurrency_checks_of, require_plantable, worker_setup
from dmabench.cli.shared import CaseOptions, GateOptions
from dmabench.errors import InputError
from dmabench.paths import BUILT_IN, DEFAULT_PATHS
from dmabench.patterns.catalogue import workloads
from dmabench.patterns.model import Pattern
from dmabench.patterns.selection import select
from dmabench.patterns.sets import ALL, patterns_of
from dmabench.reporting import explanation
from dmabench.reporting.matrix import DeviceCopy, print_matrices
from dmabench.reporting.speed import print_times
from dmabench.reporting.terminal import open_console, plain
from dmabench.results import Result
from dmabench.runner import links
from dmabench.runner.benchmark import Benchmark
from dmabench.runner.requests import Case, Variant


def _timed_variants(
    shared: CaseOptions, default: Sequence[str] = DEFAULT_PATHS, usable: Collection[str] = BUILT_IN
) -> list[Variant]:
    if concurrency_checks_of(False, False, shared.inject, shared.profiler) != [None]:
        raise InputError(f"--inject {shared.inject}: a timed run cannot show it; check can")
    return shared.variants(default, usable)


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
    variants = _timed_variants(shared, sweeping.PATHS if sweep else DEFAULT_PATHS)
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


@dataclass(frozen=True)
class DevicesOptions(GateOptions):
    """The shared options, as `devices` means them."""

    device: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="Only the copies to and from this device."),
    ] = None
    path: Annotated[
        list[str] | None, opt.paths_option(" and ".join(DEFAULT_PATHS), links.PATHS)
    ] = None


def devices(
    shared: DevicesOptions,
    files: opt.Files = None,
    devices: Annotated[
        str, typer.Option(metavar="LIST", help="The devices to use, such as 0,1; or all.")
    ] = "all",
) -> None:
    """Check and time copies between GPUs.

    Copies between each ordered pair of devices, with peer access off and on, and prints GB/s as
    matrices. With no FILE, the patterns are one large contiguous copy and a few awkward ones.
    """
    variants, device = _timed_variants(shared, usable=links.PATHS), shared.device
    listed = opt.device_list(devices)
    for one in variants:
        if one.path in BUILT_IN and one.path not in links.PATHS:
            raise InputError(
                f"--path {one.path}: cannot go between devices; {', '.join(links.PATHS)} can"
            )
    patterns = select(files or (), shared.only or (), links.link_patterns)
    require_plantable(shared.inject, patterns)
    outputs, report = shared.outputs(files), shared.new_report(timed=True)
    if listed and device is not None and device not in listed:
        raise InputError(f"--device {device}: is not among --devices")
    cases: list[Case] = []

    def print_results(console: Console, results: Sequence[Result]) -> None:
        print_matrices(console, list(map(_device_copy, cases, results)))

    setup = worker_setup(
        device or (listed or [0])[0], shared.profiler, shared.wrap, more_devices=listed
    )
    with running(shared, variants, setup, report, outputs, print_results) as run:
        numbers = listed or report.environment.device_numbers
        for pattern, one in product(patterns, variants):
            case = one.case(pattern, shared.inject, shared.max_calls, timed=True)
            cases += links.link_cases(case, numbers, device)
        for case in run.track(cases, len(cases)):
            run.add(links.run_link(run.supervisor, case))
        if len(numbers) == 1:
            report.results += map(run.known.marked, links.lone_device_skips(variants))


def _device_copy(case: Case, result: Result) -> DeviceCopy:
    dst = case.device or 0
    if case.link:
        return DeviceCopy(case.link.src_device, dst, case.link.peer_access, result)
    return DeviceCopy(dst, dst, None, result)


def explain(files: opt.Files = None, sets: opt.Sets = None, only: opt.Only = None) -> None:
    """Show the calls and kernels that a pattern would take.

    Nothing is run, and no GPU is needed. With no FILE or --set, the patterns are the built-in
    workloads; --only then searches every built-in set.
    """
    console = open_console(stderr=False)
    searched = ["workloads", "paged", ALL] if only else ["workloads"]
    for pattern in select(files or (), only or (), lambda: patterns_of(searched), sets or ()):
        console.print(plain("\n".join(explanation.explain(pattern))))
