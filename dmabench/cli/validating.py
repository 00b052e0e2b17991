"""The commands that validate: check, fuzz and selftest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated

import typer
from rich.console import Console

from dmabench.backends import default_backend
from dmabench.cli import options as opt
from dmabench.cli.outputs import require_writable
from dmabench.cli.run import running
from dmabench.cli.setups import concurrency_checks_of, require_plantable
from dmabench.cli.shared import GateOptions, RunOptions
from dmabench.errors import InputError
from dmabench.faults import Fault
from dmabench.paths import ALL_PATHS, BUILT_IN
from dmabench.patterns.catalogue import catalogue
from dmabench.patterns.selection import FUZZ_COUNT, matching, select, select_random
from dmabench.patterns.sets import ALL, DEFAULT_SET, expanded, random_patterns_of
from dmabench.reporting.terminal import (
    print_table,
    print_verdicts,
    verdict_cell,
)
from dmabench.results import Environment, Report, Result
from dmabench.runner.selftest import can_exist, selftest_cases, try_fault
from dmabench.runner.variants import chosen_paths


def check(
    shared: GateOptions,
    files: opt.Files = None,
    sets: opt.Sets = None,
    ordering: opt.Ordering = False,
    neighbours: opt.Neighbours = False,
    fail_fast: opt.FailFast = False,
    shrink: Annotated[
        bool,
        typer.Option(
            "--shrink",
            help="For each group of failures, save the smallest pattern that still fails beside "
            "the nearest that passes.",
        ),
    ] = False,
    save_to: opt.SaveTo = opt.FAILURES_FOLDER,
) -> None:
    """Check that copies and fills move the right bytes.

    Runs each pattern on each path, and checks both the memory afterwards and the calls that the
    path made. With no FILE or --set, the patterns are those of the built-in catalogue.
    """
    variants = shared.variants()
    paths = [one.path for one in variants]
    patterns = select(files or (), shared.only or (), catalogue, sets or ())
    require_plantable(shared.inject, patterns)
    outputs = shared.outputs(files)
    if shrink:
        require_writable(f"--save-to {save_to}", save_to / "pattern.toml")
    checks = concurrency_checks_of(ordering, neighbours, shared.inject, shared.profiler)
    cases = [
        one.case(pattern, shared.inject, shared.max_calls, concurrency=concurrency)
        for pattern, one, concurrency in product(patterns, variants, checks)
    ]
    report = shared.new_report()

    def print_results(console: Console, results: Sequence[Result]) -> None:
        print_verdicts(console, results)
        if not shrink and any(result.failed and not result.known for result in results):
            console.print("--shrink finds each group's smallest pattern, and saves it as a file")

    def print_last(console: Console) -> None:
        if not files:
            _print_what_did_not_run(
                console, sets or [DEFAULT_SET], paths, shared.backend, shared.inject
            )
        run.print_reductions(console)

    setup = shared.setup()
    if "fused" in paths:
        setup = replace(setup, compile_ahead=tuple(patterns))
    with running(shared, variants, setup, report, outputs, print_results, print_last) as run:
        for case in run.track(cases, len(cases), fail_fast):
            run.add(run.supervisor.run(case))
        if shrink:
            run.shrink(save_to)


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
    every_path = chosen_paths([ALL_PATHS], backend, fault)
    other_paths = [one.path for one in every_path if one.path not in paths]
    # They say nothing about a user's engine.
    if other_paths and any(one in BUILT_IN for one in paths):
        console.print(f"paths not run: {', '.join(other_paths)} (--path {ALL_PATHS} runs them too)")


def fuzz(
    shared: GateOptions,
    seed: opt.Seed = None,
    count: Annotated[
        int, typer.Option(metavar="N", min=1, help="How many patterns to try.")
    ] = FUZZ_COUNT,
    sets: opt.Sets = None,
    ordering: opt.Ordering = False,
    neighbours: opt.Neighbours = False,
    keep_going: Annotated[
        bool,
        typer.Option(
            "--keep-going", help="Do not stop at a failure, and save a file for each group of them."
        ),
    ] = False,
    save_to: opt.SaveTo = opt.FAILURES_FOLDER,
) -> None:
    """Check random patterns until one fails.

    The failure is reduced to a small pattern and saved beside the nearest that passes, and the
    command that repeats it is printed. Here --set chooses the kind of random pattern.
    """
    variants = shared.variants()
    outputs = shared.outputs()
    require_writable(f"--save-to {save_to}", save_to / "pattern.toml")
    seed = opt.seed_or_new(seed)
    patterns, count = select_random(seed, count, shared.only or (), sets or ())
    require_plantable(shared.inject, random_patterns_of(sets or [DEFAULT_SET], seed, FUZZ_COUNT))
    ways = list(
        product(
            variants, concurrency_checks_of(ordering, neighbours, shared.inject, shared.profiler)
        )
    )
    cases = (
        one.case(pattern, shared.inject, shared.max_calls, concurrency=concurrency)
        for pattern in patterns
        for one, concurrency in ways
    )
    report = shared.new_report(seed=seed)
    with running(shared, variants, shared.setup(), report, outputs, print_verdicts) as run:
        for case in run.track(cases, count * len(ways)):
            result = run.add(run.supervisor.run(case))
            if result.failed and not (result.known or result.vendor_fault or keep_going):
                break
        run.shrink(save_to)


@dataclass(frozen=True)
class SelftestOptions(RunOptions):
    """The shared options, as `selftest` means them."""

    path: Annotated[
        list[str] | None,
        typer.Option(
            "--path",
            metavar="PATH",
            help="Where to plant faults. Repeatable. By default all of "
            f"{', '.join(Fault.CRASH.paths)}.",
        ),
    ] = None
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GLOB",
            help=f"Only the faults whose names match. Repeatable. They are {', '.join(Fault)}.",
        ),
    ] = None


def selftest(shared: SelftestOptions) -> None:
    """Plant known bugs, and confirm that each is caught.

    This tests dmabench's own checks on this machine. A pass means that a planted fault got the
    right verdict, on a case that passes without it.
    """
    with_faults = Fault.CRASH.paths
    variants = chosen_paths(shared.path or with_faults, shared.backend, None, usable=with_faults)
    paths = [one.option for one in variants]
    for one in paths:
        if one not in with_faults:
            raise InputError(f"--path {one}: has no faults to plant")
    faults = matching([fault.value for fault in Fault], shared.only or (), "fault")
    backend = shared.backend or default_backend()
    wanted = [
        fault for fault in Fault if fault in faults and can_exist(fault, backend, shared.profiler)
    ]
    if not wanted:
        raise InputError("missing-wait needs a GPU, and phantom-row needs --profiler")
    cases = [case for case in selftest_cases(paths) if case.fault in wanted]
    outputs, report = shared.outputs(), Report(Environment(), no_skips=shared.no_skips)

    def print_catches(console: Console, results: Sequence[Result]) -> None:
        rows = ((one.pattern, one.path, verdict_cell(one), one.reason or "") for one in results)
        print_table(console, ("fault", "path", "selftest", "outcome"), rows)

    with running(shared, variants, shared.setup(), report, outputs, print_catches) as run:
        for case in run.track(cases, len(cases)):
            report.results.append(try_fault(run.supervisor, case))
