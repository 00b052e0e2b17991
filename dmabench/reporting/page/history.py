"""The page's section on times over the commits in asv's results, by machine and backend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise

from dmabench.analysis.comparison import CasePair, Change, compare
from dmabench.reporting.page.blocks import (
    Axis,
    Badge,
    Block,
    Card,
    Event,
    Gallery,
    LineChart,
    Table,
    Text,
    Tone,
)
from dmabench.reporting.page.inputs import Inputs
from dmabench.reporting.page.speed import gigabytes_per_second, seconds, series_of
from dmabench.reporting.page.wording import hardware, key_blocks, path_styles
from dmabench.reporting.submission import marked
from dmabench.results import Verdict
from dmabench.results.history import COPY_CALL, StoredRun
from dmabench.units import counted

_MARKS: dict[Change, tuple[str, Tone]] = {
    Change.SLOWER: ("slower", "warning"),
    Change.FASTER: ("faster", "good"),
    Change.LOST: ("lost", "bad"),
    Change.NEW_FAILURE: ("fails", "bad"),
}
_LAST_MS = 253_402_300_799_000  # that a datetime can hold


@dataclass(frozen=True)
class _Step:
    position: int  # of the commit that brought it
    case: CasePair


def history(inputs: Inputs) -> Iterator[Block]:
    series: dict[tuple[str, str], dict[str, StoredRun]] = {}
    # asv keeps a file for each Python environment; of one commit's, the fullest is drawn.
    for run in sorted(inputs.history, key=lambda run: (run.committed_ms, _cases_run(run))):
        series.setdefault((run.machine, run.backend), {})[run.commit] = run
    for (machine, _), by_commit in sorted(series.items()):
        runs = list(by_commit.values())
        yield Card(f"{machine} · {hardware(runs[-1].report)}", list(_blocks(runs)))


def _cases_run(run: StoredRun) -> int:
    return sum(result.verdict is not Verdict.SKIPPED for result in run.report.results)


def _day(run: StoredRun) -> str:
    return f"{datetime.fromtimestamp(min(max(run.committed_ms, 0), _LAST_MS) / 1000, UTC):%Y-%m-%d}"


def _blocks(runs: Sequence[StoredRun]) -> Iterator[Block]:
    steps = [
        _Step(position, case)
        for position, (before, after) in enumerate(pairwise(runs), 1)
        for case in compare(before.report, after.report).cases
        if case.change in _MARKS
    ]
    days = " to ".join(dict.fromkeys([_day(runs[0]), _day(runs[-1])]))
    yield Text(f"{counted(len(runs), 'commit')}, {days}; {counted(len(steps), 'change')}.", "quiet")

    results = (one for run in runs for one in run.report.results)
    cases = dict.fromkeys((r.pattern, r.path) for r in results if r.verdict is not Verdict.SKIPPED)
    styles = path_styles(path for _, path in cases)
    groups: dict[str, list[Block]] = {}
    for pattern, path in sorted(cases, key=lambda case: styles[case[1]]):
        group = "fused" if path == COPY_CALL else path
        chart = _chart(runs, pattern, path, styles.get(group, 0), steps)
        groups.setdefault(group, []).append(chart)
    for number, (path, charts) in enumerate(groups.items()):
        yield Card(path, [Gallery(charts)], folded=number > 0 or len(runs) == 1)
    if steps:
        headings = ("commit", "pattern", "path", "change", ">time, against the commit before")
        rows = [_row(runs[step.position], step.case) for step in reversed(steps)]
        key = key_blocks(_outcome(step.case) for step in steps)
        is_gentle = not any(_MARKS[step.case.change][1] == "bad" for step in steps)
        yield Card("The changes", [Table(headings, rows, searchable=True), *key], folded=is_gentle)


def _chart(
    runs: Sequence[StoredRun], pattern: str, path: str, style: int, steps: Sequence[_Step]
) -> LineChart:
    results = [
        next(
            (one for one in run.report.results if (one.pattern, one.path) == (pattern, path)), None
        )
        for run in runs
    ]
    moves_bytes = any(one and one.bytes for one in results)
    series = series_of(path, style, results, gigabytes_per_second if moves_bytes else seconds)
    tips = [
        f"{run.commit[:8]}, {_day(run)}\n{tip}" for run, tip in zip(runs, series.tips, strict=True)
    ]
    return LineChart(
        pattern,
        Axis("", names=[run.commit[:8] for run in runs]),
        Axis("GB/s", zero=True) if moves_bytes else Axis("time", "seconds", zero=True),
        list(range(len(runs))),
        [replace(series, tips=tips)],
        [
            Event(step.position, *_MARKS[step.case.change])
            for step in steps
            if (step.case.pattern, step.case.path) == (pattern, path)
        ],
    )


def _outcome(case: CasePair) -> str:
    if case.ratio:
        return marked(f"{case.ratio:.3f}", case.mixed_submission)
    return case.b.verdict if case.b else "missing"


def _row(run: StoredRun, case: CasePair) -> list[str | Badge]:
    return [run.commit[:8], case.pattern, case.path, Badge(*_MARKS[case.change]), _outcome(case)]
