"""The command that draws stored results: report."""

from pathlib import Path
from typing import Annotated

import typer

from dmabench.cli import options as opt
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
        typer.Option(
            "--output", "-o", metavar="FILE", help="The page to write; - is standard output."
        ),
    ],
    results: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help=f"Also draw the history in asv's results. By default ./{DEFAULT_HISTORY}, if it "
            "has any.",
        ),
    ] = None,
    expect: opt.Expect = None,
) -> None:
    """Draw results as one HTML page.

    The page needs no network. Exits 0 once it is written, whatever the results say.
    """
    sources = find_sources(places, results, expect)
    console = claim_outputs({"-o": output}, [*places, *sources.files()])
    try:
        sections = sections_of(read_inputs(sources, expect))
    except (ArithmeticError, RecursionError) as error:
        raise InputError(
            f"a result holds a number too large or too small to draw: {error}"
        ) from None
    write_file(output, page_html(sections))
    if output != "-":
        console.print(plain(f"wrote {output}: {', '.join(one.title for one in sections)}"))
