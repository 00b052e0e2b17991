"""A comparison for a person to read, in a terminal or a pull request; and for a program."""

import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich.console import Console

from dmabench.analysis.comparison import CasePair, Change, Comparison
from dmabench.analysis.noise import has_rounds
from dmabench.reporting.speed import rate_text, share_text
from dmabench.reporting.terminal import MAX_LISTED_CASES, plain, print_table
from dmabench.results import Result, Verdict
from dmabench.units import counted, time_text

_COARSE = 0.2
_VERDICT_HEADINGS = ("pattern", "path", "A", "B")
_SPEED_HEADINGS = (">A GB/s", ">B GB/s", ">time B/A", ">A of ceiling", ">B of ceiling")


@dataclass(frozen=True)
class Titled:
    a_label: str
    b_label: str
    comparison: Comparison

    def sides(self) -> Iterator[str]:
        reports = self.comparison.a, self.comparison.b
        for side, label, report in zip("AB", (self.a_label, self.b_label), reports, strict=True):
            facts, cut = report.environment, ", interrupted" if report.interrupted else ""
            yield f"{side}: {label} (backend {facts.backend}: {facts.device}{cut})"


def case_table(comparison: Comparison) -> tuple[tuple[str, ...], list[list[str]]]:
    """Regressions come first. Of a long list, only the cases that have a remark."""
    cases = sorted(comparison.cases, key=lambda case: not case.regressed)
    if len(cases) > MAX_LISTED_CASES:
        cases = [case for case in cases if _remark(comparison, case)]
    timed = comparison.a.timed or comparison.b.timed
    rows = [
        [case.pattern, case.path, _verdict(case.a), _verdict(case.b)]
        + _speeds(case) * timed
        + [_remark(comparison, case)]
        for case in cases
    ]
    return (*_VERDICT_HEADINGS, *_SPEED_HEADINGS * timed, "remark"), rows


def _verdict(result: Result | None) -> str:
    return result.verdict if result else "missing"


def ratio_text(case: CasePair) -> str:
    """The noise is a percentage, since that is what a slowdown is held against."""
    return f"{case.ratio:.3f} ± {case.uncertainty or 0:.1%}" if case.ratio else ""


def _speeds(case: CasePair) -> list[str]:
    both = case.a, case.b
    return [*map(_rate, both), ratio_text(case), *(share_text(one) if one else "" for one in both)]


def _rate(result: Result | None) -> str:
    if not result or not result.timing:
        return ""
    text = rate_text(result) if result.bytes else time_text(result.timing.seconds)
    return "~" * result.timing.extrapolated + text


def _remark(comparison: Comparison, case: CasePair) -> str:
    remarks = [f"REGRESSION: {case.change}" if case.regressed else str(case.change)]
    if comparison.refuses(case):
        remarks.append(f"NOT GATED: {case.ungated}")
    if case.unusually_slow_in:
        remarks.append(f"unusually slow in {case.unusually_slow_in}")
    return "; ".join(filter(None, remarks))


def conclusions(comparison: Comparison) -> list[str]:
    """The last is the outcome."""
    lines, cases = [], comparison.cases
    for path in dict.fromkeys(case.path for case in cases if case.ratio):
        ratios = [case.ratio for case in cases if case.ratio and case.path == path]
        mean, over = statistics.geometric_mean(ratios), counted(len(ratios), "case")
        lines.append(f"on {path}, B takes {mean:.3f} of A's time (geometric mean of {over})")
    if not lines:
        lines.append("no case was timed in both, so only verdicts gate")
    elif comparison.gates_speed:
        lines.append(f"a slowdown counts past both {comparison.threshold * 100:g}% and the ± shown")
        least = max(_COARSE, comparison.threshold)
        if coarse := sum((case.uncertainty or 0) > least for case in cases):
            lines.append(
                f"in {counted(coarse, 'case')} the noise could hide a slowdown of {least:.0%}; "
                "bench --rounds measures it more finely"
            )
    else:
        lines.append("the backends or devices differ, so speed is shown and only verdicts gate")
    on_cpu = comparison.a.environment.backend == "cpu"
    if on_cpu and any(
        one.ratio and one.b and not has_rounds(one.b) for one in comparison.regressions
    ):
        lines.append("a shared processor drifts between runs; bench --rounds 5 measures how far")
    outcome = f"{counted(len(cases), 'case')}: {counted(len(comparison.regressions), 'regression')}"
    if failing := sum(case.change is Change.FAILS_IN_BOTH for case in cases):
        outcome += f"; {failing:,} failing in both"
    if comparison.refused:
        outcome += f"; {len(comparison.refused):,} not gated on speed"
    return [*lines, outcome]


