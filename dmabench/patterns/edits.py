"""Single changes to a pattern. Each raises InputError if it would make the pattern invalid."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dmabench.errors import InputError
from dmabench.patterns.model import Pattern, Side, default_value, placed, reach, sides

Edit = Callable[[], Pattern]


def valid(edits: Iterable[Edit]) -> Iterator[Pattern]:
    for edit in edits:
        with suppress(InputError):  # many changes break the nesting of the axes
            yield edit()


def lead_of(pattern: Pattern, side: Side) -> int:
    """The bytes of the buffer before the side's lowest element."""
    return side.offset + reach(pattern.shape, side.strides, 1)[0]


def resized(pattern: Pattern, axis: int, length: int | None) -> Pattern:
    """With no length, the axis is dropped."""
    lengths = (*pattern.shape[:axis], length, *pattern.shape[axis + 1 :])
    kept = [k for k, own in enumerate(lengths) if own is not None]
    shape = tuple(own for own in lengths if own is not None)
    moved: dict[str, Any] = {
        key: placed(shape, [side.strides[k] for k in kept], lead_of(pattern, side), side.memory)
        for key, side in sides(pattern).items()
    }
    return replace(pattern, shape=shape, **moved)


def with_itemsize(pattern: Pattern, itemsize: int, scaled: bool = True) -> Pattern:
    """If `scaled`, the strides change in proportion."""
    scale = itemsize if scaled else pattern.itemsize
    moved: dict[str, Any] = {
        key: placed(
            pattern.shape,
            [-(-stride * scale // pattern.itemsize) for stride in side.strides],
            lead_of(pattern, side),
            side.memory,
        )
        for key, side in sides(pattern).items()
    }
    value = pattern.value and (pattern.value * itemsize)[:itemsize]
    return replace(pattern, itemsize=itemsize, value=value, **moved)


def with_side(pattern: Pattern, key: str, side: Side) -> Pattern:
    return replace(pattern, src=side) if key == "src" else replace(pattern, dst=side)


def with_stride(pattern: Pattern, key: str, axis: int, stride: int) -> Pattern:
    side = sides(pattern)[key]
    strides = (*side.strides[:axis], stride, *side.strides[axis + 1 :])
    moved = placed(pattern.shape, strides, lead_of(pattern, side), side.memory)
    return with_side(pattern, key, moved)


def with_other_op(pattern: Pattern) -> Pattern:
    """A fill of a copy's destination, or a copy into a fill's from a source just like it."""
    if pattern.src:
        return replace(pattern, op="fill", src=None, value=default_value(pattern.itemsize))
    return replace(pattern, op="copy", src=pattern.dst, value=None)
