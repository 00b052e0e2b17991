"""Plans for kernels/fused/tiles.cu."""

import math
from itertools import product

from dmabench.arithmetic import ceil_div, round_up
from dmabench.plan.device.launch import (
    IN_FLIGHT,
    SECTOR_BYTES,
    Fields,
    KernelPlan,
    needs_wide_indices,
)
from dmabench.plan.device.tile_banks import element_axes_of, shared_layout
from dmabench.plan.device.tile_order import grid_order
from dmabench.plan.device.tile_shapes import MAX_THREADS, TILE_AXES, Tile
from dmabench.plan.transfer import Transfer
from dmabench.units import counted


def plan_tiles(transfer: Transfer, tile: Tile) -> KernelPlan:
    lattice, element = tile.lattice, tile.lattice.element
    order = grid_order(tile)
    grid = [tile.grid[k] for k in order]
    blocks = math.prod(axis.length for axis in grid)
    layout, strip_elements = shared_layout(tile)[1], tile.lanes * 16 // element
    places_offset = layout.start(tile.dst_runs)
    runs_offset = places_offset + round_up(4 * strip_elements, 16)

    fields = Fields(needs_wide_indices(transfer, blocks))
    for cut in (tile.dst_run[-1], tile.src_run[-1]):
        fields.add_divisor(order.get(cut, tile.size_bytes) // tile.size_bytes)
        fields.add_modulus(tile.grid[cut].length)
    for ends_src, ends_dst in product((False, True), repeat=2):
        fields.add(*_extent(tile, ends_dst, ends_src))
    fields.add((SECTOR_BYTES - 1) * bool(tile.overlap), tile.step(0) * bool(lattice.folded))
    fields.add_modulus(tile.lanes)
    fields.add_modulus(tile.run_slots)
    fields.add(tile.strip_bytes, tile.threads // tile.lanes, tile.in_bulk)
    fields.add(*layout, places_offset, runs_offset)
    fields.add_walk(tile.strip_axes, 3, TILE_AXES)
    fields.add_walk(element_axes_of(tile), 3, TILE_AXES)
    fields.add_walk(tile.dst_run_axes, 1, TILE_AXES)
    fields.add_walk(grid, 2)

    src_grain = 16 if tile.src_alignment >= 16 else element if tile.src_alignment >= element else 1
    remarks = {
        f", cut from {len(lattice.folded)} axes as one": lattice.folded,
        ", overlapping": tile.overlap,
        f", loaded in {tile.rounds} rounds": tile.rounds > 1,
        ", stored in bulk": tile.in_bulk,
    }
    return KernelPlan(
        "tiles",
        f"{element}-byte elements, from {tile.strips} strips of {tile.strip_bytes} bytes "
        f"to {counted(tile.dst_runs, 'run')} of {tile.bytes_of(tile.dst_run)} bytes"
        + "".join(remark for remark, applies in remarks.items() if applies),
        "tiles.cu",
        {
            "ELEMENT": element,
            "SRC_GRAIN": src_grain,
            "DST_GRAIN": 16 if tile.dst_alignment >= 16 else element,
            "FETCH_BYTES": 0 if transfer.src_on_host else 256 if src_grain == 16 else 128,
            "IN_ROUNDS": int(lattice.max_rounds > 1),
            "WIDE": int(fields.wide),
            "THREADS": MAX_THREADS,
            "IN_FLIGHT": IN_FLIGHT,
        },
        blocks,
        tile.threads,
        runs_offset + tile.dst_runs * (32 if fields.wide else 16),
        lattice.dst_origin,
        lattice.src_origin,
        fields.packed(),
    )


def _extent(tile: Tile, ends_dst: bool, ends_src: bool) -> tuple[int, ...]:
    """The kernel's Extent for a tile that may be the last along either side's runs."""
    short, continues = tile, bool(tile.overlap) and not ends_dst
    for cut, is_last in ((tile.dst_run[-1], ends_dst), (tile.src_run[-1], ends_src)):
        if is_last:
            before = (tile.grid[cut].length - 1) * tile.step(cut)
            short = short.with_extent(cut, tile.lattice.axes[cut].length - before)
    strips = math.prod(short.extents[k] for k in tile.dst_run if k not in tile.src_run)
    strips *= ceil_div(short.extents[tile.src_run[-1]], tile.strip_extent)
    dst_runs = math.prod(short.extents[k] for k in tile.src_run if k not in tile.dst_run)
    dst_run_bytes = short.bytes_of(tile.dst_run)
    if continues:
        dst_run_bytes = short.bytes_of(tile.dst_run[:-1]) * tile.step(tile.dst_run[-1])
    end_mask = (SECTOR_BYTES - 1) * continues
    return short.bytes_of(tile.src_run), strips, dst_run_bytes, dst_runs, end_mask
