"""The commands that judge stored results: compare and fleet."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from dmabench.analysis import comparison
from dmabench.analysis.fleet import DEFAULT_SLOW, judge_fleet
from dmabench.analysis.folders import Labelled, Pair, files_at, result_files
from dmabench.analysis.pairing import pairs_named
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
    "A result file or a folder of them; or a backend, machine or commit in asv's results, or "
    "several of those with commas. ./NAME is always a file or a folder."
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
    csv: opt.Csv = None,
) -> None:
    """Compare two runs, and fail on a regression.

    Exits 1 if B no longer passes a case, fails a new one, or is slower than A by more than both
    the threshold and the measured noise. Speed counts only between runs on the same backend and
    device model. In folders, each file is compared with that of the same GPU and command.
    """
    share = opt.share_of("--threshold", threshold)
    pairs = pairs_named(a, b, results, NAMES)
    of_folders = any(side.in_folder for pair in pairs for side in pair)
    places = [Path(a), Path(b)]
    inputs = result_files([one for one in places if of_folders and one.is_dir()], descend=True)
    outputs = {"--markdown": markdown, "--json": json, "--junit": junit, "--csv": csv}
    console = claim_outputs(outputs, [*places, *inputs])
    found, cases = [], []
    for first, second in _narrowed(pairs, only or (), path or (), of_folders):
        judged = comparison.compare(first.report, second.report, share, strict)
        found.append(shown.Titled(first.label, second.label, judged))
        # Files of one folder have the same cases, which a CI server must be able to tell apart.
        file = second.in_folder or first.in_folder
        for result in shown.as_results(judged):
            cases.append(replace(result, path=f"{file}: {result.path}") if file else result)

    document = {"schema": SCHEMA, "comparisons": [*map(shown.document, found)]}
    try:
        write_files(
            (markdown, lambda: "\n".join(map(shown.markdown, found)).encode()),
            (json, lambda: json_bytes(document)),
            (junit, lambda: junit_xml(Report(Environment(other={"a": a, "b": b}), results=cases))),
            (csv, lambda: shown.as_csv(found)),
        )
    finally:
        if of_folders and len(found) > 1:
            shown.print_folders(console, found)
        else:
            for number, one in enumerate(found):
                if number:
                    console.print()
                shown.print_comparison(console, one)
    if any(one.comparison.regressions for one in found):
        raise typer.Exit(1)
    _require_judged(found, a, b, of_folders)


def _require_judged(found: Sequence[shown.Titled], a: str, b: str, of_folders: bool) -> None:
    """Refuses to pass comparisons that found no regression only because they could not."""
    baselines = (case.a for one in found for case in one.comparison.cases)
    if not any(result and result.verdict is Verdict.PASS for result in baselines):
        raise InputError(f"{a}: has no case that passed, so there is nothing to compare with")
    for one in found:
        judged = one.comparison
        first, second = (one.a_label, one.b_label) if of_folders else (a, b)
        if judged.b.interrupted:
            raise InputError(f"{second}: is of a run that did not finish")
        if judged.gates_speed and judged.a.timed and not judged.b.timed:
            raise InputError(f"{second}: has no times to compare with those of {first}; use bench")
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
    baseline: Annotated[
        Path | None,
        typer.Option(
            metavar="PLACE",
            help="Also hold every rank against this earlier result file or folder, so that a "
            "fleet which became slower throughout fails.",
        ),
    ] = None,
    json: opt.Json = None,
    junit: opt.Junit = None,
    csv: opt.Csv = None,
) -> None:
    """Find a cluster job's missing, failed and slow ranks.

    Reads the file that each rank wrote with --json, and exits 1 unless every rank passed.
    """
    slow = opt.share_of("--threshold", threshold)
    files = result_files(places)
    inputs = [*files, *(files_at(baseline) if baseline else ())]
    console = claim_outputs({"--json": json, "--junit": junit, "--csv": csv}, inputs)
    judged = judge_fleet(files, expect, slow, baseline)
    try:
        write_files(
            (json, lambda: json_bytes({"fleet": asdict(judged), "schema": SCHEMA})),
            (
                junit,
                lambda: junit_xml(
                    Report(Environment(), results=list(shown_fleet.as_results(judged)))
                ),
            ),
            (csv, lambda: shown_fleet.as_csv(judged)),
        )
    finally:
        shown_fleet.print_fleet(console, judged)
    raise typer.Exit(int(not judged.passed))


def _narrowed(
    pairs: Sequence[Pair], only: Sequence[str], paths: Sequence[str], of_folders: bool
) -> list[Pair]:
    """The pairs with just the chosen cases. Of folders, files that have none are left out."""
    if not only and not paths:
        return list(pairs)
    every = [result for pair in pairs for side in pair for result in side.report.results]
    patterns = set(matching([*dict.fromkeys(one.pattern for one in every)], only, "pattern"))
    if absent := set(paths) - {result.path for result in every}:
        raise InputError(f"--path {min(absent)}: is in neither run")

    def narrowed(run: Labelled) -> Labelled:
        results = [one for one in run.report.results if one.pattern in patterns]
        results = [one for one in results if not paths or one.path in paths]
        return replace(run, report=replace(run.report, results=results))

    found = ((narrowed(first), narrowed(second)) for first, second in pairs)
    return [
        (first, second) for first, second in found if not of_folders or first.cases | second.cases
    ]
