"""The command that draws stored results: report."""

from pathlib import Path
from typing import Annotated

import typer

from dmabench.cli import options as opt
from dmabench.cli.outputs import claim_outputs, write_files
from dmabench.errors import InputError
from dmabench.reporting.page.document import page_html, sections_of
from dmabench.reporting.page.inputs import DEFAULT_HISTORY, find_sources, read_inputs
from dmabench.reporting.spreadsheet import results_csv
from dmabench.reporting.terminal import plain


def report(
    places: Annotated[
        list[Path],
        typer.Argument(
            metavar="RESULT...", help="Result files, folders of them, or asv's results."
        ),
    ],
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="The page to write; - is standard output."
        ),
    ] = None,
    results: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help=f"Also draw the history in asv's results. By default ./{DEFAULT_HISTORY}, if it "
            "has any.",
        ),
    ] = None,
    expect: opt.Expect = None,
    baseline: Annotated[
        Path | None,
        typer.Option(
            metavar="PLACE",
            help="An earlier result file or folder. Ranks are held against it as by fleet, and "
            "other runs as by compare.",
        ),
    ] = None,
    csv: opt.Csv = None,
) -> None:
    """Draw results as one HTML page, or list them as CSV.

    Files of several dates are drawn as a trend, and two files are compared. The page needs no
    network. Exits 0 once it is written, whatever the results say.
    """
    if not output and not csv:
        raise InputError("give -o FILE for the page, or --csv FILE, or both")
    sources = find_sources(places, results, expect, baseline)
    console = claim_outputs({"-o": output, "--csv": csv}, [*places, *sources.files()])
    try:
        sections = sections_of(read_inputs(sources, expect)) if output else []
    except (ArithmeticError, RecursionError) as error:
        raise InputError(
            f"a result holds a number too large or too small to draw: {error}"
        ) from None
    table = results_csv(sources.reports()) if csv else b""
    write_files((output, lambda: page_html(sections)), (csv, lambda: table))
    if output and output != "-":
        console.print(plain(f"wrote {output}: {', '.join(one.title for one in sections)}"))
    if csv and csv != "-":
        console.print(plain(f"wrote {csv}"))
