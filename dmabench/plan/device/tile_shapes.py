"""The shapes that a tile can take for a transfer."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

from dmabench.arithmetic import ceil_div, round_up
from dmabench.plan.device.launch import MAX_SHARED_BYTES, SECTOR_BYTES
from dmabench.plan.device.rows import slots_per_run
from dmabench.plan.device.tile_lattice import Lattice, foldings
from dmabench.plan.transfer import Axis

TILE_AXES = 5


class StripAxis(NamedTuple):
    """An axis of a tile's strips. The strides are STRIP_SRC and so on, in tile_plan.cuh."""

    length: int
    src: int  # in the source
    shared: int  # within a destination run
    start: int  # within the source run


@dataclass(frozen=True)
class Tile:
    """The box of elements that one block moves.

    It is a set of contiguous runs in the source, and another in the destination. A source run is
    loaded in strips, by `lanes` threads each.
    """

    lattice: Lattice
    extents: tuple[int, ...]  # on every axis
    dst_run: tuple[int, ...]  # axes, innermost first
    src_run: tuple[int, ...]
    strip_extent: int  # on the last axis of the source run
    overlap: int = 0  # with the next tile, on the last axis of the destination run
    rounds: int = 1  # of loads, by each thread
    in_bulk: bool = False  # whether a copy unit stores the runs, where the device has one

    def bytes_of(self, axes: Sequence[int]) -> int:
        return self.lattice.element * math.prod(self.extents[k] for k in axes)

    def stretch_bytes(self, chain: Sequence[int]) -> int:
        """How far the tile is contiguous along a chain. That may be several of its runs."""
        whole = [self.extents[k] == self.lattice.axes[k].length for k in chain]
        return self.bytes_of(chain if all(whole) else chain[: whole.index(False) + 1])

    @cached_property
    def size_bytes(self) -> int:
        return self.lattice.element * math.prod(self.extents)

    @cached_property
    def strip_bytes(self) -> int:
        return self.bytes_of(self.src_run[:-1]) * self.strip_extent

    @cached_property
    def strip_axes(self) -> list[StripAxis]:
        """The axes along which the tile's strips lie."""
        if self.lattice.folded:
            return [
                StripAxis(axis.length, axis.src_stride, axis.dst_stride, 0)
                for axis in self.lattice.folded
            ]
        found = []
        for k in self.dst_run:
            axis, step = self.lattice.axes[k], self.strip_extent
            if k not in self.src_run:
                found.append(StripAxis(self.extents[k], axis.src_stride, axis.dst_stride, 0))
            elif k == self.src_run[-1] and self.extents[k] > step:
                src_step = step * axis.src_stride
                count = ceil_div(self.extents[k], step)
                found.append(StripAxis(count, src_step, step * axis.dst_stride, src_step))
        return found

    @cached_property
    def dst_run_axes(self) -> list[tuple[int, int]]:
        """The count of destination runs, and their stride."""
        across = (k for k in self.src_run if k not in self.dst_run)
        return [(self.extents[k], self.lattice.axes[k].dst_stride) for k in across]

    def step(self, axis: int) -> int:
        """Elements from one tile to the next along an axis."""
        if axis == self.dst_run[-1]:
            return self.extents[axis] - self.overlap
        return self.extents[axis]

    @cached_property
    def grid(self) -> list[Axis]:
        """The count of tiles along each axis, and the strides between them."""
        grid = []
        for k, axis in enumerate(self.lattice.axes):
            step = self.step(k)
            count = ceil_div(axis.length - self.extents[k], step) + 1
            grid.append(Axis(count, step * axis.dst_stride, step * axis.src_stride))
        return grid

    @property
    def strips(self) -> int:
        if self.lattice.folded:
            return self.extents[0]
        return math.prod(axis.length for axis in self.strip_axes)

    @cached_property
    def dst_runs(self) -> int:
        return math.prod(axis[0] for axis in self.dst_run_axes)

    @property
    def lanes(self) -> int:
        return ceil_div(self.strip_bytes, 16)

    @cached_property
    def threads(self) -> int:
        loads = self.lattice.tuning.in_flight * self.rounds
        return round_up(self.lanes * ceil_div(self.strips, loads), 32)

    @cached_property
    def dst_strides(self) -> list[int]:
        """Between the starts of destination runs, in this tile and others."""
        tiles = (axis.dst_stride for axis in self.grid if axis.length > 1)
        return [*(stride for _, stride in self.dst_run_axes), *tiles]

    @cached_property
    def dst_alignment(self) -> int:
        whole = self.bytes_of(self.dst_run[:-1]) * self.lattice.axes[self.dst_run[-1]].length
        line_bytes = self.lattice.tuning.line_bytes
        return math.gcd(line_bytes, self.lattice.dst_origin, whole, *self.dst_strides)

    @cached_property
    def src_alignment(self) -> int:
        tiles = (axis.src_stride for axis in self.grid if axis.length > 1)
        strips = (axis.src for axis in self.strip_axes)
        return math.gcd(self.lattice.tuning.line_bytes, self.lattice.src_origin, *strips, *tiles)

    @cached_property
    def run_slots(self) -> int:
        run_bytes = self.bytes_of(self.dst_run)
        return slots_per_run(run_bytes, self.lattice.dst_origin, self.dst_strides, SECTOR_BYTES)

    @property
    def fits(self) -> bool:
        """Whether one block has the threads, the shared memory and the table space for it."""
        padded_runs_bytes = self.dst_runs * (self.run_slots + 4) * 16
        return (
            self.threads <= self.lattice.tuning.tile_max_threads
            and padded_runs_bytes + 192 * self.lanes <= MAX_SHARED_BYTES
            and max(len(self.src_run), len(self.strip_axes)) <= TILE_AXES
        )

    def with_extent(self, axis: int, extent: int) -> "Tile":
        return replace(self, extents=(*self.extents[:axis], extent, *self.extents[axis + 1 :]))

    def variants(self) -> list["Tile"]:
        """The same shape, with each way to load it and to store it."""
        stores = (False,) if self.lattice.dst_on_host else (False, True)
        ways = product(range(1, self.lattice.max_rounds + 1), stores)
        tiles = (replace(self, rounds=rounds, in_bulk=in_bulk) for rounds, in_bulk in ways)
        return [tile for tile in tiles if tile.fits]

    def overlapped(self) -> "Tile | None":
        """This tile, extended into the next one so that no sector is written by both."""
        cut = self.dst_run[-1]
        overlap = ceil_div(SECTOR_BYTES - self.lattice.element, self.bytes_of(self.dst_run[:-1]))
        length, step = self.lattice.axes[cut].length - overlap, self.extents[cut] - overlap
        if (
            self.dst_alignment >= SECTOR_BYTES
            or cut in self.src_run
            or not 2 * overlap <= step < length
        ):
            return None
        step = ceil_div(length, ceil_div(length, step))
        return replace(self.with_extent(cut, step + overlap), overlap=overlap)


