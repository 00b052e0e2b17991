"""The command line."""

import sys
from importlib import metadata
from typing import Annotated

import typer

from dmabench.cli import (
    accepting,
    building,
    comparing,
    diagnosing,
    drawing,
    exporting,
    linking,
    soaking,
    timing,
    tracing,
    validating,
)
from dmabench.cli.commands import register
from dmabench.errors import BackendError, InputError
from dmabench.reporting.terminal import plain
from dmabench.runner.supervisor import StartError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    accepting.accept,
    validating.check,
    timing.bench,
    tracing.trace,
    validating.fuzz,
    validating.selftest,
    soaking.soak,
    linking.devices,
    comparing.compare,
    comparing.fleet,
    drawing.report,
    timing.explain,
    exporting.export,
    diagnosing.doctor,
    building.include_dir,
):
    register(app, command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"dmabench {metadata.version('dmabench')}")
        raise typer.Exit


@app.callback(no_args_is_help=True)
def _shared(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Validate and benchmark strided GPU copies and fills.

    A pattern says which bytes to move, and a path is a way of moving them: `naive` makes one
    driver call for each contiguous chunk, and `fused` launches one kernel. A case is one pattern
    on one path. Start with `dmabench doctor`, then `dmabench check`; or, to judge a whole node,
    `dmabench accept`.

    The exit status is 0 if all that ran passed; 1 if a case did not pass, or for a regression; and
    2 for bad input, a backend that cannot run, or if nothing ran.
    """


def main() -> None:
    try:
        app(prog_name="dmabench")
    except (InputError, BackendError, OSError) as error:
        warnings = error.environment.warnings if isinstance(error, StartError) else None
        message = ". Also, ".join([" ".join(str(error).splitlines()), *(warnings or ())])
        print(plain(f"dmabench: {message}").plain, file=sys.stderr)
        sys.exit(2)