def print_comparison(console: Console, titled: Titled) -> None:
    comparison = titled.comparison
    for line in titled.sides():
        console.print(plain(line, "bold"))
    if differences := comparison.differences():
        console.print()
        print_table(console, ("differs", "A", "B"), differences)
    headings, rows = case_table(comparison)
    if rows:
        console.print()
        styles = ["red" if row[-1].startswith("REGRESSION") else "" for row in rows]
        cells = (
            [plain(cell, style) for cell in row] for row, style in zip(rows, styles, strict=True)
        )
        print_table(console, headings, cells)
    *notes, outcome = conclusions(comparison)
    console.print(plain("\n".join(["", *notes])))
    console.print(
        plain(outcome, "bold red" if comparison.regressions or comparison.refused else "bold")
    )


def markdown(titled: Titled) -> str:
    comparison = titled.comparison
    *notes, outcome = conclusions(comparison)
    blocks = [f"### dmabench: {outcome}"]
    blocks.append("\n".join(f"- {_literal(line)}" for line in (*titled.sides(), *notes)))
    for headings, rows in (
        case_table(comparison),
        (("differs", "A", "B"), comparison.differences()),
    ):
        if rows:
            blocks.append(_markdown_table(headings, rows))
    return "\n\n".join(blocks) + "\n"


def _markdown_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [[heading.removeprefix(">") for heading in headings]]
    lines.append(["---:" if heading.startswith(">") else "---" for heading in headings])
    lines += [list(map(_literal, row)) for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _literal(text: str) -> str:
    """A forge would also turn @name and #1 into links, and notify somebody."""
    escaped = re.sub(r"[\\`*_\[\]<>|&~$!]", r"\\\g<0>", " ".join(plain(text).plain.splitlines()))
    return re.sub(r"[@#](?=\w)|:(?=//)", "\\g<0>&#8203;", escaped)


def document(titled: Titled) -> dict[str, Any]:
    comparison = titled.comparison

    def side(result: Result | None) -> dict[str, Any] | None:
        if not result:
            return None
        timing = result.timing
        return {
            "verdict": result.verdict,
            "bytes": result.bytes,
            "seconds": timing and timing.seconds,
            "ceiling_seconds": timing and timing.ceiling_seconds,
        }

    return {
        "a": titled.a_label,
        "b": titled.b_label,
        "gates_speed": comparison.gates_speed,
        "threshold": comparison.threshold,
        "differences": {key: values for key, *values in comparison.differences()},
        "cases": [vars(case) | {"a": side(case.a), "b": side(case.b)} for case in comparison.cases],
    }


def as_results(comparison: Comparison) -> Iterator[Result]:
    """A regression is a failure, so that a CI server can show the comparison as tests."""
    for case in comparison.cases:
        if case.regressed:
            reason = f"{case.change}: {_verdict(case.a)} in A, {_verdict(case.b)} in B"
            reason += f", in {case.ratio:.3f} of the time" if case.ratio else ""
            yield Result(case.pattern, case.path, Verdict.FAIL, reason)
        elif comparison.refuses(case):
            yield Result(case.pattern, case.path, Verdict.FAIL, f"not gated: {case.ungated}")
        elif case.b and case.b.verdict is Verdict.PASS:
            yield case.b
        else:
            yield Result(case.pattern, case.path, Verdict.SKIPPED, "it passes in neither")
