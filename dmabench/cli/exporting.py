"""The export command."""

from typing import Annotated

import typer

from dmabench.cli import options as opt
from dmabench.cli.outputs import claim_outputs, write_file
from dmabench.errors import InputError
from dmabench.patterns.catalogue import catalogue
from dmabench.patterns.files import MAX_PATTERNS, content_of
from dmabench.patterns.selection import FUZZ_COUNT, select, select_random
from dmabench.reporting.terminal import open_console
from dmabench.units import counted


def export(
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The file to write: TOML, or JSON if it ends in .json; - is standard output.",
        ),
    ],
    files: opt.Files = None,
    sets: opt.Sets = None,
    only: opt.Only = None,
    seed: Annotated[
        int | None,
        typer.Option(metavar="N", help="Write the patterns that fuzz runs with this seed."),
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help=f"With --seed, how many patterns. By default {FUZZ_COUNT}."
        ),
    ] = None,
) -> None:
    """Write patterns to one pattern file.

    With no FILE, --set or --seed, the patterns are those of the built-in catalogue. No GPU is
    needed.
    """
    claim_outputs({"-o": output}, files or ())
    if seed is None:
        if count is not None:
            raise InputError("--count: needs --seed")
        patterns = select(files or (), only or (), catalogue, sets or ())
    else:
        if files:
            raise InputError("--seed makes its own patterns, so it takes no file")
        count = count or FUZZ_COUNT
        if count > MAX_PATTERNS:
            raise InputError(f"--count {count}: a file holds at most {MAX_PATTERNS:,} patterns")
        patterns = list(select_random(seed, count, only or (), sets or ())[0])
    write_file(output, content_of(output, patterns))
    # The file may be standard output under another name, such as /dev/stdout.
    open_console(stderr=True).print(f"wrote {counted(len(patterns), 'pattern')}")
