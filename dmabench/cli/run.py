"""One command's run of cases: its worker, its progress bar, and what it leaves however it ends."""

import shlex
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from types import FrameType
from typing import NoReturn

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from dmabench.backends import default_backend
from dmabench.cli.outputs import Outputs
from dmabench.errors import BackendError, InputError
from dmabench.faults import Fault
from dmabench.paths import DEFAULT_PATHS, check_path
from dmabench.patterns.files import as_toml
from dmabench.reporting.terminal import open_console, plain, print_explanation, print_outcome
from dmabench.results import Report, Result
from dmabench.runner.reduction import save_failure, smallest_failure
from dmabench.runner.requests import DEFAULT_MAX_CHUNKS, Case, Limits
from dmabench.runner.supervisor import Supervisor

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopped(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        self.status = 128 + signal_number


def _stop(signal_number: int, _: FrameType | None) -> NoReturn:
    _handle_stops(signal.SIG_IGN)  # an impatient second one must not cost the results
    raise Stopped(signal_number)


def _handle_stops(handler: Callable[[int, FrameType | None], None] | int) -> None:
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as nohup has it
            signal.signal(number, handler)


def chosen_paths(
    given: Sequence[str] | None, fault: Fault | None, default: Sequence[str] = DEFAULT_PATHS
) -> list[str]:
    paths = list(dict.fromkeys(given or default))
    for path in paths:
        check_path(path, fault)
    return paths


@dataclass(frozen=True)
class Reduction:
    case: Case
    result: Result
    file: Path


class Run:
    def __init__(self, supervisor: Supervisor, report: Report) -> None:
        self.supervisor, self.report = supervisor, report
        self.reductions: list[Reduction] = []

    def track(self, cases: Iterable[Case], total: int) -> Iterator[Case]:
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
            for done, case in enumerate(cases):
                progress.update(
                    bar, completed=done, description=f"{case.pattern.name} on {case.path}"
                )
                yield case

    def reduce(self, case: Case, failure: Result, folder: Path) -> None:
        pattern, result = smallest_failure(self.supervisor, case, failure)
        file = save_failure(pattern, folder)
        self.reductions.append(Reduction(replace(case, pattern=pattern), result, file))

    def print_reductions(self, console: Console) -> None:
        for reduction in self.reductions:
            console.print(plain(f"\nThe smallest case found, saved as {reduction.file}:\n"))
            console.print(plain(as_toml(reduction.case.pattern)), end="")
            print_explanation(console, reduction.result)
            console.print(plain(f"\nTo repeat it:\n  {self._command(reduction)}"))

    def _command(self, reduction: Reduction) -> str:
        case, limits = reduction.case, self.supervisor.limits
        words = ["dmabench", "check", str(reduction.file)]
        words += ["--backend", self.report.environment["backend"], "--path", case.path]
        for option, value, default in (
            ("--inject", case.fault, None),
            ("--timeout", limits.timeout_seconds, Limits.timeout_seconds),
            ("--stall-seconds", limits.stall_seconds, Limits.stall_seconds),
            ("--max-chunks", case.max_calls or DEFAULT_MAX_CHUNKS, DEFAULT_MAX_CHUNKS),
        ):
            if value != default:
                words += [option, str(value)]
        return shlex.join(words + ["--full"] * (case.max_calls is None))


@contextmanager
def running(
    backend: str | None,
    paths: Sequence[str],
    limits: Limits,
    report: Report,
    outputs: Outputs,
    print_results: Callable[[Console, Sequence[Result]], None],
) -> Iterator[Run]:
    """Ends the command: it writes and prints whatever was finished, and sets the exit status."""
    console, status = outputs.console, None
    _handle_stops(_stop)
    with Supervisor(backend or default_backend(), paths, limits) as supervisor:
        started = datetime.now(UTC).isoformat(timespec="seconds")
        report.environment = {**supervisor.environment, "started": started, **report.environment}
        _print_heading(console, report)
        run = Run(supervisor, report)
        try:
            yield run
            report.results += filter(None, [supervisor.finish()])
            _handle_stops(signal.SIG_IGN)
        except Stopped as stop:
            report.interrupted, status = True, stop.status
        except (BackendError, InputError, OSError) as error:
            print(f"dmabench: {error}", file=sys.stderr)
            report.interrupted, status = True, report.exit_status() or 2
    try:
        outputs.write(report)
    finally:
        print_results(console, report.results)
        print_outcome(console, report)
        run.print_reductions(console)
    raise typer.Exit(status or report.exit_status())


def _print_heading(console: Console, report: Report) -> None:
    facts = report.environment
    extras = [f"{key} {facts[key]}" for key in ("seed", "injected") if key in facts]
    console.print(
        plain(", ".join([f"backend {facts['backend']}: {facts['device']}", *extras]), "bold")
    )
    for warning in facts["mismatches"] + facts["warnings"]:
        console.print(plain(f"warning: {warning}", "yellow"))
    if report.timed and facts["profiler"]:
        signs = ", ".join(facts["profiler"])
        console.print(plain(f"warning: a profiler may change these times: {signs}", "yellow"))
