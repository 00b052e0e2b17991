"""Groups the cases that did not pass by their likely cause.

Each path is taken alone. Its failures are sorted by symptom, and each symptom's are split by the
properties that explain them. Then groups that look like two faces of one fault are joined.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from random import Random

from dmabench.analysis.circumstances import History, history_flags, parameter_flags
from dmabench.analysis.properties import Property, Search
from dmabench.analysis.suspects import A_FILL, suspects
from dmabench.analysis.symptoms import Symptom, described, symptom_of
from dmabench.analysis.traits import Role, Subject
from dmabench.patterns.model import Pattern
from dmabench.results import Group, Result, Verdict
from dmabench.units import counted

_MANY = 8  # cases, which are not all fills by chance
_MAX_SYMPTOMS = 12  # of one path; past that, messages are left out of them
# Properties are sought in a sample of a long run, and then tested on all of it.
_SAMPLED_PASSES, _SAMPLED_FAILURES = 3000, 1500


@dataclass
class Cause:
    """Failed cases that seem to share a fault, as places in the run's results."""

    members: list[int]
    symptoms: list[Symptom]
    common: Property | None = None
    also_passed: int = 0  # passing cases that have the property too
    rivals: list[Property] = field(default_factory=list)  # those of the path's other causes

    def group(self, results: Sequence[Result]) -> Group:
        own = [results[place] for place in self.members]
        common = str(self.common) if self.common else None
        if self.also_passed:
            common = f"{common}; also true of {counted(self.also_passed, 'case')} that passed"
        return Group(
            tuple(dict.fromkeys(result.pattern for result in own)),
            described(own),
            common,
            own[0].path,
            tuple(self.members),
        )

    def shows_in(self, result: Result) -> bool:
        own = symptom_of(result)
        return result.failed and (own in self.symptoms or own.vaguely() in self.symptoms)

    def is_typical(self, pattern: Pattern, params: Mapping[str, str]) -> bool:
        return not self.common or self.common.holds(Subject(pattern, params))

    def may_explain(self, pattern: Pattern, params: Mapping[str, str], start: Pattern) -> bool:
        """Whether a pattern that was made from `start`, a member, is still on this cause."""
        subject, first = Subject(pattern, params), Subject(start, params)
        if any(rival.holds(subject) and not rival.holds(first) for rival in self.rivals):
            return False
        return not self.common or self.common.without(Role.SIZE, Role.HISTORY).holds(subject)


def causes_of(results: Sequence[Result], patterns: Sequence[Pattern | None]) -> list[Cause]:
    """The largest first, but those that are wholly known last.

    `patterns` has each result's pattern. A case with none is grouped by its symptom alone.
    """

    def rank(cause: Cause) -> tuple[bool, int, int]:
        is_known = all(results[place].known for place in cause.members)
        return is_known, -len(cause.members), cause.members[0]

    paths = dict.fromkeys(result.path for result in results if result.failed)
    causes = [cause for path in paths for cause in _PathTriage(results, patterns, path).causes()]
    return sorted(causes, key=rank)


def groups_of(results: Sequence[Result]) -> list[Group]:
    """By symptom alone, for results whose patterns are not at hand."""
    return [cause.group(results) for cause in causes_of(results, [None] * len(results))]


