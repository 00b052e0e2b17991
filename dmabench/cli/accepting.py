"""The accept command."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from dmabench.acceptance.outcomes import outcome_of
from dmabench.acceptance.processes import run_jobs
from dmabench.acceptance.steps import (
    DOCTOR,
    LINKS,
    LONG_DEADLINE_SECONDS,
    SHORT_DEADLINE_SECONDS,
    Step,
    batches_of,
    steps_of,
)
from dmabench.acceptance.turns import Claim
from dmabench.analysis.link_limits import limits_from, limits_text, read_limits
from dmabench.analysis.links import LOST_PEER_ACCESS, largest_cases
from dmabench.backends import default_backend
from dmabench.cli import options as opt
from dmabench.cli.node_folder import NodeFolder
from dmabench.cli.outputs import claim_outputs, write_file
from dmabench.cli.run import Stopped, ignore_signals, progress_bar, stop_on_signals
from dmabench.cli.setups import worker_setup
from dmabench.errors import BackendError, InputError
from dmabench.patterns.selection import select
from dmabench.ranks import for_this_rank, own_rank
from dmabench.reporting.acceptance import node_text, print_acceptance
from dmabench.reporting.matrix import print_matrices
from dmabench.reporting.terminal import plain
from dmabench.results import Finding, Report, Result, Verdict
from dmabench.results.case import TOO_SLOW
from dmabench.results.fitness import STEP_PATH, Fitness, step_name, step_result
from dmabench.runner.requests import Limits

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
    timeout: opt.Timeout = Limits.timeout_seconds,
    stall_seconds: opt.StallSeconds = Limits.stall_seconds,
) -> None:
    """Decide whether this node is fit, with all its GPUs.

    Runs the doctor, the catalogue on every path, the link tests, sizes at which engines overflow,
    and a short soak. Under srun or mpirun, start one rank on each node.
    """
    backend, listed = backend or default_backend(), opt.device_list(devices)
    steps, left_out = _chosen_steps(long, step or ())
    if (files or limits or write_limits) and LINKS not in (one.name for one in steps):
        raise InputError(f"FILE, --limits and --write-limits: are for the step {LINKS}")
    # The steps read these again. A mistake in them must show now, and not in some minutes.
    worker_setup(0)
    if files:
        select(files, (), list)
    if limits:
        read_limits(limits)
    folder = NodeFolder(out, backend)
    write_limits = write_limits and for_this_rank(write_limits)
    names = {"--out": str(folder.result_file), "--write-limits": write_limits}
    console = claim_outputs(names, [*(files or ()), *filter(None, [limits])])

    shared = [
        "--backend",
        backend,
        "--timeout",
        str(timeout),
        "--stall-seconds",
        str(stall_seconds),
    ]
    for_links = [str(file.resolve()) for file in files or ()]
    for_links += ["--limits", str(limits.resolve())] if limits else []
    report, status = folder.report, None
    stop_on_signals()
    try:
        folder.begin()
        with progress_bar(1 + len(steps)) as show:
            show(0, DOCTOR)
            numbers = folder.examine(listed, Limits(timeout, stall_seconds))
            claim = Claim(folder.steps.parent, report.environment) if own_rank() else None
            if claim and not claim.take():
                show(1, "waiting for the rank that tests these devices")
                _take_verdict(report, claim.await_verdict())
                steps, left_out, claim, write_limits = [], [], None, None
            for done, one in enumerate(steps, 1):
                show(done, one.name)
                options = [*shared, *(["--devices", devices] if one.is_for_the_node else [])]
                options += for_links if one.name == LINKS else []
                _run_step(folder, one, numbers, options, long)
        report.results += (
            replace(step_result(name), reason="--step left it out") for name in left_out
        )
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


def _run_step(
    folder: NodeFolder, step: Step, devices: Sequence[int], options: Sequence[str], is_long: bool
) -> None:
    results = folder.report.results
    if late := next((one for one in results if _took_too_long(one)), None):
        reason = f"the step {step_name(late)} took too long, and so might this"
        results.append(replace(step_result(step.name), reason=reason))
        return
    seconds = LONG_DEADLINE_SECONDS if is_long else SHORT_DEADLINE_SECONDS
    for jobs in batches_of(step, devices, options):
        for job, status in zip(jobs, run_jobs(jobs, folder.steps, seconds), strict=True):
            results += outcome_of(job, status, folder.steps)
        folder.write()


def _took_too_long(result: Result) -> bool:
    return result.path == STEP_PATH and result.verdict is Verdict.TIMEOUT


def _take_verdict(report: Report, verdict: str) -> None:
    """For a rank that stood aside. Its file names no GPU, so that `fleet` counts each one once."""
    reason = f"another rank of this node tested the same devices: {verdict or 'it did not finish'}"
    result = replace(step_result("(another rank)"), verdict=Verdict.PASS, reason=reason)
    if verdict != Fitness.FIT:
        result = result.failing(Finding("unfit", reason, "worker"))
    report.results = [result]
    report.environment = replace(
        report.environment, device=None, devices=None, uuid=None, bus_id=None, device_index=None
    )


def _write_limits(name: str, report: Report) -> None:
    """Refuses a node whose links were wrong: its file would have no limit for just those."""
    links = largest_cases(report.results)
    of_speed = {TOO_SLOW, LOST_PEER_ACCESS}
    is_wrong = any(
        one.failed and not ({found.kind for found in one.findings} & of_speed) for one in links
    )
    has_ended = not any(
        found.kind in ("unfinished", "not-measured")
        for one in report.results
        for found in one.findings
    )
    if is_wrong or not has_ended or not links:
        print(f"dmabench: {name}: not written, since not every link was timed", file=sys.stderr)
        return
    heading = f"From {node_text(report)}, on {report.environment.started}, with a margin."
    write_file(name, limits_text(limits_from(links), heading).encode())
