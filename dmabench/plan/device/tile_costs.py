"""Chooses a tile's shape by an estimate of its time. tools/fit_tile_costs.py gives the weights."""

import math
from functools import lru_cache

from dmabench.plan.device.launch import SECTOR_BYTES
from dmabench.plan.device.tile_banks import shared_layout
from dmabench.plan.device.tile_lattice import Lattice
from dmabench.plan.device.tile_order import grid_order
from dmabench.plan.device.tile_shapes import Tile, tiles_of
from dmabench.plan.tuning import TileWeights


def cost_terms(tile: Tile) -> dict[str, float]:
    """The terms of the estimate, by the names in TileWeights, except for bank conflicts."""
    return _block_terms(tile) | _source_terms(tile) | _destination_terms(tile)


def _block_terms(tile: Tile) -> dict[str, float]:
    tuning = tile.lattice.tuning
    lattice, narrowness = tile.lattice, 1 / tile.lattice.element
    payload_bytes = math.prod(axis.length for axis in lattice.axes) * lattice.element
    mean_bytes = payload_bytes / math.prod(axis.length for axis in tile.grid)
    slots = tile.threads * tile.rounds * tuning.in_flight * 16 / mean_bytes
    shared_bytes = tile.dst_runs * (tile.run_slots + 1) * 16 + tile.lanes * 64 // lattice.element
    shared_bytes += tuning.block_reserved_bytes
    room_for_threads = (
        tuning.sm_tile_threads_in_rounds if lattice.max_rounds > 1 else tuning.sm_tile_threads
    )
    resident = min(
        room_for_threads // tile.threads,
        tuning.sm_shared_bytes // shared_bytes,
        tuning.sm_max_blocks,
    )
    return {
        "slots": slots,
        "narrow_slots": slots * narrowness,
        "shifted_slots": slots * narrowness if tile.src_alignment < 16 else 0,
        "idle_threads": (1 - resident * tile.threads / room_for_threads) * narrowness,
        "few_blocks": 1 / resident**2,
        "few_rounds": narrowness / tile.rounds,
        "crowded_l1": max(resident * shared_bytes / tuning.sm_roomy_shared_bytes - 1, 0) ** 0.5,
    }


def _source_terms(tile: Tile) -> dict[str, float]:
    tuning = tile.lattice.tuning
    element, order = tile.lattice.element, grid_order(tile)
    strips, stretches = 64 / tile.strip_bytes, 64 / tile.stretch_bytes(tile.lattice.src_chain)
    loads = 1 if tile.src_alignment >= 16 else 2 if element < 4 else 16 / element
    lines = (tile.strip_bytes + tuning.line_bytes - tile.src_alignment) / tuning.line_bytes
    if tile.src_alignment == tuning.line_bytes:
        lines = math.ceil(lines)
    until_neighbour_bytes = next((order[k] for k in tile.lattice.src_chain if k in order), 0)
    distance = min(until_neighbour_bytes / tuning.l2_window_bytes, 2)
    return {
        "src_lines": strips * lines,
        "short_strips": loads * strips**2,
        "src_stretches": stretches,
        "distant_src_stretches": stretches * distance,
    }


def _destination_terms(tile: Tile) -> dict[str, float]:
    tuning = tile.lattice.tuning
    cut, run_bytes = tile.dst_run[-1], tile.bytes_of(tile.dst_run)
    stretches = 64 / tile.stretch_bytes(tile.lattice.dst_chain)
    ragged = 1 / tile.grid[cut].length if tile.overlap else 1  # the share of tiles with such ends
    split_sectors = stretches * ragged if tile.dst_alignment < SECTOR_BYTES else 0
    return {
        "dst_stretches": stretches,
        "misaligned_dst_stretches": stretches if tile.dst_alignment < tuning.line_bytes else 0,
        "run_ends": 64 / run_bytes * ragged if tile.dst_alignment < 16 else 0,
        "split_sectors": split_sectors**2,
        "narrow_split_sectors": split_sectors / tile.lattice.element,
        "overlap": tile.overlap / tile.step(cut),
        "short_bulk_stores": min(tuning.long_bulk_bytes / run_bytes, 1) if tile.in_bulk else 0,
        "bulk_stores": (tuning.line_bytes / run_bytes) ** 2 if tile.in_bulk else 0,
    }


def variant_cost_terms(shape: Tile) -> dict[Tile, dict[str, float]]:
    """All the terms, bank conflicts included, for each way to load and store a shape."""
    passes = shared_layout(shape)[0] / shape.lattice.element
    conflicts = (passes * shape.lanes * 16 / shape.strip_bytes) ** 2
    # With bulk stores the threads do not read shared memory back, so conflicts matter less.
    return {
        tile: cost_terms(tile)
        | {"conflicts": conflicts, "conflicts_beside_stores": 0 if tile.in_bulk else passes}
        for tile in shape.variants()
    }


def cost(terms: dict[str, float], weights: TileWeights) -> float:
    """A tile's estimated time, in no particular unit."""
    by_name: dict[str, float] = vars(weights)
    return sum(by_name[name] * amount for name, amount in terms.items())


def likeliest_shapes(lattice: Lattice) -> list[Tile]:
    """Every shape, cheapest first, before bank conflicts are counted."""
    weights = lattice.tuning.tile_weights
    return sorted(
        dict.fromkeys(tiles_of(lattice)), key=lambda tile: cost(cost_terms(tile), weights)
    )


def _conflict_kind(tile: Tile) -> object:
    """A key that is equal for shapes with similar bank conflicts."""
    # Padding cannot remove the conflicts of a strip that lands in one run: they follow its width.
    width = (tile.lanes - 1).bit_length() if tile.src_run[0] in tile.dst_run else 0
    return tile.lattice, tile.dst_run, tile.src_run, width


def shortlist(shapes: list[Tile], length: int) -> dict[Tile, dict[str, float]]:
    """The terms of the first `length` shapes, and of the first with each kind of bank conflict."""
    best_by_kind = {_conflict_kind(tile): tile for tile in reversed(shapes)}
    listed = dict.fromkeys([*shapes[:length], *best_by_kind.values()])
    return {tile: terms for shape in listed for tile, terms in variant_cost_terms(shape).items()}


@lru_cache(maxsize=1024)
def best_tile(lattice: Lattice) -> Tile | None:
    """The tile with the least estimated time, or None if no shape fits a block."""
    tuning = lattice.tuning
    listed = shortlist(likeliest_shapes(lattice), tuning.shortlist_length)
    return min(listed, key=lambda tile: cost(listed[tile], tuning.tile_weights), default=None)
