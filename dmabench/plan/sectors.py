"""The memory traffic that a transfer cannot avoid, since memory moves in whole sectors."""

import math
from collections.abc import Iterable
from dataclasses import replace

from dmabench.patterns.model import MAX_BYTES
from dmabench.plan.device.launch import SECTOR_BYTES
from dmabench.plan.transfer import Axis, Lists, Transfer


def touched_bytes(transfer: Transfer) -> tuple[float, float]:
    """The bytes read and written. A partly written sector is also read, to keep the rest."""
    if transfer.lists:
        transfer = _scattered(transfer, transfer.lists)
    dst = [(axis.dst_stride, axis.length) for axis in transfer.axes]
    written, partial = _sectors(transfer.dst_origin, transfer.chunk_bytes, dst)
    if transfer.value:
        return partial, written
    src = [(abs(axis.src_stride), axis.length) for axis in transfer.axes if axis.src_stride]
    backwards = (min((axis.length - 1) * axis.src_stride, 0) for axis in transfer.axes)
    read, _ = _sectors(transfer.src_origin + sum(backwards), transfer.chunk_bytes, src)
    return read + partial, written


def _scattered(transfer: Transfer, lists: Lists) -> Transfer:
    """A strided transfer whose entries are aligned alike, but share no sector on a listed side."""
    axes = list(transfer.axes)
    length, dst_stride, src_stride = axes[transfer.listed_axis]
    axes[transfer.listed_axis] = Axis(
        length,
        abs(dst_stride) + (MAX_BYTES if lists.dst else 0),
        abs(src_stride) + (MAX_BYTES if lists.src else 0),
    )
    return replace(transfer, axes=tuple(axes), lists=None)


def _sectors(origin: int, run_bytes: int, axes: Iterable[tuple[int, int]]) -> tuple[float, float]:
    """Bytes in the sectors that are touched, and in those that are only partly covered."""
    runs, step, has_holes = 1, SECTOR_BYTES, False
    for stride, length in sorted(axes):
        if runs == 1 and stride < run_bytes + SECTOR_BYTES:  # no sector fits in the gap
            has_holes |= stride > run_bytes
            run_bytes += (length - 1) * stride
        else:
            runs, step = runs * length, math.gcd(step, stride)
    leads = range(origin % step, SECTOR_BYTES, step)
    touched = sum(-(-(lead + run_bytes) // SECTOR_BYTES) for lead in leads)
    whole = sum(max((lead + run_bytes) // SECTOR_BYTES - bool(lead), 0) for lead in leads)
    scale = runs * SECTOR_BYTES / len(leads)
    return touched * scale, (touched if has_holes else touched - whole) * scale
