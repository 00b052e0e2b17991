"""Decides exactly whether two layouts in one buffer share a byte, with a bound on the work.

The problem is NP-complete, but the layouts of real programs take a few steps for each entry.
"""

from collections import Counter
from collections.abc import Sequence
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from numpy.exceptions import TooHardError
from numpy.typing import NDArray

_MAX_STRIDED_STEPS = 1 << 20
_MAX_STEPS, _MORE_STEPS_PER_ENTRY = 1 << 24, 16
_MAX_STEPS_AT_ONCE = 1 << 22  # which bounds the memory
_BATCH = 1 << 12  # source entries

Offsets = NDArray[np.int64]


class Box(NamedTuple):
    """A strided array. It has at least one element."""

    offset: int
    shape: Sequence[int]
    strides: Sequence[int]


class Entries(NamedTuple):
    """Arrays that differ only in where they start. `step` is the stride of their indices."""

    starts: Offsets
    step: int
    shape: Sequence[int]
    strides: Sequence[int]


def boxes_overlap(one: Box, other: Box, itemsize: int) -> bool:
    """Raises TooHardError past the bound."""

    def array(box: Box) -> NDArray[np.void]:
        # It is never read, so any address but 0 will do.
        interface = {"version": 3, "typestr": f"|V{itemsize}", "data": (box.offset + 1, True)}
        interface |= {"shape": tuple(box.shape), "strides": tuple(box.strides)}
        return np.asarray(SimpleNamespace(__array_interface__=interface))

    # NumPy's stubs allow only the two special values of max_work.
    return np.shares_memory(array(one), array(other), _MAX_STRIDED_STEPS)  # type: ignore[arg-type]


def overlapping_entries(src: Entries, dst: Entries, itemsize: int) -> tuple[int, int] | None:
    """The positions in `starts` of two entries that share a byte, the source's first.

    It solves `a source start + lead = a destination start + multiples of the strides + rest`,
    from the largest stride down, keeping only the choices that the smaller ones could complete.
    Raises TooHardError past the bound.
    """
    lead, most_rest, multiples = _equation(src, dst, itemsize)
    src_starts, dst_starts = np.sort(src.starts), np.sort(dst.starts)
    lowest = int(dst_starts[0])
    # Each term has its stride and its largest value. That of the destination's starts is listed.
    terms = [(stride, stride * most, False) for stride, most in multiples.items()]
    terms.append((abs(dst.step), int(dst_starts[-1]) - lowest, True))
    terms.sort(reverse=True)
    steps_left = _MAX_STEPS + _MORE_STEPS_PER_ENTRY * len(src_starts)
    for first in range(0, len(src_starts), _BATCH):
        from_src = from_dst = src_starts[first : first + _BATCH]
        left = from_src + (lead - lowest)
        slack = most_rest + sum(largest for _, largest, _ in terms)
        for stride, largest, is_listed in terms:
            slack -= largest
            if is_listed:
                low = dst_starts.searchsorted(left - slack + lowest)
                high = dst_starts.searchsorted(left + lowest, "right")
            else:
                low = np.maximum(-((slack - left) // stride), 0)
                high = np.minimum(left, largest) // stride + 1
            counts = np.maximum(high - low, 0)
            steps = counts.sum(dtype=float)  # it may not fit in 64 bits
            if steps > min(steps_left, _MAX_STEPS_AT_ONCE):
                raise TooHardError
            steps_left -= int(steps)
            parents = np.repeat(np.arange(len(left)), counts)
            choices = np.arange(len(parents)) + (low + counts - np.cumsum(counts))[parents]
            from_src = from_src[parents]
            from_dst = dst_starts[choices] if is_listed else from_dst[parents]
            left = left[parents] - (from_dst - lowest if is_listed else choices * stride)
        if len(left):
            in_src, in_dst = src.starts == from_src[0], dst.starts == from_dst[0]
            return int(in_src.argmax()), int(in_dst.argmax())
    return None


def _equation(src: Entries, dst: Entries, itemsize: int) -> tuple[int, int, Counter[int]]:
    """The lead, the largest rest, and the largest multiple of each stride. None is negative."""
    lead, most_rest, multiples = itemsize - 1, 2 * (itemsize - 1), Counter[int]()
    for sign, side in ((-1, src), (1, dst)):
        for length, stride in zip(side.shape, side.strides, strict=True):
            multiples[abs(stride)] += length - 1
            lead -= min(sign * stride, 0) * (length - 1)
    for stride in sorted(multiples):
        if stride <= most_rest + 1 or not multiples[stride]:  # it leaves no gaps
            most_rest += stride * multiples.pop(stride)
    return lead, most_rest, multiples
