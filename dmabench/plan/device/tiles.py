"""Plans for kernels/fused/tiles.cu, which transposes through shared memory."""

import math
from functools import cache
from itertools import product

from dmabench.arithmetic import ceil_div, round_up
from dmabench.c_struct import CStruct
from dmabench.plan.device.launch import SECTOR_BYTES, KernelPlan, indices_for
from dmabench.plan.device.tile_banks import element_axes_of, shared_layout
from dmabench.plan.device.tile_order import grid_order
from dmabench.plan.device.tile_shapes import TILE_AXES, Tile
from dmabench.plan.device.walk import WIDE, Indices, walk_type
from dmabench.plan.transfer import Transfer
from dmabench.units import counted

_SECTOR_MASK = SECTOR_BYTES - 1


@cache
def plan_type(indices: Indices) -> type[CStruct]:
    """The `Plan` of tile_plan.cuh, which explains its fields."""

    class Cut(CStruct):
        _fields_ = (("blocks_per_step", indices.Divisor), ("tiles", indices.Modulus))

    class Extent(CStruct):
        _fields_ = (
            ("src_run_bytes", indices.Index),
            ("strips", indices.Index),
            ("dst_run_bytes", indices.Index),
            ("dst_runs", indices.Index),
            ("end_mask", indices.Index),
        )

    class Plan(CStruct):
        _fields_ = (
            ("dst_cut", Cut),
            ("src_cut", Cut),
            ("extents", Extent * 4),
            ("begin_mask", indices.Index),
            ("folded_strips", indices.Index),
            ("lanes", indices.Modulus),
            ("run_slots", indices.Modulus),
            ("strip_bytes", indices.Index),
            ("strips_at_once", indices.Index),
            ("in_bulk", indices.Index),
            ("pitch", indices.Index),
            ("skew_shift", indices.Index),
            ("places_offset", indices.Index),
            ("runs_offset", indices.Index),
            ("strips", walk_type(indices, 3, TILE_AXES)),
            ("elements", walk_type(indices, 3, TILE_AXES)),
            ("dst_runs", walk_type(indices, 1, TILE_AXES)),
            ("tiles", walk_type(indices, 2)),
        )

    return Plan


def plan_tiles(transfer: Transfer, tile: Tile) -> KernelPlan:
    """The launch that moves a transfer in tiles of this shape."""
    lattice, element, tuning = tile.lattice, tile.lattice.element, tile.lattice.tuning
    order = grid_order(tile)
    grid = [tile.grid[k] for k in order]
    blocks = math.prod(axis.length for axis in grid)
    layout, strip_elements = shared_layout(tile)[1], tile.lanes * 16 // element
    places_offset = layout.start(tile.dst_runs)
    runs_offset = places_offset + round_up(4 * strip_elements, 16)

    indices = indices_for(transfer, blocks)
    plan = plan_type(indices)(
        begin_mask=_SECTOR_MASK if tile.overlap else 0,
        folded_strips=tile.step(0) if lattice.folded else 0,
        lanes=indices.modulus(tile.lanes),
        run_slots=indices.modulus(tile.run_slots),
        strip_bytes=tile.strip_bytes,
        strips_at_once=tile.threads // tile.lanes,
        in_bulk=tile.in_bulk,
        pitch=layout.pitch,
        skew_shift=layout.skew_shift,
        places_offset=places_offset,
        runs_offset=runs_offset,
    )
    for cut, axis in ((plan.dst_cut, tile.dst_run[-1]), (plan.src_cut, tile.src_run[-1])):
        cut.blocks_per_step = indices.divisor(order.get(axis, tile.size_bytes) // tile.size_bytes)
        cut.tiles = indices.modulus(tile.grid[axis].length)
    for ends_src, ends_dst in product((False, True), repeat=2):
        _fill_extent(plan.extents[ends_dst + 2 * ends_src], tile, ends_dst, ends_src)
    indices.fill_walk(plan.strips, tile.strip_axes)
    indices.fill_walk(plan.elements, element_axes_of(tile))
    indices.fill_walk(plan.dst_runs, tile.dst_run_axes)
    indices.fill_walk(plan.tiles, grid)

    src_grain = 16 if tile.src_alignment >= 16 else element if tile.src_alignment >= element else 1
    fetch_bytes = tuning.aligned_fetch_bytes if src_grain == 16 else tuning.misaligned_fetch_bytes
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
            "FETCH_BYTES": 0 if transfer.src_on_host else fetch_bytes,
            "IN_ROUNDS": int(lattice.max_rounds > 1),
            "WIDE": int(indices is WIDE),
            "THREADS": tuning.tile_max_threads,
            "IN_FLIGHT": tuning.in_flight,
        },
        blocks,
        tile.threads,
        runs_offset + tile.dst_runs * (32 if indices is WIDE else 16),
        lattice.dst_origin,
        lattice.src_origin,
        bytes(plan),
    )


def _fill_extent(extent: CStruct, tile: Tile, ends_dst: bool, ends_src: bool) -> None:
    """Sets the `Extent` of a tile, which is shorter if it is the last along either side's runs."""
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
    extent.src_run_bytes, extent.strips = short.bytes_of(tile.src_run), strips
    extent.dst_run_bytes, extent.dst_runs = dst_run_bytes, dst_runs
    extent.end_mask = _SECTOR_MASK if continues else 0
