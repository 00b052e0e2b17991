"""Finds the simplest properties that set failed cases apart from those that passed.

The measure is description length. It takes some bits to list which cases failed, and a property
is believed only if stating it saves more bits than it costs. So a chance likeness among a few
failures is not reported, and two causes are told apart only if that explains much more than one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from dmabench.analysis.traits import Family, Role, Subject, Trait

_MAX_PROPERTIES = 6  # of one symptom
_BEAM = 10
_MARGIN_BITS = 4  # that a property must save
_SPLIT_BITS = 12  # for each property after the first
_JOIN_BITS = (0, 2, 9, 18)  # for one trait, for two together, and so on
_BREADTH_BITS = 2.5  # for each doubling by cases that failed in another way
# Engines choose among methods by rules of their own, so a true cause often spares some cases.
_EXCEPTION_WEIGHT = 0.6
_PURITIES = (0, 6)  # bits for each passing case: one search tolerates them, and one does not
_PLAIN_BITS, _PLAIN_CASES = 7, 3

Cases = NDArray[np.uint64]  # a set, with one bit for each case
Rule = tuple[int, ...]  # the numbers of traits that must all hold


@dataclass(frozen=True)
class Property:
    """Traits that hold together."""

    traits: tuple[Trait, ...]

    def holds(self, subject: Subject) -> bool:
        return all(trait.holds(subject) for trait in self.traits)

    def without(self, *roles: Role) -> "Property":
        return Property(tuple(trait for trait in self.traits if trait.role not in roles))

    def __str__(self) -> str:
        first, *rest = sorted(self.traits, key=lambda trait: (trait.role.value, trait.bits))
        if not rest:
            return first.words
        if first.role is Role.OPERATION:
            return f"{first.words} with {Property(tuple(rest))}".replace("a fill value", "a value")
        return ", and ".join(trait.words for trait in (first, *rest))


class Search:
    """A table of which traits hold for which cases, and the search through it."""

    def __init__(
        self, subjects: Sequence[Subject], passed: Iterable[int], families: Iterable[Family]
    ) -> None:
        self._size = len(subjects)
        cheapest: dict[bytes, tuple[Trait, int]] = {}
        for number, family in enumerate(families):
            values = np.fromiter(map(family.measure, subjects), np.int64, self._size)
            for trait in family.traits(np.unique(values[values >= 0]).tolist()):
                row = _packed((trait.low <= values) & (values <= trait.high)).tobytes()
                if row not in cheapest or trait.bits < cheapest[row][0].bits:
                    cheapest[row] = trait, number
        self._traits = [trait for trait, _ in cheapest.values()]
        self._families = [number for _, number in cheapest.values()]
        self._bits = np.array([trait.bits for trait in self._traits])
        self._table = np.frombuffer(b"".join(cheapest), np.uint64).reshape(len(cheapest), -1)
        self._all, self._passed = self._set_of(range(self._size)), self._set_of(passed)
        self._log_factorials = np.cumsum(np.log2(np.arange(self._size + 2).clip(1)))

    def properties(self, failed: Iterable[int]) -> list[Property]:
        """The likely causes of these cases, which share a symptom. They may leave some out."""
        cases = self._set_of(failed)
        accounts = [self._account(cases, purity) for purity in _PURITIES]
        rules = min(accounts, key=lambda rules: self._length(rules, cases)) or self._plain(cases)
        return [Property(tuple(self._traits[number] for number in rule)) for rule in rules]

    def _account(self, failed: Cases, purity: float) -> list[Rule]:
        """Takes the best rule for what is still unexplained, for as long as that pays."""
        rules: list[Rule] = []
        while len(rules) < _MAX_PROPERTIES and (left := self._left(rules, failed)).any():
            if not (rule := self._best(left, failed, purity)):
                break
            rules.append(rule)
        # An early rule was bent to take in cases that a later one explains, so fit each again.
        for place in reversed(range(len(rules))):
            rule, before, after = rules[place], rules[:place], rules[place + 1 :]
            choices = [[*before, *after], rules]
            if again := self._best(self._left(choices[0], failed), failed, purity):
                choices.append([*before, again, *after])
            if len(rule) > 1:
                shorter = combinations(rule, len(rule) - 1)
                choices += [[*before, one, *after] for one in shorter]
            rules = min(choices, key=lambda rules: self._length(rules, failed))
        return rules

    def _best(self, failed: Cases, same_symptom: Cases, purity: float) -> Rule:
        """A beam search, which adds one trait at a time. It gives () if no rule pays."""
        others = self._all & ~self._passed & ~same_symptom
        best_score, best = float(_MARGIN_BITS), Rule()
        beam = [best]
        for join_bits in _JOIN_BITS:
            longer: list[tuple[float, float, Rule]] = []
            for rule in beam:
                cover = self._cover(rule)
                hits, misses, strays = (
                    _count(self._table & (cover & cases))
                    for cases in (failed, self._passed, others)
                )
                gains = self._savings(hits, misses, _count(failed)) - self._bits
                gains -= self._bits[list(rule)].sum() + join_bits
                gains -= _BREADTH_BITS * np.log2(1 + strays / hits.clip(1))
                scores = gains - purity * misses
                for ranking in (gains, scores):
                    for number in self._leaders(ranking):
                        longer.append((gains[number], scores[number], (*rule, number)))
            for _, score, rule in longer:
                if score > best_score:
                    best_score, best = score, rule
            by_gain = [rule for *_, rule in sorted(longer, key=lambda one: -one[0])]
            by_score = [rule for *_, rule in sorted(longer, key=lambda one: -one[1])]
            beam = list(dict.fromkeys(self._distinct(by_gain) + self._distinct(by_score)))
        return best

    def _leaders(self, ranking: NDArray[np.float64]) -> list[int]:
        """The best traits, but one of each family, so that near thresholds do not fill the beam."""
        leaders: dict[int, int] = {}
        for number in np.argsort(-ranking, kind="stable").tolist():
            leaders.setdefault(self._families[number], number)
            if len(leaders) == _BEAM:
                break
        return list(leaders.values())

    def _distinct(self, rules: Iterable[Rule]) -> list[Rule]:
        firsts: dict[bytes, Rule] = {}
        for rule in rules:
            firsts.setdefault(self._cover(rule).tobytes(), rule)
            if len(firsts) == _BEAM:
                break
        return list(firsts.values())

    def _savings(
        self, hits: NDArray[np.int64], misses: NDArray[np.int64], failed: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        """The bits saved by listing the failures inside and outside a rule separately."""
        passed = _count(self._passed)
        inside, outside = self._listing(hits, misses), self._listing(failed - hits, passed - misses)
        savings: NDArray[np.float64] = self._listing(failed, passed) - inside - outside
        savings[hits * passed <= misses * failed] = -np.inf  # a rule that marks the passes
        return savings

    def _listing(self, failed: NDArray[np.int64], passed: NDArray[np.int64]) -> NDArray[np.float64]:
        """The bits that it takes to say which of so many cases failed."""
        logs = self._log_factorials
        how_many = np.log2(1 + np.minimum(failed, passed))
        bits: NDArray[np.float64] = how_many + logs[failed + passed] - logs[failed] - logs[passed]
        return bits

    def _length(self, rules: Sequence[Rule], failed: Cases) -> float:
        """The bits that it takes to state the rules, their exceptions, and what they leave out."""
        bits, passed = _SPLIT_BITS * max(len(rules) - 1, 0.0), self._passed
        for rule in rules:
            cover = self._cover(rule)
            exceptions = self._listing(_count(failed & cover), _count(self._passed & cover))
            bits += self._cost(rule) + _EXCEPTION_WEIGHT * float(exceptions)
            failed, passed = failed & ~cover, passed & ~cover
        return bits + float(self._listing(_count(failed), _count(passed)))

    def _plain(self, failed: Cases) -> list[Rule]:
        """In a run too short to prove anything: one everyday trait that parts the cases exactly."""
        if min(_count(failed), _count(self._passed)) < _PLAIN_CASES:
            return []
        exact = ((self._table & (failed | self._passed)) == failed).all(axis=1)
        bits = np.where(exact, self._bits, np.inf)
        return [(int(bits.argmin()),)] if bits.min() <= _PLAIN_BITS else []

    def _cost(self, rule: Rule) -> float:
        return float(self._bits[list(rule)].sum()) + _JOIN_BITS[len(rule) - 1]

    def _cover(self, rule: Rule) -> Cases:
        cover: Cases = np.bitwise_and.reduce(self._table[list(rule)]) & self._all
        return cover

    def _left(self, rules: Iterable[Rule], failed: Cases) -> Cases:
        for rule in rules:
            failed = failed & ~self._cover(rule)
        return failed

    def _set_of(self, numbers: Iterable[int]) -> Cases:
        members = np.zeros(self._size, bool)
        members[list(numbers)] = True
        return _packed(members)


def _packed(members: NDArray[np.bool_]) -> Cases:
    packed = np.packbits(members).tobytes()
    return np.frombuffer(packed + bytes(-len(packed) % 8), np.uint64)


def _count(cases: Cases) -> NDArray[np.int64]:
    counts: NDArray[np.int64] = np.bitwise_count(cases).sum(axis=-1, dtype=np.int64)
    return counts
