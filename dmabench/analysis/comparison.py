"""Compares two reports, A and B, case by case."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from dmabench.analysis.facts import Difference, differences
from dmabench.analysis.noise import Noise, time_ratio
from dmabench.analysis.submission import like_with_like, timed_differently
from dmabench.results import Report, Result, Verdict

DEFAULT_THRESHOLD = 0.05
_UNUSUAL = 1.25  # times the ratio that is usual for the path
_FEWEST_FOR_USUAL = 3

CaseKey = tuple[str, str, int]  # a pattern, a path, and which of the cases with those names


class Change(StrEnum):
    """How a case differs from A to B."""

    LOST = "no longer passes"
    NEW_FAILURE = "fails in B alone"
    SLOWER = "slower"
    FASTER = "faster"
    FIXED = "now passes"
    FAILS_IN_BOTH = "fails in both"
    ADDED = "only in B"
    RESIZED = "not the same pattern"
    NONE = ""


@dataclass(frozen=True)
class CasePair:
    """One case in both reports, and what changed. `a` and `b` hold the times that were compared."""

    pattern: str
    path: str  # with its parameters
    a: Result | None
    b: Result | None
    change: Change
    regressed: bool
    ratio: float | None = None  # B's time over A's
    uncertainty: float | None = None  # as a share of the ratio
    unusually_slow_in: str | None = None
    ungated: str | None = None  # why a timed case could not be gated on speed
    included_time_of: str | None = None  # the side, A or B, whose `included` time is compared
    mixed_submission: bool = False  # the ratio is of times that were taken in different ways


@dataclass(frozen=True)
class Comparison:
    """Two reports, and how each of their cases changed from A to B."""

    a: Report
    b: Report
    threshold: float
    cases: list[CasePair]
    strict: bool = False

    @property
    def gates_speed(self) -> bool:
        return are_alike(self.a, self.b)

    @property
    def regressions(self) -> list[CasePair]:
        return [case for case in self.cases if case.regressed]

    @property
    def refused(self) -> list[CasePair]:
        """The cases that --strict does not let by."""
        return [case for case in self.cases if self.refuses(case)]

    def refuses(self, case: CasePair) -> bool:
        return self.strict and bool(case.ungated)

    def differences(self) -> list[Difference]:
        return differences(self.a.environment, self.b.environment)


def are_alike(a: Report, b: Report) -> bool:
    return a.environment.model == b.environment.model


def compare(
    a: Report, b: Report, threshold: float = DEFAULT_THRESHOLD, strict: bool = False
) -> Comparison:
    ours, theirs = _by_case(a), _by_case(b)
    in_a, in_b = Noise(a.results), Noise(b.results)
    cases = []
    for key in ours | theirs:
        first, second = ours.get(key), theirs.get(key)
        if b.soak and not second:
            continue  # a soak picks its cases at random
        if _only_narrows(first, second):
            continue
        change = _change_of_verdict(first, second)
        regressed = change in (Change.LOST, Change.NEW_FAILURE)
        ungated = _why_ungated(first, second, are_alike(a, b))
        case = CasePair(*key[:2], first, second, change, regressed, ungated=ungated)
        if first and second and first.timing and second.timing and change is Change.NONE:
            case = _with_speed(case, in_a, in_b, threshold)
            case = replace(case, regressed=case.change is Change.SLOWER and are_alike(a, b))
        cases.append(case)
    return Comparison(a, b, threshold, list(_with_the_unusual_marked(cases)), strict)


def _only_narrows(a: Result | None, b: Result | None) -> bool:
    """Whether a sweep chose the case's size in one run alone, and it does not fail in B."""
    if a and b:
        return False
    return bool(a.narrowing if a else b and b.narrowing and not b.failed)


def _with_speed(case: CasePair, in_a: Noise, in_b: Noise, threshold: float) -> CasePair:
    """A ratio of unlike times still counts: an engine that now has to be waited for is slower."""
    assert case.a and case.b
    a, b = like_with_like(case.a, case.b)
    ratio, noise = time_ratio(a, in_a, b, in_b)
    bound = 1 + max(threshold, noise)
    change = Change.SLOWER if ratio > bound else Change.FASTER if 1 / ratio > bound else Change.NONE
    return replace(
        case,
        a=a,
        b=b,
        change=change,
        ratio=ratio,
        uncertainty=noise,
        included_time_of="A" if a is not case.a else "B" if b is not case.b else None,
        mixed_submission=timed_differently(a, b),
    )


def _by_case(report: Report) -> dict[CaseKey, Result]:
    seen: Counter[tuple[str, str]] = Counter()
    cases = {}
    for result in report.results:
        seen[result.pattern, result.variant] += 1
        cases[result.pattern, result.variant, seen[result.pattern, result.variant]] = result
    return cases


def _change_of_verdict(a: Result | None, b: Result | None) -> Change:
    passed_in_a, passes_in_b = (bool(one and one.verdict is Verdict.PASS) for one in (a, b))
    if passed_in_a and not passes_in_b:
        return Change.LOST
    if b and b.failed:
        return Change.FAILS_IN_BOTH if a and a.failed else Change.NEW_FAILURE
    if not a:
        return Change.ADDED
    if passes_in_b and not passed_in_a:
        return Change.FIXED
    return Change.RESIZED if passes_in_b and b and a.bytes != b.bytes else Change.NONE


def _why_ungated(a: Result | None, b: Result | None, alike: bool) -> str | None:
    if not b or b.verdict is not Verdict.PASS:
        return None  # its verdict is what gates
    if not a or not a.timing:
        return "no times in A" if b.timing else None
    if not b.timing:
        return "no times in B"
    if not alike:
        return "another backend or device model"
    return "another payload" if a.bytes != b.bytes else None


def _with_the_unusual_marked(cases: Sequence[CasePair]) -> Iterator[CasePair]:
    """A card that is slower on everything is no news; one pattern that it is bad at is."""
    ratios: dict[str, list[float]] = {}
    for case in cases:
        if case.ratio:
            ratios.setdefault(case.path, []).append(case.ratio)
    usual = {
        path: statistics.median(own)
        for path, own in ratios.items()
        if len(own) >= _FEWEST_FOR_USUAL
    }
    for case in cases:
        if case.ratio and case.path in usual:
            excess = case.ratio / usual[case.path]
            if max(excess, 1 / excess) > max(_UNUSUAL, 1 + (case.uncertainty or 0)):
                case = replace(case, unusually_slow_in="B" if excess > 1 else "A")
        yield case
