"""Every verdict, by pattern and path."""

from collections import Counter
from collections.abc import Iterator

from dmabench.reporting.page.blocks import Badge, Block, Card, Table, Text
from dmabench.reporting.page.inputs import Inputs
from dmabench.reporting.page.wording import heading, verdict_badge
from dmabench.results import Report, Verdict
from dmabench.units import counted

_WORST_FIRST = ("bad", "warning", "quiet", "good")


def grid(inputs: Inputs) -> Iterator[Block]:
    for number, run in enumerate(one for one in inputs.runs if one.report.results):
        folded = number > 0 and run.report.exit_status() != 1
        blocks = [_table(run.report), *_key(run.report), *_skips(run.report)]
        yield Card(heading(run), blocks, folded=folded)


def _table(report: Report) -> Table:
    paths = list(dict.fromkeys(result.path for result in report.results))
    rows: dict[tuple[str, int], dict[str, Badge]] = {}
    seen: Counter[tuple[str, str]] = Counter()  # a case that is there twice gets a second row
    for result in report.results:
        seen[result.pattern, result.path] += 1
        cells = rows.setdefault((result.pattern, seen[result.pattern, result.path]), {})
        cells[result.path] = verdict_badge(report, result)
    order = sorted(
        rows, key=lambda row: min(_WORST_FIRST.index(b.tone) for b in rows[row].values())
    )
    return Table(
        ["pattern", *(" " * path.startswith(">") + path for path in paths)],
        [[row[0], *(rows[row].get(path, "") for path in paths)] for row in order],
        searchable=True,
    )


def _key(report: Report) -> Iterator[Text]:
    if any(result.partial for result in report.results):
        yield Text("Partial: only the first and last chunks were issued.", "quiet")
    if any(result.evidence == ("memory",) for result in report.results):
        yield Text(
            "Memory only: the path keeps no ledger, so only its bytes were checked.", "quiet"
        )


def _skips(report: Report) -> Iterator[Block]:
    skips = Counter(
        (result.path, result.reason or "")
        for result in report.results
        if result.verdict is Verdict.SKIPPED
    )
    if skips:
        rows = [[path, f"{count:,}", reason] for (path, reason), count in skips.items()]
        title = f"Why {counted(skips.total(), 'case')} did not run"
        yield Card(title, [Table(("path", ">cases", "reason"), rows)], folded=True)
