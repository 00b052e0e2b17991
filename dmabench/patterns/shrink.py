"""Makes a failing pattern as small and plain as it can be while it still fails."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from dmabench.errors import InputError
from dmabench.patterns.model import (
    Pattern,
    Side,
    buffer_bytes,
    default_value,
    packed_strides,
    placed,
    reach,
    sides,
)

Attempt = Callable[[], Pattern]


def shrink(pattern: Pattern, still_fails: Callable[[Pattern], bool]) -> Iterator[Pattern]:
    """Yields the smallest failing pattern so far after every try, so the caller can stop early."""
    tried = {pattern}
    while True:
        for candidate in _simpler(pattern):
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


def _complexity(pattern: Pattern) -> tuple[int, ...]:
    both = sides(pattern).values()
    return (
        math.prod(pattern.shape),
        len(pattern.shape),
        pattern.itemsize,
        sum(buffer_bytes(pattern, side) for side in both),
        sum(stride < 0 for side in both for stride in side.strides),
        sum(side.memory != "device" for side in both),
        pattern.value not in (None, default_value(pattern.itemsize)),
    )


def _simpler(pattern: Pattern) -> Iterator[Pattern]:
    for attempt in _attempts(pattern):
        with suppress(InputError):  # many changes break the nesting of the axes
            candidate = attempt()
            if _complexity(candidate) < _complexity(pattern):
                yield candidate


def _attempts(pattern: Pattern) -> Iterator[Attempt]:
    for axis in range(len(pattern.shape)):
        yield partial(_resized, pattern, axis, None)
    for axis, length in enumerate(pattern.shape):
        for shorter in (2, 3, length // 2, length * 3 // 4, length - 1):
            yield partial(_resized, pattern, axis, shorter)
    for itemsize in (1, 2, 3, 4, 8, pattern.itemsize // 2):
        if 0 < itemsize < pattern.itemsize:
            yield partial(_with_itemsize, pattern, itemsize)
    if pattern.value:
        yield partial(replace, pattern, value=default_value(pattern.itemsize))
    for key, side in sides(pattern).items():
        for plainer in _plainer_sides(pattern, side):
            change: dict[str, Any] = {key: plainer}
            yield partial(replace, pattern, **change)


def _lead(pattern: Pattern, side: Side) -> int:
    return side.offset + reach(pattern.shape, side.strides, 1)[0]


def _resized(pattern: Pattern, axis: int, length: int | None) -> Pattern:
    """With no length, the axis is dropped."""
    kept = [k for k in range(len(pattern.shape)) if k != axis or length is not None]
    shape = tuple(length or 1 if k == axis else pattern.shape[k] for k in kept)
    moved: dict[str, Any] = {
        key: placed(shape, [side.strides[k] for k in kept], _lead(pattern, side), side.memory)
        for key, side in sides(pattern).items()
    }
    return replace(pattern, shape=shape, **moved)


def _with_itemsize(pattern: Pattern, itemsize: int) -> Pattern:
    scaled: dict[str, Any] = {
        key: placed(
            pattern.shape,
            [-(-stride * itemsize // pattern.itemsize) for stride in side.strides],
            _lead(pattern, side),
            side.memory,
        )
        for key, side in sides(pattern).items()
    }
    value = pattern.value and pattern.value[:itemsize]
    return replace(pattern, itemsize=itemsize, value=value, **scaled)


def _plainer_sides(pattern: Pattern, side: Side) -> Iterator[Side]:
    shape, lead = pattern.shape, _lead(pattern, side)
    order = sorted(range(len(shape)), key=lambda axis: -abs(side.strides[axis]))
    packed = packed_strides(shape, pattern.itemsize, order)
    yield replace(side, memory="device")
    for shorter_lead in (0, lead % 16, 1):
        yield placed(shape, side.strides, shorter_lead, side.memory)
    yield placed(shape, packed, lead, side.memory)
    for axis in order:
        size = abs(side.strides[axis])
        power_of_two = 1 << size.bit_length() >> 1
        for stride in (size, packed[axis], packed[axis] + 1, size // 2, power_of_two, size - 1):
            strides = (*side.strides[:axis], stride, *side.strides[axis + 1 :])
            yield placed(shape, strides, lead, side.memory)
