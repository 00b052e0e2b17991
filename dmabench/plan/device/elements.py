"""Plans for kernels/fused/elements.cu."""

import math

from dmabench.arithmetic import ceil_div
from dmabench.plan.device.launch import (
    IN_FLIGHT,
    SECTOR_BYTES,
    THREADS,
    Fields,
    KernelPlan,
    needs_wide_indices,
    wants_prefetch,
)
from dmabench.plan.transfer import Axis, Transfer

VALUE_BYTES = 64


def unit_bytes(transfer: Transfer) -> int:
    """The widest access that is aligned everywhere."""
    return min(transfer.dst_alignment(), transfer.src_alignment())


def unit_axes(transfer: Transfer, width: int) -> list[Axis]:
    """Innermost first, with the chunk itself as an axis of units."""
    chunk = [Axis(transfer.chunk_bytes // width, width, width)] * (transfer.chunk_bytes > width)
    return [*chunk, *reversed(transfer.axes)]


def plan_elements(transfer: Transfer) -> KernelPlan:
    width = unit_bytes(transfer)
    axes = unit_axes(transfer, width)
    units = transfer.payload_bytes // width
    # Sixteen bytes a thread are enough, and more scatter the accesses over too many pages.
    in_flight = min(16 // width, IN_FLIGHT)
    # Short chunks gain from it only where they touch every sector.
    prefetch = wants_prefetch(transfer) and (
        transfer.chunk_bytes > SECTOR_BYTES or transfer.axes[-1].dst_stride <= SECTOR_BYTES
    )
    value_bytes = math.lcm(len(transfer.value) or 1, width)

    fields = Fields(needs_wide_indices(transfer, units))
    fields.add(units, prefetch)
    fields.add_modulus(value_bytes // width)
    fields.add_walk(axes, 2)
    packed = fields.packed()
    if transfer.value:
        packed += bytes(-len(packed) % 16) + (transfer.value * VALUE_BYTES)[:VALUE_BYTES]
    return KernelPlan(
        _family(transfer),
        f"{width}-byte stores",
        "elements.cu",
        {
            "WIDTH": width,
            "FILL": int(bool(transfer.value)),
            "WIDE": int(fields.wide),
            "THREADS": THREADS,
            "IN_FLIGHT": in_flight,
        },
        ceil_div(units, THREADS * in_flight),
        THREADS,
        0,
        transfer.dst_origin,
        transfer.src_origin,
        packed,
    )


def _family(transfer: Transfer) -> str:
    if transfer.value:
        return "fill-aligned"
    if any(axis.src_stride == 0 for axis in transfer.axes):
        return "broadcast"
    return "sparse" if transfer.axes and transfer.chunk_bytes < 32 else "rows-aligned"
