"""The commands that validate: check, fuzz and selftest."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import product
from typing import Annotated

import typer
from rich.console import Console

from dmabench.backends import default_backend
from dmabench.cli import options as opt
from dmabench.cli.outputs import Outputs, require_writable
from dmabench.cli.run import chosen_paths, running
from dmabench.cli.setups import companies_of, worker_setup
from dmabench.errors import InputError
from dmabench.faults import Fault
from dmabench.patterns.catalogue import catalogue
from dmabench.patterns.model import Pattern
from dmabench.patterns.randomised import random_pattern
from dmabench.patterns.selection import matching, select
from dmabench.reporting.terminal import (
    print_table,
    print_verdicts,
    verdict_cell,
)
from dmabench.results import Report, Result
from dmabench.runner.requests import DEFAULT_MAX_CHUNKS, Case, Limits
from dmabench.runner.selftest import can_exist, selftest_cases, try_fault

_MAX_SHRUNK_FAILURES = 3


def check(
    files: opt.Files = None,
    backend: opt.Backend = None,
    device: opt.Device = None,
    path: opt.Paths = None,
    only: opt.Only = None,
    timeout: opt.Timeout = Limits.timeout_seconds,
    stall_seconds: opt.StallSeconds = Limits.stall_seconds,
    max_chunks: opt.MaxChunks = DEFAULT_MAX_CHUNKS,
    full: opt.Full = False,
    ordering: opt.Ordering = False,
    neighbours: opt.Neighbours = False,
    inject: opt.Inject = None,
    no_skips: opt.NoSkips = False,
    profiler: opt.Profiler = False,
    wrap: opt.Wrap = None,
    json: opt.Json = None,
    junit: opt.Junit = None,
    shrink: Annotated[
        bool, typer.Option("--shrink", help="Shrink the first failures, and save them.")
    ] = False,
    save_to: opt.SaveTo = opt.FAILURES_FOLDER,
) -> None:
    """Validate patterns; with no file, the built-in catalogue."""
    paths = chosen_paths(path, inject)
    patterns = select(files or (), only or (), catalogue)
    outputs = Outputs(json, junit, files or ())
    if shrink:
        require_writable(f"--save-to {save_to}", save_to / "pattern.toml")
    max_calls = None if full else max_chunks
    companies = companies_of(ordering, neighbours, inject, profiler)
    cases = [
        Case(pattern, one, inject, max_calls, company=company)
        for pattern, one, company in product(patterns, paths, companies)
    ]
    report = Report({"injected": inject} if inject else {}, no_skips=no_skips)

    def print_results(console: Console, results: Sequence[Result]) -> None:
        print_verdicts(console, results)
        if not shrink and any(result.failed for result in results):
            console.print("--shrink finds a smallest failing pattern, and saves it as a file")

    setup = worker_setup(device, profiler, wrap)
    with running(
        backend, paths, Limits(timeout, stall_seconds), setup, report, outputs, print_results
    ) as run:
        for case in run.track(cases, len(cases)):
            report.results.append(run.supervisor.run(case))
        failures = [pair for pair in zip(cases, report.results, strict=True) if pair[1].failed]
        for case, failure in failures[: _MAX_SHRUNK_FAILURES * shrink]:
            run.reduce(case, failure, save_to)


def fuzz(
    seed: opt.Seed = None,
    count: Annotated[int, typer.Option(min=1, help="How many patterns to try.")] = 500,
    backend: opt.Backend = None,
    device: opt.Device = None,
    path: opt.Paths = None,
    only: opt.Only = None,
    timeout: opt.Timeout = Limits.timeout_seconds,
    stall_seconds: opt.StallSeconds = Limits.stall_seconds,
    max_chunks: opt.MaxChunks = DEFAULT_MAX_CHUNKS,
    full: opt.Full = False,
    ordering: opt.Ordering = False,
    neighbours: opt.Neighbours = False,
    inject: opt.Inject = None,
    no_skips: opt.NoSkips = False,
    profiler: opt.Profiler = False,
    wrap: opt.Wrap = None,
    json: opt.Json = None,
    junit: opt.Junit = None,
    save_to: opt.SaveTo = opt.FAILURES_FOLDER,
) -> None:
    """Validate random patterns until one fails, then shrink it and save it."""
    paths = chosen_paths(path, inject)
    outputs = Outputs(json, junit, ())
    require_writable(f"--save-to {save_to}", save_to / "pattern.toml")
    seed = opt.seed_or_new(seed)
    patterns: Iterable[Pattern] = (random_pattern(seed, number) for number in range(count))
    if only:
        patterns = select((), only, partial(list, patterns))
        count = len(patterns)
    ways = list(product(paths, companies_of(ordering, neighbours, inject, profiler)))
    cases = (
        Case(pattern, one, inject, None if full else max_chunks, company=company)
        for pattern in patterns
        for one, company in ways
    )
    report = Report({"seed": seed} | ({"injected": inject} if inject else {}), no_skips=no_skips)
    setup = worker_setup(device, profiler, wrap)
    with running(
        backend, paths, Limits(timeout, stall_seconds), setup, report, outputs, print_verdicts
    ) as run:
        for case in run.track(cases, count * len(ways)):
            report.results.append(result := run.supervisor.run(case))
            if result.failed:
                run.reduce(case, result, save_to)
                break


def selftest(
    backend: opt.Backend = None,
    device: opt.Device = None,
    path: opt.Paths = None,
    only: opt.Only = None,
    timeout: opt.Timeout = Limits.timeout_seconds,
    stall_seconds: opt.StallSeconds = Limits.stall_seconds,
    no_skips: opt.NoSkips = False,
    profiler: opt.Profiler = False,
    wrap: opt.Wrap = None,
    json: opt.Json = None,
    junit: opt.Junit = None,
) -> None:
    """Plant every known fault, and confirm that each is caught. --only picks faults by name."""
    paths = chosen_paths(path, None, Fault.CRASH.paths)
    for one in paths:
        if one not in Fault.CRASH.paths:
            raise InputError(f"--path {one}: has no faults to plant")
    faults = matching([fault.value for fault in Fault], only or (), "fault")
    backend = backend or default_backend()
    wanted = [fault for fault in Fault if fault in faults and can_exist(fault, backend, profiler)]
    if not wanted:
        raise InputError("missing-wait needs a GPU, and phantom-row needs --profiler")
    cases = [case for case in selftest_cases(paths) if case.fault in wanted]
    outputs, report = Outputs(json, junit, ()), Report({}, no_skips=no_skips)

    def print_catches(console: Console, results: Sequence[Result]) -> None:
        rows = ((one.pattern, one.path, verdict_cell(one), one.reason or "") for one in results)
        print_table(console, ("fault", "path", "selftest", "outcome"), rows)

    setup = worker_setup(device, profiler, wrap)
    with running(
        backend, paths, Limits(timeout, stall_seconds), setup, report, outputs, print_catches
    ) as run:
        for case in run.track(cases, len(cases)):
            report.results.append(try_fault(run.supervisor, case))
