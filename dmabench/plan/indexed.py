"""An indexed pattern reduced to what every path works from: one entry, and the axis of entries.

An entry is all that one place on axis 0 moves.
"""

from dataclasses import replace
from typing import NamedTuple

from dmabench.c_struct import I64, U64, CStruct, Pointer
from dmabench.patterns.model import HOST_MEMORIES
from dmabench.plan.transfer import Axis, ListFormat, Lists, Strided, Transfer, plan_transfer


class IndexedTransfer(NamedTuple):
    """Place `i` does `entry`, moved on each side by that side's index times the axis's stride.

    A side with no list has the index `i`. The lists are not held here, so one plan serves any.
    """

    entry: Transfer  # at index 0 on both sides
    axis: Axis  # its strides may have either sign


def indexed_transfer_of(pattern: Strided) -> IndexedTransfer:
    dst, src = pattern.dst, pattern.src
    entry = plan_transfer(
        pattern.shape[1:],
        pattern.itemsize,
        (dst.offset, dst.strides[1:]),
        (src.offset, src.strides[1:]) if src else pattern.value or b"",
        dst_on_host=dst.memory in HOST_MEMORIES,
        src_on_host=src is not None and src.memory in HOST_MEMORIES,
    )
    axis = Axis(pattern.shape[0], dst.strides[0], src.strides[0] if src else 0)
    return IndexedTransfer(entry, axis)


def with_lists(indexed: IndexedTransfer, lists: Lists) -> Transfer:
    """One transfer of all the entries, whose axis lies among the others by its stride."""
    entry, axis = indexed
    at = sum(inner.dst_stride > abs(axis.dst_stride) for inner in entry.axes)
    axes = (*entry.axes[:at], axis, *entry.axes[at:])
    return replace(entry, axes=axes, lists=lists, listed_axis=at)


def entry_of(transfer: Transfer) -> Transfer:
    """The entry at index 0 of a transfer that has lists."""
    axes, at = transfer.axes, transfer.listed_axis
    return replace(transfer, axes=(*axes[:at], *axes[at + 1 :]), lists=None, listed_axis=0)


class IndexList(CStruct):
    """How to read one side's list, as kernels/fused/index_lists.h has it."""

    _fields_ = (("pitch", I64), ("last_word", I64), ("mask", U64), ("limit", U64), ("stride", I64))


class IndexLists(CStruct):
    """Both sides' lists, the destination's first. Each launch sets the addresses."""

    _fields_ = (("addresses", Pointer * 2), ("sides", IndexList * 2))


def split_listed_axis(transfer: Transfer) -> tuple[Axis, IndexLists]:
    """Shares the strides of the axis of entries between a plain loop and the lists."""
    assert transfer.lists
    axis = transfer.axes[transfer.listed_axis]
    dst_stride, dst = _split(axis.dst_stride, transfer.lists.dst)
    src_stride, src = _split(axis.src_stride, transfer.lists.src)
    return Axis(axis.length, dst_stride, src_stride), IndexLists(sides=(dst, src))


def _split(stride: int, form: ListFormat | None) -> tuple[int, IndexList]:
    if form is None:
        return stride, IndexList(limit=1)
    by_index = 0 if form.only_masks else stride
    packed = IndexList(
        pitch=form.pitch,
        last_word=form.itemsize - 4,
        mask=(1 << 8 * form.itemsize) - 1,
        limit=form.limit,
        stride=by_index,
    )
    return stride - by_index, packed
