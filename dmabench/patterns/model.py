"""The Pattern value, and the rules that make one valid."""

import math
import random
import reprlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.exceptions import TooHardError
from numpy.typing import NDArray

from dmabench.errors import InputError
from dmabench.patterns.indices import LEFT_OUT, Indices, is_integer
from dmabench.patterns.overlap import Box, Entries, boxes_overlap, overlapping_entries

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
    """One copy or fill. A fill has no `src`, and a copy no `value`."""

    name: str
    op: str
    shape: tuple[int, ...]
    itemsize: int
    dst: Side
    src: Side | None = None
    value: bytes | None = None
    min_gbps: float | None = None  # where it is timed, a slower path fails
    # Set by dmabench/__init__.py: reading arrays takes a GPU backend, which patterns do not import.
    _read_arrays: ClassVar[Callable[..., "Pattern"]]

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
        if self.min_gbps is not None and not 0 <= self.min_gbps < math.inf:
            raise InputError(f"min_gbps: must be a speed in GB/s, 0 or more, not {self.min_gbps}")
        for key, side in sides(self).items():
            _check_side(self, key, side)
        _check_destination(self)
        if self.src and self.src.buffer is not None:
            _check_shared_buffer(self, self.src)

    @classmethod
    def from_arrays(
        cls,
        dst: Any,
        src: Any = None,
        *,
        value: Any = None,
        name: str = "arrays",
        dst_index: Any = None,
        src_index: Any = None,
    ) -> "Pattern":
        """The pattern of `copy(dst, src)`, or with no `src` of `fill(dst, value)`.

        The indices are those of `copy`. A fill's `index` is `dst_index` here.
        """
        indices = {"dst_index": dst_index, "src_index": src_index}
        given = {key: index for key, index in indices.items() if index is not None}
        return cls._read_arrays(name, dst, src, value, **given)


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


def moving_shape(pattern: Pattern) -> tuple[int, ...]:
    """The shape without the places that are left out."""
    if any(side.indices and side.indices.leaves_out for side in sides(pattern).values()):
        return (len(moving_places(pattern)), *pattern.shape[1:])
    return pattern.shape


def payload_bytes(pattern: Pattern) -> int:
    return math.prod(moving_shape(pattern)) * pattern.itemsize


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


def enclosing_box(shape: Sequence[int], side: Side) -> Box:
    """A side as a plain strided array, with every index from its lowest to its highest."""
    if side.indices is None:
        return Box(side.offset, shape, side.strides)
    used = side.indices.in_use
    return Box(side.offset + used.start * side.strides[0], (len(used), *shape[1:]), side.strides)


def reached_offsets(pattern: Pattern, side: Side) -> range:
    """From a side's lowest byte to its highest, as offsets in its buffer."""
    box = enclosing_box(pattern.shape, side)
    low, high = reach(box.shape, box.strides, pattern.itemsize)
    return range(box.offset + low, box.offset + high) if high else range(0)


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


def check_has_axis(key: str, shape: Sequence[int]) -> None:
    if not shape:
        raise InputError(f"{key}.indices: a list is for axis 0, but shape has no axes")


def _check_side(pattern: Pattern, key: str, side: Side) -> None:
    if side.memory not in MEMORY_KINDS:
        raise InputError(
            f"{key}.memory: must be one of {', '.join(MEMORY_KINDS)}, not {side.memory!r}"
        )
    if len(side.strides) != len(pattern.shape):
        raise InputError(
            f"{key}.strides: has {len(side.strides)} entries, but shape has {len(pattern.shape)}"
        )
    for name, numbers in (("strides", side.strides), ("offset", [side.offset])):
        for number in numbers:
            if not is_integer(number):
                wrong = reprlib.repr(number)
                raise InputError(f"{key}.{name}: must be a whole number, not {wrong}")
    if side.indices is not None:
        check_has_axis(key, pattern.shape)
        if len(side.indices) != pattern.shape[0]:
            raise InputError(
                f"{key}.indices: has {len(side.indices)} entries, "
                f"but axis 0 has {pattern.shape[0]} places"
            )
    _check_reach(pattern, key, side)


