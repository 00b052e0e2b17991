"""Plans for kernels/fused/rows.cu."""

import math
from dataclasses import replace

from dmabench.arithmetic import ceil_div, round_up
from dmabench.patterns.model import packed_strides
from dmabench.plan.device.launch import (
    SECTOR_BYTES,
    THREADS,
    Fields,
    KernelPlan,
    needs_wide_indices,
    wants_prefetch,
)
from dmabench.plan.transfer import Transfer

_VALUE_BYTES = 256
_PERIOD_OVERHANG_BYTES = 20
_FILL_FROM_ARGUMENTS, _FILL_FROM_SOURCE = 1, 2
_SHORT_ROW_BYTES = 128  # in less, idle slots cost more than split sectors
_LONG_ROW_BYTES = 768  # its ends cost less than splicing does
_COPY_THREADS = 128  # fills finish blocks this small faster than they can be started


def is_reversal(transfer: Transfer) -> bool:
    """Whether the innermost axis is a row of narrow elements that is read backwards."""
    width = transfer.chunk_bytes
    return (
        width in (1, 2, 4, 8)
        and bool(transfer.axes)
        and transfer.axes[-1][1:] == (width, -width)
        and transfer.axes[-1].length * width >= SECTOR_BYTES
        and transfer.dst_alignment() >= width
    )


def can_splice(transfer: Transfer) -> bool:
    """Whether a copy's chunks follow one another in the destination, and have many ends."""
    return (
        not transfer.value
        and bool(transfer.axes)
        and transfer.axes[-1].dst_stride == transfer.chunk_bytes
        and 16 <= transfer.chunk_bytes < _LONG_ROW_BYTES
    )


def _as_if_packed(transfer: Transfer) -> Transfer:
    """With the chunks that follow one another merged."""
    axes, row_bytes = list(transfer.axes), transfer.chunk_bytes
    while axes and axes[-1].dst_stride == row_bytes:
        row_bytes *= axes.pop().length
    strides = packed_strides([axis.length for axis in axes], row_bytes)
    packed = (axis._replace(src_stride=stride) for axis, stride in zip(axes, strides, strict=True))
    return replace(transfer, axes=tuple(packed), chunk_bytes=row_bytes)


def plan_rows(transfer: Transfer) -> KernelPlan:
    reverse, splice = 0, can_splice(transfer)
    rows = _as_if_packed(transfer) if splice else transfer
    if is_reversal(transfer):
        reverse = transfer.chunk_bytes
        row_bytes = transfer.axes[-1].length * reverse
        rows = replace(transfer, axes=transfer.axes[:-1], chunk_bytes=row_bytes)
    period = len(rows.value) or 1
    fill, table = 0, b""
    if rows.value:
        fits = period + _PERIOD_OVERHANG_BYTES <= _VALUE_BYTES
        fill = _FILL_FROM_ARGUMENTS if fits else _FILL_FROM_SOURCE
        table = b"" if fits else rows.value * 2

    line_bytes = SECTOR_BYTES if rows.chunk_bytes >= _SHORT_ROW_BYTES else 16
    threads = THREADS if fill else _COPY_THREADS
    row_slots = slots_per_run(
        rows.chunk_bytes, rows.dst_origin, [axis.dst_stride for axis in rows.axes], line_bytes
    )
    slots = row_slots * rows.chunks
    fields = Fields(needs_wide_indices(transfer, slots))
    fields.add(
        slots,
        rows.chunk_bytes,
        line_bytes - 1,
        wants_prefetch(rows),
    )
    fields.add_modulus(row_slots)
    fields.add_modulus(period)
    fields.add(round_up(line_bytes, period))
    fields.add_walk(rows.axes[::-1], 2)
    if splice:
        fields.add_modulus(transfer.chunk_bytes)
        fields.add_walk([(axis.length, axis.src_stride) for axis in transfer.axes[::-1]], 1)
    inline = fill == _FILL_FROM_ARGUMENTS
    value = (rows.value * _VALUE_BYTES)[:_VALUE_BYTES] if inline else b""

    dst_grain = 4 if rows.dst_alignment() >= 4 else 1
    src_grain = (
        16 if inline or (not fill and not splice and _is_aligned_alike(rows, reverse)) else 1
    )
    return KernelPlan(
        "fill-shifted" if fill else "reverse" if reverse else "rows-shifted",
        f"{row_slots:,} aligned 16-byte slots for each row of {rows.chunk_bytes:,} bytes"
        + f", spliced from chunks of {transfer.chunk_bytes}" * splice,
        "rows.cu",
        {
            "FILL": fill,
            "REVERSE": reverse,
            "SPLICE": int(splice),
            "SRC_GRAIN": src_grain,
            "DST_GRAIN": dst_grain,
            "WIDE": int(fields.wide),
            "THREADS": threads,
        },
        ceil_div(slots, threads),
        threads,
        len(value),
        rows.dst_origin,
        rows.src_origin,
        fields.packed() + value,
        table,
    )


def longest_lead(origin: int, strides: list[int], line_bytes: int) -> int:
    """The furthest into a line that any run starts."""
    step = math.gcd(line_bytes, *strides)
    return origin % step + line_bytes - step


def slots_per_run(run_bytes: int, origin: int, strides: list[int], line_bytes: int) -> int:
    """Enough 16-byte slots, from the line in which a run starts, for any run."""
    return round_up(longest_lead(origin, strides, line_bytes) + run_bytes, line_bytes) // 16


def _is_aligned_alike(rows: Transfer, reverse: int) -> bool:
    """Whether each slot's source starts on a 16-byte boundary too."""
    sign = 1 if reverse else -1
    shifts = (axis.src_stride + sign * axis.dst_stride for axis in rows.axes)
    return math.gcd(16, rows.src_origin + reverse + sign * rows.dst_origin, *shifts) == 16
