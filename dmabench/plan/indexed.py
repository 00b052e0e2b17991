"""An indexed pattern reduced to what every path works from: one entry, and the axis of entries.

An entry is all that one place on axis 0 moves.
"""

from dataclasses import replace
from typing import NamedTuple

from dmabench.patterns.model import Side
from dmabench.plan.legs import Request
from dmabench.plan.transfer import Axis, Strided, Transfer, transfer_of


class IndexedTransfer(NamedTuple):
    """Place `i` does `entry`, moved on each side by that side's index times the axis's stride.

    A side with no list has the index `i`. The lists are not held here, so one plan serves any.
    """

    entry: Transfer  # at index 0 on both sides
    axis: Axis  # its strides may have either sign


def indexed_transfer_of(pattern: Strided) -> IndexedTransfer:
    dst, src = pattern.dst, pattern.src
    entry = Request(
        pattern.shape[1:], pattern.itemsize, _inner(dst), src and _inner(src), pattern.value
    )
    axis = Axis(pattern.shape[0], dst.strides[0], src.strides[0] if src else 0)
    return IndexedTransfer(transfer_of(entry), axis)


def _inner(side: Side) -> Side:
    return replace(side, strides=side.strides[1:], indices=None)
