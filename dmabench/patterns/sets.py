"""The built-in sets of patterns, by the names that `--set` takes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from dmabench.errors import InputError
from dmabench.patterns.catalogue import catalogue, paged, workloads
from dmabench.patterns.in_place import in_place
from dmabench.patterns.indexed import indexed
from dmabench.patterns.limits import limits
from dmabench.patterns.model import Pattern
from dmabench.patterns.random_in_place import random_in_place
from dmabench.patterns.random_indexed import random_indexed
from dmabench.patterns.random_limits import random_limit
from dmabench.patterns.randomised import random_pattern


@dataclass(frozen=True)
class PatternSet:
    """A built-in set: its fixed patterns, and how to make random ones like them."""

    patterns: Callable[[], list[Pattern]]
    random: Callable[[int, int], Pattern] | None = None  # takes a seed and a number
    for_timing: bool = False  # which keeps it out of `all`


SETS = {
    "catalogue": PatternSet(catalogue, random_pattern),
    "limits": PatternSet(limits, random_limit),
    "indexed": PatternSet(indexed, random_indexed),
    "in-place": PatternSet(in_place, random_in_place),
    "workloads": PatternSet(workloads, for_timing=True),
    "paged": PatternSet(paged, for_timing=True),
}
DEFAULT_SET = "catalogue"
ALL = "all"
NAMES = (*SETS, ALL)


def expanded(names: Sequence[str]) -> list[str]:
    """The sets that the names stand for, each once."""
    found: list[str] = []
    for name in names:
        if name not in NAMES:
            raise InputError(f"there is no set {name!r}; give one of {', '.join(NAMES)}")
        found += [one for one in SETS if not SETS[one].for_timing] if name == ALL else [name]
    return list(dict.fromkeys(found))


def patterns_of(names: Sequence[str]) -> list[Pattern]:
    return [pattern for name in expanded(names) for pattern in SETS[name].patterns()]


def random_patterns_of(names: Sequence[str], seed: int, count: int) -> Iterator[Pattern]:
    """Random patterns of each set's kind in turn. Bad names are refused before any is drawn."""
    kinds = []
    for name in expanded(names):
        if not (kind := SETS[name].random):
            others = [one for one in SETS if SETS[one].random]
            raise InputError(
                f"the set {name!r} has no random patterns; give one of {', '.join([*others, ALL])}"
            )
        kinds.append(kind)
    return (kinds[turn % len(kinds)](seed, turn // len(kinds)) for turn in range(count))
