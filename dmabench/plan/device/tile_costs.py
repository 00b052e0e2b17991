"""Chooses a tile's shape by an estimate of its time. tools/fit_tile_costs.py gives the weights."""

import math

from dmabench.plan.device.launch import IN_FLIGHT, SECTOR_BYTES
from dmabench.plan.device.tile_banks import shared_layout
from dmabench.plan.device.tile_order import LONG_SWEEP_BYTES, leading_axes, sweep_bytes
from dmabench.plan.device.tile_shapes import Lattice, Tile, tiles_of

# Fitted on an H200. Only their ratios matter.
WEIGHTS = {
    "slots": 0.168,
    "narrow_slots": 0.088,
    "places": 0.122,
    "blocks": 0.035,
    "narrow_threads": 0.19,
    "unused_threads": 0.227,
    "src_runs": 0.079,
    "misaligned_src_runs": 0.073,
    "distant_src_runs": 0.034,
    "narrow_shifts": 0.05,
    "short_dst_runs": 0.168,
    "split_sectors": 0.454,
    "overlap": 0.004,
    "narrow_overlap": 0.173,
    "conflicts": 0.037,
}
_SHORTLIST = 12  # counting bank conflicts is slow, so only these have it done
_RESIDENT_THREADS = 1024
_LINE_BYTES = 128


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
    overlap, first = tile.overlap / tile.step(cut), leading_axes(tile)[0]
    distance = 0 if first in tile.src_run else min(sweep_bytes(tile, first) / LONG_SWEEP_BYTES, 1)
    return {
        "slots": slots,
        "narrow_slots": slots * narrowness,
        "places": tile.strip_bytes * narrowness / mean_bytes,
        "blocks": 1024 / mean_bytes,
        "narrow_threads": tile.threads / 512 * narrowness,
        "unused_threads": _RESIDENT_THREADS % tile.threads / _RESIDENT_THREADS * narrowness,
        "src_runs": src_runs,
        "misaligned_src_runs": src_runs * (tile.src_alignment < _LINE_BYTES),
        "distant_src_runs": src_runs * distance,
        "narrow_shifts": narrowness * (tile.src_alignment < 16),
        "short_dst_runs": dst_runs**2,
        "split_sectors": split_sectors,
        "overlap": overlap,
        "narrow_overlap": overlap * narrowness,
    }


def conflicts(tile: Tile) -> float:
    """For each byte that is stored."""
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
