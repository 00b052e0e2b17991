"""Plans for kernels/fused/elements.cu."""

import math

from dmabench.plan.device.launch import (
    IN_FLIGHT,
    SECTOR_BYTES,
    THREADS,
    Fields,
    KernelPlan,
    leaves_partial_sectors,
    needs_wide_indices,
)
from dmabench.plan.transfer import Axis, Transfer, ceil_div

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
    gather, gather_stride = _elements_per_word(transfer, width), 0
    if gather > 1:
        gather_stride, width = axes[0].src_stride, 4
        axes[0] = Axis(axes[0].length // gather, width, gather_stride * gather)
    units = transfer.payload_bytes // width
    # Sixteen bytes a thread are enough, and more scatter the accesses over too many pages.
    in_flight = min(16 // width, IN_FLIGHT)
    prefetch = leaves_partial_sectors(transfer) and transfer.chunk_bytes > SECTOR_BYTES
    value_bytes = math.lcm(len(transfer.value) or 1, width)

    fields = Fields(needs_wide_indices(transfer, units))
    fields.add(units, prefetch, gather_stride)
    fields.add_modulus(value_bytes // width)
    fields.add_walk(axes, 2)
    packed = fields.packed()
    if transfer.value:
        packed += bytes(-len(packed) % 16) + (transfer.value * VALUE_BYTES)[:VALUE_BYTES]
    return KernelPlan(
        _family(transfer),
        f"{width}-byte stores" + f", each from {gather} loads" * (gather > 1),
        "elements.cu",
        {
            "WIDTH": width,
            "GATHER": gather,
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


def _elements_per_word(transfer: Transfer, width: int) -> int:
    """Narrow elements that are neighbours in the destination share one aligned store."""
    if transfer.value or not transfer.axes or not transfer.chunk_bytes == width < 4:
        return 1
    *outer, row = transfer.axes
    ends = (transfer.dst_origin, row.length * width, *(axis.dst_stride for axis in outer))
    return 4 // width if row.dst_stride == width and math.gcd(4, *ends) == 4 else 1


def _family(transfer: Transfer) -> str:
    if transfer.value:
        return "fill-aligned"
    if any(axis.src_stride == 0 for axis in transfer.axes):
        return "broadcast"
    return "sparse" if transfer.axes and transfer.chunk_bytes < 32 else "rows-aligned"
