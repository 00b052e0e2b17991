"""Chooses a tile's shape by an estimate of its time. tools/fit_tile_costs.py gives the weights."""

import math
from functools import lru_cache

from dmabench.plan.device.launch import IN_FLIGHT, LINE_BYTES, SECTOR_BYTES
from dmabench.plan.device.tile_banks import shared_layout
from dmabench.plan.device.tile_lattice import Lattice
from dmabench.plan.device.tile_order import WINDOW_BYTES, grid_order
from dmabench.plan.device.tile_shapes import Tile, tiles_of

# Fitted on an H200. Only their ratios matter.
WEIGHTS = {
    "slots": 0.041,
    "narrow_slots": 0.062,
    "shifted_slots": 0.036,
    "idle_threads": 0.161,
    "few_blocks": 0.119,
    "few_rounds": 0.041,
    "crowded_l1": 0.11,
    "src_lines": 0.048,
    "short_strips": 0.002,
    "src_stretches": 0.071,
    "distant_src_stretches": 0.044,
    "dst_stretches": 0.062,
    "misaligned_dst_stretches": 0.015,
    "run_ends": 0.378,
    "split_sectors": 0.328,
    "narrow_split_sectors": 0.206,
    "overlap": 0.11,
    "short_bulk_stores": 0.044,
    "bulk_stores": 0.02,
    "conflicts": 0.018,
    "conflicts_beside_stores": 0.03,
}
_SHORTLIST = 12  # counting bank conflicts is slow, so only these have it done
_LONG_BULK_BYTES = 1024
# Of one multiprocessor. Shared memory is taken from L1, which loads in flight need too.
_SHARED_BYTES, _ROOMY_SHARED_BYTES, _RESERVED_BYTES_PER_BLOCK = 228 << 10, 160 << 10, 1 << 10
_MOST_BLOCKS = 32


def burdens(tile: Tile) -> dict[str, float]:
    """All but the conflicts, each for a fixed amount of payload."""
    return _block_burdens(tile) | _source_burdens(tile) | _destination_burdens(tile)


def _block_burdens(tile: Tile) -> dict[str, float]:
    lattice, narrowness = tile.lattice, 1 / tile.lattice.element
    payload_bytes = math.prod(axis.length for axis in lattice.axes) * lattice.element
    mean_bytes = payload_bytes / math.prod(axis.length for axis in tile.grid)
    slots = tile.threads * tile.rounds * IN_FLIGHT * 16 / mean_bytes
    shared_bytes = tile.dst_runs * (tile.run_slots + 1) * 16 + tile.lanes * 64 // lattice.element
    shared_bytes += _RESERVED_BYTES_PER_BLOCK
    room_for_threads = 1024 if lattice.max_rounds > 1 else 1280  # as their registers allow
    resident = min(room_for_threads // tile.threads, _SHARED_BYTES // shared_bytes, _MOST_BLOCKS)
    return {
        "slots": slots,
        "narrow_slots": slots * narrowness,
        "shifted_slots": slots * narrowness * (tile.src_alignment < 16),
        "idle_threads": (1 - resident * tile.threads / room_for_threads) * narrowness,
        "few_blocks": 1 / resident**2,
        "few_rounds": narrowness / tile.rounds,
        "crowded_l1": max(resident * shared_bytes / _ROOMY_SHARED_BYTES - 1, 0) ** 0.5,
    }


def _source_burdens(tile: Tile) -> dict[str, float]:
    element, order = tile.lattice.element, grid_order(tile)
    strips, stretches = 64 / tile.strip_bytes, 64 / tile.stretch_bytes(tile.lattice.src_chain)
    loads = 1 if tile.src_alignment >= 16 else 2 if element < 4 else 16 / element
    lines = (tile.strip_bytes + LINE_BYTES - tile.src_alignment) / LINE_BYTES
    until_neighbour_bytes = next((order[k] for k in tile.lattice.src_chain if k in order), 0)
    distance = min(until_neighbour_bytes / WINDOW_BYTES, 2)
    return {
        "src_lines": strips * (math.ceil(lines) if tile.src_alignment == LINE_BYTES else lines),
        "short_strips": loads * strips**2,
        "src_stretches": stretches,
        "distant_src_stretches": stretches * distance,
    }


def _destination_burdens(tile: Tile) -> dict[str, float]:
    cut, run_bytes = tile.dst_run[-1], tile.bytes_of(tile.dst_run)
    stretches = 64 / tile.stretch_bytes(tile.lattice.dst_chain)
    ragged = 1 / tile.grid[cut].length if tile.overlap else 1  # the share of tiles with such ends
    split_sectors = stretches * ragged * (tile.dst_alignment < SECTOR_BYTES)
    return {
        "dst_stretches": stretches,
        "misaligned_dst_stretches": stretches * (tile.dst_alignment < LINE_BYTES),
        "run_ends": 64 / run_bytes * ragged * (tile.dst_alignment < 16),
        "split_sectors": split_sectors**2,
        "narrow_split_sectors": split_sectors / tile.lattice.element,
        "overlap": tile.overlap / tile.step(cut),
        "short_bulk_stores": tile.in_bulk * min(_LONG_BULK_BYTES / run_bytes, 1),
        "bulk_stores": tile.in_bulk * (LINE_BYTES / run_bytes) ** 2,
    }


def variant_burdens(shape: Tile) -> dict[Tile, dict[str, float]]:
    """Bulk stores leave the pipe to shared memory free, so that conflicts there matter less."""
    turns = shared_layout(shape)[0] / shape.lattice.element
    conflicts = (turns * shape.lanes * 16 / shape.strip_bytes) ** 2
    return {
        tile: burdens(tile)
        | {"conflicts": conflicts, "conflicts_beside_stores": turns * (not tile.in_bulk)}
        for tile in shape.variants()
    }


def cost(amounts: dict[str, float]) -> float:
    return sum(WEIGHTS[name] * amount for name, amount in amounts.items())


def likeliest_shapes(lattice: Lattice) -> list[Tile]:
    return sorted(dict.fromkeys(tiles_of(lattice)), key=lambda tile: cost(burdens(tile)))


def _conflict_kind(tile: Tile) -> object:
    """No layout parts the lanes of a strip that scatters within one run, so its width counts."""
    width = (tile.lanes - 1).bit_length() if tile.src_run[0] in tile.dst_run else 0
    return tile.lattice, tile.dst_run, tile.src_run, width


def shortlist(shapes: list[Tile], length: int = _SHORTLIST) -> dict[Tile, dict[str, float]]:
    """The best of each kind is on it too."""
    best_by_kind = {_conflict_kind(tile): tile for tile in reversed(shapes)}
    listed = dict.fromkeys([*shapes[:length], *best_by_kind.values()])
    return {tile: amounts for shape in listed for tile, amounts in variant_burdens(shape).items()}


@lru_cache(maxsize=1024)
def best_tile(lattice: Lattice) -> Tile | None:
    listed = shortlist(likeliest_shapes(lattice))
    return min(listed, key=lambda tile: cost(listed[tile]), default=None)
