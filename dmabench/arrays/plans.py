"""Bounded caches of what to do for arrays of given layouts, wherever they lie in memory."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from math import prod

from dmabench.arrays.gpus import gpu_of
from dmabench.arrays.movers import detour_mover, mover
from dmabench.arrays.rules import (
    bounds,
    broadcast,
    checked_views,
    destination_view,
    has_padding,
    overlap,
)
from dmabench.arrays.views import (
    DEVICE,
    DTYPE,
    HOST,
    LIBRARY,
    ArrayLayout,
    View,
    default_stream,
)
from dmabench.backends.gpu import GpuDevice
from dmabench.fused.launcher import Move
from dmabench.fused.route import do_nothing
from dmabench.fused.scratch import ALIGNMENT, is_capturing, uploaded
from dmabench.patterns.model import MAX_ITEMSIZE, packed_strides, reach

MAX_PLANS = 1024
_MAX_DISTANCES = 16
PAGEABLE_IN_A_GRAPH = "a graph cannot capture a copy to or from pageable memory; pin it"


class ArrayPlan:
    """What a call needs to know about arrays of given layouts, worked out once and cached.

    `gpu`, whose number is `device`, does the work, by default on `current_stream(device)`.
    `crosses` is true for a copy between host and device, and `by_fields` for a padded dtype, which
    is moved field by field.
    """

    def __init__(self, dst: ArrayLayout, src: ArrayLayout) -> None:
        leader = src if dst[DEVICE] == HOST else dst
        self.device: int = leader[DEVICE]
        self.gpu = gpu_of(leader)
        self.current_stream: Callable[[int], int] = (
            leader[LIBRARY].current_stream if self.gpu else default_stream
        )
        self.note_writes = dst[LIBRARY].note_writes
        self.crosses = dst[DEVICE] != src[DEVICE]
        self.by_fields = has_padding(dst[DTYPE])


class CopyPlan(ArrayPlan):
    """The plan of a `copy`, which `move` runs. A lead is an array's address modulo 256.

    Overlap, and whether host memory is pinned, depend on the addresses. So `move` tests those on
    every call.
    """

    def __init__(self, dst: ArrayLayout, src: ArrayLayout, dst_lead: int, src_lead: int) -> None:
        self._dst, self._src = checked_views(
            (ALIGNMENT + dst_lead, dst), (ALIGNMENT + src_lead, src)
        )
        super().__init__(dst, src)
        self._direct = mover(self._dst, self._src, self.gpu)
        shape, itemsize = self._dst.shape, self._dst.itemsize
        dst_low, dst_high = reach(shape, self._dst.strides, itemsize)
        src_low, src_high = reach(shape, self._src.strides, itemsize)
        # The distances from src to dst at which their spans meet.
        self._near = range(src_low - dst_high + 1, src_high - dst_low)
        self.move: Move = self._move_across if self.crosses else self._move_within
        if self._direct is do_nothing:
            self.move = do_nothing

    def _move_within(self, dst: int, src: int, stream: int) -> None:
        if dst - src in self._near:
            self._near_mover(dst - src)(dst, src, stream)
        else:
            self._direct(dst, src, stream)

    @cached_property
    def _near_mover(self) -> Callable[[int], Move]:
        return lru_cache(_MAX_DISTANCES)(self._plan_near)

    def _plan_near(self, distance: int) -> Move:
        src = self._src._replace(address=1 << 56)
        if overlap(self._dst._replace(address=src.address + distance), src):
            return detour_mover(self._dst, self._src, self.gpu)
        return self._direct

    def _move_across(self, dst: int, src: int, stream: int) -> None:
        view, address = (self._dst, dst) if self._dst.device == HOST else (self._src, src)
        assert self.gpu
        if is_pageable(view._replace(address=address), self.gpu, stream):
            self._pageable(dst, src, stream)
        else:
            self._direct(dst, src, stream)

    @cached_property
    def _pageable(self) -> Move:
        axes = zip(self._src.shape, self._src.strides, strict=True)
        repeats = any(length > 1 and not stride for length, stride in axes)
        if repeats and self._src.device == HOST:  # each byte then crosses the link only once
            return detour_mover(self._dst, self._src, self.gpu, "pageable")
        return mover(self._dst, self._src, self.gpu, "pageable")


def is_pageable(view: View, gpu: GpuDevice, stream: int) -> bool:
    """Whether a host array is out of a kernel's reach. Raises if so on a capturing stream."""
    low, high = bounds(view)
    if low == high or "pageable" not in {gpu.memory_kind(end) for end in (low, high - 1)}:
        return False
    if is_capturing(gpu, stream):
        raise ValueError(PAGEABLE_IN_A_GRAPH)
    return True


def fill_operands(
    dst: View, value_shape: tuple[int, ...], is_indexed: bool = False
) -> tuple[View, View | None]:
    """A fill's destination, and its packed value as a source if it must be copied from memory.

    One element, or a short row that is contiguous in `dst`, is built into a fill instead.
    """
    is_row = len(value_shape) == 1 and dst.strides[-1] == dst.itemsize
    if is_indexed and len(dst.shape) == 1:
        is_row = False
    if prod(value_shape) * dst.itemsize > MAX_ITEMSIZE or (value_shape and not is_row):
        strides = packed_strides(value_shape, dst.itemsize, range(len(value_shape)))
        value = dst._replace(address=0, shape=value_shape, strides=strides)
        return dst, broadcast(value, dst.shape)
    return dst._replace(shape=dst.shape[:-1], strides=dst.strides[:-1]) if is_row else dst, None


class FillPlan(ArrayPlan):
    """The plan of a `fill` with a value of some shape, which `move` runs."""

    def __init__(self, dst: ArrayLayout, dst_lead: int, value_shape: tuple[int, ...]) -> None:
        view = destination_view(dst_lead, dst)
        super().__init__(dst, dst)
        self._is_empty = 0 in view.shape or not view.itemsize
        self._dst, value = fill_operands(view, value_shape)
        self._copy = mover(view, value, self.gpu) if value else None

    def move(self, dst: int, value: bytes, stream: int) -> None:
        if self._is_empty:
            return
        if self._copy is None:
            _fill_with(self, value)(dst, 0, stream)
            return
        with uploaded(value, self.gpu, stream) as address:
            self._copy(dst, address, stream)

    def fill_with(self, value: bytes) -> Move:
        return mover(self._dst, value, self.gpu)


copy_plan = lru_cache(MAX_PLANS)(CopyPlan)
fill_plan = lru_cache(MAX_PLANS)(FillPlan)
_fill_with = lru_cache(MAX_PLANS)(FillPlan.fill_with)
