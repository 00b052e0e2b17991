"""The traits of a case that lie outside its pattern: its parameters, and what ran before it."""

from collections.abc import Hashable, Iterator, Sequence
from operator import itemgetter
from typing import Any

from dmabench.analysis.traits import Flag, Role, Subject
from dmabench.patterns.model import Pattern

_PARTS = (
    "shape",
    "element size",
    "strides",
    "offsets",
    "kinds of memory",
    "fill value",
    "index lists",
)
# What an earlier pattern may have in common with a later one: the likely keys of a plan cache.
_KEYS = {
    "the shape of an earlier pattern": (0,),
    "the shape and element size of an earlier pattern": (0, 1),
    "the shape, element size and strides of an earlier pattern": (0, 1, 2),
} | {
    f"all but the {part} of an earlier pattern": tuple(k for k in range(len(_PARTS)) if k != place)
    for place, part in enumerate(_PARTS)
}


class History:
    """The patterns that one worker has run, as a plan cache with too short a key would see them."""

    def __init__(self) -> None:
        self._caches: list[tuple[str, itemgetter[Any], dict[Hashable, Hashable]]] = [
            (words, itemgetter(*places), {}) for words, places in _KEYS.items()
        ]

    def echoes(self, pattern: Pattern) -> frozenset[str]:
        """Adds the pattern, and names the keys under which a different one came first."""
        src, dst = pattern.src or pattern.dst, pattern.dst
        parts = (
            pattern.shape,
            pattern.itemsize,
            (src.strides, dst.strides),
            (src.offset, dst.offset, src.buffer),
            (src.memory, dst.memory),
            pattern.value,
            (hash(src.indices), hash(dst.indices)),
        )
        # As text, which keeps its hash: a run may have a hundred thousand patterns.
        texts = tuple(f"{pattern.op} {part!r}" for part in parts)
        return frozenset(
            words
            for words, key_of, firsts in self._caches
            if firsts.setdefault(key_of(texts), texts) != texts
        )


def history_flags() -> Iterator[Flag]:
    def flag(words: str) -> Flag:
        return Flag(words, 9, lambda one: words in one.echoes, role=Role.HISTORY)

    return map(flag, _KEYS)


def parameter_flags(failed: Sequence[Subject]) -> Iterator[Flag]:
    """One for each value with which a case failed, and one for all of a parameter's together."""

    def flag(name: str, values: Sequence[str]) -> Flag:
        words = f"the parameter {name}={' or '.join(values)}"
        return Flag(words, 3, lambda one: one.params.get(name) in values, role=Role.PARAMETER)

    given: dict[str, dict[str, None]] = {}
    for subject in failed:
        for name, value in subject.params.items():
            given.setdefault(name, {})[value] = None
    for name, values in given.items():
        yield from (flag(name, [value]) for value in values)
        if len(values) > 1:
            yield flag(name, list(values))
