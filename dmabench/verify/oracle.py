"""The oracle: where each chunk of a pattern belongs. It shares no code with plans or paths."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmabench.patterns.model import Pattern, Side
from dmabench.verify.structs import Layout, LayoutAxis, ListedStep


@dataclass(frozen=True)
class Omitted:
    """The chunks that a partial run must not write, as a range of their turns.

    A chunk's turn is its number; but with index lists, the entries take turns in the lists' order.
    """

    begin: int = 0
    end: int = 0

    @property
    def count(self) -> int:
        return self.end - self.begin


class Oracle:
    """A pattern as numbered chunks, in order of destination offset.

    A chunk is a longest run of bytes that is contiguous on both sides. With index lists, it also
    lies within one place on axis 0.
    """

    def __init__(self, pattern: Pattern) -> None:
        self.pattern = pattern
        shape, dst, src = pattern.shape, pattern.dst, pattern.src
        self._src_strides = src.strides if src else (0,) * len(shape)
        self._signs = [-1 if stride < 0 else 1 for stride in dst.strides]
        self._first_index = [
            n - 1 if sign < 0 else 0 for n, sign in zip(shape, self._signs, strict=True)
        ]
        lists = [side.indices.array for side in (dst, src) if side and side.indices is not None]
        self._moves = np.minimum(lists[0], lists[-1]) >= 0 if lists else None
        if self._moves is not None:
            shape = (int(np.count_nonzero(self._moves)), *shape[1:])
        self._lengths = shape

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

    def _is_listed(self, axis: int) -> bool:
        return axis == 0 and self._moves is not None

    def _continues_chunk(self, axis: int) -> bool:
        src_step = self._src_strides[axis] * self._signs[axis]
        return (
            not self._is_listed(axis)
            and abs(self.pattern.dst.strides[axis]) == self.chunk_bytes
            and (self.pattern.src is None or src_step == self.chunk_bytes)
        )

    @cached_property
    def _listed_places(self) -> NDArray[np.int64]:
        """The places on axis 0 that move, in order of destination offset."""
        assert self._moves is not None
        places = np.flatnonzero(self._moves)
        return places[np.argsort(_looked_up(self.pattern.dst, places) * self._signs[0])]

    def index(self, chunk: int) -> tuple[int, ...]:
        """The array index of a chunk's first element. On axis 0 that is its place in any lists."""
        steps = [0] * len(self._lengths)
        for axis in reversed(self._outer_axes):
            chunk, steps[axis] = divmod(chunk, self._lengths[axis])
        return tuple(
            int(self._listed_places[step])
            if self._is_listed(axis)
            else self._first_index[axis] + step * self._signs[axis]
            for axis, step in enumerate(steps)
        )

    def offsets(self, chunk: int) -> tuple[int, int]:
        """Where a chunk starts in the destination, and in the source."""
        index, src = self.index(chunk), self.pattern.src
        return _offset(self.pattern.dst, index), _offset(src, index) if src else 0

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

    def is_read(self, src_offset: int) -> bool:
        """Whether that byte of the source belongs to any chunk.

        A source's axes need not nest, so this searches the steps that could still lead there.
        """
        if not (self.pattern.src and self.chunks):
            return False
        axes = self._source_steps

        @cache
        def is_reached(depth: int, rest: int) -> bool:
            if depth == len(axes):
                return 0 <= rest < self.chunk_bytes
            steps, inner = axes[depth], axes[depth + 1 :]
            low, high = (sum(int(one[end]) for one in inner) for end in (0, -1))
            first = bisect_right(steps, rest - high - self.chunk_bytes)
            near = steps[first : bisect_right(steps, rest - low)]
            return any(is_reached(depth + 1, rest - int(step)) for step in near)

        return is_reached(0, src_offset - self.offsets(0)[1])

    @cached_property
    def _source_steps(self) -> list[Any]:
        """For each axis, largest stride first: how far its steps lie from the first, ascending."""
        axes: list[Any] = []
        for axis in sorted(self._outer_axes, key=lambda axis: -abs(self._src_strides[axis])):
            stride = self._src_strides[axis] * self._signs[axis]
            if self._is_listed(axis):
                axes.append(np.unique(self.listed_steps["src"]))
            elif stride:
                axes.append(range(0, self._lengths[axis] * stride, stride)[:: np.sign(stride)])
        return axes

    @cached_property
    def listed_steps(self) -> NDArray[np.void]:
        """The table of ListedStep that `layout` points to. It is empty if no axis needs one."""
        if not (self.chunks and any(map(self._is_listed, self._outer_axes))):
            return np.zeros(0, np.dtype(ListedStep))
        places = self._listed_places
        steps = np.zeros(len(places), np.dtype(ListedStep))
        for key, side in (("dst", self.pattern.dst), ("src", self.pattern.src)):
            if side:
                indices = _looked_up(side, places)
                steps[key] = (indices - indices[0]) * side.strides[0]
        steps["turn"] = np.cumsum(np.asarray(self._moves))[places] - 1
        steps["step_in_turn"][steps["turn"]] = np.arange(len(places))
        return steps

    def layout(self, steps_address: int) -> Layout:
        """The chunks' places, as the C++ side of the checker takes them.

        `steps_address` is that of `listed_steps`, in the memory of whatever will read the layout.
        """
        layout = Layout(chunk_bytes=self.chunk_bytes, chunks=self.chunks)
        if not self.chunks:
            return layout
        layout.rank = len(self._outer_axes)
        layout.dst_origin, layout.src_origin = self.offsets(0)
        for k, axis in enumerate(self._outer_axes):
            if self._is_listed(axis):
                layout.axes[k] = LayoutAxis(length=self._lengths[axis])
                layout.listed, layout.listed_length = steps_address, self._lengths[axis]
                inner = self._outer_axes[k + 1 :]
                layout.listed_step_chunks = math.prod(self._lengths[one] for one in inner)
            else:
                layout.axes[k] = LayoutAxis(
                    length=self._lengths[axis],
                    dst_stride=self.pattern.dst.strides[axis] * self._signs[axis],
                    src_stride=self._src_strides[axis] * self._signs[axis],
                )
        return layout


def _looked_up(side: Side, places: NDArray[np.int64]) -> NDArray[np.int64]:
    return places if side.indices is None else side.indices.array[places]


def _offset(side: Side, index: tuple[int, ...]) -> int:
    if side.indices is not None:
        index = (int(side.indices.array[index[0]]), *index[1:])
    return side.offset + sum(map(int.__mul__, index, side.strides))
