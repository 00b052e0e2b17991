"""Plans for kernels/fused/tiles.cu."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import product

from dmabench.plan.device.launch import (
    IN_FLIGHT,
    SECTOR_BYTES,
    Fields,
    KernelPlan,
    needs_wide_indices,
)
from dmabench.plan.device.tile_shapes import MAX_THREADS, TILE_AXES, Tile
from dmabench.plan.transfer import ONCE, Transfer, ceil_div

_NO_SKEW = 31
_BANKS = 32


def plan_tiles(transfer: Transfer, tile: Tile, src_first: bool = False) -> KernelPlan:
    lattice, element = tile.lattice, tile.lattice.element
    order = _grid_order(tile, src_first)
    grid = [ONCE if k is None else tile.grid[k] for k in order]
    blocks = math.prod(axis.length for axis in grid)
    _, pitch, skew_shift = shared_layout(tile)
    table_offset = tile.dst_runs * pitch + (tile.dst_runs >> skew_shift) * 16

    fields = Fields(needs_wide_indices(transfer, blocks))
    fields.add_modulus(grid[0].length)
    fields.add_modulus(grid[1].length)
    for second_is_last, first_is_last in product((False, True), repeat=2):
        short = tile
        for k, is_last in zip(order, (first_is_last, second_is_last), strict=False):
            if is_last and k is not None:
                short = short.with_extent(k, (lattice.axes[k].length - 1) % tile.extents[k] + 1)
        fields.add(*_extent(tile, short))
    fields.add_modulus(tile.lanes)
    fields.add_modulus(tile.run_slots)
    fields.add(tile.strip_bytes, tile.threads // tile.lanes, SECTOR_BYTES - 1)
    fields.add(pitch, skew_shift, table_offset)
    fields.add_walk(tile.strip_axes, 3, TILE_AXES)
    fields.add_walk(_element_axes(tile), 3, TILE_AXES)
    fields.add_walk(tile.dst_run_axes, 1, TILE_AXES)
    fields.add_walk([axis for axis in grid if axis.length > 1], 2)

    src_grain = 16 if tile.src_alignment >= 16 else element if tile.src_alignment >= element else 1
    return KernelPlan(
        "tiles",
        f"{element}-byte elements, from {tile.strips} strips of {tile.strip_bytes} bytes "
        f"to {tile.dst_runs} runs of {tile.bytes_of(tile.dst_run)} bytes",
        "tiles.cu",
        {
            "ELEMENT": element,
            "SRC_GRAIN": src_grain,
            "DST_GRAIN": 16 if tile.dst_alignment >= 16 else element,
            "WIDE": int(fields.wide),
            "THREADS": MAX_THREADS,
            "IN_FLIGHT": IN_FLIGHT,
        },
        blocks,
        tile.threads,
        table_offset + tile.lanes * 64 // element,
        lattice.dst_origin,
        lattice.src_origin,
        fields.packed(),
    )


def _grid_order(tile: Tile, src_first: bool) -> list[int | None]:
    """Tiles that continue each other's runs go first, so that L2 joins the sectors they share."""
    chains = (tile.lattice.dst_chain, tile.lattice.src_chain)
    first, second = (
        next((k for k in chain if tile.grid[k].length > 1), None)
        for chain in (chains[::-1] if src_first else chains)
    )
    leading = [first, None if second == first else second]
    return leading + [k for k in range(len(tile.grid)) if k not in leading]


def _extent(tile: Tile, short: Tile) -> tuple[int, int, int, int]:
    """The kernel's Extent for a tile that is cut short. Its runs keep the full tile's axes."""
    last = tile.src_run[-1]
    strips = math.prod(short.extents[k] for k in tile.dst_run if k not in tile.src_run)
    strips *= ceil_div(short.extents[last], tile.strip_extent)
    dst_runs = math.prod(short.extents[k] for k in tile.src_run if k not in tile.dst_run)
    return (
        short.bytes_of(tile.src_run),
        strips,
        short.bytes_of(tile.dst_run),
        dst_runs,
    )


def _element_axes(tile: Tile) -> list[tuple[int, int, int, int]]:
    """For a strip's axes: the strides in the number of the destination run, to it, and in it."""
    axes, runs = [], 1
    for k in tile.src_run:
        extent, stride = tile.extents[k], tile.lattice.axes[k].dst_stride
        if k in tile.dst_run:
            axes.append((extent, 0, 0, stride))
        else:
            axes.append((extent, runs, stride, 0))
            runs *= extent
    return axes


def _sums(axes: Sequence[Sequence[int]], number: int) -> list[int]:
    sums = [0, 0, 0]
    for length, *strides in axes:
        number, index = divmod(number, length)
        sums = [total + index * stride for total, stride in zip(sums, strides, strict=True)]
    return sums


def shared_layout(tile: Tile) -> tuple[int, int, int]:
    """The pitch and skew at which the first warp's scatter meets the fewest bank conflicts."""
    element, element_axes = tile.lattice.element, _element_axes(tile)
    bank_bytes = max(element, 4)
    banks = _BANKS * 4 // bank_bytes
    places = []
    for thread in range(banks):
        strip, lane = divmod(thread, tile.lanes)
        run, run_dst, start = _sums(element_axes, lane * 16 // element)
        lead = (tile.lattice.dst_origin + run_dst) % SECTOR_BYTES
        places.append((run, lead + start + _sums(tile.strip_axes, strip)[1]))

    def conflicts(layout: tuple[int, int]) -> int:
        pitch, shift = layout
        words = {(run * pitch + (run >> shift) * 16 + rest) // bank_bytes for run, rest in places}
        return max(Counter(word % banks for word in words).values())

    pitches = (tile.run_slots * 16, tile.run_slots * 16 + 16)
    best = min(product(pitches, (_NO_SKEW, 4, 3, 2, 1)), key=conflicts)
    return conflicts(best), *best
