"""A pattern reduced to what every path works from: a nest of axes around one chunk."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import gcd
from operator import itemgetter
from typing import NamedTuple, Protocol

from dmabench.patterns.model import HOST_MEMORIES, Side


class Axis(NamedTuple):
    """One loop of a transfer. Strides are in bytes."""

    length: int
    dst_stride: int
    src_stride: int


ONCE = Axis(1, 0, 0)


class ListFormat(NamedTuple):
    """All that a plan knows of an index list. It serves any list of this form."""

    limit: int  # an index that is negative, or not below this, leaves its place out
    itemsize: int = 8
    pitch: int = 8  # bytes from one index to the next
    only_masks: bool = False  # it leaves places out, but the others lie in order


class Lists(NamedTuple):
    """The formats of the two sides' index lists. At least one side has a list."""

    dst: ListFormat | None
    src: ListFormat | None


@dataclass(slots=True, unsafe_hash=True)  # never changed, but a frozen one is slow to build
class Transfer:
    """A copy or fill as nested loops around one contiguous chunk, with its axes sorted and merged.

    Origins count from addresses that are multiples of 256. Fills have no source strides.

    With `lists`, `axes[listed_axis]` is the axis of entries. It is never merged, and its strides
    may have either sign. Payload and spans are then as if each place had its own number as index.
    """

    axes: tuple[Axis, ...]  # outermost first, with positive destination strides
    chunk_bytes: int  # 0 where there is no work
    dst_origin: int
    src_origin: int = 0
    value: bytes = b""  # a fill's shortest period
    dst_on_host: bool = False
    src_on_host: bool = False
    lists: Lists | None = None
    listed_axis: int = 0

    # These follow from the others. Planning reads them often, so they are worked out once.
    chunks: int = field(init=False, compare=False, repr=False)
    payload_bytes: int = field(init=False, compare=False, repr=False)
    dst_span_bytes: int = field(init=False, compare=False, repr=False)
    src_span_bytes: int = field(init=False, compare=False, repr=False)
    crosses_link: bool = field(init=False, compare=False, repr=False)  # a kernel reaches the host
    unit_bytes: int = field(init=False, compare=False, repr=False)  # the widest aligned access
    _dst_divisor: int = field(init=False, compare=False, repr=False)
    _src_divisor: int = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        chunks = 1 if self.chunk_bytes else 0
        dst_span = src_span = dst_divisor = src_divisor = self.chunk_bytes
        for length, dst_stride, src_stride in self.axes:
            chunks *= length
            dst_span += (length - 1) * abs(dst_stride)
            src_span += (length - 1) * abs(src_stride)
            dst_divisor, src_divisor = gcd(dst_divisor, dst_stride), gcd(src_divisor, src_stride)
        self.chunks, self.payload_bytes = chunks, chunks * self.chunk_bytes
        self.dst_span_bytes, self.src_span_bytes = dst_span, src_span
        self._dst_divisor, self._src_divisor = dst_divisor, src_divisor
        self.crosses_link = self.dst_on_host or self.src_on_host
        self.unit_bytes = gcd(16, self.dst_origin, dst_divisor, self.src_origin, src_divisor)

    def dst_alignment(self, limit: int = 16) -> int:
        """The largest power of two, up to `limit`, that divides both ends of every chunk."""
        return gcd(limit, self.dst_origin, self._dst_divisor)

    def src_alignment(self, limit: int = 16) -> int:
        return gcd(limit, self.src_origin, self._src_divisor)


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
            axes.append((length, dst_stride, src_stride))
    axes.sort(key=itemgetter(1))
    chunk_bytes, merged = _merged(itemsize, 0 if value else 1, axes)
    return Transfer(merged, chunk_bytes, dst_origin, src_origin, value, dst_on_host, src_on_host)


def _merged(
    itemsize: int, src_step: int, axes: list[tuple[int, int, int]]
) -> tuple[int, tuple[Axis, ...]]:
    """Joins each axis to the one inside it wherever it just continues that, on both sides.

    It takes the axes innermost first, and gives the chunk's size and the rest outermost first.
    """
    loops = [(itemsize, 1, src_step)]
    for axis in axes:
        length, dst_stride, src_stride = loops[-1]
        if axis[1] == length * dst_stride and axis[2] == length * src_stride:
            loops[-1] = (axis[0] * length, dst_stride, src_stride)
        else:
            loops.append(axis)
    return loops[0][0], tuple(map(Axis._make, loops[:0:-1]))