def _check_reach(pattern: Pattern, key: str, side: Side) -> None:
    def culprit(lowest: bool) -> str:
        """The entry that lies lowest or highest in the buffer, if the side has a list."""
        if not (side.indices and side.strides[0] and reached):
            return ""
        index = side.indices.in_use[0 if lowest == (side.strides[0] > 0) else -1]
        return f" at {key}.indices[{(side.indices.array == index).argmax()}], which is {index}"

    reached = reached_offsets(pattern, side)
    low, high = (reached.start - side.offset, reached.stop - side.offset) if reached else (0, 0)
    if side.offset + low < 0:
        raise InputError(
            f"{key}.offset: reaches {-side.offset - low} bytes before the buffer"
            f"{culprit(lowest=True)}; it must be at least {-low}"
        )
    if max(side.offset + high, abs(side.offset), *map(abs, side.strides)) > MAX_BYTES:
        name = "offset" if abs(side.offset) > high else "strides"
        where = culprit(lowest=False) if name == "strides" else ""
        raise InputError(f"{key}.{name}: the buffer is past the limit of 1 PiB{where}")


def _check_destination(pattern: Pattern) -> None:
    dst, shape, remark = pattern.dst, pattern.shape, ""
    if dst.buffer is not None:
        raise InputError('dst.buffer: only a source has this key, as src.buffer = "dst"')
    if dst.indices:
        if repeat := dst.indices.first_repeat:
            raise InputError(
                f"dst.indices[{repeat[1]}]: is {dst.indices[repeat[1]]}, as is "
                f"dst.indices[{repeat[0]}]; a destination's indices may not repeat"
            )
        shape = (dst.indices.in_use.stop, *shape[1:])
        place = dst.indices.array.argmax()
        remark = f", and dst.indices[{place}] makes axis 0 {shape[0]} long"
    if not nests(shape, dst.strides, pattern.itemsize):
        raise InputError(
            "dst.strides: the axes do not nest; each stride must step over all that the "
            f"smaller ones span (strides are in bytes{remark})"
        )


def _check_shared_buffer(pattern: Pattern, src: Side) -> None:
    if src.buffer != "dst":
        raise InputError(f'src.buffer: must be "dst" or left out, not {reprlib.repr(src.buffer)}')
    if src.memory != pattern.dst.memory:
        raise InputError(
            f"src.memory: is {src.memory}, but the source is in the destination's buffer, "
            f"and dst.memory is {pattern.dst.memory}"
        )
    try:
        sharing = _what_overlaps(pattern, src) if payload_bytes(pattern) else None
    except TooHardError:
        raise InputError(
            "src.buffer: the two sides interleave too intricately to prove that they share no "
            "byte; make the pattern smaller, or move one side past the other"
        ) from None
    if sharing:
        raise InputError(f"src.buffer: {sharing} share a byte; they may interleave, but no more")


def _what_overlaps(pattern: Pattern, src: Side) -> str | None:
    """Words for the parts of a pattern in one buffer that share a byte, if any do."""
    both, size = (src, pattern.dst), pattern.itemsize
    src_box, dst_box = (enclosing_box(pattern.shape, side) for side in both)
    if not is_indexed(pattern):
        return "the source and the destination" if boxes_overlap(src_box, dst_box, size) else None
    with suppress(TooHardError):
        if not boxes_overlap(src_box, dst_box, size):
            return None
    places = moving_places(pattern)

    def entries(side: Side) -> Entries:
        indices = places if side.indices is None else side.indices.array[places]
        step, *strides = side.strides
        return Entries(side.offset + indices * step, step, pattern.shape[1:], strides)

    def named(key: str, side: Side, place: int) -> str:
        if side.indices is None:
            return f"place {place} of {key}"
        return f"{key}.indices[{place}] = {side.indices[place]}"

    if pair := overlapping_entries(entries(src), entries(pattern.dst), size):
        return " and ".join(map(named, ("src", "dst"), both, places[list(pair)].tolist()))
    return None
