"""The page's table of every verdict, by pattern and path."""

from collections import Counter
from collections.abc import Iterator

from dmabench.reporting.page.blocks import Badge, Block, Card, Table, Text
from dmabench.reporting.page.inputs import Inputs
from dmabench.reporting.page.wording import heading, verdict_badge
from dmabench.results import Report, Verdict
from dmabench.units import counted

_MAX_NOTES, _MAX_NAMED_CASES = 200, 5
_WORST_FIRST = ("bad", "warning", "quiet", "good")


def grid(inputs: Inputs) -> Iterator[Block]:
    for number, run in enumerate(one for one in inputs.runs if one.report.results):
        folded = number > 0 and run.report.exit_status() != 1
        blocks = [_table(run.report), *_key(run.report), *_skips(run.report), *_notes(run.report)]
        yield Card(heading(run), blocks, folded=folded)


def _table(report: Report) -> Table:
    paths = list(dict.fromkeys(result.variant for result in report.results))
    rows: dict[tuple[str, int], dict[str, Badge]] = {}
    seen: Counter[tuple[str, str]] = Counter()  # a case that is there twice gets a second row
    for result in report.results:
        seen[result.pattern, result.variant] += 1
        cells = rows.setdefault((result.pattern, seen[result.pattern, result.variant]), {})
        cells[result.variant] = verdict_badge(report, result)
    order = sorted(
        rows, key=lambda row: min(_WORST_FIRST.index(b.tone) for b in rows[row].values())
    )
    return Table(
        ["pattern", *(f" {path}" if path.startswith(">") else path for path in paths)],
        [[row[0], *(rows[row].get(path, "") for path in paths)] for row in order],
        searchable=True,
    )


def _key(report: Report) -> Iterator[Text]:
    if any(result.partial for result in report.results):
        yield Text("Partial: only the first and last chunks were issued.", "quiet")
    if any(result.evidence == ("memory",) for result in report.results):
        yield Text(
            "Memory only: the path does not record its calls, so only its bytes were checked.",
            "quiet",
        )


def _skips(report: Report) -> Iterator[Block]:
    skips = Counter(
        (result.variant, result.reason or "")
        for result in report.results
        if result.verdict is Verdict.SKIPPED
    )
    if skips:
        rows = [[path, f"{count:,}", reason] for (path, reason), count in skips.items()]
        title = f"Why {counted(skips.total(), 'case')} did not run"
        yield Card(title, [Table(("path", ">cases", "reason"), rows)], folded=True)


def _notes(report: Report) -> Iterator[Block]:
    """Each note once, with the cases that have it."""
    noted: dict[str, list[str]] = {}
    for result in report.results:
        for note in dict.fromkeys(result.notes):
            noted.setdefault(note, []).append(f"{result.pattern} on {result.variant}")
    if not noted:
        return
    rows = [[note, f"{len(cases):,}", _some_of(cases)] for note, cases in noted.items()]
    blocks: list[Block] = [Table(("note", ">cases", "which"), rows[:_MAX_NOTES])]
    if rest := rows[_MAX_NOTES:]:
        blocks.append(Text(f"{len(rest):,} more are in the result file.", "quiet"))
    yield Card(counted(len(noted), "note"), blocks)


def _some_of(cases: list[str]) -> str:
    named, rest = ", ".join(cases[:_MAX_NAMED_CASES]), cases[_MAX_NAMED_CASES:]
    return f"{named} and {len(rest):,} more" if rest else named
