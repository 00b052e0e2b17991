"""Helpers with which the built-in patterns are written."""

from collections.abc import Sequence
from dataclasses import replace

from dmabench.patterns.indices import Indices
from dmabench.patterns.model import (
    Pattern,
    Side,
    default_value,
    is_in_place,
    packed_strides,
    placed,
    reached_offsets,
)

WIDTHS = (1, 2, 4, 8, 16)  # the element sizes that one load or store can move
ROLES = ("src", "dst", "fill")  # where a layout goes: on one side of a copy, or in a fill
FENCE_ALIGNMENT_BYTES = 256  # unmapped memory may start at the first multiple of this past a source


def copy_of(
    name: str,
    shape: Sequence[int],
    itemsize: int,
    src: Sequence[int] | None = None,
    dst: Sequence[int] | None = None,
    src_lead: int = 0,
    dst_lead: int = 0,
) -> Pattern:
    """A copy. A side with no strides is packed; its lead is the bytes before its lowest element."""
    both = _side(shape, itemsize, dst, dst_lead), _side(shape, itemsize, src, src_lead)
    return Pattern(name, "copy", tuple(shape), itemsize, *both)


def fill_of(
    name: str,
    shape: Sequence[int],
    itemsize: int,
    dst: Sequence[int] | None = None,
    lead: int = 0,
    value: bytes | None = None,
) -> Pattern:
    side = _side(shape, itemsize, dst, lead)
    value = value or default_value(itemsize)
    return Pattern(name, "fill", tuple(shape), itemsize, side, value=value)


def in_role(
    role: str,
    name: str,
    shape: Sequence[int],
    itemsize: int,
    strides: Sequence[int] | None = None,
    lead: int = 0,
) -> Pattern:
    """A pattern with the layout in one of ROLES, or on `both` sides. Any other side is packed."""
    if role == "fill":
        return fill_of(name, shape, itemsize, strides, lead)
    src, src_lead = (None, 0) if role == "dst" else (strides, lead)
    dst, dst_lead = (None, 0) if role == "src" else (strides, lead)
    return copy_of(name, shape, itemsize, src, dst, src_lead, dst_lead)


def padded_strides(shape: Sequence[int], itemsize: int, padding: int = 1) -> tuple[int, ...]:
    """C order, with `padding` elements after each row, each plane, and so on outwards."""
    strides, stride = [], itemsize
    for length in reversed(shape):
        strides.append(stride)
        stride = length * stride + padding * itemsize
    return tuple(reversed(strides))


def in_memory(pattern: Pattern, src: str = "device", dst: str = "device") -> Pattern:
    source = pattern.src and replace(pattern.src, memory=src)
    return replace(pattern, src=source, dst=replace(pattern.dst, memory=dst))


def ending_on_fence(pattern: Pattern) -> Pattern:
    """The copy with its source moved up, so that reading one byte past its end can fault."""
    assert pattern.src
    shift = -reached_offsets(pattern, pattern.src).stop % FENCE_ALIGNMENT_BYTES
    dst = shifted(pattern.dst, shift) if is_in_place(pattern) else pattern.dst
    return replace(pattern, src=shifted(pattern.src, shift), dst=dst)


def shifted(side: Side, by_bytes: int) -> Side:
    return replace(side, offset=side.offset + by_bytes)


def pool_shape(shape: Sequence[int], indices: Indices | None) -> tuple[int, ...]:
    """The shape of the array that a list picks from. With no list, that is `shape` itself."""
    return tuple(shape) if indices is None else (max(indices.in_use.stop, 1), *shape[1:])


def from_sides(
    name: str, shape: Sequence[int], itemsize: int, src: Side | None, dst: Side
) -> Pattern:
    """A copy, or with no source a fill."""
    if src is None:
        return Pattern(name, "fill", tuple(shape), itemsize, dst, value=default_value(itemsize))
    return Pattern(name, "copy", tuple(shape), itemsize, dst, src)


def in_one_buffer(name: str, shape: Sequence[int], itemsize: int, src: Side, dst: Side) -> Pattern:
    return from_sides(name, shape, itemsize, replace(src, memory=dst.memory, buffer="dst"), dst)


def _side(shape: Sequence[int], itemsize: int, strides: Sequence[int] | None, lead: int) -> Side:
    return placed(shape, strides or packed_strides(shape, itemsize), lead)
