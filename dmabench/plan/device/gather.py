"""Plans for kernels/fused/gather.cu."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from dmabench.arithmetic import ceil_div, round_up
from dmabench.plan.device.elements import unit_axes, unit_bytes
from dmabench.plan.device.launch import (
    IN_FLIGHT,
    LINE_BYTES,
    SECTOR_BYTES,
    Fields,
    KernelPlan,
    needs_wide_indices,
)
from dmabench.plan.device.rows import longest_lead
from dmabench.plan.transfer import Axis, Transfer

_PER_SLOT, _ROW_AXES = 4, 4
_THREADS = 128
_LONG_ROW_BYTES = 1024  # in less, idle slots cost more than split sectors
_MOST_SLOTS_PER_PAYLOAD = 2
_FAR_CHUNKS = 16  # at such a stride, more loads in flight only spread over more pages


class _Rows(NamedTuple):
    """One way to take the first axes as rows."""

    rank: int
    row_bytes: int
    line_bytes: int
    part_bytes: int

    @property
    def slots_per_payload(self) -> float:
        return IN_FLIGHT * self.part_bytes / self.row_bytes

    def cost(self) -> float:
        return self.slots_per_payload * (1 + LINE_BYTES / self.part_bytes)


def plan_gather(transfer: Transfer) -> KernelPlan | None:
    """None unless narrow elements make rows in the destination that keep most threads busy."""
    element = unit_bytes(transfer)
    if transfer.value or element > 2 or not transfer.axes or transfer.chunk_bytes >= 16:
        return None
    if abs(transfer.axes[-1].src_stride) >= _FAR_CHUNKS * transfer.chunk_bytes:
        return None
    axes, slot_bytes = unit_axes(transfer, element), element * _PER_SLOT
    rows = min(_ways(axes, element, transfer.dst_origin), key=_Rows.cost, default=None)
    if rows is None or rows.slots_per_payload > _MOST_SLOTS_PER_PAYLOAD:
        return None

    last, part_slots = axes[rows.rank - 1], rows.part_bytes // slot_bytes
    threads = part_slots * (transfer.payload_bytes // rows.row_bytes)
    fields = Fields(needs_wide_indices(transfer, threads * IN_FLIGHT * slot_bytes))
    fields.add(threads, rows.row_bytes, rows.line_bytes - 1)
    fields.add(rows.part_bytes // last.dst_stride * last.src_stride)
    fields.add_modulus(part_slots)
    fields.add_walk([(axis.length, axis.src_stride) for axis in axes[: rows.rank]], 1, _ROW_AXES)
    fields.add_walk(axes[rows.rank :], 2)
    return KernelPlan(
        "sparse",
        f"{_PER_SLOT} loads to each {slot_bytes}-byte store, in rows of {rows.row_bytes:,} bytes",
        "gather.cu",
        {"ELEMENT": element, "WIDE": int(fields.wide), "THREADS": _THREADS, "IN_FLIGHT": IN_FLIGHT},
        ceil_div(threads, _THREADS),
        _THREADS,
        0,
        transfer.dst_origin,
        transfer.src_origin,
        fields.packed(),
    )


def _ways(axes: list[Axis], element: int, dst_origin: int) -> Iterator[_Rows]:
    """A part is whole lines, and whole steps along the row's last axis."""
    row_bytes, slot_bytes = element, element * _PER_SLOT
    for rank, last in enumerate(axes[:_ROW_AXES], 1):
        if last.dst_stride != row_bytes:
            return
        row_bytes *= last.length
        line_bytes = SECTOR_BYTES if row_bytes >= _LONG_ROW_BYTES else slot_bytes
        lead_bytes = longest_lead(dst_origin, [axis.dst_stride for axis in axes[rank:]], line_bytes)
        share_bytes = ceil_div(lead_bytes + row_bytes, IN_FLIGHT)
        part_bytes = round_up(share_bytes, math.lcm(line_bytes, last.dst_stride))
        if row_bytes >= IN_FLIGHT * SECTOR_BYTES:
            yield _Rows(rank, row_bytes, line_bytes, part_bytes)
