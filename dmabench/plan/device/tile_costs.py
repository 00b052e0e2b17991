"""Chooses a tile's shape by an estimate of its time. tools/fit_tile_costs.py gives the weights."""

import math

from dmabench.plan.device.launch import IN_FLIGHT, SECTOR_BYTES
from dmabench.plan.device.tile_banks import shared_layout
from dmabench.plan.device.tile_shapes import Lattice, Tile, tiles_of

# What each burden adds to the time, as a share of a contiguous copy's.
WEIGHTS = {
    "slots": 0.029,
    "narrow_slots": 0.308,
    "places": 0.945,
    "blocks": 0.028,
    "narrow_threads": 0.179,
    "shifting_threads": 0.035,
    "unused_threads": 0.107,
    "src_runs": 0.186,
    "misaligned_src_runs": 0.032,
    "narrow_shifts": 0.157,
    "dst_runs": 0.027,
    "split_sectors": 0.669,
    "narrow_split_sectors": 0.364,
    "overlap": 0.2,
    "conflicts": 0.12,
}
_SHORTLIST = 12  # counting bank conflicts is slow, so only these have it done
_RESIDENT_THREADS = 1024


def burdens(tile: Tile) -> dict[str, float]:
    """All but the conflicts, each for a fixed amount of payload."""
    lattice, narrowness = tile.lattice, 1 / tile.lattice.element
    payload_bytes = math.prod(axis.length for axis in lattice.axes) * lattice.element
    mean_bytes = payload_bytes / math.prod(axis.length for axis in tile.grid)
    slots = tile.threads * IN_FLIGHT * 16 / mean_bytes
    src_runs, dst_runs = (64 / tile.bytes_of(run) for run in (tile.src_run, tile.dst_run))
    cut = tile.dst_run[-1]
    split_sectors = dst_runs * (tile.dst_alignment < SECTOR_BYTES)
    if tile.overlap:
        split_sectors /= tile.grid[cut].length
    return {
        "slots": slots,
        "narrow_slots": slots * narrowness,
        "places": tile.strip_bytes * narrowness / mean_bytes,
        "blocks": 1024 / mean_bytes,
        "narrow_threads": tile.threads / 512 * narrowness,
        "shifting_threads": tile.threads / 512 * (tile.src_alignment < 16),
        "unused_threads": _RESIDENT_THREADS % tile.threads / _RESIDENT_THREADS,
        "src_runs": src_runs,
        "misaligned_src_runs": src_runs * (tile.src_alignment < SECTOR_BYTES),
        "narrow_shifts": narrowness * (tile.src_alignment < 16),
        "dst_runs": dst_runs,
        "split_sectors": split_sectors,
        "narrow_split_sectors": split_sectors * narrowness,
        "overlap": tile.overlap / tile.step(cut),
    }


def conflicts(tile: Tile) -> float:
    return shared_layout(tile)[0] / tile.lattice.element


def rough_cost(tile: Tile) -> float:
    return sum(WEIGHTS[name] * amount for name, amount in burdens(tile).items())


def best_tile(lattice: Lattice) -> Tile | None:
    """The best of each kind of destination run is on the shortlist: conflicts go by kind."""
    tiles = sorted(dict.fromkeys(tiles_of(lattice)), key=rough_cost)
    best_by_run = {tile.dst_run: tile for tile in reversed(tiles)}
    shortlist = dict.fromkeys([*tiles[:_SHORTLIST], *best_by_run.values()])
    return min(
        shortlist,
        key=lambda tile: rough_cost(tile) + WEIGHTS["conflicts"] * conflicts(tile),
        default=None,
    )