class _PathTriage:
    """The cases of one path, by their places in the results."""

    def __init__(
        self, results: Sequence[Result], patterns: Sequence[Pattern | None], path: str
    ) -> None:
        own = {place: result for place, result in enumerate(results) if result.path == path}
        self._subjects = dict(_subjects(own, patterns))
        self._passed = [place for place in self._subjects if not own[place].failed]
        self._by_symptom = _by_symptom({place: one for place, one in own.items() if one.failed})

    def causes(self) -> list[Cause]:
        found = self._properties()
        causes = [
            cause for symptom in self._by_symptom for cause in self._split(symptom, found[symptom])
        ]
        for cause in causes:
            self._name_fills(cause)
        self._join(causes)
        for cause in causes:
            cause.rivals = [one.common for one in causes if one.common and one is not cause]
        return causes

    def _properties(self) -> dict[Symptom, list[Property]]:
        share = _SAMPLED_FAILURES // min(len(self._by_symptom), 3)
        samples = {
            symptom: _sample([place for place in places if place in self._subjects], share)
            for symptom, places in self._by_symptom.items()
        }
        failed = [place for places in samples.values() for place in places]
        passed = _sample(self._passed, _SAMPLED_PASSES)
        if not (failed and passed):
            return {symptom: [] for symptom in samples}
        row_of = {place: row for row, place in enumerate(failed + passed)}
        subjects = [self._subjects[place] for place in row_of]
        families = [*suspects(), *history_flags(), *parameter_flags(subjects[: len(failed)])]
        search = Search(subjects, range(len(failed), len(subjects)), families)
        return {
            symptom: search.properties(row_of[place] for place in places)
            for symptom, places in samples.items()
        }

    def _split(self, symptom: Symptom, properties: Sequence[Property]) -> Iterator[Cause]:
        """A case that has several of the properties goes to the one with the fewest exceptions."""
        left = self._by_symptom[symptom]
        counts = [len(self._having(one, self._passed)) for one in properties]
        for also_passed, common in sorted(zip(counts, properties, strict=True), key=lambda p: p[0]):
            if members := self._having(common, left):
                yield Cause(members, [symptom], common, also_passed)
                left = sorted(set(left) - set(members))
        if left:
            yield Cause(left, [symptom])

    def _join(self, causes: list[Cause]) -> None:
        causes.sort(key=lambda cause: -len(cause.members))
        while True:
            for first, second in permutations(causes, 2):
                if joined := self._joined(first, second):
                    causes[causes.index(first)] = joined
                    causes.remove(second)
                    break
            else:
                return

    def _joined(self, first: Cause, second: Cause) -> Cause | None:
        """Both as one, if the second looks like another face of the first."""
        members = sorted(first.members + second.members)
        symptoms = list(dict.fromkeys(first.symptoms + second.symptoms))
        own, other = first.symptoms[0], second.symptoms[0]
        if not first.common:
            is_alike = not second.common and own.is_misplacement and other.is_misplacement
            return Cause(members, symptoms) if is_alike else None
        if not own.is_akin_to(other):
            # Two unlike symptoms have one cause only if nothing tells their patterns apart.
            is_mutual = not second.common or self._all_have(second.common, first.members)
            if own.verdict is not other.verdict or not is_mutual:
                return None
        traits = first.common.traits
        shared = Property(
            tuple(one for one in traits if self._all_have(Property((one,)), second.members))
        )
        if shared == first.common:
            also_passed = first.also_passed
            most_passed = max(len(members), len(self._passed) // 10)
        elif shared.without(Role.OPERATION, Role.PARAMETER).traits and second.common:
            also_passed, most_passed = len(self._having(shared, self._passed)), len(members) // 2
        else:
            return None
        return Cause(members, symptoms, shared, also_passed) if also_passed <= most_passed else None

    def _name_fills(self, cause: Cause) -> None:
        """Says that they are all fills, even if no copy that passed makes that necessary."""
        if not cause.common or len(cause.members) < _MANY or A_FILL in cause.common.traits:
            return
        narrower = Property((A_FILL, *cause.common.traits))
        if self._all_have(narrower, cause.members):
            cause.common, cause.also_passed = narrower, len(self._having(narrower, self._passed))

    def _all_have(self, common: Property, places: Sequence[int]) -> bool:
        return all(self._has(common, place) for place in places)

    def _having(self, common: Property, places: Sequence[int]) -> list[int]:
        return [place for place in places if self._has(common, place)]

    def _has(self, common: Property, place: int) -> bool:
        return place in self._subjects and common.holds(self._subjects[place])


def _subjects(
    results: Mapping[int, Result], patterns: Sequence[Pattern | None]
) -> Iterator[tuple[int, Subject]]:
    """Of the cases that ran. A skipped one says nothing for a property, or against it."""
    history = History()
    for place, result in results.items():
        if result.verdict is not Verdict.SKIPPED and (pattern := patterns[place]):
            yield place, Subject(pattern, result.params, history.echoes(pattern))
        if result.verdict in (Verdict.CRASHED, Verdict.TIMEOUT):
            history = History()  # the worker was replaced


def _by_symptom(failures: Mapping[int, Result]) -> dict[Symptom, list[int]]:
    symptoms = [symptom_of(result) for result in failures.values()]
    if len(set(symptoms)) > _MAX_SYMPTOMS:
        symptoms = [symptom.vaguely() for symptom in symptoms]
    places: dict[Symptom, list[int]] = {}
    for place, symptom in zip(failures, symptoms, strict=True):
        places.setdefault(symptom, []).append(place)
    return places


def _sample(places: list[int], size: int) -> list[int]:
    return places if len(places) <= size else Random(0).sample(places, size)
