"""Plans for kernels/fused/elements.cu, in which each thread moves a few aligned units."""

import math
from functools import cache

from dmabench.arithmetic import ceil_div
from dmabench.c_struct import U8, CStruct
from dmabench.plan.device.launch import (
    SECTOR_BYTES,
    KernelPlan,
    fill_walk,
    indices_for,
    wants_prefetch,
)
from dmabench.plan.device.walk import WIDE, Indices, walk_type
from dmabench.plan.indexed import IndexLists
from dmabench.plan.transfer import Axis, Transfer
from dmabench.plan.tuning import Tuning

VALUE_BYTES = 64


@cache
def plan_type(indices: Indices, fill: bool, indexed: bool) -> type[CStruct]:
    """The `Plan` of elements.cu."""
    lists = [("lists", IndexLists)] if indexed else []

    class Head(CStruct):
        _fields_ = (
            *lists,
            ("units", indices.Index),
            ("value_units", indices.Modulus),
            ("walk", walk_type(indices, 3 if indexed else 2)),
        )

    class WithValue(CStruct):
        # `value` is alignas(16), which ctypes cannot express.
        _fields_ = (
            *Head._fields_,
            ("_padding", U8 * (-(Head.walk.offset + Head.walk.size) % 16)),
            ("value", U8 * VALUE_BYTES),
        )

    return WithValue if fill else Head


def unit_axes(transfer: Transfer, width: int) -> list[Axis]:
    """The axes of units, innermost first. A chunk of several units becomes an axis too."""
    if transfer.chunk_bytes > width:
        return [Axis(transfer.chunk_bytes // width, width, width), *reversed(transfer.axes)]
    return list(reversed(transfer.axes))


def plan_elements(transfer: Transfer, tuning: Tuning) -> KernelPlan:
    """Any copy, or a fill whose value repeats within VALUE_BYTES."""
    width = 3 if _is_rgb_in_even_places(transfer) else transfer.unit_bytes
    axes = unit_axes(transfer, width)
    units = transfer.payload_bytes // width
    threads = tuning.indexed_threads if transfer.lists else tuning.element_threads
    read_once = _reads_lines_once(transfer, tuning)
    in_flight = _in_flight(transfer, width, tuning)
    # Short chunks gain from a prefetch only where they touch every sector.
    prefetch = wants_prefetch(transfer, tuning) and (
        transfer.chunk_bytes > SECTOR_BYTES or transfer.axes[-1].dst_stride <= SECTOR_BYTES
    )
    value_bytes = math.lcm(len(transfer.value) or 1, width)

    indices = indices_for(transfer, units)
    plan = plan_type(indices, bool(transfer.value), bool(transfer.lists))(
        units=units, value_units=indices.modulus(value_bytes // width)
    )
    fill_walk(plan, plan.walk, indices, transfer, axes)
    if transfer.value:
        memoryview(plan.value).cast("B")[:] = (transfer.value * VALUE_BYTES)[:VALUE_BYTES]
    return KernelPlan(
        _family(transfer),
        "2-byte and 1-byte stores" if width == 3 else f"{width}-byte stores",
        "elements.cu",
        {
            "WIDTH": width,
            "FILL": int(bool(transfer.value)),
            "READ_ONCE": int(read_once),
            "FETCH_BYTES": _fetch_bytes(transfer, tuning),
            "PREFETCH": int(prefetch),
            "WIDE": int(indices is WIDE),
            "THREADS": threads,
            "IN_FLIGHT": in_flight,
        },
        ceil_div(units, threads * in_flight),
        threads,
        0,
        transfer.dst_origin,
        transfer.src_origin,
        bytes(plan),
    )


def _in_flight(transfer: Transfer, width: int, tuning: Tuning) -> int:
    """The units that each thread moves."""
    if transfer.lists:
        return min(tuning.indexed_in_flight_bytes // width, tuning.in_flight)
    payload_bytes = transfer.payload_bytes
    if payload_bytes <= tuning.single_unit_bytes and width >= 4 and not transfer.crosses_link:
        return 1
    # A small transfer has few pages to scatter over, and fewer blocks start sooner.
    if payload_bytes <= tuning.small_bytes and transfer.chunk_bytes > SECTOR_BYTES:
        return tuning.in_flight
    return min(tuning.element_in_flight_bytes // width, tuning.in_flight)


def _fetch_bytes(transfer: Transfer, tuning: Tuning) -> int:
    """Where chunks share cache lines, one load asks L2 for what the next chunk's will need."""
    chunk_bytes, payload_bytes = transfer.chunk_bytes, transfer.payload_bytes
    if transfer.crosses_link or not transfer.axes or payload_bytes > tuning.small_bytes:
        return 0
    if transfer.lists:
        return 0  # the next chunk may be anywhere
    shares_lines = transfer.src_span_bytes == payload_bytes and chunk_bytes % tuning.line_bytes
    return tuning.aligned_fetch_bytes if shares_lines and chunk_bytes > SECTOR_BYTES else 0


def _is_rgb_in_even_places(transfer: Transfer) -> bool:
    strides = (axis.dst_stride for axis in transfer.axes)
    return transfer.chunk_bytes == 3 and math.gcd(2, transfer.dst_origin, *strides) == 2


def _reads_lines_once(transfer: Transfer, tuning: Tuning) -> bool:
    """Whether the source is short chunks that each have a cache line to themselves."""
    if transfer.chunk_bytes > SECTOR_BYTES or transfer.src_on_host or not transfer.axes:
        return False
    if transfer.lists:
        return False  # the lists would be loaded past L1 too
    return all(abs(axis.src_stride) >= tuning.line_bytes for axis in transfer.axes)


def _family(transfer: Transfer) -> str:
    if transfer.value:
        return "fill-aligned"
    if any(axis.src_stride == 0 for axis in transfer.axes):
        return "broadcast"
    return "sparse" if transfer.axes and transfer.chunk_bytes < 32 else "rows-aligned"
