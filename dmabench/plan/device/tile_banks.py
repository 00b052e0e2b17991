"""How a tile lies in shared memory, so that its stores there meet few bank conflicts."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmabench.plan.device.launch import SECTOR_BYTES
from dmabench.plan.device.tile_shapes import Tile

_NO_SKEW = 31
_SAMPLED_STORES = 8

Numbers = NDArray[np.int64]


class SharedLayout(NamedTuple):
    """Where each destination run starts in shared memory; Plan.shared_run in tile_plan.cuh."""

    pitch: int
    skew_shift: int

    def start(self, run: Any) -> Any:
        return run * self.pitch + (run >> self.skew_shift) * 16


class ElementAxis(NamedTuple):
    """An axis of a strip's elements. The strides are ELEMENT_RUN and so on, in tile_plan.cuh."""

    length: int
    run: int  # in the number of the destination run
    run_dst: int  # in that run's destination offset
    start: int  # within that run


def element_axes_of(tile: Tile) -> list[ElementAxis]:
    """The axes along which a strip's elements lie."""
    axes, runs = [], 1
    for k in tile.src_run:
        extent, stride = tile.extents[k], tile.lattice.axes[k].dst_stride
        if k in tile.dst_run:
            axes.append(ElementAxis(extent, run=0, run_dst=0, start=stride))
        else:
            axes.append(ElementAxis(extent, run=runs, run_dst=stride, start=0))
            runs *= extent
    return axes


def _sums(axes: Sequence[Sequence[int]], numbers: Numbers) -> list[Numbers]:
    sums = [np.zeros_like(numbers)] * 3
    for length, *strides in axes:
        numbers, indices = np.divmod(numbers, length)
        sums = [total + indices * stride for total, stride in zip(sums, strides, strict=True)]
    return sums


def _sampled_places(tile: Tile, width: int) -> tuple[Numbers, Numbers]:
    """The runs, and the offsets in them, of some stores by `width` threads each."""
    element, threads = tile.lattice.element, tile.strips * tile.lanes
    samples = np.arange(_SAMPLED_STORES)[:, None]
    first_threads = samples * (threads // width) // _SAMPLED_STORES * width
    strips, lanes = np.divmod(np.minimum(first_threads + np.arange(width), threads - 1), tile.lanes)
    per_lane = 16 // element
    elements = np.minimum(
        lanes * per_lane + samples * 3 % per_lane, tile.strip_bytes // element - 1
    )
    runs, run_dst, starts = _sums(element_axes_of(tile), elements)
    leads = (tile.lattice.dst_origin + run_dst) % SECTOR_BYTES
    return runs, leads + starts + _sums(tile.strip_axes, strips)[1]


def shared_layout(tile: Tile) -> tuple[float, SharedLayout]:
    """The best layout's mean passes per store (1 means no bank conflicts), and that layout."""
    bank_bytes, pitch = max(tile.lattice.element, 4), tile.run_slots * 16
    layouts = list(map(SharedLayout._make, product((pitch, pitch + 16), (_NO_SKEW, 4, 3, 2, 1))))
    banks = tile.lattice.tuning.shared_banks * 4 // bank_bytes
    runs, offsets = _sampled_places(tile, banks)
    pitches, shifts = np.array(layouts).T[..., None, None]
    words = np.sort((SharedLayout(pitches, shifts).start(runs) + offsets) // bank_bytes)
    is_new = np.diff(words, prepend=-1) > 0  # threads that store to one word need one pass
    stores = np.arange(words.size // banks).reshape(*words.shape[:2], 1)
    in_bank = np.bincount((stores * banks + words % banks)[is_new], minlength=words.size)
    passes = in_bank.reshape(words.shape).max(2).mean(1)
    return float(passes.min()), layouts[passes.argmin()]
