"""Chooses the parts of a huge, nearly empty buffer that the runs after the first check."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from dmabench.patterns.model import Pattern, Side, buffer_bytes, is_in_place, sides

MARGIN_BYTES = 1 << 20
_SMALLEST_BUFFER_BYTES = 1 << 30
_FAR_STRIDE_BYTES = 16 << 20
_MAX_BLOCKS = 256  # each costs a launch of the checker


def ranges_near_payload(pattern: Pattern, side: Side) -> list[range] | None:
    """Offsets within a margin of the payload or of the buffer's start, in order and apart.

    They are multiples of 8, and reach outside the buffer. None means that all is to be checked.
    """
    size_bytes = buffer_bytes(pattern, side)
    if size_bytes < _SMALLEST_BUFFER_BYTES:
        return None
    blocks = []
    for held in sides(pattern).values() if is_in_place(pattern) else (side,):
        if (more := _blocks(pattern, held)) is None:
            return None
        blocks += more

    ranges = [range(-MARGIN_BYTES, MARGIN_BYTES)]
    for low, high in sorted(blocks):
        begin, end = (low - MARGIN_BYTES) & ~7, (high + MARGIN_BYTES) & ~7
        if begin <= ranges[-1].stop:
            last = ranges.pop()
            begin, end = last.start, max(end, last.stop)
        ranges.append(range(begin, end))
    return ranges if sum(map(len, ranges)) < size_bytes // 4 else None


def _blocks(pattern: Pattern, side: Side) -> list[tuple[int, int]] | None:
    """Ranges of offsets that hold all of a side, with long gaps between; None if too many."""
    axes = [_stretches(pattern, side, axis) for axis in range(len(pattern.shape))]
    if math.prod(map(len, axes)) > _MAX_BLOCKS:
        return None
    return [
        (
            side.offset + sum(low for low, _ in stretches),
            side.offset + sum(high for _, high in stretches) + pattern.itemsize,
        )
        for stretches in product(*axes)
    ]


def _stretches(pattern: Pattern, side: Side, axis: int) -> Sequence[tuple[int, int]]:
    """The lowest and highest offset of each group of an axis's steps that lie near each other.

    It may stop once there are too many.
    """
    length, stride = pattern.shape[axis], side.strides[axis]
    if axis == 0 and side.indices is not None:
        steps = np.unique(side.indices.array[side.indices.array >= 0] * stride)
    elif abs(stride) >= _FAR_STRIDE_BYTES:
        steps = np.sort(np.arange(min(length, _MAX_BLOCKS + 1)) * stride)
    else:
        last = (length - 1) * stride
        return [(min(last, 0), max(last, 0))] if length else []
    breaks = np.flatnonzero(np.diff(steps) >= _FAR_STRIDE_BYTES)[:_MAX_BLOCKS] + 1
    return [(int(group[0]), int(group[-1])) for group in np.split(steps, breaks) if len(group)]
