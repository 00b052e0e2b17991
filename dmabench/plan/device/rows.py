"""Plans for kernels/fused/rows.cu, in which each thread stores one aligned 16-byte slot."""

import math
from dataclasses import replace
from enum import IntEnum
from functools import cache
from typing import Any

from dmabench.arithmetic import ceil_div, round_up
from dmabench.c_struct import U32, CStruct
from dmabench.patterns.model import packed_strides
from dmabench.plan.device.launch import (
    SECTOR_BYTES,
    KernelPlan,
    fill_walk,
    indices_for,
    wants_prefetch,
)
from dmabench.plan.device.walk import WIDE, Indices, walk_type
from dmabench.plan.indexed import IndexLists
from dmabench.plan.transfer import Transfer
from dmabench.plan.tuning import Tuning

_VALUE_BYTES = 256
_PERIOD_OVERHANG_BYTES = 20  # a thread reads five words from any phase of the value


class Fill(IntEnum):
    """The values of the FILL define in rows.cu: where a fill's value comes from."""

    NONE = 0
    FROM_ARGUMENTS = 1
    FROM_SOURCE = 2


@cache
def plan_type(indices: Indices, splice: bool, fill: Fill, indexed: bool) -> type[CStruct]:
    """The `Plan` of rows.cu, in which each thread stores one aligned 16-byte slot."""

    class Chunks(CStruct):
        _fields_ = (("bytes", indices.Modulus), ("walk", walk_type(indices, 1)))

    fields: list[tuple[str, Any]] = [
        ("slots", indices.Index),
        ("row_bytes", indices.Index),
        ("line_mask", indices.Index),
        ("prefetch", indices.Index),
        ("row_slots", indices.Modulus),
        ("period", indices.Modulus),
        ("whole_periods", indices.Index),
        ("rows", walk_type(indices, 3 if indexed else 2)),
    ]
    if indexed:
        fields.insert(0, ("lists", IndexLists))
    if splice:
        fields.append(("chunks", Chunks))
    if fill is Fill.FROM_ARGUMENTS:
        fields.append(("value", U32 * (_VALUE_BYTES // 4)))

    class Plan(CStruct):
        _fields_ = fields

    return Plan


def is_reversal(transfer: Transfer) -> bool:
    """Whether the innermost axis is a row of narrow elements that is read backwards."""
    width = transfer.chunk_bytes
    return (
        width in (1, 2, 4, 8)
        and not transfer.lists
        and bool(transfer.axes)
        and transfer.axes[-1][1:] == (width, -width)
        and transfer.axes[-1].length * width >= SECTOR_BYTES
        and transfer.dst_alignment() >= width
    )


def can_splice(transfer: Transfer, tuning: Tuning) -> bool:
    """Whether a copy's chunks are short, and follow one another in the destination."""
    return (
        not transfer.value
        and not transfer.lists
        and bool(transfer.axes)
        and transfer.axes[-1].dst_stride == transfer.chunk_bytes
        and 16 <= transfer.chunk_bytes < tuning.splice_below_chunk_bytes
    )


def _as_if_packed(transfer: Transfer) -> Transfer:
    """The transfer with adjacent destination chunks merged into rows, from a packed source."""
    axes, row_bytes = list(transfer.axes), transfer.chunk_bytes
    while axes and axes[-1].dst_stride == row_bytes:
        row_bytes *= axes.pop().length
    strides = packed_strides([axis.length for axis in axes], row_bytes)
    packed = (axis._replace(src_stride=stride) for axis, stride in zip(axes, strides, strict=True))
    return replace(transfer, axes=tuple(packed), chunk_bytes=row_bytes)


def plan_rows(transfer: Transfer, tuning: Tuning) -> KernelPlan:
    """Any copy or fill, at any alignment."""
    reverse, splice = 0, can_splice(transfer, tuning)
    rows = _as_if_packed(transfer) if splice else transfer
    if is_reversal(transfer):
        reverse = transfer.chunk_bytes
        row_bytes = transfer.axes[-1].length * reverse
        rows = replace(transfer, axes=transfer.axes[:-1], chunk_bytes=row_bytes)
    period = len(rows.value) or 1
    fill, table = Fill.NONE, b""
    if rows.value:
        fits = period + _PERIOD_OVERHANG_BYTES <= _VALUE_BYTES
        fill = Fill.FROM_ARGUMENTS if fits else Fill.FROM_SOURCE
        table = b"" if fits else rows.value * 2

    line_bytes = SECTOR_BYTES if rows.chunk_bytes >= tuning.sector_aligned_row_bytes else 16
    threads = tuning.row_fill_threads if fill else tuning.row_copy_threads
    row_slots = slots_per_run(
        rows.chunk_bytes, rows.dst_origin, [axis.dst_stride for axis in rows.axes], line_bytes
    )
    slots = row_slots * rows.chunks
    indices = indices_for(transfer, slots)
    plan = plan_type(indices, splice, fill, bool(transfer.lists))(
        slots=slots,
        row_bytes=rows.chunk_bytes,
        line_mask=line_bytes - 1,
        prefetch=wants_prefetch(rows, tuning),
        row_slots=indices.modulus(row_slots),
        period=indices.modulus(period),
        whole_periods=round_up(line_bytes, period),
    )
    fill_walk(plan, plan.rows, indices, rows, rows.axes[::-1])
    summary = f"{row_slots:,} aligned 16-byte slots for each row of {rows.chunk_bytes:,} bytes"
    if splice:
        plan.chunks.bytes = indices.modulus(transfer.chunk_bytes)
        chunk_axes = [(axis.length, axis.src_stride) for axis in transfer.axes[::-1]]
        indices.fill_walk(plan.chunks.walk, chunk_axes)
        summary += f", spliced from chunks of {transfer.chunk_bytes}"
    inline = fill is Fill.FROM_ARGUMENTS
    if inline:
        memoryview(plan.value).cast("B")[:] = (rows.value * _VALUE_BYTES)[:_VALUE_BYTES]

    dst_grain = 4 if rows.dst_alignment() >= 4 else 1
    src_grain = (
        16 if inline or (not fill and not splice and _is_aligned_alike(rows, reverse)) else 1
    )
    return KernelPlan(
        "fill-shifted" if fill else "reverse" if reverse else "rows-shifted",
        summary,
        "rows.cu",
        {
            "FILL": int(fill),
            "REVERSE": reverse,
            "SPLICE": int(splice),
            "SRC_GRAIN": src_grain,
            "DST_GRAIN": dst_grain,
            "WIDE": int(indices is WIDE),
            "THREADS": threads,
        },
        ceil_div(slots, threads),
        threads,
        _VALUE_BYTES if inline else 0,
        rows.dst_origin,
        rows.src_origin,
        bytes(plan),
        table,
    )


def longest_lead(origin: int, strides: list[int], line_bytes: int) -> int:
    """The largest offset into a line at which any run starts."""
    step = math.gcd(line_bytes, *strides)
    return origin % step + line_bytes - step


def slots_per_run(run_bytes: int, origin: int, strides: list[int], line_bytes: int) -> int:
    """The most 16-byte slots that a run needs, counted from the start of its first line."""
    return round_up(longest_lead(origin, strides, line_bytes) + run_bytes, line_bytes) // 16


def _is_aligned_alike(rows: Transfer, reverse: int) -> bool:
    """Whether each slot's source starts on a 16-byte boundary too."""
    sign = 1 if reverse else -1
    shifts = [axis.src_stride + sign * axis.dst_stride for axis in rows.axes]
    if rows.lists:  # the sides step along that axis independently
        shifts.append(rows.axes[rows.listed_axis].dst_stride)
    return math.gcd(16, rows.src_origin + reverse + sign * rows.dst_origin, *shifts) == 16
