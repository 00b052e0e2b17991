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
from dmabench.plan.tuning import Tuning


def plan_kernel(transfer: Transfer, tuning: Tuning) -> KernelPlan:
    """The one launch that carries out a transfer, which must not be empty."""
    if is_reversal(transfer):
        return plan_rows(transfer, tuning)
    if (
        plan := plan_interleave(transfer, tuning)
        or _tiled(transfer, tuning)
        or plan_gather(transfer, tuning)
    ):
        return plan
    if _suits_elements(transfer, tuning):
        return plan_elements(transfer, tuning)
    return plan_rows(transfer, tuning)


def _tiled(transfer: Transfer, tuning: Tuning) -> KernelPlan | None:
    if transfer.value or transfer.chunk_bytes >= tuning.tile_below_chunk_bytes:
        return None
    lattice = lattice_of(transfer, tuning)
    tile = best_tile(lattice) if lattice else None
    if tile is None or tile.size_bytes < tuning.min_tile_bytes:
        return None
    return plan_tiles(transfer, tile)


def _suits_elements(transfer: Transfer, tuning: Tuning) -> bool:
    """Whether elements.cu would be faster than rows.cu."""
    width = unit_bytes(transfer)
    if transfer.value and math.lcm(len(transfer.value), width) > VALUE_BYTES:
        return False
    if width < tuning.splice_below_unit_bytes and can_splice(transfer, tuning):
        return False
    whole_sectors = width == 16 and transfer.dst_alignment(SECTOR_BYTES) == SECTOR_BYTES
    if whole_sectors or transfer.chunk_bytes <= max(tuning.short_chunk_units * width, 16):
        return True
    packs = not transfer.value and transfer.dst_span_bytes == transfer.payload_bytes
    return packs and transfer.chunk_bytes <= tuning.packed_chunk_units * width
