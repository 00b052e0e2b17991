"""The traits of patterns that engines are known to get wrong, which triage tries as causes."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from dmabench.analysis.list_suspects import buffer_suspects, list_suspects
from dmabench.analysis.side_traits import SideMeasure, on_each_side, side_flags
from dmabench.analysis.traits import (
    ABSENT,
    Alignment,
    Count,
    Family,
    Flag,
    Role,
    Size,
    Subject,
    Trait,
)
from dmabench.patterns.layout import SideLayout
from dmabench.patterns.model import (
    HOST_MEMORIES,
    MEMORY_KINDS,
    nests,
    payload_bytes,
    reached_offsets,
)

_BUFFER_ALIGNMENT = 256
_UNEVEN = "an outer stride that is no multiple of the inner"

A_FILL = Trait("a fill", 2, lambda one: one.src is None, role=Role.OPERATION)


def suspects() -> list[Family]:
    kinds = (_operations, _axes, _strides, _uneven_strides, _alignments, _sizes, _memories, _values)
    return [family for kind in (*kinds, list_suspects, buffer_suspects) for family in kind()]


def _operations() -> Iterator[Family]:
    yield Flag(A_FILL.words, A_FILL.bits, A_FILL.measure, "a copy", Role.OPERATION)
    yield Count("elements of {} bytes", 7, lambda one: one.pattern.itemsize)
    yield Flag(
        "an element size that is no power of two",
        6,
        lambda one: one.pattern.itemsize.bit_count() > 1,
        "an element size that is a power of two",
    )
    yield Alignment("an element size that is {}", 9, lambda one: _alignment(one.pattern.itemsize))


def _axes() -> Iterator[Family]:
    yield Flag("no elements", 5, lambda one: 0 in one.pattern.shape, "at least one element")
    yield Flag("an axis of length 1", 6, lambda one: 1 in one.pattern.shape, "no axis of length 1")
    yield Count("{} axes", 6.5, lambda one: len(one.pattern.shape))
    yield Count("{} axes longer than 1", 7.5, lambda one: len(one.dst.moving))
    yield Count("{} strided axes after merging", 7.5, lambda one: len(one.dst.strided))
    yield Flag(
        "axes in a different order on the two sides",
        6,
        lambda one: one.sides[0].order() != one.dst.order(),
        "axes in the same order on both sides",
    )
    yield Flag(
        "a different innermost axis on the two sides",
        6.5,
        lambda one: one.sides[0].order()[:1] != one.dst.order()[:1],
        "the same innermost axis on both sides",
    )
    yield Flag(
        "different strides on the two sides",
        8,
        lambda one: one.sides[0].moving != one.dst.moving,
        "the same strides on both sides",
    )


def _strides() -> Iterator[Family]:
    longer = "on an axis longer than 1"
    yield from side_flags("a negative stride", 5, lambda own: min(own.side.strides, default=0) < 0)
    yield from side_flags(f"a negative stride {longer}", 5.5, lambda own: min([0, *own.moving]) < 0)
    yield from side_flags("a negative stride on the first axis", 8, lambda own: _stride(own, 0) < 0)
    yield from side_flags("a negative stride on the last axis", 7, lambda own: _stride(own, -1) < 0)
    yield from side_flags("a zero stride", 5, lambda own: 0 in own.side.strides)
    yield from side_flags(f"a zero stride {longer}", 5.5, lambda own: 0 in own.moving)
    yield from side_flags("a zero stride on the last axis", 8, lambda own: _stride(own, -1) == 0)
    yield from side_flags("axes that overlap or interleave", 6.5, _overlaps)
    yield from side_flags("a pitch under the width that it steps over", 6.5, _has_short_pitch)
    yield from side_flags("gaps between elements", 6, _has_gaps, "no gaps between elements")
    yield from side_flags(
        "a last axis that is not contiguous",
        6,
        lambda own: _stride(own, -1) != own.pattern.itemsize,
        "a contiguous last axis",
    )
    yield from side_flags(
        "a first axis that is contiguous",
        8,
        lambda own: len(own.moving) > 1 and own.moving[0] == own.pattern.itemsize,
    )
    yield from side_flags(
        "axes that are not in C order", 7, lambda own: own.order() != sorted(own.order())[::-1]
    )
    yield from side_flags(
        "a stride that is smaller than the next axis's",
        7.5,
        lambda own: any(abs(outer) < abs(inner) for outer, inner in pairwise(own.side.strides)),
    )


def _uneven_strides() -> Iterator[Family]:
    """Engines differ in which pair of strides becomes a 3-D call's pitches."""

    def merged(own: SideLayout) -> list[bool]:
        return [outer % inner != 0 for (inner, _), (outer, _) in own.steps()]

    def written(own: SideLayout) -> list[bool]:
        return [bool(inner and outer % inner) for outer, inner in pairwise(own.side.strides)]

    yield from side_flags(_UNEVEN, 4, lambda own: any(merged(own)))
    for which, bits, measure in (
        ("the two innermost strided axes", 6, lambda own: any(merged(own)[:1])),
        ("neighbouring axes as they are written", 6, lambda own: any(written(own))),
        ("the first two axes", 7, lambda own: any(written(own)[:1])),
        ("the two axes before the last", 7, lambda own: any(written(own)[-2:-1])),
    ):
        yield from side_flags(f"{_UNEVEN} (of {which})", bits, measure)


