"""The options of every command that runs cases, declared once as the fields of a class.

A command takes one parameter of such a class, and `commands.register` makes an option of each
field. To change one's default or help for a single command, declare it again in a subclass.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from dmabench.cli import options as opt
from dmabench.cli.outputs import Outputs
from dmabench.cli.setups import concurrency_checks_of, worker_setup
from dmabench.errors import InputError
from dmabench.faults import Fault
from dmabench.paths import BUILT_IN, DEFAULT_PATHS
from dmabench.ranks import for_this_rank
from dmabench.results import Environment, Report
from dmabench.results.files import read_report
from dmabench.runner.requests import DEFAULT_MAX_CHUNKS, Limits, Setup, Variant
from dmabench.runner.variants import chosen_paths, with_params


@dataclass(frozen=True)
class RunOptions:
    """Where cases run, how long they may take, and where their results go."""

    backend: opt.Backend = None
    device: opt.Device = None
    path: Annotated[list[str] | None, opt.paths_option(" and ".join(DEFAULT_PATHS))] = None
    only: opt.Only = None
    timeout: opt.Timeout = Limits.timeout_seconds
    stall_seconds: opt.StallSeconds = Limits.stall_seconds
    no_skips: Annotated[
        bool, typer.Option("--no-skips", help="Count a skipped case as a failure.")
    ] = False
    profiler: Annotated[
        bool,
        typer.Option(
            "--profiler",
            help="Trace the driver with CUPTI, and check that it saw the calls that each path "
            "says it made.",
        ),
    ] = False
    wrap: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND",
            help="Start the process that runs the cases under a tool, such as compute-sanitizer.",
        ),
    ] = None
    json: opt.Json = None
    junit: opt.Junit = None
    csv: opt.Csv = None

    @property
    def limits(self) -> Limits:
        return Limits(self.timeout, self.stall_seconds)

    def setup(self) -> Setup:
        return worker_setup(self.device, self.profiler, self.wrap)

    def outputs(self, inputs: Iterable[Path] | None = None) -> Outputs:
        return Outputs(self.json, self.junit, inputs or (), self.csv)

    def known_report(self) -> Report | None:
        return None


@dataclass(frozen=True)
class CaseOptions(RunOptions):
    """Those, and how each case is run. Only `selftest` chooses that for itself."""

    param: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=V1,V2",
            help="A parameter for your engine, which reads it from its job. Repeatable. Each "
            "combination of values is a case of its own.",
        ),
    ] = None
    max_chunks: opt.MaxChunks = DEFAULT_MAX_CHUNKS
    full: Annotated[
        bool,
        typer.Option(
            "--full", help="Issue every call, whatever --max-chunks says and however long it takes."
        ),
    ] = False
    inject: Annotated[
        Fault | None,
        typer.Option(
            metavar="FAULT",
            case_sensitive=False,
            help=f"Plant a bug in the built-in paths, to see it caught: {', '.join(Fault)}.",
        ),
    ] = None

    @property
    def max_calls(self) -> int | None:
        return None if self.full else self.max_chunks

    def variants(
        self, default: Sequence[str] = DEFAULT_PATHS, usable: Collection[str] = BUILT_IN
    ) -> list[Variant]:
        """What `--path` and `--param` ask for. `all` stands only for paths that are `usable`."""
        paths = chosen_paths(self.path or default, self.backend, self.inject, usable)
        return with_params(paths, self.param or ())

    def timed_variants(
        self, default: Sequence[str] = DEFAULT_PATHS, usable: Collection[str] = BUILT_IN
    ) -> list[Variant]:
        if concurrency_checks_of(False, False, self.inject, self.profiler) != [None]:
            raise InputError(f"--inject {self.inject}: a timed run cannot show it; check can")
        return self.variants(default, usable)

    def new_report(self, timed: bool = False, seed: int | None = None) -> Report:
        injected = self.inject.value if self.inject else None
        return Report(Environment(seed=seed, injected=injected), timed, self.no_skips)


@dataclass(frozen=True)
class GateOptions(CaseOptions):
    """Those, and the known failures. A soak has none, since its first failure ends it."""

    known: opt.KnownFile = None

    def outputs(self, inputs: Iterable[Path] | None = None) -> Outputs:
        # Written over, the file would make this run's new failures known to the next.
        known = [] if self.known is None else [Path(for_this_rank(self.known))]
        return super().outputs([*(inputs or ()), *known])

    def known_report(self) -> Report | None:
        return None if self.known is None else read_report(Path(for_this_rank(self.known)))
