"""Follows each GPU's cases over commits or dates, and finds their steps and what changed there."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from dmabench.analysis.comparison import CasePair, Change, compare
from dmabench.analysis.facts import ABSENT, Difference, differences
from dmabench.analysis.folders import Labelled
from dmabench.results import Verdict

FAILURES = (Change.LOST, Change.NEW_FAILURE)
_STEPS = (Change.SLOWER, Change.FASTER, *FAILURES)
# The commit is an axis of its own, and the rest are outcomes or choices of one run.
_NO_CAUSES = ("commit", "seed", "no_skips", "error")
# Where these are absent they were not in use. Any other fact was only not recorded.
_OPTIONAL = ("variables", "injected", "wrap", "profiler", "mismatches", "warnings")

_Case = tuple[bool, str, str]  # whether its run is timed, the pattern and the path


@dataclass(frozen=True)
class Position:
    """One commit or date of a trend."""

    name: str
    day: str


@dataclass(frozen=True)
class Step:
    """A case that changed, against the last run in which it passed."""

    position: int
    case: CasePair
    causes: Sequence[Difference]  # what else differs between the two runs


@dataclass(frozen=True)
class Line:
    """One GPU's runs by position, followed by those of any GPU that took its place."""

    name: str
    runs: Mapping[int, Sequence[Labelled]]

    @cached_property
    def steps(self) -> list[Step]:
        found: list[Step] = []
        standing: dict[_Case, Labelled] = {}
        failing: set[_Case] = set()
        for position, runs in self.runs.items():
            for run in runs:
                for key, case, before in _changes(run, standing):
                    if case.change not in FAILURES or key not in failing:
                        found.append(Step(position, case, _causes_between(before, run)))
                    if case.change in FAILURES:
                        failing.add(key)
            for run in runs:
                for result in run.report.results:
                    key = _key(run, result.pattern, result.variant)
                    if result.verdict is Verdict.PASS:
                        failing.discard(key)
                    if result.verdict is Verdict.PASS or key not in standing:
                        standing[key] = run
        return found

    @cached_property
    def causes(self) -> dict[int, list[Difference]]:
        """By position, what differs from the one before, whether or not a case changed."""
        return {
            position: _causes_between(before[0], after[0])
            for (_, before), (position, after) in pairwise(self.runs.items())
        }


@dataclass(frozen=True)
class Trend:
    """Runs that are drawn together, oldest first."""

    title: str
    noun: str  # what a position is
    positions: Sequence[Position]
    lines: Sequence[Line]


def _key(run: Labelled, pattern: str, path: str) -> _Case:
    return run.report.timed, pattern, path


def _changes(
    run: Labelled, standing: Mapping[_Case, Labelled]
) -> Iterator[tuple[_Case, CasePair, Labelled]]:
    """Each case is compared with the run in which it last stood, as `compare` would."""
    known = (standing.get(_key(run, one.pattern, one.variant)) for one in run.report.results)
    earlier = list({id(one): one for one in known if one}.values())
    for before in earlier:
        for case in compare(before.report, run.report).cases:
            key = _key(run, case.pattern, case.path)
            if case.change in _STEPS and standing.get(key, earlier[0]) is before:
                yield key, case, before


def _causes_between(before: Labelled, after: Labelled) -> list[Difference]:
    found = differences(before.report.environment, after.report.environment)
    return [
        one
        for difference in found
        for one in _parts(difference)
        if one.name not in _NO_CAUSES and (ABSENT not in one[1:] or one.name.startswith(_OPTIONAL))
    ]


def _parts(difference: Difference) -> list[Difference]:
    """`system` holds the kernel, then the GPU's module, whose version is the driver's exact one."""
    if difference.name != "system":
        return [difference]
    before, after = (text.partition(", ") for text in difference[1:])
    module = Difference("driver.module", before[2] or ABSENT, after[2] or ABSENT)
    return [one for one in (module, Difference("kernel", before[0], after[0])) if one[1] != one[2]]
