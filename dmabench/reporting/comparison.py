"""A comparison for a person to read, in a terminal or a pull request; and for a program."""

import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich.console import Console

from dmabench.analysis.comparison import CasePair, Change, Comparison
from dmabench.analysis.noise import has_rounds
from dmabench.backends import is_on_cpu
from dmabench.reporting.speed import rate_text, rough, share_text
from dmabench.reporting.spreadsheet import Cell, csv_bytes
from dmabench.reporting.submission import key_for, marked, submission_text
from dmabench.reporting.terminal import MAX_LISTED_CASES, plain, print_table
from dmabench.results import Result, Verdict
from dmabench.units import counted, time_text

_COARSE = 0.2
_MAX_IN_FULL = 8
_VERDICT_HEADINGS = ("pattern", "path", "A", "B")
_SPEED_HEADINGS = (">A GB/s", ">B GB/s", ">time B/A", ">A of ceiling", ">B of ceiling")


@dataclass(frozen=True)
class Titled:
    """A comparison, with the names of its two sides."""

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
    has_submission = any(map(_submissions, cases))
    headings, rows = list(_VERDICT_HEADINGS), []
    if timed:
        headings += _SPEED_HEADINGS
    if has_submission:
        headings.append("submission")
    for case in cases:
        row = [case.pattern, case.path, _verdict(case.a), _verdict(case.b)]
        if timed:
            row += _speeds(case)
        if has_submission:
            row.append(_submissions(case))
        rows.append([*row, _remark(comparison, case)])
    return (*headings, "remark"), rows


def _submissions(case: CasePair) -> str:
    """Of the times shown: one word if the sides agree, and otherwise each side's."""
    in_a, in_b = submission_text(case.a), submission_text(case.b)
    if in_a == in_b:
        return in_a
    return ", ".join(f"{side} {way}" for side, way in (("A", in_a), ("B", in_b)) if way)


def _verdict(result: Result | None) -> str:
    return result.verdict if result else "missing"


def ratio_text(case: CasePair) -> str:
    """B's time over A's. The noise is a percentage, as the threshold is."""
    if not case.ratio:
        return ""
    return marked(f"{case.ratio:.3f} ± {case.uncertainty or 0:.1%}", case.mixed_submission)


def _speeds(case: CasePair) -> list[str]:
    both = case.a, case.b
    return [*map(_rate, both), ratio_text(case), *(share_text(one) if one else "" for one in both)]


def _rate(result: Result | None) -> str:
    if not result or not result.timing:
        return ""
    text = rate_text(result) if result.bytes else time_text(result.timing.seconds)
    return rough(text, result.timing.extrapolated)


def _remark(comparison: Comparison, case: CasePair) -> str:
    remarks = [f"REGRESSION: {case.change}" if case.regressed else str(case.change)]
    if comparison.refuses(case):
        remarks.append(f"NOT GATED: {case.ungated}")
    if case.unusually_slow_in:
        remarks.append(f"unusually slow in {case.unusually_slow_in}")
    if case.included_time_of:
        remarks.append(f"{case.included_time_of}'s time with submission included, to match")
    return "; ".join(filter(None, remarks))


def conclusions(comparison: Comparison) -> list[str]:
    """The lines that sum up a comparison. The last is its outcome."""
    lines, cases = [], comparison.cases
    for path in dict.fromkeys(case.path for case in cases if case.ratio):
        own = [case for case in cases if case.ratio and case.path == path]
        mean = statistics.geometric_mean(case.ratio for case in own if case.ratio)
        over = counted(len(own), "case")
        line = f"on {path}, B takes {mean:.3f} of A's time (geometric mean of {over})"
        lines.append(marked(line, any(case.mixed_submission for case in own)))
    if not lines:
        lines.append("no case was timed in both, so only verdicts count")
    elif comparison.gates_speed:
        lines.append(
            f"a slowdown counts if it is over both {comparison.threshold * 100:g}% and the ± shown"
        )
        least = max(_COARSE, comparison.threshold)
        if coarse := sum((case.uncertainty or 0) > least for case in cases):
            lines.append(
                f"in {counted(coarse, 'case')} the noise could hide a slowdown of {least:.0%}; "
                "bench --rounds measures it more finely"
            )
    else:
        lines.append("the backends or devices differ, so speed is shown but only verdicts count")
    on_cpu = is_on_cpu(comparison.a.environment.backend)
    if on_cpu and any(
        one.ratio and one.b and not has_rounds(one.b) for one in comparison.regressions
    ):
        lines.append("a shared processor drifts between runs; bench --rounds 5 measures how far")
    outcome = f"{counted(len(cases), 'case')}: {counted(len(comparison.regressions), 'regression')}"
    if failing := sum(case.change is Change.FAILS_IN_BOTH for case in cases):
        outcome += f"; {failing:,} failing in both"
    if comparison.refused:
        outcome += f"; {len(comparison.refused):,} not gated on speed"
    key = key_for(cell for case in cases for cell in _speeds(case))
    return [*key, *lines, outcome]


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


