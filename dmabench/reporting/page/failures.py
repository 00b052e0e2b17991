"""The page's sections on failures: their groups, and each case with the bytes that went wrong."""

import re
from collections.abc import Iterator
from dataclasses import replace

from dmabench.analysis.folders import Labelled
from dmabench.reporting.groups import ShownGroup, shown_groups
from dmabench.reporting.page.blocks import Badge, Block, ByteLine, Bytes, Card, Code, Facts, Text
from dmabench.reporting.page.inputs import Inputs
from dmabench.reporting.page.wording import heading
from dmabench.results import Finding, Result

_MAX_OPEN, _MAX_OF_A_RUN, _MAX_OF_A_RANK = 3, 200, 3
_MAX_GROUPS, _MAX_NAMED_PATTERNS = 50, 30
_PICTURE_LINE = re.compile(r" *(-?\d+|found)  ([0-9a-f ]+)")


def causes(inputs: Inputs) -> Iterator[Block]:
    for run in (*inputs.runs, *inputs.failed_ranks):
        if groups := shown_groups(run.report):
            yield Text(heading(run), "quiet")
            yield from map(_group_card, groups[:_MAX_GROUPS])
        if rest := groups[_MAX_GROUPS:]:
            yield Text(f"{len(rest):,} more groups in {run.label} are not shown here.", "quiet")


def _group_card(group: ShownGroup) -> Card:
    facts = Facts(group.facts(_MAX_NAMED_PATTERNS) + group.saved())
    badge = Badge("known", "warning") if group.is_known else Badge(group.cases[0].verdict, "bad")
    return Card(group.title.replace("group", "Group", 1), [facts], badge)


def failures(inputs: Inputs) -> Iterator[Block]:
    for runs, limit in ((inputs.runs, _MAX_OF_A_RUN), (inputs.failed_ranks, _MAX_OF_A_RANK)):
        for run in runs:
            failed = list(filter(run.report.counts_as_failure, run.report.results))
            yield from (_card(run, result, folded=False) for result in failed[:_MAX_OPEN])
            if others := [_card(run, result, folded=True) for result in failed[_MAX_OPEN:limit]]:
                yield Card(f"{len(others):,} more in {run.label}", others, folded=True)
            if rest := failed[limit:]:
                yield Text(f"{len(rest):,} more in {run.label} are not shown here.", "quiet")


def _card(run: Labelled, result: Result, folded: bool) -> Card:
    blocks: list[Block] = [Text(heading(run), "quiet")]
    if result.reason:
        blocks.append(Text(result.reason, "bad"))
    for finding in result.findings:
        blocks += _finding(finding)
    blocks += (Text(f"Note: {note}", "quiet") for note in result.notes)
    if result.stack:
        blocks.append(Code(result.stack))
    return Card(
        f"{result.pattern} on {result.variant}", blocks, Badge(result.verdict, "bad"), folded
    )


def _finding(finding: Finding) -> Iterator[Block]:
    yield Text(f"{finding.kind}: {finding.message}", "bad")
    places = {
        "evidence": finding.evidence,
        "chunk": finding.chunk,
        "index": list(finding.index) if finding.index else None,
        "row": finding.row,
        "offset": finding.offset,
    }
    yield Facts([(name, str(value)) for name, value in places.items() if value is not None])
    if finding.picture:
        yield picture(finding.picture)


def picture(text: str) -> Bytes | Code:
    """A picture of a form that this release does not know is shown as it is."""
    lines: list[ByteLine] = []
    for line in text.splitlines():
        if not (match := _PICTURE_LINE.fullmatch(line)):
            return Code(text)
        label, row = match.groups()
        cells = [row[start : start + 2].strip() for start in range(0, len(row), 3)]
        if label != "found":
            lines.append(ByteLine(label, cells, ()))
        elif lines:
            lines[-1] = replace(lines[-1], found=cells)
        else:
            return Code(text)
    return Bytes(lines)
