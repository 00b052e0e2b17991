"""Makes a failing pattern as small and plain as it can be while it still fails.

A try that fails may cost a new process, and one that passes costs little. So the boldest changes
are tried first, and most tries pass.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dmabench.patterns.building import pool_shape, shifted
from dmabench.patterns.edits import (
    Edit,
    in_two_buffers,
    laid_out,
    lead_of,
    resized,
    smaller,
    valid,
    with_itemsize,
    with_side,
    with_sides,
    with_stride,
)
from dmabench.patterns.indices import LEFT_OUT
from dmabench.patterns.list_edits import fewer_places, plainer_lists
from dmabench.patterns.model import (
    Pattern,
    buffer_bytes,
    default_value,
    is_in_place,
    packed_strides,
    sides,
)

_MAX_RUN_OF_EDITS = 40

Test = Callable[[Pattern], bool]
_Edits = Callable[[Pattern], Iterator[Edit]]


def shrink(pattern: Pattern, still_fails: Test, is_allowed: Test) -> Iterator[Pattern]:
    """Yields the smallest failing pattern so far after every try, so the caller can stop early.

    `is_allowed` must be cheap. A pattern that it refuses is never tried.
    """
    tried = {pattern}
    while True:
        for candidate in _candidates(pattern, is_allowed):
            if candidate in tried:
                continue
            tried.add(candidate)
            if still_fails(candidate):
                pattern = candidate
                yield pattern
                break
            yield pattern
        else:
            return


def complexity(pattern: Pattern) -> tuple[int, ...]:
    """Sorts patterns from the simplest."""
    both = sides(pattern).values()
    lists = [side.indices.array for side in both if side.indices is not None]
    return (
        math.prod(pattern.shape),
        len(pattern.shape),
        pattern.itemsize,
        len(lists) + is_in_place(pattern),
        sum(int(np.count_nonzero(entries == LEFT_OUT)) for entries in lists),
        sum(buffer_bytes(pattern, side) for side in both),
        sum(pattern.shape),
        sum(stride < 0 for side in both for stride in side.strides),
        sum(abs(abs(stride) - pattern.itemsize) for side in both for stride in side.strides),
        sum(side.memory != "device" for side in both),
        pattern.value not in (None, default_value(pattern.itemsize)),
        sum(int(np.count_nonzero(entries[1:] < entries[:-1])) for entries in lists),
        sum(int(entries.sum(dtype=float)) for entries in lists),
        sum(abs(side.offset) for side in both) if is_in_place(pattern) else 0,
    )


def _candidates(pattern: Pattern, is_allowed: Test) -> list[Pattern]:
    """Every single edit, and each step of a few runs of edits that leave one thing alone."""
    every_kind = (_fewer_axes, _shorter_axes, _narrower_elements, _plainer_sides)
    found = list(filter(is_allowed, _simpler(pattern, every_kind)))
    for kinds in (
        every_kind,
        (_axes_of_two, _narrower_elements, _plainer_sides),
        (_axes_of_two, _plainer_sides),
        (_plainer_sides,),
    ):
        step: Pattern | None = pattern
        for _ in range(_MAX_RUN_OF_EDITS):
            if step and (step := next(filter(is_allowed, _simpler(step, kinds)), None)):
                found.append(step)
    return sorted(dict.fromkeys(found), key=complexity)


def _simpler(pattern: Pattern, kinds: Sequence[_Edits]) -> Iterator[Pattern]:
    """For each kind of edit in turn, the results from the simplest."""
    own = complexity(pattern)
    for kind in kinds:
        edited = {one: complexity(one) for one in valid(kind(pattern))}
        yield from (one for one in sorted(edited, key=edited.__getitem__) if edited[one] < own)


def _fewer_axes(pattern: Pattern) -> Iterator[Edit]:
    for axis in range(len(pattern.shape)):
        yield partial(resized, pattern, axis, None)


def _shorter_axes(pattern: Pattern) -> Iterator[Edit]:
    for axis, length in enumerate(pattern.shape):
        for shorter in smaller(length):
            yield partial(resized, pattern, axis, shorter)
    yield from fewer_places(pattern)


def _axes_of_two(pattern: Pattern) -> Iterator[Edit]:
    for axis, length in enumerate(pattern.shape):
        if length > 2:
            yield partial(resized, pattern, axis, 2)


def _narrower_elements(pattern: Pattern) -> Iterator[Edit]:
    for itemsize in smaller(pattern.itemsize):
        yield partial(with_itemsize, pattern, itemsize)
    if pattern.value:
        yield partial(replace, pattern, value=default_value(pattern.itemsize))


def _plainer_sides(pattern: Pattern) -> Iterator[Edit]:
    shape = pattern.shape
    yield from plainer_lists(pattern)
    yield from _plainer_together(pattern)
    for key, side in sides(pattern).items():
        order = sorted(range(len(shape)), key=lambda axis: -abs(side.strides[axis]))
        packed = packed_strides(pool_shape(shape, side.indices), pattern.itemsize, order)
        lead = lead_of(pattern, side)
        plainer = [replace(side, memory="device"), laid_out(pattern, side, strides=packed)]
        for shorter in {0, lead % 16, lead % 256, *smaller(lead)}:
            plainer.append(laid_out(pattern, side, lead=shorter))
        yield from (partial(with_side, pattern, key, one) for one in plainer)
        for axis, stride in enumerate(side.strides):
            yield partial(with_stride, pattern, key, axis, abs(stride))
            for size in {pattern.itemsize, packed[axis], packed[axis] + 1, *smaller(abs(stride))}:
                yield partial(with_stride, pattern, key, axis, -size if stride < 0 else size)


def _plainer_together(pattern: Pattern) -> Iterator[Edit]:
    """Changes to two sides in one buffer, where a change to either alone makes them collide."""
    if not is_in_place(pattern):
        return
    yield partial(in_two_buffers, pattern)
    both = sides(pattern)
    lead = min(lead_of(pattern, side) for side in both.values())
    for shift in {lead, lead - lead % 16, lead - lead % 256}:
        yield partial(with_sides, pattern, {key: shifted(one, -shift) for key, one in both.items()})
    strides = pattern.dst.strides
    for axis, stride in enumerate(strides):
        for size in smaller(abs(stride)):
            shared = (*strides[:axis], size, *strides[axis + 1 :])
            alike = {key: laid_out(pattern, side, strides=shared) for key, side in both.items()}
            yield partial(with_sides, pattern, alike)
