"""How a tile lies in shared memory, so that its scatter meets few bank conflicts."""

from collections import Counter
from collections.abc import Sequence
from itertools import product

from dmabench.plan.device.launch import SECTOR_BYTES
from dmabench.plan.device.tile_shapes import Tile

_NO_SKEW = 31
_BANKS = 32


def element_axes_of(tile: Tile) -> list[tuple[int, int, int, int]]:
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
    """The fewest conflicts in the first warp's scatter, and the pitch and skew that give them."""
    element, element_axes = tile.lattice.element, element_axes_of(tile)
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
