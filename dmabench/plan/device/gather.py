"""Plans for kernels/fused/gather.cu, which joins four narrow loads into each store."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from dmabench.arithmetic import ceil_div, round_up
from dmabench.c_struct import CStruct
from dmabench.plan.device.elements import unit_axes
from dmabench.plan.device.launch import SECTOR_BYTES, KernelPlan, indices_for
from dmabench.plan.device.rows import longest_lead
from dmabench.plan.device.walk import WIDE, Indices, walk_type
from dmabench.plan.transfer import Axis, Transfer
from dmabench.plan.tuning import Tuning

_PER_SLOT, _ROW_AXES = 4, 4


@cache
def plan_type(indices: Indices) -> type[CStruct]:
    """The `Plan` of gather.cu, which joins four narrow loads into each store."""

    class Plan(CStruct):
        _fields_ = (
            ("threads", indices.Index),
            ("row_bytes", indices.Index),
            ("line_mask", indices.Index),
            ("part_src_stride", indices.Index),
            ("part_slots", indices.Modulus),
            ("elements", walk_type(indices, 1, _ROW_AXES)),
            ("rows", walk_type(indices, 2)),
        )

    return Plan


class _Rows(NamedTuple):
    """One way to take the first `rank` axes as a row, which is cut into `in_flight` parts."""

    rank: int
    row_bytes: int
    line_bytes: int
    part_bytes: int

    def slots_per_payload(self, tuning: Tuning) -> float:
        return tuning.in_flight * self.part_bytes / self.row_bytes

    def cost(self, tuning: Tuning) -> float:
        return self.slots_per_payload(tuning) * (1 + tuning.line_bytes / self.part_bytes)


def plan_gather(transfer: Transfer, tuning: Tuning) -> KernelPlan | None:
    """None unless narrow elements make rows in the destination that keep most threads busy."""
    element = transfer.unit_bytes
    if transfer.value or element > 2 or not transfer.axes or transfer.chunk_bytes >= 16:
        return None
    if (
        abs(transfer.axes[-1].src_stride)
        >= tuning.gather_below_stride_chunks * transfer.chunk_bytes
    ):
        return None
    axes, slot_bytes = unit_axes(transfer, element), element * _PER_SLOT
    ways = _ways(axes, element, transfer.dst_origin, tuning)
    rows = min(ways, key=lambda way: way.cost(tuning), default=None)
    if rows is None or rows.slots_per_payload(tuning) > tuning.gather_max_slots_per_payload:
        return None

    last, part_slots = axes[rows.rank - 1], rows.part_bytes // slot_bytes
    threads = part_slots * (transfer.payload_bytes // rows.row_bytes)
    indices = indices_for(transfer, threads * tuning.in_flight * slot_bytes)
    plan = plan_type(indices)(
        threads=threads,
        row_bytes=rows.row_bytes,
        line_mask=rows.line_bytes - 1,
        part_src_stride=rows.part_bytes // last.dst_stride * last.src_stride,
        part_slots=indices.modulus(part_slots),
    )
    indices.fill_walk(plan.elements, [(axis.length, axis.src_stride) for axis in axes[: rows.rank]])
    indices.fill_walk(plan.rows, axes[rows.rank :])
    return KernelPlan(
        "sparse",
        f"{_PER_SLOT} loads to each {slot_bytes}-byte store, in rows of {rows.row_bytes:,} bytes",
        "gather.cu",
        {
            "ELEMENT": element,
            "WIDE": int(indices is WIDE),
            "THREADS": tuning.gather_threads,
            "IN_FLIGHT": tuning.in_flight,
        },
        ceil_div(threads, tuning.gather_threads),
        tuning.gather_threads,
        0,
        transfer.dst_origin,
        transfer.src_origin,
        bytes(plan),
    )


def _ways(axes: list[Axis], element: int, dst_origin: int, tuning: Tuning) -> Iterator[_Rows]:
    """Each choice of the row's axes. A part is whole lines, and whole steps of the last axis."""
    row_bytes, slot_bytes = element, element * _PER_SLOT
    for rank, last in enumerate(axes[:_ROW_AXES], 1):
        if last.dst_stride != row_bytes:
            return
        row_bytes *= last.length
        line_bytes = SECTOR_BYTES if row_bytes >= tuning.sector_aligned_gather_bytes else slot_bytes
        lead_bytes = longest_lead(dst_origin, [axis.dst_stride for axis in axes[rank:]], line_bytes)
        share_bytes = ceil_div(lead_bytes + row_bytes, tuning.in_flight)
        part_bytes = round_up(share_bytes, math.lcm(line_bytes, last.dst_stride))
        if row_bytes >= tuning.in_flight * SECTOR_BYTES:
            yield _Rows(rank, row_bytes, line_bytes, part_bytes)