def print_folders(console: Console, found: Sequence[Titled]) -> None:
    """The comparisons that went wrong in full, then a line for each, and the sum of them all."""
    troubled = [one for one in found if one.comparison.regressions or one.comparison.refused]
    for one in troubled[:_MAX_IN_FULL]:
        print_comparison(console, one)
        console.print()
    listed = found if len(found) <= MAX_LISTED_CASES else troubled[:MAX_LISTED_CASES]
    if listed:
        print_table(console, ("A", "B", ">time B/A", "differs", "outcome"), map(_pair_row, listed))
    regressions = sum(len(one.comparison.regressions) for one in found)
    outcome = f"{counted(len(found), 'comparison')}: {counted(regressions, 'regression')}"
    console.print(plain(f"\n{outcome}", "bold red" if troubled else "bold"))


def _pair_row(titled: Titled) -> list[str]:
    comparison = titled.comparison
    ratios = [case.ratio for case in comparison.cases if case.ratio]
    names = dict.fromkeys(one.name.partition(".")[0] for one in comparison.differences())
    outcome = conclusions(comparison)[-1]
    if ratios and not comparison.gates_speed:
        outcome += "; only verdicts count"
    mean = f"{statistics.geometric_mean(ratios):.3f}" if ratios else ""
    return [titled.a_label, titled.b_label, mean, ", ".join(names), outcome]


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
            "submission": timing and timing.submission,
        }

    return {
        "a": titled.a_label,
        "b": titled.b_label,
        "gates_speed": comparison.gates_speed,
        "threshold": comparison.threshold,
        "differences": {key: values for key, *values in comparison.differences()},
        "cases": [vars(case) | {"a": side(case.a), "b": side(case.b)} for case in comparison.cases],
    }


def as_csv(found: Sequence[Titled]) -> bytes:
    """A row for each case of each comparison."""

    def side(result: Result | None) -> tuple[Cell, ...]:
        seconds = result.timing.seconds if result and result.timing else None
        return _verdict(result), seconds, result.gbps if result else None

    sides = [f"{side}_{name}" for side in "ab" for name in ("verdict", "seconds", "gbps")]
    judgement = ("ratio", "uncertainty", "change", "regressed", "ungated")
    rows = (
        (
            *(one.a_label, one.b_label, case.pattern, case.path, *side(case.a), *side(case.b)),
            *(getattr(case, name) for name in judgement),
        )
        for one in found
        for case in one.comparison.cases
    )
    return csv_bytes(("a", "b", "pattern", "path", *sides, *judgement), rows)


def as_results(comparison: Comparison) -> Iterator[Result]:
    """A regression is a failure, so that a CI server can show the comparison as tests."""
    for case in comparison.cases:
        if case.regressed:
            reason = f"{case.change}: {_verdict(case.a)} in A, {_verdict(case.b)} in B"
            reason += f", in {case.ratio:.3f} of the time" if case.ratio else ""
            if case.mixed_submission:
                reason += f" (submission: {_submissions(case)})"
            yield Result(case.pattern, case.path, Verdict.FAIL, reason)
        elif comparison.refuses(case):
            yield Result(case.pattern, case.path, Verdict.FAIL, f"not gated: {case.ungated}")
        elif case.b and case.b.verdict is Verdict.PASS:
            yield case.b
        else:
            yield Result(case.pattern, case.path, Verdict.SKIPPED, "it passes in neither")
