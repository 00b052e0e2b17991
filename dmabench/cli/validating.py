"""The commands that validate: check, fuzz and selftest."""

from collections.abc import Sequence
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
from dmabench.paths import ALL_PATHS, BUILT_IN
from dmabench.patterns.catalogue import catalogue
from dmabench.patterns.selection import matching, select, select_random
from dmabench.patterns.sets import ALL, DEFAULT_SET, expanded
from dmabench.reporting.terminal import (
    print_table,
    print_verdicts,
    verdict_cell,
)
from dmabench.results import Environment, Report, Result
from dmabench.runner.requests import DEFAULT_MAX_CHUNKS, Case, Limits
from dmabench.runner.selftest import can_exist, selftest_cases, try_fault

_MAX_SHRUNK_FAILURES = 3


def check(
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
    ordering: opt.Ordering = False,
    neighbours: opt.Neighbours = False,
    inject: opt.Inject = None,
    no_skips: opt.NoSkips = False,
    fail_fast: opt.FailFast = False,
    profiler: opt.Profiler = False,
    wrap: opt.Wrap = None,
    json: opt.Json = None,
    junit: opt.Junit = None,
    shrink: Annotated[
        bool, typer.Option("--shrink", help="Shrink the first failures, and save them.")
    ] = False,
    save_to: opt.SaveTo = opt.FAILURES_FOLDER,
) -> None:
    """Validate patterns; with no file or set, the built-in catalogue."""
    paths = chosen_paths(path, backend, inject)
    patterns = select(files or (), only or (), catalogue, sets or ())
    outputs = Outputs(json, junit, files or ())
    if shrink:
        require_writable(f"--save-to {save_to}", save_to / "pattern.toml")
    max_calls = None if full else max_chunks
    companies = companies_of(ordering, neighbours, inject, profiler)
    cases = [
        Case(pattern, one, inject, max_calls, company=company)
        for pattern, one, company in product(patterns, paths, companies)
    ]
    report = Report(Environment(injected=inject), no_skips=no_skips)

    def print_results(console: Console, results: Sequence[Result]) -> None:
        print_verdicts(console, results)
        if not shrink and any(result.failed for result in results):
            console.print("--shrink finds a smallest failing pattern, and saves it as a file")

    def print_last(console: Console) -> None:
        if not files:
            _print_what_did_not_run(console, sets or [DEFAULT_SET], paths, backend, inject)
        run.print_reductions(console)

    setup, limits = worker_setup(device, profiler, wrap), Limits(timeout, stall_seconds)
    with running(backend, paths, limits, setup, report, outputs, print_results, print_last) as run:
        for case in run.track(cases, len(cases), fail_fast):
            report.results.append(run.supervisor.run(case))
        if shrink:
            failures = [pair for pair in zip(cases, report.results, strict=False) if pair[1].failed]
            for case, failure in failures[:_MAX_SHRUNK_FAILURES]:
                run.reduce(case, failure, save_to)


def _print_what_did_not_run(
    console: Console,
    sets: Sequence[str],
    paths: Sequence[str],
    backend: str | None,
    fault: Fault | None,
) -> None:
    """Names what a wider check would add, so that a pass is not taken for more than it is."""
    if other_sets := [name for name in expanded([ALL]) if name not in expanded(sets)]:
        console.print(f"sets not run: {', '.join(other_sets)} (--set {ALL} runs them too)")
    other_paths = [one for one in chosen_paths([ALL_PATHS], backend, fault) if one not in paths]
    # They say nothing about a user's engine.
    if other_paths and any(one in BUILT_IN for one in paths):
        console.print(f"paths not run: {', '.join(other_paths)} (--path {ALL_PATHS} runs them too)")


def fuzz(
    seed: opt.Seed = None,
    count: Annotated[int, typer.Option(min=1, help="How many patterns to try.")] = opt.FUZZ_COUNT,
    backend: opt.Backend = None,
    device: opt.Device = None,
    path: opt.Paths = None,
    sets: opt.Sets = None,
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
    """Validate random patterns until one fails, then shrink and save it. --set picks their kind."""
    paths = chosen_paths(path, backend, inject)
    outputs = Outputs(json, junit, ())
    require_writable(f"--save-to {save_to}", save_to / "pattern.toml")
    seed = opt.seed_or_new(seed)
    patterns, count = select_random(seed, count, only or (), sets or ())
    ways = list(product(paths, companies_of(ordering, neighbours, inject, profiler)))
    cases = (
        Case(pattern, one, inject, None if full else max_chunks, company=company)
        for pattern in patterns
        for one, company in ways
    )
    report = Report(Environment(seed=seed, injected=inject), no_skips=no_skips)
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
    paths = chosen_paths(path, backend, None, Fault.CRASH.paths, usable=Fault.CRASH.paths)
    for one in paths:
        if one not in Fault.CRASH.paths:
            raise InputError(f"--path {one}: has no faults to plant")
    faults = matching([fault.value for fault in Fault], only or (), "fault")
    backend = backend or default_backend()
    wanted = [fault for fault in Fault if fault in faults and can_exist(fault, backend, profiler)]
    if not wanted:
        raise InputError("missing-wait needs a GPU, and phantom-row needs --profiler")
    cases = [case for case in selftest_cases(paths) if case.fault in wanted]
    outputs, report = Outputs(json, junit, ()), Report(Environment(), no_skips=no_skips)

    def print_catches(console: Console, results: Sequence[Result]) -> None:
        rows = ((one.pattern, one.path, verdict_cell(one), one.reason or "") for one in results)
        print_table(console, ("fault", "path", "selftest", "outcome"), rows)

    setup = worker_setup(device, profiler, wrap)
    with running(
        backend, paths, Limits(timeout, stall_seconds), setup, report, outputs, print_catches
    ) as run:
        for case in run.track(cases, len(cases)):
            report.results.append(try_fault(run.supervisor, case))
