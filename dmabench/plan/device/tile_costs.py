"""Chooses a tile's shape by an estimate of its time. tools/fit_tile_costs.py gives the weights."""

import math
from functools import lru_cache

from dmabench.plan.device.launch import IN_FLIGHT, SECTOR_BYTES
from dmabench.plan.device.tile_banks import shared_layout
from dmabench.plan.device.tile_order import LONG_SWEEP_BYTES, leading_axes, sweep_bytes
from dmabench.plan.device.tile_shapes import Lattice, Tile, tiles_of

# Fitted on an H200. Only their ratios matter.
WEIGHTS = {
    "slots": 0.12,
    "places": 0.5,
    "blocks": 0.01,
    "idle_threads": 0.3,
    "narrow_idle_threads": 0.072,
    "few_blocks": 0.086,
    "narrow_few_blocks": 0.135,
    "crowded_l1": 0.137,
    "short_strips": 0.013,
    "src_stretches": 0.049,
    "misaligned_src_stretches": 0.05,
    "distant_src_runs": 0.079,
    "narrow_dst_runs": 0.041,
    "dst_stretches": 0.018,
    "split_sectors": 0.431,
    "overlap": 0.076,
    "narrow_overlap": 0.136,
    "bulk_stores": 0.097,
    "conflicts": 0.009,
    "conflicts_beside_stores": 0.037,
}
_SHORTLIST = 12  # counting bank conflicts is slow, so only these have it done
_LINE_BYTES = 128
# Of one multiprocessor. Shared memory is taken from L1, which loads in flight need too.
_SHARED_BYTES, _CROWDED_SHARED_BYTES, _RESERVED_BYTES_PER_BLOCK = 228 << 10, 196 << 10, 1 << 10


def burdens(tile: Tile) -> dict[str, float]:
    """All but the conflicts, each for a fixed amount of payload."""
    return _block_burdens(tile) | _source_burdens(tile) | _destination_burdens(tile)


def _block_burdens(tile: Tile) -> dict[str, float]:
    lattice, narrowness = tile.lattice, 1 / tile.lattice.element
    payload_bytes = math.prod(axis.length for axis in lattice.axes) * lattice.element
    mean_bytes = payload_bytes / math.prod(axis.length for axis in tile.grid)
    shared_bytes = tile.dst_runs * (tile.run_slots + 1) * 16 + tile.lanes * 64 // lattice.element
    shared_bytes += _RESERVED_BYTES_PER_BLOCK
    room_for_threads = 1024 if lattice.max_rounds > 1 else 1280  # as their registers allow
    resident = min(room_for_threads // tile.threads, _SHARED_BYTES // shared_bytes)
    idle = 1 - resident * tile.threads / room_for_threads
    return {
        "slots": tile.threads * tile.rounds * IN_FLIGHT * 16 / mean_bytes,
        "places": tile.strip_bytes * narrowness / mean_bytes,
        "blocks": 1024 / mean_bytes,
        "idle_threads": idle**2,
        "narrow_idle_threads": idle * narrowness,
        "few_blocks": 1 / resident,
        "narrow_few_blocks": narrowness / resident,
        "crowded_l1": resident * shared_bytes > _CROWDED_SHARED_BYTES,
    }


def _source_burdens(tile: Tile) -> dict[str, float]:
    element, first = tile.lattice.element, leading_axes(tile)[0]
    loads = 1 if tile.src_alignment >= 16 else 2 if element < 4 else 16 / element
    stretches = 64 / tile.stretch_bytes(tile.lattice.src_chain)
    distance = 0 if first in tile.src_run else min(sweep_bytes(tile, first) / LONG_SWEEP_BYTES, 1)
    return {
        "short_strips": loads * 64 / tile.strip_bytes,
        "src_stretches": stretches,
        "misaligned_src_stretches": stretches * (tile.src_alignment < _LINE_BYTES),
        "distant_src_runs": distance * 64 / tile.bytes_of(tile.src_run),
    }


def _destination_burdens(tile: Tile) -> dict[str, float]:
    narrowness, cut = 1 / tile.lattice.element, tile.dst_run[-1]
    runs, overlap = 64 / tile.bytes_of(tile.dst_run), tile.overlap / tile.step(cut)
    split_sectors = runs * (tile.dst_alignment < SECTOR_BYTES)
    return {
        "narrow_dst_runs": runs * narrowness,
        "dst_stretches": 64 / tile.stretch_bytes(tile.lattice.dst_chain),
        "split_sectors": split_sectors / (tile.grid[cut].length if tile.overlap else 1),
        "overlap": overlap,
        "narrow_overlap": overlap * narrowness,
        "bulk_stores": tile.in_bulk * runs**0.5,
    }


def variant_burdens(shape: Tile) -> dict[Tile, dict[str, float]]:
    """Bulk stores leave the pipe to shared memory free, so that conflicts there matter less."""
    ways = shared_layout(shape)[0]
    conflicts = ways / shape.lattice.element
    return {
        tile: burdens(tile)
        | {"conflicts": conflicts * ways, "conflicts_beside_stores": conflicts * (not tile.in_bulk)}
        for tile in shape.variants()
    }


def cost(amounts: dict[str, float]) -> float:
    return sum(WEIGHTS[name] * amount for name, amount in amounts.items())


def likeliest_shapes(lattice: Lattice) -> list[Tile]:
    return sorted(dict.fromkeys(tiles_of(lattice)), key=lambda tile: cost(burdens(tile)))


def shortlist(shapes: list[Tile], length: int = _SHORTLIST) -> dict[Tile, dict[str, float]]:
    """The best of each kind of run is on it too: conflicts go by kind."""
    best_by_kind = {(tile.dst_run, tile.src_run): tile for tile in reversed(shapes)}
    listed = dict.fromkeys([*shapes[:length], *best_by_kind.values()])
    return {tile: amounts for shape in listed for tile, amounts in variant_burdens(shape).items()}


@lru_cache(maxsize=1024)
def best_tile(lattice: Lattice) -> Tile | None:
    listed = shortlist(likeliest_shapes(lattice))
    return min(listed, key=lambda tile: cost(listed[tile]), default=None)
