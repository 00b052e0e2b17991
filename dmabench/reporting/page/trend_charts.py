"""The charts of a trend: each timed case in GB/s and as a share of the ceiling, with its steps."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from dmabench.analysis.comparison import Change
from dmabench.analysis.facts import Difference
from dmabench.analysis.trend import Line, Step, Trend
from dmabench.reporting.page.blocks import Axis, Block, Card, Event, Gallery, LineChart, Text, Tone
from dmabench.reporting.page.speed import (
    Measure,
    gigabytes_per_second,
    seconds,
    series_of,
    share_of_ceiling,
)
from dmabench.reporting.page.wording import path_styles, speed
from dmabench.results import Result, Verdict
from dmabench.results.history import COPY_CALL

# The worst first.
MARKS: dict[Change, tuple[str, Tone]] = {
    Change.LOST: ("lost", "bad"),
    Change.NEW_FAILURE: ("failed", "bad"),
    Change.SLOWER: ("slower", "warning"),
    Change.FASTER: ("faster", "good"),
}
_FACT_NAMES = {"uuid": "GPU", "bus_id": "bus id", "vbios": "VBIOS"}
_MAX_FEATURED, _MAX_FACTS_IN_A_LABEL = 12, 2
_MAX_POSITIONS = 100  # more would crowd a chart, and make the page too large

_Case = tuple[str, str]
_Results = dict[int, Result]  # of one case on one line, by position


def fact_name(fact: Difference, whole: bool = False) -> str:
    """In a reader's words. Unless `whole`, `variables.NAME` is just `variables`."""
    first, *others = fact.name.split(".")
    if first == "devices" and others:
        words = others[-1].replace("pcie", "PCIe").replace("numa", "NUMA").replace("_", " ")
        return f"{words} of device {others[0]}" if whole else words
    return _FACT_NAMES.get(fact.name, " ".join([first, *others]) if whole else first)


def worst_mark(steps: Iterable[Step]) -> tuple[str, Tone]:
    changes = {step.case.change for step in steps}
    return next(mark for change, mark in MARKS.items() if change in changes)


def charts(trend: Trend) -> Iterator[Block]:
    """The cases with the largest steps lie open, and the others are in a card for each path."""
    drawer = _Drawer(trend)
    if drawer.first:
        yield Text(f"The charts show the newest {_MAX_POSITIONS} {trend.noun}s.", "quiet")
    stepped = [case for case in drawer.results if case in drawer.steps]
    featured = sorted(stepped, key=lambda case: -_size(drawer.steps[case]))[:_MAX_FEATURED]
    if featured:
        pairs = (drawer.charts(case, " on ".join(case)) for case in featured)
        title = "The largest steps" if stepped[_MAX_FEATURED:] else "The cases with steps"
        yield Card(title, [Gallery(pair, wide=True) for pair in pairs])

    paths: dict[str, list[list[LineChart]]] = {}
    others = (case for case in drawer.results if case not in featured)
    for pattern, path in sorted(others, key=lambda case: drawer.styles[case[1]]):
        paths.setdefault(_group(path), []).append(drawer.charts((pattern, path), pattern))
    for number, (path, own) in enumerate(paths.items()):
        blocks: list[Block] = [Gallery([rate for rate, *_ in own])]
        if shares := [share for _, *rest in own for share in rest]:
            blocks.append(Card("As a share of the ceiling", [Gallery(shares)], folded=True))
        folded = bool(number or featured) or len(trend.positions) == 1
        yield Card(f"The other cases on {path}" if featured else path, blocks, folded=folded)


def _group(path: str) -> str:
    return "fused" if path == COPY_CALL else path


def _size(steps: Iterable[Step]) -> float:
    """A failure is larger than any change of speed."""
    return max(abs(math.log(one.case.ratio)) if one.case.ratio else math.inf for one in steps)


class _Drawer:
    """Draws any case of one trend."""

    def __init__(self, trend: Trend) -> None:
        self.trend = trend
        self.first = max(len(trend.positions) - _MAX_POSITIONS, 0)
        self.shown = range(self.first, len(trend.positions))
        self.results: dict[_Case, list[_Results]] = {}  # for each line
        self.steps: dict[_Case, list[Step]] = {}
        self.facts: dict[int, dict[str, None]] = {}  # the names of those that changed, by position
        for number, line in enumerate(trend.lines):
            for position, result in self._timed_results(line):
                case = result.pattern, result.variant
                if case not in self.results:
                    self.results[case] = [{} for _ in trend.lines]
                self.results[case][number].setdefault(position, result)
            for step in (one for one in line.steps if one.position in self.shown):
                self.steps.setdefault((step.case.pattern, step.case.path), []).append(step)
            for position, causes in line.causes.items():
                self.facts.setdefault(position, {}).update(dict.fromkeys(map(fact_name, causes)))
        self.styles = path_styles(path for _, path in self.results)

    def _timed_results(self, line: Line) -> Iterator[tuple[int, Result]]:
        for position in self.shown:
            for run in (one for one in line.runs.get(position, ()) if one.report.timed):
                ran = (one for one in run.report.results if one.verdict is not Verdict.SKIPPED)
                yield from ((position, one) for one in ran if not one.narrowing)

    def charts(self, case: _Case, title: str) -> list[LineChart]:
        """Its speed; then its share of the ceiling, which stays level if the link itself slows."""
        results = [one for line in self.results[case] for one in line.values()]
        if not any(one.bytes for one in results):
            return [self._chart(case, title, Axis("time", "seconds", zero=True), seconds)]
        found = [self._chart(case, title, Axis("GB/s", zero=True), gigabytes_per_second)]
        if any(one.timing and one.timing.ceiling_seconds for one in results):
            axis = Axis("share of the ceiling", zero=True)
            found.append(self._chart(case, title, axis, share_of_ceiling))
        return found

    def _chart(self, case: _Case, title: str, y: Axis, measure: Measure) -> LineChart:
        positions, lines, series = self.trend.positions[self.first :], self.trend.lines, []
        for number, (line, own) in enumerate(zip(lines, self.results[case], strict=True)):
            if not own:
                continue
            results = [own.get(position) for position in self.shown]
            style = number if len(lines) > 1 else self.styles.get(_group(case[1]), 0)
            tips = [
                f"{', '.join(dict.fromkeys([at.name, at.day, line.name]))}\n{speed(one)}"
                if one
                else ""
                for at, one in zip(positions, results, strict=True)
            ]
            series.append(replace(series_of(line.name, style, results, measure), tips=tips))
        x = Axis("", names=[position.name for position in positions])
        events = list(self._events(self.steps.get(case, ())))
        return LineChart(title, x, y, list(range(len(positions))), series, events)

    def _events(self, steps: Sequence[Step]) -> Iterator[Event]:
        """A step is named with what changed on its own GPU. Any other change is drawn faint."""
        for position in self.shown:
            tone: Tone = "quiet"
            words, facts = [], list(self.facts.get(position, ()))
            if own := [step for step in steps if step.position == position]:
                word, tone = worst_mark(own)
                words = [word]
                facts = [*dict.fromkeys(fact_name(one) for step in own for one in step.causes)]
            # Between commits the code changed too, so a label would blame the wrong thing.
            if facts and self.trend.noun != "commit":
                more = ", …" if facts[_MAX_FACTS_IN_A_LABEL:] else ""
                words.append(", ".join(facts[:_MAX_FACTS_IN_A_LABEL]) + more)
            if words:
                yield Event(position - self.first, ": ".join(words), tone)
