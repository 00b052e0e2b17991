"""One command's run of cases: its worker, its progress bar, and what it leaves however it ends."""

import platform
import shlex
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from types import FrameType
from typing import NoReturn

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from dmabench.analysis.causes import Cause, causes_of
from dmabench.backends import default_backend
from dmabench.cli.outputs import Outputs
from dmabench.cli.shared import RunOptions
from dmabench.cli.shrinking import reduce, save_reduction
from dmabench.errors import BackendError, InputError
from dmabench.faults import Fault
from dmabench.patterns.files import as_toml
from dmabench.ranks import own_rank
from dmabench.reporting.terminal import (
    open_console,
    plain,
    print_activity,
    print_explanation,
    print_groups,
    print_outcome,
)
from dmabench.results import Environment, Group, Report, Result
from dmabench.results.known import Known
from dmabench.runner.reduction import Reduction
from dmabench.runner.requests import DEFAULT_MAX_CHUNKS, Case, Limits, Setup, Variant
from dmabench.runner.supervisor import Supervisor
from dmabench.runner.variants import options_for
from dmabench.units import counted

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_MAX_PRINTED_PATTERNS = 3
_MAX_PRINTED_CHARACTERS = 4000  # an index list may have thousands of entries


class Stopped(KeyboardInterrupt):
    """Raised when a signal asks the command to stop. `status` is the exit status for it."""

    def __init__(self, signal_number: int) -> None:
        self.status = 128 + signal_number


def _stop(signal_number: int, _: FrameType | None) -> NoReturn:
    ignore_signals()  # an impatient second one must not cost the results
    raise Stopped(signal_number)


def _handle_stops(handler: Callable[[int, FrameType | None], None] | int) -> None:
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as nohup has it
            signal.signal(number, handler)


def stop_on_signals() -> None:
    """From now on, a signal to stop raises Stopped, once."""
    _handle_stops(_stop)


def ignore_signals() -> None:
    _handle_stops(signal.SIG_IGN)


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[int, str], None]]:
    """Yields what sets how much is done, and the text beside it."""
    console = open_console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    label = TextColumn("{task.description}", markup=False)
    with Progress(
        *columns,
        label,
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not console.is_terminal,
    ) as progress:
        bar = progress.add_task("", total=total)
        yield lambda done, text: progress.update(bar, completed=done, description=text)


def shared_words(
    supervisor: Supervisor, case: Case, fault: Fault | None, usual_max_chunks: int
) -> list[str]:
    """The options, of those that commands share, which would run a case in the same way."""
    limits, setup = supervisor.limits, supervisor.setup
    words = ["--backend", str(supervisor.environment.backend)]
    for option, value, default in (
        ("--inject", fault, None),
        ("--timeout", limits.timeout_seconds, Limits.timeout_seconds),
        ("--stall-seconds", limits.stall_seconds, Limits.stall_seconds),
        ("--max-chunks", case.max_calls or usual_max_chunks, usual_max_chunks),
        ("--wrap", shlex.join(setup.wrap), ""),
    ):
        if value != default:
            words += [option, str(value)]
    flags = {
        "full": case.max_calls is None,
        "profiler": setup.profiler,
        case.concurrency: case.concurrency,
    }
    return words + [f"--{name}" for name, given in flags.items() if given]


class Run:
    """A command's cases in progress: their supervisor, their report, and their failures' causes."""

    def __init__(self, supervisor: Supervisor, report: Report, known: Known) -> None:
        self.supervisor, self.report, self.known = supervisor, report, known
        self.cases_left = 0  # by --fail-fast
        self._cases: list[Case] = []
        self._causes: list[Cause] = []
        self._reductions: dict[int, Reduction] = {}  # by the place of the group

    def track(self, cases: Iterable[Case], total: int, fail_fast: bool = False) -> Iterator[Case]:
        """Yields the cases under a progress bar; with `fail_fast`, only until one has failed."""
        with progress_bar(total) as show:
            for done, case in enumerate(cases):
                if fail_fast and self.report.exit_status() == 1:
                    self.cases_left += total - done
                    return
                show(done, f"{case.pattern.name} on {case.label}")
                self._cases.append(case)
                yield case

    def add(self, result: Result) -> Result:
        self.report.results.append(marked := self.known.marked(result))
        return marked

    def finish(self) -> None:
        """Lets the worker exit, which may itself fail."""
        if trouble := self.supervisor.finish():
            self.add(trouble)

    def group(self) -> list[Group]:
        """Groups the failures. Call it once the results are complete."""
        report = self.report
        if report.groups is None:
            by_name = {case.pattern.name: case.pattern for case in self._cases}
            patterns = [by_name.get(result.pattern) for result in report.results]
            self._causes = causes_of(report.results, patterns)
            report.groups = [cause.group(report.results) for cause in self._causes]
        return report.groups

    def shrink(self, folder: Path) -> None:
        """Saves a file for each group that has a new failure. Each case must have one result."""
        self.finish()
        groups, ran = self.group(), list(zip(self._cases, self.report.results, strict=False))
        with progress_bar(len(groups)) as show:
            for place, cause in enumerate(self._causes):
                show(place, f"shrinking group {place + 1}")
                if reduction := reduce(self.supervisor, cause, ran):
                    groups[place] = self._saved(groups[place], reduction, folder)
                    self._reductions[place] = reduction
        self.supervisor.discard_worker()

    def _saved(self, group: Group, reduction: Reduction, folder: Path) -> Group:
        group = replace(group, remarks=reduction.remarks)
        if not reduction.patterns:
            return group
        file, case = str(save_reduction(reduction, folder)), reduction.ways[0]
        words = ["dmabench", "check", f"./{file}" if file.startswith("-") else file]
        words += options_for([way.variant for way in reduction.ways])
        if device := self.report.environment.device_index:
            words += ["--device", str(device)]
        words += shared_words(self.supervisor, case, case.fault, DEFAULT_MAX_CHUNKS)
        return replace(group, file=file, command=shlex.join(words))

    def print_reductions(self, console: Console) -> None:
        for place, reduction in self._reductions.items():
            group = self.group()[place]
            console.print(plain(f"\ngroup {place + 1}: {group.symptom}", "bold"))
            if reduction.failure:
                console.print(plain(f"The smallest case found, saved as {group.file}:\n"))
                text = "\n".join(map(as_toml, reduction.patterns))
                if (
                    len(reduction.patterns) <= _MAX_PRINTED_PATTERNS
                    and len(text) <= _MAX_PRINTED_CHARACTERS
                ):
                    console.print(plain(text), end="")
                print_explanation(console, reduction.failure)
                console.print()
            console.print(plain("\n".join(group.remarks)))
            if group.command:
                console.print(plain(f"To repeat it:\n  {group.command}"))


