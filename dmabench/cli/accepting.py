"""The accept command."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from dmabench.acceptance.steps import (
    DOCTOR,
    LINKS,
    Step,
    deadline_seconds,
    steps_of,
)
from dmabench.acceptance.turns import Claim
from dmabench.analysis.link_limits import Limit, limits_from, limits_text, read_limits
from dmabench.analysis.link_states import degraded_links
from dmabench.analysis.links import largest_cases
from dmabench.backends import default_backend, is_gpu
from dmabench.cli import options as opt
from dmabench.cli.node_folder import NodeFolder
from dmabench.cli.outputs import claim_outputs, write_file
from dmabench.cli.run import Stopped, ignore_signals, progress_bar, stop_on_signals
from dmabench.cli.setups import worker_setup
from dmabench.errors import BackendError, InputError
from dmabench.paths import DEFAULT_PATHS
from dmabench.patterns.files import save
from dmabench.patterns.model import Pattern
from dmabench.patterns.selection import select
from dmabench.ranks import for_this_rank, own_rank
from dmabench.reporting.acceptance import node_text, print_acceptance
from dmabench.reporting.matrix import print_matrices
from dmabench.reporting.terminal import plain
from dmabench.results import Finding, Report, Verdict
from dmabench.results.case import TOO_SLOW
from dmabench.results.fitness import Fitness, step_result
from dmabench.results.link import DEGRADED_LINK, LOST_PEER_ACCESS
from dmabench.runner.requests import Limits

_LEFT_OUT = "--step left it out"
_STEP_NAMES = [DOCTOR, *(step.name for step in steps_of(is_long=True))]


def accept(
    out: Annotated[
        Path,
        typer.Option(metavar="FOLDER", help="Where the JSON, the JUnit XML and the page go."),
    ],
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="Pattern files for the link tests."),
    ] = None,
    backend: opt.Backend = None,
    devices: opt.Devices = "all",
    long: Annotated[
        bool,
        typer.Option("--long", help="Add every set, fuzzing, stream order and the workloads."),
    ] = False,
    step: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help=f"Run only this step, after the doctor: {', '.join(_STEP_NAMES[1:])}. Repeatable.",
        ),
    ] = None,
    limits: opt.LimitsFile = None,
    write_limits: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Write a file for --limits from this node, which you know is good."
        ),
    ] = None,
    allow_vendor_faults: Annotated[
        bool,
        typer.Option(
            "--allow-vendor-faults",
            help="Name the vendor's known faults, but do not fail the node for them.",
        ),
    ] = False,
    timeout: opt.Timeout = Limits.timeout_seconds,
    stall_seconds: opt.StallSeconds = Limits.stall_seconds,
) -> None:
    """Decide whether this node is fit, with all its GPUs.

    Runs the doctor, the catalogue on every path, the link tests, sizes at which engines overflow,
    and a short soak. Under srun or mpirun, start one rank on each node.
    """
    if not (backend := backend or _gpu_backend()):
        raise BackendError("no GPU was found; to accept the host alone, give --backend cpu")
    listed, (steps, left_out) = opt.device_list(devices), _chosen_steps(long, step or ())
    if (files or limits or write_limits) and LINKS not in (one.name for one in steps):
        raise InputError(f"FILE, --limits and --write-limits: are for the step {LINKS}")
    worker_setup(0)  # which refuses a bad variable
    patterns, held_to = select(files, (), list) if files else [], _limits_in(limits)
    folder = NodeFolder(out, backend, allow_vendor_faults)
    write_limits = write_limits and for_this_rank(write_limits)
    names = {"--out": str(folder.result_file), "--write-limits": write_limits}
    console = claim_outputs(names, [*(files or ()), *filter(None, [limits])])

    shared = [f"--backend={backend}", f"--timeout={timeout}", f"--stall-seconds={stall_seconds}"]
    report, status = folder.report, None
    stop_on_signals()
    try:
        folder.begin()
        for_links = _kept_for_the_links(folder.steps, patterns, held_to)
        with progress_bar(1 + len(steps)) as show:
            show(0, DOCTOR)
            numbers = folder.examine(listed, Limits(timeout, stall_seconds))
            claim = Claim(folder.steps.parent, report.environment, numbers) if own_rank() else None
            if claim and not claim.take():
                show(1, "waiting for the rank that tests these devices")
                _take_verdict(report, claim.await_verdict())
                steps, left_out, claim, write_limits = [], [], None, None
            for done, one in enumerate(steps, 1):
                show(done, one.name)
                options = [*shared, *(["--devices", devices] if one.is_for_the_node else [])]
                options += for_links if one.name == LINKS else []
                folder.run(one, numbers, options, deadline_seconds(one, len(numbers), long))
        report.results += (replace(step_result(one), reason=_LEFT_OUT) for one in left_out)
        report.interrupted = False
        if claim:
            claim.leave_verdict(report.fitness())
    except Stopped as stop:
        status = stop.status
    except (BackendError, OSError) as error:
        report.environment = replace(report.environment, error=str(error))
        status = 1 if report.exit_status() == 1 else 2
    ignore_signals()
    try:
        folder.write()
    finally:
        print_matrices(console, report.results)
        print_acceptance(console, report)
    console.print(plain(f"the page is {folder.page}, and each step's output is in {folder.steps}"))
    if write_limits and status is None:
        _write_limits(write_limits, report)
    raise typer.Exit(status or report.exit_status())


def _gpu_backend() -> str | None:
    """Never `cpu`, on which a node that has lost its GPUs, or their driver, would be fit."""
    return backend if is_gpu(backend := default_backend()) else None


def _limits_in(file: Path | None) -> list[Limit]:
    limits = read_limits(file) if file else []
    for limit in limits:
        if limit.path not in (None, *DEFAULT_PATHS):
            paths = " and ".join(DEFAULT_PATHS)
            raise InputError(f"{file}: the limit of {limit} cannot apply; accept times {paths}")
    return limits


def _kept_for_the_links(
    folder: Path, patterns: Sequence[Pattern], limits: Sequence[Limit]
) -> list[str]:
    """Saves the user's input beside the results, and gives the options that name those copies."""
    options = []
    if patterns:
        save(file := folder.resolve() / "links-patterns.toml", patterns)
        options.append(str(file))
    if limits:
        write_file(name := f"{folder}/links-limits.toml", limits_text(limits, "As given.").encode())
        options.append(f"--limits={name}")
    return options


