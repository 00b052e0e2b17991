"""The devices command, which runs the link tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from dmabench.analysis.link_limits import Limit, read_limits
from dmabench.analysis.link_states import link_states
from dmabench.analysis.links import judged
from dmabench.backends import is_gpu
from dmabench.cli import options as opt
from dmabench.cli.run import Run, running
from dmabench.cli.setups import require_plantable, worker_setup
from dmabench.cli.shared import GateOptions
from dmabench.diagnostics.connections import Connections
from dmabench.errors import InputError
from dmabench.paths import BUILT_IN, DEFAULT_PATHS
from dmabench.patterns.model import Pattern, payload_bytes
from dmabench.patterns.selection import select
from dmabench.reporting.matrix import print_matrices
from dmabench.reporting.terminal import plain
from dmabench.results import Result
from dmabench.runner import links
from dmabench.runner.links import Transfers
from dmabench.runner.requests import Variant
from dmabench.units import counted

_Tests = tuple[Pattern, list[Transfers], bool]  # and whether they are timed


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
    devices: opt.Devices = "all",
    every_link: Annotated[
        bool,
        typer.Option(
            "--links",
            help="Run every link test: to and from the host, pushed and pulled, both ways at once, "
            "all devices at once, and latency. A link that is slow, lost or degraded fails.",
        ),
    ] = False,
    limits: opt.LimitsFile = None,
) -> None:
    """Check and time copies between GPUs, and with --links to and from the host.

    Copies between each ordered pair of devices, with peer access off and on, and prints GB/s as
    matrices. With no FILE, the patterns are one large contiguous copy and a few awkward ones.
    """
    variants, device = shared.timed_variants(usable=links.PATHS), shared.device
    listed = opt.device_list(devices)
    for one in variants:
        if one.path in BUILT_IN and one.path not in links.PATHS:
            raise InputError(
                f"--path {one.path}: cannot go between devices; {', '.join(links.PATHS)} can"
            )
    if listed and device is not None and device not in listed:
        raise InputError(f"--device {device}: is not among --devices")
    if every_link and device is not None:
        raise InputError("--links compares devices with each other: choose them with --devices")
    if limits and not every_link:
        raise InputError("--limits: needs --links")
    given = read_limits(limits) if limits else []
    patterns = select(files or (), shared.only or (), links.link_patterns)
    require_plantable(shared.inject, patterns)
    inputs: list[Path] = [*(files or ()), *filter(None, [limits])]
    outputs, report = shared.outputs(inputs), shared.new_report(timed=True)

    setup = worker_setup(
        device or (listed or [0])[0], shared.profiler, shared.wrap, more_devices=listed
    )
    with running(shared, variants, setup, report, outputs, print_matrices) as run:
        numbers = listed or report.environment.device_numbers
        held_to = _limits_that_apply(given, variants, listed, run, outputs.console)
        if every_link:
            tests = list(_every_test(patterns, numbers, are_users=bool(files)))
        else:
            tests = list(_pair_tests(patterns, numbers, device))
        groups = [
            links.cases_of(
                one.case(pattern, shared.inject, shared.max_calls, timed=is_timed),
                transfers,
                onto_each_link=every_link,
            )
            for pattern, of_pattern, is_timed in tests
            for one, transfers in product(variants, of_pattern)
        ]
        results: list[Result] = []
        has_gpu = is_gpu(report.environment.backend)
        for place, _ in enumerate(run.track((cases[0] for cases in groups), len(groups))):
            results += (new := links.run_link_test(run.supervisor, groups[place], has_gpu))
            report.results += map(run.known.marked, new)
        if every_link:
            report.results = list(map(run.known.marked, _judged(run, results, numbers, held_to)))
        if len(numbers) == 1:
            report.results += map(run.known.marked, links.lone_device_skips(variants))


def _limits_that_apply(
    limits: Sequence[Limit],
    variants: Sequence[Variant],
    listed: Sequence[int] | None,
    run: Run,
    console: Console,
) -> list[Limit]:
    """Less those of a path or a device that the user left out. One that is missing must fail."""
    paths = [None, *(one.name for one in variants)]
    is_whole_node = not listed or set(listed) == set(run.report.environment.device_numbers)
    kept: list[Limit] = []
    dropped: list[Limit] = []
    for limit in limits:
        applies = limit.path in paths and (is_whole_node or limit.is_within(listed or ()))
        (kept if applies else dropped).append(limit)
    if dropped:
        some = f"{counted(len(dropped), 'limit')}, such as that of {dropped[0]}"
        console.print(plain(f"warning: other paths or devices are needed for {some}", "yellow"))
    return kept


def _pair_tests(
    patterns: Sequence[Pattern], numbers: Sequence[int], involving: int | None
) -> Iterator[_Tests]:
    tests: list[Transfers] = [
        (link,)
        for (link,) in links.pair_tests(numbers)
        if involving in (None, link.source, link.destination)
    ]
    return ((pattern, tests, True) for pattern in patterns)


def _every_test(
    patterns: Sequence[Pattern], numbers: Sequence[int], are_users: bool
) -> Iterator[_Tests]:
    """Of the built-in patterns, only the largest lasts long enough to be timed, or to overlap."""
    largest = max(patterns, key=payload_bytes)
    for pattern in patterns:
        is_timed = are_users or pattern is largest
        joint = links.joint_tests(numbers) if is_timed else ()
        yield pattern, [*links.one_way_tests(numbers), *joint], is_timed
    yield links.SMALL, list(links.latency_tests(numbers)), True


def _judged(
    run: Run, results: Sequence[Result], numbers: Sequence[int], limits: Sequence[Limit]
) -> list[Result]:
    facts = run.report.environment
    gpus = facts.devices or []
    before = {number: gpus[number] for number in numbers} if gpus else {}
    after = {k: Connections(str(facts.backend), gpu).read() for k, gpu in before.items()}
    return [*judged(results, gpus, limits), *link_states(before, after, results, limits)]