def _alignments() -> Iterator[Family]:
    def is_offset_odd(own: SideLayout) -> bool:
        return own.side.offset % own.pattern.itemsize != 0

    def is_stride_odd(own: SideLayout) -> bool:
        return math.gcd(*own.moving) % own.pattern.itemsize != 0

    element = "that is no multiple of its element"
    yield from side_flags(f"an offset {element}", 5, is_offset_odd)
    yield from side_flags(f"a stride {element}", 6, is_stride_odd)
    yield from side_flags(
        f"an offset or a stride {element}", 6, lambda own: is_offset_odd(own) or is_stride_odd(own)
    )
    yield from side_flags("an offset other than 0", 7, lambda own: own.side.offset > 0, "offset 0")
    yield from on_each_side(
        Alignment, "an offset that is {}", 7, lambda own: _alignment(own.side.offset), min
    )
    yield from on_each_side(
        Alignment,
        "a pitch that is {}",
        8,
        lambda own: _alignment(math.gcd(*(stride for stride, _ in own.strided))),
        min,
    )
    yield Alignment(
        "offsets whose difference is {}",
        8,
        lambda one: _alignment(one.src.side.offset - one.dst.side.offset) if one.src else ABSENT,
    )
    yield Alignment("chunks whose size is {}", 8, lambda one: _alignment(one.run_bytes))
    yield Alignment("rows whose size is {}", 8.5, lambda one: _alignment(_row_bytes(one)))
    yield Alignment("a last axis whose length is {}", 9, lambda one: _alignment(_length(one, -1)))
    yield Alignment("a first axis whose length is {}", 9, lambda one: _alignment(_length(one, 0)))
    yield Alignment(
        "a payload whose size is {}", 8.5, lambda one: _alignment(payload_bytes(one.pattern))
    )
    yield Flag(
        f"a source that ends on a multiple of {_BUFFER_ALIGNMENT} bytes",
        7,
        lambda one: _span(one.src) % _BUFFER_ALIGNMENT == 0 if one.src else ABSENT,
    )