@contextmanager
def running(
    shared: RunOptions,
    variants: Sequence[Variant],
    setup: Setup,
    report: Report,
    outputs: Outputs,
    print_results: Callable[[Console, Sequence[Result]], None],
    print_last: Callable[[Console], None] | None = None,
) -> Iterator[Run]:
    """Starts a worker for the block, and ends the command after it.

    However the block ends, whatever was finished is written and printed, and sets the exit status.
    """
    console, status = outputs.console, None
    paths = list(dict.fromkeys(one.path for one in variants))
    earlier = shared.known_report()
    known = Known(earlier.results if earlier else (), report.no_skips)
    stop_on_signals()
    with _started(
        shared.backend or default_backend(), paths, shared.limits, setup, report, outputs
    ) as supervisor:
        report.environment = _with_labels(report.environment, variants)
        _print_heading(console, report)
        if earlier:
            _warn_of_other_run(console, earlier.environment, report.environment)
        run = Run(supervisor, report, known)
        try:
            yield run
            run.finish()
            ignore_signals()
        except Stopped as stop:
            report.interrupted, status = True, stop.status
        except (BackendError, InputError, OSError) as error:
            print(f"dmabench: {error}", file=sys.stderr)
            report.environment = replace(report.environment, error=str(error))
            report.interrupted, status = True, report.exit_status() or 2
    try:
        run.group()
    finally:  # a fault in the grouping must not cost the results
        _leave(run, outputs, print_results, print_last)
    raise typer.Exit(status or report.exit_status())


def _leave(
    run: Run,
    outputs: Outputs,
    print_results: Callable[[Console, Sequence[Result]], None],
    print_last: Callable[[Console], None] | None,
) -> None:
    console, report = outputs.console, run.report
    try:
        outputs.write(report)
    finally:
        print_groups(console, report)
        print_results(console, report.results)
        print_activity(console, report.results)
        print_outcome(console, report)
        if run.cases_left:
            console.print(f"--fail-fast: {counted(run.cases_left, 'more case')} did not run")
        (print_last or run.print_reductions)(console)


def _warn_of_other_run(console: Console, earlier: Environment, own: Environment) -> None:
    for name, theirs, ours, effect in (
        ("seed", earlier.seed, own.seed, "so none of these is known"),
        ("backend", earlier.backend, own.backend, "so they may hide new ones on this one"),
    ):
        if None not in (theirs, ours) and theirs != ours:
            warning = f"warning: the known failures are of --{name} {theirs}, {effect}"
            console.print(plain(warning, "yellow"))


def starting_now(backend: str) -> Environment:
    """What is known of a run before its worker has started."""
    started = datetime.now(UTC).isoformat(timespec="seconds")
    return Environment(backend=backend, host=platform.node(), started=started, launcher=own_rank())


def _started(
    backend: str,
    paths: Sequence[str],
    limits: Limits,
    setup: Setup,
    report: Report,
    outputs: Outputs,
) -> Supervisor:
    """A rank writes its file first, so that `fleet` can name the host of one that dies."""
    rank = own_rank()
    report.environment = replace(
        report.environment | starting_now(backend),
        no_skips=report.no_skips or None,
        wrap=shlex.join(setup.wrap) or None,
    )
    if rank:
        outputs.write_for_now(report)
    try:
        supervisor = Supervisor(backend, paths, limits, setup)
    except (BackendError, InputError) as error:
        if rank:
            report.environment = replace(report.environment, error=str(error))
            outputs.write_for_now(report)
        raise
    report.environment |= supervisor.environment
    return supervisor


def _with_labels(facts: Environment, variants: Sequence[Variant]) -> Environment:
    """A worker knows an engine's version by its `--path`, and results by its label."""
    stated = facts.engines or {}
    engines = {one.label or one.path: stated[one.path] for one in variants if one.path in stated}
    return replace(facts, engines=engines or None)


def _print_heading(console: Console, report: Report) -> None:
    facts = report.environment
    parts = [f"backend {facts.backend}: {facts.device}"]
    if len(facts.device_numbers) > 1:
        parts.append(f"device {facts.device_index}")
    if facts.launcher:
        parts.append(f"rank {facts.launcher.rank}")
    if facts.seed is not None:
        parts.append(f"seed {facts.seed}")
    if facts.injected:
        parts.append(f"injected {facts.injected}")
    console.print(plain(", ".join(parts), "bold"))
    for warning in (*(facts.mismatches or ()), *(facts.warnings or ())):
        console.print(plain(f"warning: {warning}", "yellow"))
    if report.timed and facts.profiler:
        signs = ", ".join(facts.profiler)
        console.print(plain(f"warning: a profiler may change these times: {signs}", "yellow"))
