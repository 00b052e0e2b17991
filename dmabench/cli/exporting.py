"""The export command."""

from pathlib import Path
from typing import Annotated

import typer

from dmabench.cli import options as opt
from dmabench.cli.outputs import claim_outputs, write_file
from dmabench.errors import InputError
from dmabench.patterns.catalogue import catalogue
from dmabench.patterns.files import MAX_PATTERNS, as_toml, parse, save
from dmabench.patterns.model import Pattern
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
    _write(output, patterns)
    # The file may be standard output under another name, such as /dev/stdout.
    open_console(stderr=True).print(f"wrote {counted(len(patterns), 'pattern')}")


def _write(output: str, patterns: list[Pattern]) -> None:
    """Nothing is written unless it would load again."""
    try:
        if output == "-":
            parse(content := "\n".join(map(as_toml, patterns)).encode())
            write_file(output, content)
        else:
            save(Path(output), patterns)
    except InputError as error:
        raise InputError(f"-o {output}: the file would not load: it {error}") from None
    except OSError as error:
        raise InputError(f"-o {output}: cannot be written: {error.strerror}") from None