def _sizes() -> Iterator[Family]:
    yield Size("a payload of {} bytes", 8, lambda one: payload_bytes(one.pattern))
    yield Size("{} elements", 9, lambda one: math.prod(one.pattern.shape))
    yield Size("chunks of {} bytes", 9, lambda one: one.run_bytes)
    yield Size("{} chunks", 9, lambda one: payload_bytes(one.pattern) // one.run_bytes)
    yield Size("rows of {} bytes", 10, _row_bytes)
    yield Size("{} rows", 10, lambda one: math.prod(one.pattern.shape[:-1]))
    yield Size("a longest axis of {} elements", 9, lambda one: max(one.pattern.shape, default=1))
    yield Size("a first axis of {} elements", 9.5, lambda one: _length(one, 0))
    yield Size("a last axis of {} elements", 9.5, lambda one: _length(one, -1))
    yield from on_each_side(
        Size, "a largest stride of {} bytes", 9, lambda own: max(map(abs, [0, *own.moving]))
    )
    yield from on_each_side(
        Size,
        "a largest stride, axes of length 1 included, of {} bytes",
        10,
        lambda own: max(map(abs, [0, *own.side.strides])),
    )
    yield from on_each_side(Size, "a span of {} bytes", 9, _span)
    yield from on_each_side(Size, "an offset of {} bytes", 10, lambda own: own.side.offset)


def _memories() -> Iterator[Family]:
    def among(kinds: Sequence[str]) -> SideMeasure:
        return lambda own: own.side.memory in kinds

    on_host = among(HOST_MEMORIES)
    yield from side_flags("host memory", 5.5, on_host, "no host memory")
    for kind in MEMORY_KINDS:
        if kind != "device":
            yield from side_flags(f"{kind} memory", 6, among([kind]))
    yield from side_flags(
        "memory other than plain device memory",
        7,
        lambda own: own.side.memory != "device",
        "plain device memory",
    )
    yield Flag(
        "host memory on one side only", 6.5, lambda one: on_host(one.sides[0]) != on_host(one.dst)
    )


def _values() -> Iterator[Family]:
    def flag(words: str, bits: float, test: Callable[[bytes], bool], opposite: str = "") -> Flag:
        return Flag(
            f"a fill value {words}",
            bits,
            lambda one: test(one.pattern.value) if one.pattern.value else ABSENT,
            opposite and f"a fill value {opposite}",
        )

    yield flag("of zero", 6, lambda value: not any(value), "other than zero")
    yield flag("of all ones", 7, lambda value: min(value) == 0xFF, "other than all ones")
    yield flag("whose bytes differ", 6, lambda value: len(set(value)) > 1, "of one repeated byte")
    yield flag("that has a zero byte", 7.5, lambda value: 0 in value)
    yield flag("that has a byte of 0x80 or more", 7, lambda value: max(value) >= 0x80)
    yield flag("whose first byte is 0x80 or more", 7.5, lambda value: value[0] >= 0x80)
    yield flag("whose sign bit is set", 7.5, lambda value: value[-1] >= 0x80)
    yield flag("of -0.0", 8, lambda value: value.lstrip(b"\0") == b"\x80")
    yield Count(
        "a fill value with a period of {} bytes",
        9,
        lambda one: (value * 2).index(value, 1) if (value := one.pattern.value) else ABSENT,
    )


def _alignment(number: int) -> int:
    return math.gcd(number, _BUFFER_ALIGNMENT)


def _length(one: Subject, axis: int) -> int:
    return one.pattern.shape[axis] if one.pattern.shape else 1


def _row_bytes(one: Subject) -> int:
    return _length(one, -1) * one.pattern.itemsize


def _stride(own: SideLayout, axis: int) -> int:
    return own.side.strides[axis] if own.side.strides else own.pattern.itemsize


def _span(own: SideLayout) -> int:
    return reached_offsets(own.pattern, own.side).stop


def _overlaps(own: SideLayout) -> bool:
    return not nests(own.pattern.shape, own.side.strides, own.pattern.itemsize)


def _has_gaps(own: SideLayout) -> bool:
    steps = zip(own.pattern.shape, own.side.strides, strict=True)
    spanned = sum((length - 1) * abs(stride) for length, stride in steps) + own.pattern.itemsize
    return spanned > math.prod(own.pattern.shape) * own.pattern.itemsize > 0


def _has_short_pitch(own: SideLayout) -> bool:
    if any(0 < abs(stride) < own.run_bytes for stride, _ in own.strided):
        return True
    return any(outer < inner * length for (inner, length), (outer, _) in own.steps())
