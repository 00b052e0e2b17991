"""How a tile lies in shared memory, so that its stores there meet few bank conflicts."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from dmabench.plan.device.launch import SECTOR_BYTES
from dmabench.plan.device.tile_shapes import Tile

_NO_SKEW = 31
_BANKS = 32


class SharedLayout(NamedTuple):
    """As Plan.shared_run in kernels/fused/tile_plan.cuh."""

    pitch: int
    skew_shift: int

    def start(self, run: int) -> int:
        return run * self.pitch + (run >> self.skew_shift) * 16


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


def _first_place(tile: Tile, thread: int) -> tuple[int, int]:
    """The run to which a thread first stores, and the offset in it."""
    element = tile.lattice.element
    strip, lane = divmod(thread, tile.lanes)
    run, run_dst, start = _sums(element_axes_of(tile), lane * 16 // element)
    lead = (tile.lattice.dst_origin + run_dst) % SECTOR_BYTES
    return run, lead + start + _sums(tile.strip_axes, strip)[1]


def shared_layout(tile: Tile) -> tuple[int, SharedLayout]:
    """The fewest conflicts in the first warp's stores, and the layout that gives them."""
    bank_bytes, pitch = max(tile.lattice.element, 4), tile.run_slots * 16
    choices = product((pitch, pitch + 16), (_NO_SKEW, 4, 3, 2, 1))
    banks = _BANKS * 4 // bank_bytes
    places = [_first_place(tile, thread) for thread in range(banks)]

    def conflicts(layout: SharedLayout) -> int:
        words = {(layout.start(run) + offset) // bank_bytes for run, offset in places}
        return max(Counter(word % banks for word in words).values())

    best = min(map(SharedLayout._make, choices), key=conflicts)
    return conflicts(best), best
