"""Traits: single statements about a case, such as "a negative stride", and how to test them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

from dmabench.patterns.layout import Layout
from dmabench.patterns.model import Pattern

UNBOUNDED = 1 << 62
ABSENT = -1  # what a measure gives where it does not apply, as for the source of a fill
_MAX_OTHER_THRESHOLDS = 200


class Subject(Layout):
    """What traits are measured on: a case's pattern, its parameters, and what ran before it."""

    __slots__ = ("echoes", "params")

    def __init__(
        self, pattern: Pattern, params: Mapping[str, str], echoes: frozenset[str] = frozenset()
    ) -> None:
        """`echoes` names the ways in which it nearly repeats an earlier pattern of its worker."""
        super().__init__(pattern)
        self.params, self.echoes = params, echoes


Measure = Callable[[Subject], int]


class Role(Enum):
    """What a trait is about, which decides its place in a sentence and its use in shrinking."""

    OPERATION = auto()
    FORM = auto()
    SIZE = auto()  # a threshold, which is known only as closely as the sizes that ran
    HISTORY = auto()
    PARAMETER = auto()


@dataclass(frozen=True)
class Trait:
    """The statement that a measure lies from `low` to `high`.

    `bits` is how far-fetched it is as a cause: the evidence that it takes to be believed.
    """

    words: str
    bits: float
    measure: Measure
    low: int = 1
    high: int = UNBOUNDED
    role: Role = Role.FORM

    def holds(self, subject: Subject) -> bool:
        return self.low <= self.measure(subject) <= self.high


@dataclass(frozen=True)
class Flag:
    """A measure that is true or false, with the words for each."""

    words: str
    bits: float
    measure: Measure
    opposite: str | None = None
    role: Role = Role.FORM

    def traits(self, _: Sequence[int]) -> Iterator[Trait]:
        yield Trait(self.words, self.bits, self.measure, role=self.role)
        if self.opposite:
            yield Trait(self.opposite, self.bits + 1, self.measure, 0, 0, self.role)


@dataclass(frozen=True)
class Count:
    """A measure with few values, of which any one may matter. `words` has a {} for the amount."""

    words: str
    bits: float
    measure: Measure

    def traits(self, seen: Sequence[int]) -> Iterator[Trait]:
        for value in (8, 16, 32, 64, 128, 256):
            words = self.words.format(f"more than {value}")
            yield Trait(words, self.bits + 1 / 8, self.measure, value + 1, role=Role.SIZE)
        for value in seen:
            for amount, low, high in (
                (f"{value:,}", value, value),
                (f"{value:,} or more", value, UNBOUNDED),
                (f"at most {value:,}", 0, value),
            ):
                words = self.words.format(amount)
                if value == high == 1:
                    words = words.replace("1 bytes", "1 byte").replace("axes", "axis", 1)
                role = Role.SIZE if low < high and value > 8 else Role.FORM
                yield Trait(words, self.bits + (low < high) / 4, self.measure, low, high, role)


@dataclass(frozen=True)
class Size:
    """A measure that matters past some threshold, most likely a power of two."""

    words: str
    bits: float
    measure: Measure

    def traits(self, seen: Sequence[int]) -> Iterator[Trait]:
        powers = [1 << power for power in range(max(seen, default=0).bit_length())]
        others = sorted({_rounded(*pair) for pair in pairwise(seen)})
        others = others[:: 1 + len(others) // _MAX_OTHER_THRESHOLDS]
        for values, bits in ((powers, self.bits), (others, self.bits + 3)):
            for value in values:
                for amount, low, high, more_bits in (
                    ("over", value + 1, UNBOUNDED, 0),
                    ("at least", value, UNBOUNDED, 0.5),
                    ("under", 0, value - 1, 1),
                    ("at most", 0, value, 1.5),
                ):
                    words = self.words.format(f"{amount} {value:,}")
                    yield Trait(words, bits + more_bits, self.measure, low, high, Role.SIZE)


@dataclass(frozen=True)
class Alignment:
    """A measure that is the largest power of two which divides something."""

    words: str
    bits: float
    measure: Measure

    def traits(self, seen: Sequence[int]) -> Iterator[Trait]:
        for power in range(1, max(seen, default=0).bit_length()):
            unit = 1 << power
            words = self.words.format(f"no multiple of {unit}")
            yield Trait(words, self.bits, self.measure, 0, unit - 1)
            words = self.words.format(f"a multiple of {unit}")
            yield Trait(words, self.bits + 2, self.measure, unit)


Family = Flag | Count | Size | Alignment


def _rounded(below: int, above: int) -> int:
    """The number with the most final zeros that is at least `below` and under `above`."""
    unit = 10 ** len(str(above))
    while (rounded := -(-below // unit) * unit) >= above:
        unit //= 10
    return int(rounded)
