"""The page's section that compares runs as `compare` does, and the chart of such ratios."""

from collections.abc import Iterator, Sequence

from dmabench.analysis.comparison import CasePair, Comparison
from dmabench.reporting.comparison import Titled, case_table, conclusions, ratio_text
from dmabench.reporting.page.blocks import (
    Axis,
    Badge,
    Block,
    Card,
    DotChart,
    Reference,
    Series,
    Table,
    Text,
)
from dmabench.reporting.page.inputs import Inputs
from dmabench.reporting.page.wording import path_styles
from dmabench.units import counted

_WIDEST_LINEAR_RATIO = 4
_MAX_OPEN, _MAX_NAMED_REGRESSIONS = 3, 10


def comparisons(inputs: Inputs) -> Iterator[Block]:
    worst_first = sorted(inputs.comparisons, key=lambda one: not one.comparison.regressions)
    for number, one in enumerate(worst_first):
        is_open = not number or (number < _MAX_OPEN and bool(one.comparison.regressions))
        title = f"{one.b_label} against {one.a_label}"
        yield Card(title, list(_blocks(one)), _badge([one.comparison]), folded=not is_open)


def summary_cards(inputs: Inputs) -> Iterator[Card]:
    if found := inputs.comparisons:
        cases = counted(sum(len(one.comparison.cases) for one in found), "case")
        what = f"{found[0].b_label} against {found[0].a_label}"
        text = Text(f"{counted(len(found), 'pair') + ' of files' if found[1:] else what}: {cases}")
        yield Card("Comparison", [text], _badge([one.comparison for one in found]))


def _badge(found: Sequence[Comparison]) -> Badge:
    if regressions := sum(len(one.regressions) for one in found):
        return Badge(counted(regressions, "regression"), "bad")
    if any(one.b.interrupted for one in found):
        return Badge("unfinished", "warning")
    if any(case.ungated for one in found for case in one.cases):
        return Badge("no regression, but some speeds were not judged", "warning")
    return Badge("no regression", "good")


def _blocks(titled: Titled) -> Iterator[Block]:
    comparison = titled.comparison
    yield from (Text(side) for side in titled.sides())
    for case in comparison.regressions[:_MAX_NAMED_REGRESSIONS]:
        ratio = f", {ratio_text(case)}" if case.ratio else ""
        yield Text(f"{case.pattern} on {case.path}: {case.change}{ratio}", "bad")
    if differences := comparison.differences():
        yield Table(("differs", "A", "B"), differences)
    if timed := [case for case in comparison.cases if case.ratio]:
        yield ratio_chart(timed, "in A", "in B", "B")
    yield from (Text(line, "quiet") for line in conclusions(comparison))
    headings, rows = case_table(comparison)
    if rows:
        table = Table(headings, rows, searchable=True)
        yield Card("The figures", [table], folded=not comparison.regressions)


def ratio_chart(cases: Sequence[CasePair], where_a: str, where_b: str, b: str) -> DotChart:
    patterns = list(dict.fromkeys(case.pattern for case in cases))
    series = []
    for path, style in path_styles(case.path for case in cases).items():
        own = {case.pattern: case for case in cases if case.path == path}
        series.append(_ratios(path, style, [own.get(name) for name in patterns]))
    is_wide = any(
        max(one.ratio, 1 / one.ratio) > _WIDEST_LINEAR_RATIO for one in cases if one.ratio
    )
    return DotChart(
        f"Time {where_b} over time {where_a}, with its uncertainty",
        patterns,
        Axis(f"above 1, {b} is slower", log=is_wide),
        series,
        Reference(1, "equal"),
    )


def _ratios(path: str, style: int, cases: Sequence[CasePair | None]) -> Series:
    ratios = [case.ratio if case else None for case in cases]
    errors = [(case.ratio or 0) * (case.uncertainty or 0) if case else 0 for case in cases]
    tips = [f"{case.pattern} on {path}\n{ratio_text(case)}" if case else "" for case in cases]
    extrapolated = [
        bool(
            case and any(one and one.timing and one.timing.extrapolated for one in (case.a, case.b))
        )
        for case in cases
    ]
    return Series(path, style, ratios, tips, extrapolated, errors)
