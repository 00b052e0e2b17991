"""Chooses the parts of a huge, nearly empty buffer that the runs after the first check."""

import math
from itertools import product

from dmabench.patterns.model import Pattern, Side, buffer_bytes, reach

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
    axes = list(zip(pattern.shape, side.strides, strict=True))
    far = [(length, stride) for length, stride in axes if abs(stride) >= _FAR_STRIDE_BYTES]
    if math.prod(length for length, _ in far) > _MAX_BLOCKS:
        return None
    near_strides = [stride if abs(stride) < _FAR_STRIDE_BYTES else 0 for stride in side.strides]
    low, high = reach(pattern.shape, near_strides, pattern.itemsize)
    steps = product(*(range(0, length * stride, stride) for length, stride in far))

    ranges = [range(-MARGIN_BYTES, MARGIN_BYTES)]
    for origin in sorted(side.offset + sum(step) for step in steps):
        begin, end = (origin + low - MARGIN_BYTES) & ~7, (origin + high + MARGIN_BYTES) & ~7
        if begin <= ranges[-1].stop:
            begin = ranges.pop().start
        ranges.append(range(begin, end))
    return ranges if sum(map(len, ranges)) < size_bytes // 4 else None
