"""The soak command."""

import math
import re
import secrets
import shlex
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from dmabench.backends import default_backend, is_gpu
from dmabench.cli import options as opt
from dmabench.cli.outputs import Outputs, is_replaceable, require_writable
from dmabench.cli.run import progress_bar, running, shared_words
from dmabench.cli.setups import concurrency_checks_of, require_plantable, worker_setup
from dmabench.cli.shared import CaseOptions
from dmabench.errors import InputError
from dmabench.faults import Fault
from dmabench.patterns.selection import select
from dmabench.ranks import for_this_rank
from dmabench.reporting.soak import print_failure, print_time_line
from dmabench.reporting.terminal import plain
from dmabench.results import Result
from dmabench.results.journal import Journal
from dmabench.results.soak import SoakRecord
from dmabench.runner.requests import MAX_THREADS, ConcurrencyCheck
from dmabench.runner.selftest import pattern_for
from dmabench.runner.variants import options_for
from dmabench.soak.loop import Soak
from dmabench.soak.rounds import MAX_CHUNKS, Rounds, soak_patterns

_DEFAULT_SECONDS = 60
_MAX_STREAMS = 32
_TRACE_UNCHECKED = (
    "with several threads or streams, --profiler traces the calls but cannot check them"
)
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d+\.?\d*|\.\d+)\s*(s(?:ecs?)?|m(?:ins?)?|h|d)\s*"


@dataclass(frozen=True)
class SoakOptions(CaseOptions):
    """The shared options, with a soak's lower limit on calls."""

    max_chunks: opt.MaxChunks = MAX_CHUNKS


def soak(
    shared: SoakOptions,
    files: opt.Files = None,
    duration: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="How long to run, such as 90s, 45m or 1h30m. By default 60s, unless --rounds is "
            "given.",
        ),
    ] = None,
    threads: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=1,
            max=MAX_THREADS,
            help="Host threads that issue cases, all in one process.",
        ),
    ] = 1,
    streams: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=1,
            max=_MAX_STREAMS,
            help="Streams for each thread, each running a case of its own.",
        ),
    ] = 1,
    devices: Annotated[
        str | None,
        typer.Option(
            metavar="LIST", help="Spread the rounds over these devices, such as 0,1; or all."
        ),
    ] = None,
    seed: opt.Seed = None,
    rounds: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Stop after this many rounds.")
    ] = None,
    first_round: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            help="Start from this round. With --seed, it repeats part of an earlier soak.",
        ),
    ] = 0,
    sets: opt.Sets = None,
    ordering: opt.Ordering = False,
    inject_every: Annotated[
        int,
        typer.Option(min=1, metavar="N", help="Plant --inject's fault only in every Nth round."),
    ] = 1,
) -> None:
    """Repeat checked cases under load, to find rare failures.

    Each round runs one random case with new data. The soak records temperature, clocks, power and
    ECC counts as it goes, and stops at the first failure. With no FILE or --set, it draws on the
    catalogue's small patterns, and on a GPU also on the workloads.
    """
    backend, only, inject = shared.backend or default_backend(), shared.only, shared.inject
    seconds = _seconds(duration) if duration is not None else None if rounds else _DEFAULT_SECONDS
    variants = shared.variants()
    patterns = select(files or (), only or (), lambda: soak_patterns(backend), sets or ())
    fault_pattern = pattern_for(inject) if inject and not (files or sets or only) else None
    require_plantable(inject, [fault_pattern] if fault_pattern else patterns)
    (concurrency,) = concurrency_checks_of(ordering, False, inject, shared.profiler)
    if concurrency is ConcurrencyCheck.NEIGHBOURS:
        raise InputError(f"--inject {inject}: only check --neighbours can show it")
    if inject_every > 1 and not inject:
        raise InputError("--inject-every: needs --inject")
    trace_unchecked = shared.profiler and threads * streams > 1
    if trace_unchecked and inject is Fault.PHANTOM_ROW:
        raise InputError(f"--inject {inject}: {_TRACE_UNCHECKED}")
    if devices is not None and shared.device is not None:
        raise InputError("--device and --devices: give one of them")
    listed = () if devices is None else opt.device_list(devices)
    device = listed[0] if listed else shared.device
    setup = worker_setup(device, shared.profiler, shared.wrap, threads, streams, listed)
    outputs, seed = shared.outputs(files), opt.seed_or_new(seed)
    journal = Journal(_progress_file(outputs))
    record = SoakRecord(seconds, threads, streams, ())
    report = replace(shared.new_report(timed=True, seed=seed), soak=record)
    started: list[Soak] = []

    def command(first: int, last: int, alone: bool) -> str:
        words = ["dmabench", "soak", *map(str, files or ()), "--seed", str(seed)]
        words += ["--first-round", str(first), "--rounds", str(last - first + 1)]
        words += options_for(variants)
        words += [word for one in sets or () for word in ("--set", one)]
        words += [word for one in only or () for word in ("--only", one)]
        words += [] if alone else ["--threads", str(threads), "--streams", str(streams)]
        if inject_every > 1:
            words += ["--inject-every", str(inject_every)]
        if record.devices != (0,):
            words += ["--devices", ",".join(map(str, record.devices))]
        return shlex.join(
            words + shared_words(run.supervisor, plan.case(first), inject, MAX_CHUNKS)
        )

    def print_results(console: Console, _: Sequence[Result]) -> None:
        for one in started:
            print_time_line(console, record, one.tally.rounds, one.tally.bytes)

    def print_last(console: Console) -> None:
        if record.failure:
            print_failure(console, record.failure, seed)
        if str(journal.file) != outputs.json:
            journal.rewrite(report, report.interrupted)

    with running(shared, variants, setup, report, outputs, print_results, print_last) as run:
        own = (report.environment.device_index or 0,)
        record.devices = report.environment.device_numbers if listed is None else listed or own
        plan = Rounds(
            seed,
            patterns,
            variants,
            record.devices,
            shared.max_calls,
            is_gpu(backend),
            concurrency,
            inject,
            inject_every,
            fault_pattern,
        )
        numbers = range(first_round, first_round + rounds if rounds else sys.maxsize)
        started.append(active := Soak(run.supervisor, plan, numbers, report, journal, command))
        if trace_unchecked:
            outputs.console.print(f"warning: {_TRACE_UNCHECKED}", style="yellow")
        outputs.console.print(plain(f"progress is kept in {journal.file}"))
        with progress_bar(rounds or math.ceil(seconds or 0)) as show:
            for _ in active.run():
                done = active.tally.rounds if rounds else int(active.seconds)
                show(done, f"{active.tally.rounds:,} rounds")


def _seconds(text: str) -> float:
    words = text.strip().lower()
    words += "s" if re.fullmatch(r"[\d.]+", words) else ""
    if re.fullmatch(f"(?:{_AMOUNT})+", words):
        seconds = sum(float(n) * _UNITS[unit[0]] for n, unit in re.findall(_AMOUNT, words))
        if 0 < seconds < math.inf:
            return seconds
    raise InputError(f"--duration {text}: must be a time above 0, such as 90s, 45m or 1h30m")


def _progress_file(outputs: Outputs) -> Path:
    if outputs.json and is_replaceable(outputs.json):
        return Path(outputs.json)
    name = time.strftime(f"soak-%Y%m%d-%H%M%S-{secrets.token_hex(2)}-{{rank}}.json")
    file = Path(for_this_rank(name))
    require_writable(f"{file}, for the soak's progress (see --json)", file)
    return file
