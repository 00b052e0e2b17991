"""The commands that judge stored results: compare and fleet."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from dmabench.analysis import comparison
from dmabench.analysis.fleet import DEFAULT_SLOW, judge_fleet, result_files
from dmabench.analysis.pairing import Labelled, pairs_named
from dmabench.backends import NAMES
from dmabench.cli import options as opt
from dmabench.cli.outputs import claim_outputs, json_bytes, write_files
from dmabench.errors import InputError
from dmabench.patterns.selection import matching
from dmabench.reporting import comparison as shown
from dmabench.reporting import fleet as shown_fleet
from dmabench.reporting.junit import junit_xml
from dmabench.results import SCHEMA, Environment, Report, Verdict
from dmabench.units import counted

_SIDE_HELP = (
    "A result file; or a backend, machine or commit in asv's results, or several of those with "
    "commas."
)


def compare(
    a: Annotated[str, typer.Argument(metavar="A", help=f"The baseline. {_SIDE_HELP}")],
    b: Annotated[
        str, typer.Argument(metavar="B", help="The run to compare with it, named in the same way.")
    ],
    threshold: Annotated[
        str, typer.Option(metavar="PERCENT", help="The least slowdown that counts.")
    ] = f"{comparison.DEFAULT_THRESHOLD:.0%}",
    strict: Annotated[
        bool,
        typer.Option(
            "--strict",
            help="Exit 2 if a timed case's speed could not be judged: another device model, "
            "another payload, or no times in A.",
        ),
    ] = False,
    results: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where asv keeps its results.")
    ] = Path("results"),
    path: Annotated[
        list[str] | None,
        typer.Option(
            "--path",
            metavar="PATH",
            help="Only the cases of this path. Repeatable. By default all.",
        ),
    ] = None,
    only: opt.Only = None,
    markdown: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Write the comparison as Markdown; - is standard output."
        ),
    ] = None,
    json: opt.Json = None,
    junit: opt.Junit = None,
) -> None:
    """Compare two runs, and fail on a regression.

    Exits 1 if B no longer passes a case, fails a new one, or is slower than A by more than both
    the threshold and the measured noise. Speed counts only between runs on the same backend and
    device model.
    """
    share = opt.share_of("--threshold", threshold)
    outputs = {"--markdown": markdown, "--json": json, "--junit": junit}
    console = claim_outputs(outputs, [Path(a), Path(b)])
    found = []
    for first, second in pairs_named(a, b, results, NAMES):
        ours, theirs = _narrowed((first, second), only or (), path or ())
        found.append(
            shown.Titled(first.label, second.label, comparison.compare(ours, theirs, share, strict))
        )

    cases = [result for one in found for result in shown.as_results(one.comparison)]
    document = {"schema": SCHEMA, "comparisons": [*map(shown.document, found)]}
    try:
        write_files(
            (markdown, lambda: "\n".join(map(shown.markdown, found)).encode()),
            (json, lambda: json_bytes(document)),
            (junit, lambda: junit_xml(Report(Environment(other={"a": a, "b": b}), results=cases))),
        )
    finally:
        for number, one in enumerate(found):
            if number:
                console.print()
            shown.print_comparison(console, one)
    if any(one.comparison.regressions for one in found):
        raise typer.Exit(1)
    baselines = (case.a for one in found for case in one.comparison.cases)
    if not any(result and result.verdict is Verdict.PASS for result in baselines):
        raise InputError(f"{a}: has no case that passed, so there is nothing to compare with")
    for judged in (one.comparison for one in found):
        if judged.b.interrupted:
            raise InputError(f"{b}: is of a run that did not finish")
        if judged.gates_speed and judged.a.timed and not judged.b.timed:
            raise InputError(f"{b}: has no times to compare with those of {a}; use bench")
    if refused := [case for one in found for case in one.comparison.refused]:
        example = f"{refused[0].pattern} on {refused[0].path}: {refused[0].ungated}"
        raise InputError(
            f"--strict: {counted(len(refused), 'case')} could not be gated on speed ({example})"
        )


def fleet(
    places: Annotated[
        list[Path],
        typer.Argument(metavar="RESULT...", help="The ranks' result files, or their folder."),
    ],
    expect: opt.Expect = None,
    threshold: Annotated[
        str,
        typer.Option(
            metavar="PERCENT",
            help="A rank is slow if it takes this much longer than healthy devices of the same "
            "model.",
        ),
    ] = f"{DEFAULT_SLOW:.0%}",
    json: opt.Json = None,
    junit: opt.Junit = None,
) -> None:
    """Find a cluster job's missing, failed and slow ranks.

    Reads the file that each rank wrote with --json, and exits 1 unless every rank passed.
    """
    slow = opt.share_of("--threshold", threshold)
    files = result_files(places)
    console = claim_outputs({"--json": json, "--junit": junit}, files)
    judged = judge_fleet(files, expect, slow)
    try:
        write_files(
            (json, lambda: json_bytes({"fleet": asdict(judged), "schema": SCHEMA})),
            (
                junit,
                lambda: junit_xml(
                    Report(Environment(), results=list(shown_fleet.as_results(judged)))
                ),
            ),
        )
    finally:
        shown_fleet.print_fleet(console, judged)
    raise typer.Exit(int(not judged.passed))


def _narrowed(
    pair: tuple[Labelled, Labelled], only: Sequence[str], paths: Sequence[str]
) -> list[Report]:
    both = [result for side in pair for result in side.report.results]
    patterns = matching([result.pattern for result in both], only, "pattern")
    if absent := set(paths) - {result.path for result in both}:
        raise InputError(f"--path {min(absent)}: is in neither run")
    return [
        replace(
            side.report,
            results=[
                result
                for result in side.report.results
                if result.pattern in patterns and (not paths or result.path in paths)
            ],
        )
        for side in pair
    ]
