"""A pattern reduced to what every path works from: a nest of axes around one chunk."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from dmabench.patterns.model import HOST_MEMORIES, Side


class Axis(NamedTuple):
    """One loop of a transfer. Strides are in bytes."""

    length: int
    dst_stride: int
    src_stride: int


ONCE = Axis(1, 0, 0)


@dataclass(frozen=True)
class Transfer:
    """A copy or fill as nested loops around one contiguous chunk, with its axes sorted and merged.

    Origins count from addresses that are multiples of 256. Fills have no source strides.
    """

    axes: tuple[Axis, ...]  # outermost first, with positive destination strides
    chunk_bytes: int  # 0 where there is no work
    dst_origin: int
    src_origin: int = 0
    value: bytes = b""  # a fill's shortest period
    dst_on_host: bool = False
    src_on_host: bool = False

    @property
    def chunks(self) -> int:
        return math.prod(axis.length for axis in self.axes) if self.chunk_bytes else 0

    @property
    def payload_bytes(self) -> int:
        return self.chunks * self.chunk_bytes

    @property
    def dst_span_bytes(self) -> int:
        return self.chunk_bytes + sum((axis.length - 1) * axis.dst_stride for axis in self.axes)

    @property
    def src_span_bytes(self) -> int:
        steps = ((axis.length - 1) * abs(axis.src_stride) for axis in self.axes)
        return self.chunk_bytes + sum(steps)

    def dst_alignment(self, limit: int = 16) -> int:
        """The largest power of two, up to `limit`, that divides both ends of every chunk."""
        strides = (axis.dst_stride for axis in self.axes)
        return math.gcd(limit, self.dst_origin, self.chunk_bytes, *strides)

    def src_alignment(self, limit: int = 16) -> int:
        strides = (axis.src_stride for axis in self.axes)
        return math.gcd(limit, self.src_origin, self.chunk_bytes, *strides)


class Strided(Protocol):
    """The attributes of a Pattern that say what moves."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def itemsize(self) -> int: ...
    @property
    def dst(self) -> Side: ...
    @property
    def src(self) -> Side | None: ...
    @property
    def value(self) -> bytes | None: ...


def transfer_of(pattern: Strided) -> Transfer:
    dst, src = pattern.dst, pattern.src
    return plan_transfer(
        pattern.shape,
        pattern.itemsize,
        (dst.offset, dst.strides),
        (src.offset, src.strides) if src else pattern.value or b"",
        dst_on_host=dst.memory in HOST_MEMORIES,
        src_on_host=src is not None and src.memory in HOST_MEMORIES,
    )


def plan_transfer(
    shape: Sequence[int],
    itemsize: int,
    dst: tuple[int, Sequence[int]],
    source: tuple[int, Sequence[int]] | bytes,
    dst_on_host: bool = False,
    src_on_host: bool = False,
) -> Transfer:
    """Builds a Transfer. Each side is an offset and strides; a fill's source is its value."""
    if isinstance(source, bytes):
        value, source = source[: (source * 2).index(source, 1)], (0, [0] * len(shape))
    else:
        value = b""
    if 0 in shape:
        return Transfer((), 0, 0, 0, value)
    dst_origin, src_origin = dst[0], source[0]
    axes = []
    for length, dst_stride, src_stride in zip(shape, dst[1], source[1], strict=True):
        if dst_stride < 0:
            dst_origin += (length - 1) * dst_stride
            src_origin += (length - 1) * src_stride
            dst_stride, src_stride = -dst_stride, -src_stride
        if length > 1:
            axes.append(Axis(length, dst_stride, src_stride))
    element = Axis(itemsize, 1, 0 if value else 1)
    *outer, chunk = _merged([*sorted(axes, key=lambda axis: -axis.dst_stride), element])
    return Transfer(
        tuple(outer), chunk.length, dst_origin, src_origin, value, dst_on_host, src_on_host
    )


def _merged(axes: Iterable[Axis]) -> list[Axis]:
    merged: list[Axis] = []
    for axis in axes:
        continued = (axis.length * axis.dst_stride, axis.length * axis.src_stride)
        if merged and merged[-1][1:] == continued:
            axis = axis._replace(length=merged.pop().length * axis.length)
        merged.append(axis)
    return merged
