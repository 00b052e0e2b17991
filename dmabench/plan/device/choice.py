"""Chooses a kernel family from a transfer's properties."""

import math
from dataclasses import replace
from functools import lru_cache

from dmabench.arithmetic import ceil_div
from dmabench.plan.device.elements import VALUE_BYTES, plan_elements
from dmabench.plan.device.gather import plan_gather
from dmabench.plan.device.interleave import plan_interleave
from dmabench.plan.device.launch import SECTOR_BYTES, KernelPlan
from dmabench.plan.device.rows import can_splice, is_reversal, plan_rows
from dmabench.plan.device.tile_costs import best_tile
from dmabench.plan.device.tile_lattice import lattice_of
from dmabench.plan.device.tiles import plan_tiles
from dmabench.plan.device.transpose import Matrices, matrices_of, plan_transpose
from dmabench.plan.transfer import Transfer
from dmabench.plan.tuning import Tuning


def plan_kernel(transfer: Transfer, tuning: Tuning) -> KernelPlan:
    """The one launch that carries out a transfer, which must not be empty."""
    if transfer.crosses_link and needs_few_blocks(transfer.payload_bytes, tuning):
        return _across_the_link(transfer, tuning)
    return _in_its_family(transfer, tuning)


def needs_few_blocks(link_bytes: int, tuning: Tuning) -> bool:
    """Whether a launch that moves this much to or from the host would hold up other kernels."""
    return bool(tuning.max_link_blocks) or link_bytes > tuning.brief_link_bytes


@lru_cache(maxsize=16)
def _with_large_blocks(tuning: Tuning, is_upload: bool) -> Tuning:
    return replace(
        tuning,
        element_threads=tuning.link_threads,
        element_in_flight_bytes=16 * tuning.in_flight,
        indexed_threads=tuning.link_threads,
        indexed_in_flight_bytes=16 * tuning.in_flight,
        gather_threads=tuning.link_threads,
        row_copy_threads=tuning.link_threads,
        row_fill_threads=tuning.link_threads,
        interleave_threads=tuning.link_threads // 4,  # each moves a vector of every channel
        # Its loads of packed pixels fetch each sector twice. Tiles fetch it once.
        max_channels=0 if is_upload else tuning.max_channels,
    )


def in_few_blocks(plan: KernelPlan, blocks: int, is_download: bool, tuning: Tuning) -> KernelPlan:
    """`plan` on a grid of so many blocks, or fewer if the user asks. They loop over its own."""
    defines = {**plan.defines, "FEW_BLOCKS": 1, "PACED": int(is_download)}
    return plan._replace(
        defines=defines, max_grid_blocks=min(blocks, tuning.max_link_blocks or blocks)
    )


def _across_the_link(transfer: Transfer, tuning: Tuning) -> KernelPlan:
    """A plan whose grid is just large enough to fill the link to the host."""
    plan = _in_its_family(transfer, _with_large_blocks(tuning, transfer.src_on_host))
    blocks = tuning.indexed_link_blocks
    if not transfer.lists:
        blocks = ceil_div(plan.blocks * _in_flight_bytes(transfer, tuning), transfer.payload_bytes)
    return in_few_blocks(plan, blocks, transfer.dst_on_host, tuning)


def _in_flight_bytes(transfer: Transfer, tuning: Tuning) -> int:
    is_upload = transfer.src_on_host
    size_bytes = tuning.upload_in_flight_bytes if is_upload else tuning.download_in_flight_bytes
    has_gaps = transfer.src_span_bytes > transfer.payload_bytes
    # Loads that use only a part of each sector keep less of the payload in flight.
    return 2 * size_bytes if has_gaps and transfer.chunk_bytes < SECTOR_BYTES else size_bytes


def _by_index(transfer: Transfer, tuning: Tuning) -> KernelPlan:
    """One of the two kernels that can read index lists. Between them, they take any layout."""
    # Each load waits for its index, and only elements.cu has several in flight.
    is_whole_vectors = transfer.unit_bytes == 16 and not transfer.value
    suits_elements = is_whole_vectors or _suits_elements(transfer, tuning)
    plan = (plan_elements if suits_elements else plan_rows)(transfer, tuning)
    return plan._replace(family=f"indexed-{plan.family}", defines={**plan.defines, "INDEXED": 1})


def _in_its_family(transfer: Transfer, tuning: Tuning) -> KernelPlan:
    if transfer.lists:
        return _by_index(transfer, tuning)
    if is_reversal(transfer):
        return plan_rows(transfer, tuning)
    if plan := plan_interleave(transfer, tuning):
        return plan
    matrices = matrices_of(transfer, tuning)
    if _repays_tiles(transfer, matrices, tuning) and (lattice := lattice_of(transfer, tuning)):
        if not tuning.searches_tiles:
            return _without_tiles(transfer, matrices, tuning)._replace(is_provisional=True)
        tile = best_tile(lattice)
        if tile and tile.size_bytes >= tuning.min_tile_bytes:
            return plan_tiles(transfer, tile)
    return _without_tiles(transfer, matrices, tuning)


def _repays_tiles(transfer: Transfer, matrices: Matrices | None, tuning: Tuning) -> bool:
    """Whether tiles.cu, if it fits, would save more than its set-up costs."""
    chunk_bytes, payload_bytes = transfer.chunk_bytes, transfer.payload_bytes
    if transfer.value or not transfer.axes or chunk_bytes >= tuning.tile_below_chunk_bytes:
        return False
    if transfer.crosses_link:
        return True  # the link is slow enough to hide any set-up
    if matrices:
        # Only tiles.cu can join short columns along a third axis.
        is_short = matrices.down.length * chunk_bytes < tuning.tile_below_chunk_bytes
        if is_short and matrices.across is not transfer.axes[-2]:
            return True
        return payload_bytes > (
            tuning.small_narrow_bytes if chunk_bytes < 4 else tuning.small_bytes
        )
    if chunk_bytes >= tuning.line_bytes:
        return payload_bytes > tuning.small_bytes
    # Untiled, each of these reads a cache line in a few parts, for which L2 must keep it.
    in_few_parts = chunk_bytes >= SECTOR_BYTES or (
        transfer.axes[-1].dst_stride == chunk_bytes and 0 < transfer.axes[-1].src_stride < 16
    )
    return not in_few_parts or payload_bytes > tuning.small_narrow_bytes


def _without_tiles(transfer: Transfer, matrices: Matrices | None, tuning: Tuning) -> KernelPlan:
    if matrices:
        return plan_transpose(transfer, matrices, tuning)
    if plan := plan_gather(transfer, tuning):
        return plan
    if _suits_elements(transfer, tuning):
        return plan_elements(transfer, tuning)
    return plan_rows(transfer, tuning)


def _suits_elements(transfer: Transfer, tuning: Tuning) -> bool:
    """Whether elements.cu would be faster than rows.cu."""
    width = transfer.unit_bytes
    if transfer.value and math.lcm(len(transfer.value), width) > VALUE_BYTES:
        return False
    if (
        width > 1
        and transfer.payload_bytes <= tuning.tiny_units * width
        and not transfer.crosses_link
    ):
        return True
    if width < tuning.splice_below_unit_bytes and can_splice(transfer, tuning):
        return False
    whole_sectors = width == 16 and transfer.dst_alignment(SECTOR_BYTES) == SECTOR_BYTES
    if whole_sectors or transfer.chunk_bytes <= max(tuning.short_chunk_units * width, 16):
        return True
    packs = not transfer.value and transfer.dst_span_bytes == transfer.payload_bytes
    return packs and transfer.chunk_bytes <= tuning.packed_chunk_units * width
