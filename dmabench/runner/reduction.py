"""Reduces a failure to a small pattern file that is known to fail in a new process."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TypeVar

from dmabench.patterns.model import MAX_NAME_LENGTH, Pattern
from dmabench.patterns.nearby import difference, distance, nearby
from dmabench.patterns.sequences import Patterns, shrink_sequence
from dmabench.patterns.shrink import shrink
from dmabench.results import Result, Verdict
from dmabench.runner.requests import Case
from dmabench.runner.supervisor import Supervisor
from dmabench.units import counted

SHRINK_SECONDS = 30  # for each search: the smallest pattern, its twin, or a sequence
MAX_EARLIER_PATTERNS = 5000  # a pattern file must hold them
_TWINS = _LIKELY_FORERUNNERS = _RETRIES = 3

Item = TypeVar("Item")
Ways = tuple[Case, ...]  # how each pattern of a file is run; their own patterns are ignored


@dataclass(frozen=True)
class Target:
    """What is known of one cause of failures, so that a search can stay on it."""

    shows_in: Callable[[Result], bool]  # has its symptom
    may_explain: Callable[[Pattern], bool]  # could fail by this fault, and by no other
    is_typical: Callable[[Pattern], bool]  # has the property of its group


@dataclass(frozen=True)
class Reduction:
    """Patterns that gave `failure` when a new worker ran each of them in each of `ways`.

    It has no patterns if the failure could not be repeated.
    """

    patterns: Patterns
    ways: Ways
    failure: Result | None
    remarks: tuple[str, ...]


class Reducer:
    """Searches for the smallest form of one failure. It replaces the supervisor's worker."""

    def __init__(self, supervisor: Supervisor, case: Case, target: Target) -> None:
        self._supervisor, self._case, self._target = supervisor, case, target
        self._results: dict[Pattern, Result] = {}  # from a worker that had run other cases
        self._failures: dict[Patterns, Result] = {}  # from new workers
        self._alone: dict[Pattern, set[bool]] = {}  # whether it failed as a worker's first case

    def alone(self, passed: Sequence[Pattern]) -> Reduction | None:
        """The smallest pattern and its twin, or None if the case does not fail in a new process.

        `passed` are patterns to fall back on for a twin.
        """
        start = self._case.pattern
        if not self._fails_afresh((start,)):
            return None
        smallest = _last_in_time(shrink(start, self._fails, self._target.may_explain), start)
        if reduction := self._with_twin(smallest, passed):
            return reduction
        # Earlier tries left something behind in the worker, so now each gets a new one.
        steps = shrink(start, lambda one: self._fails_afresh((one,)), self._target.may_explain)
        smallest = _last_in_time(steps, start)
        return self._with_twin(smallest, passed) or self._reduction((smallest,), smallest)

    def after(self, earlier: Sequence[tuple[Case, Result]]) -> Reduction:
        """For a case that passes alone. `earlier` is what its worker ran before it on its path."""
        last = self._case.pattern
        for ways, forerunners in _in_time(self._histories(earlier)):
            if self._fails_afresh(found := (*forerunners, last), ways):
                if reduction := self._sequence(found, ways):
                    return reduction
                break
        if any(self._fails_afresh((last,)) for _ in _in_time(range(_RETRIES))):
            return self._reduction((last,), last)
        remark = (
            f"No file was saved: {last.name} did not fail again in a new process, "
            "alone or after the cases before it."
        )
        return Reduction((), (self._case,), None, (remark,))

    def _with_twin(self, failing: Pattern, passed: Sequence[Pattern]) -> Reduction | None:
        """Runs each file just as it would be saved, since either pattern may affect the other."""
        name = f"{failing.name[: MAX_NAME_LENGTH - 5]}-twin"
        for near in islice(self._passing_near(failing, passed), _TWINS):
            twin = replace(near, name=name if name != failing.name else "twin")
            for patterns in ((failing, twin), (twin, failing)):
                results = dict(zip(patterns, self._replay(patterns), strict=True))
                if not self._target.shows_in(results[failing]):
                    if patterns[0] is failing:
                        return None
                elif results[twin].verdict is Verdict.PASS:
                    self._failures[patterns] = results[failing]
                    remark = f"Its twin passes, with {difference(failing, twin)}."
                    return self._reduction(patterns, failing, remark)
        if (failing,) in self._failures or self._fails_afresh((failing,)):
            return self._reduction((failing,), failing, "No pattern near it was found to pass.")
        return None

    def _passing_near(self, failing: Pattern, passed: Sequence[Pattern]) -> Iterator[Pattern]:
        near = sorted(nearby(failing), key=self._target.is_typical)
        for one in _in_time(near):
            if self._result(one).verdict is Verdict.PASS:
                yield one
        yield from sorted(passed, key=partial(distance, failing))

    def _histories(self, earlier: Sequence[tuple[Case, Result]]) -> Iterator[tuple[Ways, Patterns]]:
        """What to run before the case, from the cheapest guess to all that did run before it."""
        last, own = self._case.pattern, (self._case,)
        ran = [pair for pair in earlier if pair[0].pattern != last]
        every = tuple(dict.fromkeys(case.pattern for case, _ in ran))[-MAX_EARLIER_PATTERNS:]
        unwell = {case.pattern for case, result in ran if result.verdict is not Verdict.PASS}
        passed = tuple(one for one in every if one not in unwell)
        nearest = sorted(passed, key=partial(distance, last))[:_LIKELY_FORERUNNERS]
        # The engine may confuse one value of a parameter with another.
        ways = tuple(
            dict.fromkeys([*(replace(case, pattern=last) for case, _ in earlier), self._case])
        )
        guesses: list[tuple[Ways, Patterns]] = [(own, (one,)) for one in nearest]
        guesses += [(ways, ()), (own, passed), (own, every), (ways, every)]
        return (guess for guess in dict.fromkeys(guesses) if guess != (own, ()))

    def _sequence(self, found: Patterns, ways: Ways) -> Reduction | None:
        """Gives None if the failure turns out to come by chance."""
        fails = partial(self._fails_afresh, ways=ways)
        *forerunners, last = patterns = _last_in_time(shrink_sequence(found, fails), found)
        if not (fails(patterns) and fails(patterns)):
            return None
        failure = self._failures[patterns]
        if self._fails_afresh((last,)):
            return self._reduction((last,), last)
        needs = []
        if forerunners:
            needs.append(counted(len(forerunners), "other pattern"))
        if len(ways) > 1:
            needs.append("runs with other values of the parameters")
        remarks = [
            f"It needs earlier cases: it passes alone, and fails after {' and '.join(needs)}."
        ]
        if len(forerunners) == 1:
            remarks.append(f"The earlier pattern has {difference(last, forerunners[0])}.")
        return Reduction(patterns, ways, failure, tuple(remarks))

    def _reduction(self, patterns: Patterns, failing: Pattern, *remarks: str) -> Reduction:
        if len(self._alone.get(failing, ())) > 1:
            remarks = (*remarks, "It does not fail every time.")
        return Reduction(patterns, (self._case,), self._failures[patterns], remarks)

    def _result(self, pattern: Pattern) -> Result:
        if pattern not in self._results:
            self._results[pattern] = self._supervisor.run(replace(self._case, pattern=pattern))
        return self._results[pattern]

    def _fails(self, pattern: Pattern) -> bool:
        return self._target.shows_in(self._result(pattern))

    def _fails_afresh(self, patterns: Patterns, ways: Ways = ()) -> bool:
        """Whether the last pattern shows the fault when a new worker runs them all."""
        results = self._replay(patterns, ways)[-max(len(ways), 1) :]
        if failure := next(filter(self._target.shows_in, results), None):
            self._failures[patterns] = failure
        return failure is not None

    def _replay(self, patterns: Patterns, ways: Ways = ()) -> list[Result]:
        """Does what `dmabench check` would do with a file of these patterns."""
        self._supervisor.discard_worker()
        ways = ways or (self._case,)
        cases = [replace(way, pattern=pattern) for pattern in patterns for way in ways]
        results = list(map(self._supervisor.run, cases))
        if len(ways) == 1:
            self._alone.setdefault(patterns[0], set()).add(self._target.shows_in(results[0]))
        return results


def _in_time(items: Iterable[Item]) -> Iterator[Item]:
    """Stops once the time for one search is up. It never cuts a try short."""
    deadline = time.monotonic() + SHRINK_SECONDS
    for item in items:
        yield item
        if time.monotonic() > deadline:
            return


def _last_in_time(steps: Iterable[Item], start: Item) -> Item:
    return [start, *_in_time(steps)][-1]
