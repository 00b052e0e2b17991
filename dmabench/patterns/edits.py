"""Single changes to a pattern. Each raises InputError if it would make the pattern invalid."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dmabench.errors import InputError
from dmabench.patterns.building import pool_shape
from dmabench.patterns.model import Pattern, Side, default_value, is_in_place, reach, sides

Edit = Callable[[], Pattern]


def valid(edits: Iterable[Edit]) -> Iterator[Pattern]:
    for edit in edits:
        with suppress(InputError):  # many changes break the nesting of the axes
            yield edit()


def smaller(number: int) -> set[int]:
    """Enough to reach a threshold in a few steps, and one at a power of two at once."""
    powers = [1 << power for power in range(number.bit_length())]
    near = {number - (number >> shift) for shift in range(1, number.bit_length())}
    return {one for one in (*powers, *(power + 1 for power in powers), *near) if one < number}


def lead_of(pattern: Pattern, side: Side) -> int:
    """The bytes of the buffer before the lowest element of the side, or of the pool it indexes."""
    return side.offset + reach(pool_shape(pattern.shape, side.indices), side.strides, 1)[0]


def laid_out(
    pattern: Pattern,
    side: Side,
    shape: Sequence[int] | None = None,
    lead: int | None = None,
    **changes: Any,
) -> Side:
    """The side with these changes, for this shape, at this lead. By default both stay the same."""
    shape = pattern.shape if shape is None else shape
    lead = lead_of(pattern, side) if lead is None else lead
    side = replace(side, **changes)
    return replace(side, offset=lead - reach(pool_shape(shape, side.indices), side.strides, 1)[0])


def resized(pattern: Pattern, axis: int, length: int | None) -> Pattern:
    """With no length, the axis is dropped. A list is cut or dropped with axis 0."""
    lengths = (*pattern.shape[:axis], length, *pattern.shape[axis + 1 :])
    kept = [k for k, own in enumerate(lengths) if own is not None]
    shape = tuple(own for own in lengths if own is not None)

    def moved(side: Side) -> Side:
        indices, strides = side.indices, tuple(side.strides[k] for k in kept)
        if indices is not None and axis == 0:
            indices = None if length is None else indices.first(length)
        return laid_out(pattern, side, shape, strides=strides, indices=indices)

    return with_sides(
        pattern, {key: moved(one) for key, one in sides(pattern).items()}, shape=shape
    )


def with_itemsize(pattern: Pattern, itemsize: int, scaled: bool = True) -> Pattern:
    """If `scaled`, the strides change in proportion, and in one buffer the leads too."""

    def in_scale(size: int) -> int:
        return -(-size * itemsize // pattern.itemsize) if scaled else size

    def moved(side: Side) -> Side:
        lead = in_scale(lead_of(pattern, side)) if is_in_place(pattern) else None
        return laid_out(pattern, side, lead=lead, strides=tuple(map(in_scale, side.strides)))

    both = {key: moved(side) for key, side in sides(pattern).items()}
    value = pattern.value and (pattern.value * itemsize)[:itemsize]
    return with_sides(pattern, both, itemsize=itemsize, value=value)


def with_sides(pattern: Pattern, both: Mapping[str, Side], **changes: Any) -> Pattern:
    return replace(pattern, src=both.get("src"), dst=both["dst"], **changes)


def with_side(pattern: Pattern, key: str, side: Side) -> Pattern:
    """In one buffer, the other side takes this one's kind of memory."""
    both = sides(pattern) | {key: side}
    if is_in_place(pattern):
        both = {name: replace(one, memory=side.memory) for name, one in both.items()}
    return with_sides(pattern, both)


def with_stride(pattern: Pattern, key: str, axis: int, stride: int) -> Pattern:
    side = sides(pattern)[key]
    strides = (*side.strides[:axis], stride, *side.strides[axis + 1 :])
    return with_side(pattern, key, laid_out(pattern, side, strides=strides))


def in_two_buffers(pattern: Pattern) -> Pattern:
    return replace(pattern, src=pattern.src and replace(pattern.src, buffer=None))


def with_other_op(pattern: Pattern) -> Pattern:
    """A fill of a copy's destination, or a copy into a fill's from a source just like it."""
    if pattern.src:
        return replace(pattern, op="fill", src=None, value=default_value(pattern.itemsize))
    return replace(pattern, op="copy", src=pattern.dst, value=None)
