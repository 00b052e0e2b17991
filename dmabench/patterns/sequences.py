"""Shrinks a sequence of patterns whose last one fails only after the others."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from dmabench.patterns.edits import Edit, resized, valid, with_itemsize, with_side, with_stride
from dmabench.patterns.model import Pattern, sides
from dmabench.patterns.nearby import distance

Patterns = tuple[Pattern, ...]


def shrink_sequence(patterns: Patterns, fails: Callable[[Patterns], bool]) -> Iterator[Patterns]:
    """Yields the best failing sequence so far after every try, so the caller can stop early.

    It leaves out what it can of the earlier patterns. If one is left, it makes that as like the
    last as it can, and then both small. What still differs is what the engine confuses.
    """
    size = len(patterns) - 1
    while size > 1 and len(patterns) > 2:
        size, start = (min(size, len(patterns) - 1) + 1) // 2, 0
        while start < len(patterns) - 1:
            shorter = (*patterns[:start], *patterns[start:-1][size:], patterns[-1])
            if len(shorter) > 1 and fails(shorter):
                patterns = shorter
            else:
                start += size
            yield patterns
    if len(patterns) == 2:
        yield from _shrink_pair(patterns, fails)


def _shrink_pair(pair: Patterns, fails: Callable[[Patterns], bool]) -> Iterator[Patterns]:
    tried = {pair}
    while untried := [one for one in _simpler_pairs(*pair) if one not in tried]:
        tried.add(untried[0])
        if fails(untried[0]):
            pair = untried[0]
        yield pair


def _simpler_pairs(earlier: Pattern, last: Pattern) -> Iterator[Patterns]:
    for closer in valid(_borrowings(earlier, last)):
        if 0 < distance(closer, last) < distance(earlier, last):
            yield closer, last
    for cut in _cuts(earlier, last):
        pair = tuple(valid(partial(cut, one) for one in (earlier, last)))
        if len(pair) == 2 and distance(*pair) > 0:
            yield pair


def _borrowings(earlier: Pattern, last: Pattern) -> Iterator[Edit]:
    """Gives the earlier pattern one part of the last."""
    yield partial(replace, earlier, shape=last.shape)
    yield partial(replace, earlier, value=last.value)
    yield partial(replace, earlier, itemsize=last.itemsize, value=last.value)
    for key in sides(earlier).keys() & sides(last).keys():
        own, wanted = sides(earlier)[key], sides(last)[key]
        for side in (
            wanted,
            replace(own, offset=wanted.offset),
            replace(own, memory=wanted.memory),
            replace(own, indices=wanted.indices),
        ):
            yield partial(with_side, earlier, key, side)
        for axis, stride in enumerate(wanted.strides[: len(own.strides)]):
            yield partial(with_stride, earlier, key, axis, stride)


def _cuts(earlier: Pattern, last: Pattern) -> Iterator[Callable[[Pattern], Pattern]]:
    """Changes that make both smaller in the same way."""
    axes = range(len(last.shape) if len(earlier.shape) == len(last.shape) else 0)
    for length in (None, 2):
        for axis in axes:
            if length is None or earlier.shape[axis] == last.shape[axis] > length:
                yield partial(resized, axis=axis, length=length)
    if earlier.itemsize == last.itemsize > 1:
        yield partial(with_itemsize, itemsize=1)
