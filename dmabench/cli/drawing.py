"""The command that draws stored results: report."""

from pathlib import Path
from typing import Annotated

import typer

from dmabench.analysis.fleet import MAX_RANKS
from dmabench.cli.outputs import claim_outputs, write_file
from dmabench.errors import InputError
from dmabench.reporting.page.document import page_html, sections_of
from dmabench.reporting.page.inputs import DEFAULT_HISTORY, find_sources, read_inputs
from dmabench.reporting.terminal import plain


def report(
    places: Annotated[
        list[Path],
        typer.Argument(
            metavar="RESULT...", help="Result files, a folder of ranks' files, or asv's results."
        ),
    ],
    output: Annotated[
        str,
        typer.Option("--output", "-o", metavar="FILE", help="The page; - is standard output."),
    ],
    results: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help=f"asv's results. By default ./{DEFAULT_HISTORY}, if it has any."
        ),
    ] = None,
    expect: Annotated[
        int | None,
        typer.Option(
            min=1, max=MAX_RANKS, help="The number of ranks. By default as the files say."
        ),
    ] = None,
) -> None:
    """Draw results as one HTML page that needs no network. Exit 0 once it is written."""
    sources = find_sources(places, results, expect)
    console = claim_outputs({"-o": output}, [*places, *sources.files()])
    try:
        sections = sections_of(read_inputs(sources, expect))
    except (ArithmeticError, RecursionError) as error:
        raise InputError(f"a result holds a value that is out of all range: {error}") from None
    write_file(output, page_html(sections))
    if output != "-":
        console.print(plain(f"wrote {output}: {', '.join(one.title for one in sections)}"))