def _chosen_steps(is_long: bool, names: Sequence[str]) -> tuple[list[Step], list[str]]:
    """The steps to run, and the names of those that are left out."""
    steps = steps_of(is_long)
    for name in names:
        if name not in _STEP_NAMES:
            raise InputError(f"--step {name}: must be one of {', '.join(_STEP_NAMES)}")
        if name != DOCTOR and name not in (one.name for one in steps):
            raise InputError(f"--step {name}: needs --long")
    chosen = [one for one in steps if not names or one.name in names]
    return chosen, [one.name for one in steps if one not in chosen]


def _take_verdict(report: Report, verdict: str) -> None:
    """For a rank that stood aside. Its file names no GPU, so that `fleet` counts each one once."""
    reason = f"another rank of this node tested the same devices: {verdict or 'it did not finish'}"
    result = replace(step_result("(another rank)"), verdict=Verdict.PASS, reason=reason)
    if verdict != Fitness.FIT:
        result = result.failing(Finding("unfit", reason, "worker"))
    report.results = [result, *(one for one in report.results if one.failed)]
    report.environment = replace(
        report.environment, device=None, devices=None, uuid=None, bus_id=None, device_index=None
    )


def _write_limits(name: str, report: Report) -> None:
    """The user knows that the node is good, so only its speeds and its wiring may have failed."""
    kinds = {found.kind for one in report.results for found in one.findings}
    has_crashed = any(one.failed and one.verdict is not Verdict.FAIL for one in report.results)
    links = largest_cases(report.results)
    if has_crashed or not links or kinds - {TOO_SLOW, LOST_PEER_ACCESS, DEGRADED_LINK}:
        print(f"dmabench: {name}: not written, since more than speeds failed", file=sys.stderr)
        return
    limits = limits_from(links, set(degraded_links(report.results)))
    heading = f"From {node_text(report)}, on {report.environment.started}, with a margin."
    write_file(name, limits_text(limits, heading).encode())
