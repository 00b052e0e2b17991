"""The Pattern value, and the rules that make one valid."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from dmabench.errors import InputError
from dmabench.patterns.indices import LEFT_OUT, Indices

OPS = ("copy", "fill")
MEMORY_KINDS = ("device", "pool", "pinned", "pageable", "managed")
HOST_MEMORIES = ("pinned", "pageable")
MAX_RANK = 32
MAX_ITEMSIZE = 4096
MAX_BYTES = 1 << 50
MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class Side:
    """A pattern's source or destination: where its elements lie in their buffer, in bytes."""

    strides: tuple[int, ...]
    offset: int = 0
    memory: str = "device"
    indices: Indices | None = None  # any sequence of integers may be given
    buffer: str | None = None  # "dst" puts a source in the destination's buffer

    def __post_init__(self) -> None:
        if self.indices is not None and not isinstance(self.indices, Indices):
            object.__setattr__(self, "indices", Indices(self.indices))


@dataclass(frozen=True)
class Pattern:
    """One strided copy or fill. A fill has no `src`, and a copy no `value`."""

    name: str
    op: str
    shape: tuple[int, ...]
    itemsize: int
    dst: Side
    src: Side | None = None
    value: bytes | None = None
    # Set by dmabench/__init__.py: reading arrays takes a GPU backend, which patterns do not import.
    _read_arrays: ClassVar[Callable[[str, Any, Any, Any], "Pattern"]]

    def __post_init__(self) -> None:
        if not 0 < len(self.name) <= MAX_NAME_LENGTH or not self.name.isprintable():
            raise InputError(f"name: must be 1 to {MAX_NAME_LENGTH} printable characters")
        if self.op not in OPS:
            raise InputError(f"op: must be copy or fill, not {self.op!r}")
        check_dimensions(self.shape, self.itemsize)
        if (self.src is None) != (self.op == "fill"):
            raise InputError("src: a copy has a source, and a fill has none")
        if (self.value is None) != (self.op == "copy"):
            raise InputError("value: a fill has a value, and a copy has none")
        if self.value is not None and len(self.value) != self.itemsize:
            raise InputError(f"value: has {len(self.value)} bytes, but itemsize is {self.itemsize}")
        for key, side in sides(self).items():
            _check_side(self, key, side)
        dst_shape = self.shape
        if self.dst.indices is not None:
            dst_shape = (self.dst.indices.in_use.stop, *dst_shape[1:])
        if not nests(dst_shape, self.dst.strides, self.itemsize):
            raise InputError(
                "dst.strides: the axes do not nest; each stride must step over all that the "
                "smaller ones span (strides are in bytes)"
            )

    @classmethod
    def from_arrays(
        cls, dst: Any, src: Any = None, *, value: Any = None, name: str = "arrays"
    ) -> "Pattern":
        """The pattern of `copy(dst, src)`, or with no `src` of `fill(dst, value)`."""
        return cls._read_arrays(name, dst, src, value)


def sides(pattern: Pattern) -> dict[str, Side]:
    return {"dst": pattern.dst} if pattern.src is None else {"src": pattern.src, "dst": pattern.dst}


def uses_host_memory(pattern: Pattern) -> bool:
    return any(side.memory in HOST_MEMORIES for side in sides(pattern).values())


def is_indexed(pattern: Pattern) -> bool:
    return any(side.indices is not None for side in sides(pattern).values())


def is_in_place(pattern: Pattern) -> bool:
    """Whether the source lies in the destination's buffer."""
    return pattern.src is not None and pattern.src.buffer == "dst"


def moving_places(pattern: Pattern) -> NDArray[np.int64]:
    """The places on axis 0 of an indexed pattern that neither side leaves out."""
    lists = [side.indices.array for side in sides(pattern).values() if side.indices is not None]
    return np.flatnonzero(np.logical_and.reduce([entries != LEFT_OUT for entries in lists]))


def payload_bytes(pattern: Pattern) -> int:
    shape = pattern.shape
    if is_indexed(pattern):
        shape = (len(moving_places(pattern)), *shape[1:])
    return math.prod(shape) * pattern.itemsize


