"""The oracle: where each chunk of a pattern belongs. It shares no code with plans or paths."""

import math
from dataclasses import dataclass

from dmabench.patterns.model import Pattern
from dmabench.verify.structs import Layout, LayoutAxis


@dataclass(frozen=True)
class Omitted:
    """The range of chunk numbers that a partial run must not write."""

    begin: int = 0
    end: int = 0

    @property
    def count(self) -> int:
        return self.end - self.begin


class Oracle:
    """A pattern as numbered chunks, in order of destination offset.

    A chunk is a longest run of bytes that is contiguous on both sides.
    """

    def __init__(self, pattern: Pattern) -> None:
        self.pattern = pattern
        shape, dst, src = pattern.shape, pattern.dst, pattern.src
        self._src_strides = src.strides if src else (0,) * len(shape)
        self._signs = [-1 if stride < 0 else 1 for stride in dst.strides]
        self._first_index = [
            n - 1 if sign < 0 else 0 for n, sign in zip(shape, self._signs, strict=True)
        ]

        moving = [axis for axis, length in enumerate(shape) if length > 1]
        moving.sort(key=lambda axis: abs(dst.strides[axis]))
        self.chunk_bytes = pattern.itemsize
        while moving and self._continues_chunk(moving[0]):
            self.chunk_bytes *= shape[moving.pop(0)]
        self._outer_axes = moving[::-1]
        self.payload_bytes = math.prod(shape) * pattern.itemsize
        self.chunks = self.payload_bytes // self.chunk_bytes

        value = pattern.value or b""
        periods = (value[:size] for size in range(1, len(value) + 1) if len(value) % size == 0)
        self.period = next((p for p in periods if p * (len(value) // len(p)) == value), b"")

    def _continues_chunk(self, axis: int) -> bool:
        src_step = self._src_strides[axis] * self._signs[axis]
        return abs(self.pattern.dst.strides[axis]) == self.chunk_bytes and (
            self.pattern.src is None or src_step == self.chunk_bytes
        )

    def index(self, chunk: int) -> tuple[int, ...]:
        """The array index of a chunk's first element."""
        index = list(self._first_index)
        for axis in reversed(self._outer_axes):
            chunk, steps = divmod(chunk, self.pattern.shape[axis])
            index[axis] += steps * self._signs[axis]
        return tuple(index)

    def offsets(self, chunk: int) -> tuple[int, int]:
        """Where a chunk starts in the destination, and in the source."""
        index, dst, src = self.index(chunk), self.pattern.dst, self.pattern.src
        return (
            dst.offset + sum(map(int.__mul__, index, dst.strides)),
            (src.offset if src else 0) + sum(map(int.__mul__, index, self._src_strides)),
        )

    def chunk_near(self, dst_offset: int) -> int | None:
        """The last chunk that starts at or before an offset, or else the first."""
        if not self.chunks:
            return None
        low, high = 0, self.chunks
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.offsets(middle)[0] <= dst_offset else (low, middle)
        return low

    def name(self, chunk: int) -> str:
        return f"chunk {chunk} at index {list(self.index(chunk))}"

    def layout(self) -> Layout:
        """The chunks' places, as the C++ side of the checker takes them."""
        layout = Layout(chunk_bytes=self.chunk_bytes, chunks=self.chunks)
        if self.chunks:
            layout.rank = len(self._outer_axes)
            layout.dst_origin, layout.src_origin = self.offsets(0)
            for k, axis in enumerate(self._outer_axes):
                layout.axes[k] = LayoutAxis(
                    length=self.pattern.shape[axis],
                    dst_stride=self.pattern.dst.strides[axis] * self._signs[axis],
                    src_stride=self._src_strides[axis] * self._signs[axis],
                )
        return layout
