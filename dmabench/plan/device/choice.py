"""Chooses a kernel family from a transfer's properties."""

import math

from dmabench.plan.device.elements import VALUE_BYTES, plan_elements, unit_bytes
from dmabench.plan.device.gather import plan_gather
from dmabench.plan.device.interleave import plan_interleave
from dmabench.plan.device.launch import SECTOR_BYTES, KernelPlan
from dmabench.plan.device.rows import can_splice, is_reversal, plan_rows
from dmabench.plan.device.tile_costs import best_tile
from dmabench.plan.device.tile_lattice import lattice_of
from dmabench.plan.device.tiles import plan_tiles
from dmabench.plan.transfer import Transfer

_LONG_CHUNK_BYTES = 256
_PACKED_UNITS = 80  # in shorter rows, the ends cost more than narrow accesses do
_SMALLEST_TILE_BYTES = 1024


def plan_kernel(transfer: Transfer) -> KernelPlan:
    """For a transfer that is not empty."""
    if is_reversal(transfer):
        return plan_rows(transfer)
    if plan := plan_interleave(transfer) or _tiled(transfer) or plan_gather(transfer):
        return plan
    return plan_elements(transfer) if _suits_elements(transfer) else plan_rows(transfer)


def _tiled(transfer: Transfer) -> KernelPlan | None:
    if transfer.value or transfer.chunk_bytes >= _LONG_CHUNK_BYTES:
        return None
    lattice = lattice_of(transfer)
    tile = best_tile(lattice) if lattice else None
    if tile is None or tile.size_bytes < _SMALLEST_TILE_BYTES:
        return None
    return plan_tiles(transfer, tile)


def _suits_elements(transfer: Transfer) -> bool:
    width = unit_bytes(transfer)
    if transfer.value and math.lcm(len(transfer.value), width) > VALUE_BYTES:
        return False
    if width < 4 and can_splice(transfer):
        return False
    whole_sectors = width == 16 and transfer.dst_alignment(SECTOR_BYTES) == SECTOR_BYTES
    if whole_sectors or transfer.chunk_bytes <= max(8 * width, 16):
        return True
    packs = not transfer.value and transfer.dst_span_bytes == transfer.payload_bytes
    return packs and transfer.chunk_bytes <= _PACKED_UNITS * width