def reach(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> tuple[int, int]:
    """The bytes [low, high) that an array spans, counted from its first element."""
    if 0 in shape:
        return 0, 0
    low, high = 0, itemsize
    for length, stride in zip(shape, strides, strict=True):
        if stride < 0:
            low += (length - 1) * stride
        else:
            high += (length - 1) * stride
    return low, high


def reached_offsets(pattern: Pattern, side: Side) -> range:
    """From a side's lowest byte to its highest, as offsets in its buffer."""
    shape, first = pattern.shape, side.offset
    if side.indices is not None:
        shape = (len(side.indices.in_use), *shape[1:])
        first += side.indices.in_use.start * side.strides[0]
    low, high = reach(shape, side.strides, pattern.itemsize)
    return range(first + low, first + high) if high else range(0)


def buffer_bytes(pattern: Pattern, side: Side) -> int:
    """The size of a side's buffer. One that holds both sides is large enough for both."""
    held = sides(pattern).values() if is_in_place(pattern) else (side,)
    return max(reached_offsets(pattern, one).stop for one in held)


def packed_strides(
    shape: Sequence[int], itemsize: int, order: Sequence[int] | None = None
) -> tuple[int, ...]:
    """The strides of an array with no gaps.

    `order` lists the axes from the outermost in memory. The default is C order.
    """
    strides = [0] * len(shape)
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = itemsize
        itemsize *= shape[axis]
    return tuple(strides)


def placed(
    shape: Sequence[int], strides: Sequence[int], lead_bytes: int = 0, memory: str = "device"
) -> Side:
    """A side whose lowest element lies `lead_bytes` into its buffer."""
    return Side(tuple(strides), lead_bytes - reach(shape, strides, 1)[0], memory)


def nests(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> bool:
    """Whether each stride steps over all that the smaller ones span, so no elements overlap."""
    if 0 in shape:
        return True
    span = itemsize
    for stride, length in sorted(zip(map(abs, strides), shape, strict=True)):
        if length > 1 and stride < span:
            return False
        span += (length - 1) * stride
    return True


def default_value(itemsize: int) -> bytes:
    """The value of a fill that gives none.

    No byte is zero, and the first occurs only once, so the value has no shorter period.
    """
    rng = random.Random(itemsize)
    return b"\x01" + bytes(2 + int(rng.random() * 222) for _ in range(itemsize - 1))


def check_dimensions(shape: Sequence[int], itemsize: int) -> None:
    if not 1 <= itemsize <= MAX_ITEMSIZE:
        raise InputError(f"itemsize: must be from 1 to {MAX_ITEMSIZE}, not {itemsize}")
    if len(shape) > MAX_RANK:
        raise InputError(f"shape: has {len(shape)} axes, and the limit is {MAX_RANK}")
    if any(length < 0 for length in shape):
        raise InputError("shape: a length cannot be negative")
    if math.prod(filter(None, shape)) * itemsize > MAX_BYTES:
        raise InputError("shape: the payload is past the limit of 1 PiB")


def _check_side(pattern: Pattern, key: str, side: Side) -> None:
    if side.memory not in MEMORY_KINDS:
        raise InputError(
            f"{key}.memory: must be one of {', '.join(MEMORY_KINDS)}, not {side.memory!r}"
        )
    if len(side.strides) != len(pattern.shape):
        raise InputError(
            f"{key}.strides: has {len(side.strides)} entries, but shape has {len(pattern.shape)}"
        )
    reached = reached_offsets(pattern, side)
    low, high = (reached.start - side.offset, reached.stop - side.offset) if reached else (0, 0)
    if side.offset + low < 0:
        raise InputError(
            f"{key}.offset: reaches {-side.offset - low} bytes before the buffer; "
            f"it must be at least {-low}"
        )
    if max(side.offset + high, *map(abs, side.strides), 0) > MAX_BYTES:
        culprit = "offset" if side.offset > high else "strides"
        raise InputError(f"{key}.{culprit}: the buffer is past the limit of 1 PiB")
