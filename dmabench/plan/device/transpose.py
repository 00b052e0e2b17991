"""Plans for kernels/fused/transpose.cu, whose tile follows from a formula and needs no search."""

from functools import cache
from typing import NamedTuple

from dmabench.arithmetic import ceil_div, floor_power_of_two
from dmabench.c_struct import CStruct
from dmabench.plan.device.launch import KernelPlan, indices_for
from dmabench.plan.device.rows import slots_per_run
from dmabench.plan.device.walk import WIDE, Indices, walk_type
from dmabench.plan.transfer import Axis, Transfer
from dmabench.plan.tuning import Tuning

_MARGIN_BYTES = 32  # of shared memory, for the ends of the vectors around the first and last rows


@cache
def plan_type(indices: Indices) -> type[CStruct]:
    """The `Plan` of transpose.cu."""

    class Plan(CStruct):
        _fields_ = (
            ("height", indices.Index),
            ("width", indices.Index),
            ("tile_rows", indices.Modulus),
            ("tile_columns", indices.Index),
            ("tiles_down", indices.Modulus),
            ("tiles_across", indices.Modulus),
            ("src_row_stride", indices.Index),
            ("dst_column_stride", indices.Index),
            ("shared_pitch", indices.Index),
            ("row_vectors", indices.Modulus),
            ("rows_at_once", indices.Index),
            ("columns_at_once", indices.Index),
            ("matrices", walk_type(indices, 2)),
        )

    return Plan


class Matrices(NamedTuple):
    """A transfer as matrices, with contiguous rows in the source and columns in the destination."""

    down: Axis  # from one row to the next
    across: Axis  # from one column to the next
    others: list[Axis]  # from one matrix to the next, innermost first


def matrices_of(transfer: Transfer, tuning: Tuning) -> Matrices | None:
    """None unless the transfer transposes aligned elements, in rows that fill a vector."""
    element = transfer.chunk_bytes
    if transfer.value or element not in (1, 2, 4, 8, 16) or len(transfer.axes) < 2:
        return None
    down, *others = reversed(transfer.axes)
    across = next((axis for axis in others if axis.src_stride == element), None)
    if not across or down.dst_stride != element or across.length * element < 16:
        return None
    if down.length * across.length * element < tuning.min_tile_bytes:
        return None
    others.remove(across)
    return Matrices(down, across, others) if transfer.unit_bytes == element else None


def _tile_shape(transfer: Transfer, matrices: Matrices, tuning: Tuning) -> tuple[int, int]:
    """The rows and columns that a block would best take: few enough to give every SM some."""
    element, (down, across, _) = transfer.chunk_bytes, matrices
    least_bytes, most_bytes = tuning.transpose_tile_bytes
    share_bytes = floor_power_of_two(transfer.payload_bytes // tuning.multiprocessors)
    tile_bytes = min(max(share_bytes, least_bytes), most_bytes)
    # Rows of two lines would leave narrow elements, or a small tile, with too short columns.
    lines = 2 if element >= 4 and tile_bytes >= tuning.transpose_two_line_tile_bytes else 1
    row_bytes = min(across.length * element, lines * tuning.line_bytes)
    rows = min(floor_power_of_two(tile_bytes // row_bytes), tuning.transpose_threads)
    if down.length < rows:
        rows = down.length
        row_bytes = min(floor_power_of_two(tile_bytes // rows), tuning.transpose_max_row_bytes)
    return rows, min(row_bytes // element, across.length)


def plan_transpose(transfer: Transfer, matrices: Matrices, tuning: Tuning) -> KernelPlan:
    element, (down, across, others) = transfer.chunk_bytes, matrices
    threads, in_flight, fetch_bytes = tuning.transpose_threads, tuning.transpose_in_flight, 0
    if transfer.payload_bytes <= tuning.one_wave_bytes and not transfer.crosses_link:
        in_flight, fetch_bytes = tuning.one_wave_in_flight, tuning.aligned_fetch_bytes
    rows, columns = _tile_shape(transfer, matrices, tuning)
    row_starts = [down.src_stride, *(axis.src_stride for axis in others)]
    vectors = slots_per_run(columns * element, transfer.src_origin, row_starts, 16)
    loading_teams = threads // vectors
    if rows > in_flight * loading_teams:
        rows = floor_power_of_two(in_flight * loading_teams)

    # An odd number of banks, so that a column's elements lie in different ones. The rest keeps
    # each row aligned in its bank as it is in memory.
    bank_bytes = max(element, 4)
    pitch = ((vectors + 1) * 16 // bank_bytes | 1) * bank_bytes + down.src_stride % bank_bytes
    tiles_down, tiles_across = ceil_div(down.length, rows), ceil_div(across.length, columns)
    blocks = transfer.chunks // (down.length * across.length) * tiles_down * tiles_across
    indices = indices_for(transfer, blocks)
    plan = plan_type(indices)(
        height=down.length,
        width=across.length,
        tile_rows=indices.modulus(rows),
        tile_columns=columns,
        tiles_down=indices.modulus(tiles_down),
        tiles_across=indices.modulus(tiles_across),
        src_row_stride=down.src_stride,
        dst_column_stride=across.dst_stride,
        shared_pitch=pitch,
        row_vectors=indices.modulus(vectors),
        rows_at_once=loading_teams,
        columns_at_once=threads // rows,
    )
    indices.fill_walk(plan.matrices, others)
    return KernelPlan(
        "transpose",
        f"{element}-byte elements, in tiles of {rows} rows by {columns} columns",
        "transpose.cu",
        {
            "ELEMENT": element,
            "FETCH_BYTES": fetch_bytes,
            "MANY_AXES": int(len(others) > 1),
            "WIDE": int(indices is WIDE),
            "THREADS": threads,
            "IN_FLIGHT": in_flight,
        },
        blocks,
        threads,
        _MARGIN_BYTES + rows * pitch,
        transfer.dst_origin,
        transfer.src_origin,
        bytes(plan),
    )