def _runs(lattice: Lattice, chain: Sequence[int], limit_bytes: int) -> list[dict[int, int]]:
    """Extents that make a run of about each target length, cutting its last axis evenly."""
    runs: list[dict[int, int]] = []
    for target in lattice.tuning.run_targets_bytes:
        if target > limit_bytes:
            break
        for boundary in (lattice.tuning.line_bytes, SECTOR_BYTES, 16, 1):
            run, run_bytes = {}, lattice.element
            for k in chain:
                length, room = lattice.axes[k].length, target // run_bytes
                if length > room:
                    multiple = boundary // math.gcd(boundary, run_bytes)
                    room -= room % multiple
                    if room > 1:
                        run[k] = round_up(ceil_div(length, ceil_div(length, room)), multiple)
                    break
                run[k] = length
                run_bytes *= length
            if run and run not in runs:
                runs.append(run)
    return runs


def tiles_of(lattice: Lattice) -> Iterator[Tile]:
    """Every shape worth considering that fits a block. Some may repeat."""
    tuning = lattice.tuning
    yield from _tiles_with(lattice, _runs(lattice, lattice.dst_chain, tuning.run_targets_bytes[-1]))
    for folding in foldings(lattice):
        runs = _runs(folding, (0,), tuning.max_folded_run_bytes)
        yield from _tiles_with(folding, [run for run in runs if run[0] < folding.axes[0].length])


def _tiles_with(lattice: Lattice, dst_runs: list[dict[int, int]]) -> Iterator[Tile]:
    tuning = lattice.tuning
    thread_bytes = tuning.in_flight * 16  # in one round
    for src_run in _runs(lattice, lattice.src_chain, tuning.max_strip_bytes):
        for dst_run in dst_runs:
            extents = tuple(
                max(src_run.get(k, 1), dst_run.get(k, 1)) for k in range(len(lattice.axes))
            )
            size_bytes = math.prod(extents) * lattice.element
            rounds = min(
                ceil_div(size_bytes, tuning.tile_usual_threads * thread_bytes), lattice.max_rounds
            )
            if size_bytes > min(rounds * tuning.tile_max_threads * thread_bytes, MAX_SHARED_BYTES):
                continue
            strip_extent = list(src_run.values())[-1]
            tile = Tile(lattice, extents, tuple(dst_run), tuple(src_run), strip_extent, 0, rounds)
            if tile.fits:
                yield tile
                if (overlapped := tile.overlapped()) and overlapped.fits:
                    yield overlapped
