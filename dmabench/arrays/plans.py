"""Bounded caches of what to do for arrays of given layouts, wherever they lie in memory."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice
from math import prod
from typing import Any

from dmabench.arrays.gpus import gpu_of
from dmabench.arrays.movers import detour_mover, mover, request_between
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
from dmabench.fused.launcher import Move, launch_of
from dmabench.fused.route import do_nothing
from dmabench.fused.scratch import ALIGNMENT, is_capturing, uploaded
from dmabench.fused.tuning import current_tuning
from dmabench.patterns.model import MAX_ITEMSIZE, packed_strides, reach
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.many import plan_many
from dmabench.plan.transfer import Transfer, transfer_of

MAX_PLANS = 1024
_MAX_DISTANCES = 16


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
        low, high = bounds(view._replace(address=address))
        assert self.gpu
        if "pageable" not in {self.gpu.memory_kind(end) for end in (low, high - 1)}:
            self._direct(dst, src, stream)
        elif is_capturing(self.gpu, stream):
            raise ValueError("a graph cannot capture a copy to or from pageable memory; pin it")
        else:
            self._pageable(dst, src, stream)

    @cached_property
    def _pageable(self) -> Move:
        axes = zip(self._src.shape, self._src.strides, strict=True)
        repeats = any(length > 1 and not stride for length, stride in axes)
        if repeats and self._src.device == HOST:  # each byte then crosses the link only once
            return detour_mover(self._dst, self._src, self.gpu, "pageable")
        return mover(self._dst, self._src, self.gpu, "pageable")


class FillPlan(ArrayPlan):
    """The plan of a `fill` with a value of some shape, which `move` runs.

    One element, or a short row that is contiguous in `dst`, is built into a fill. Any other value
    is placed in scratch memory, and copied from there.
    """

    def __init__(self, dst: ArrayLayout, dst_lead: int, value_shape: tuple[int, ...]) -> None:
        self._dst = view = destination_view(dst_lead, dst)
        super().__init__(dst, dst)
        self._is_empty = 0 in view.shape or not view.itemsize
        self._copy: Move | None = None
        is_row = len(value_shape) == 1 and view.strides[-1] == view.itemsize
        if prod(value_shape) * view.itemsize > MAX_ITEMSIZE or (value_shape and not is_row):
            strides = packed_strides(value_shape, view.itemsize, range(len(value_shape)))
            value = view._replace(address=0, shape=value_shape, strides=strides)
            self._copy = mover(view, broadcast(value, view.shape), self.gpu)
        elif is_row:
            self._dst = view._replace(shape=view.shape[:-1], strides=view.strides[:-1])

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


class ManyPlan(ArrayPlan):
    """The plan of a `copy_many`, for arrays at given addresses.

    `launches` is None where the copies must be made one by one. `written` has the places of the
    destinations that each library must be told of.
    """

    def __init__(self, arrays: tuple[tuple[int, ArrayLayout], ...]) -> None:
        """`arrays` holds the address and layout of each destination, then of its source."""
        pairs = list(map(checked_views, arrays[::2], arrays[1::2]))
        dsts, srcs = [dst for dst, _ in pairs], [src for _, src in pairs]
        layouts = [layout for _, layout in arrays]
        leader = next((layout for layout in layouts if layout[DEVICE] != HOST), layouts[0])
        super().__init__(leader, leader)
        self.written: dict[Callable[[Sequence[Any]], object], list[int]] = {}
        for place in range(0, len(layouts), 2):
            if note_writes := layouts[place][LIBRARY].note_writes:
                self.written.setdefault(note_writes, []).append(place)
        self.has_host_pair = any(dst.device == src.device == HOST for dst, src in pairs)
        self.launches: list[Callable[[int], None]] | None = None
        places = set(map(gpu_of, layouts))
        interfere = self.gpu is not None and _interfere(dsts, srcs)
        # The host does its share at once, so it must wait for the devices between such pairs.
        self.awaited_gpus: set[GpuDevice] = set()
        if interfere and len(places) > 1:
            self.awaited_gpus = {place for place in places if place}
        if (
            not self.gpu
            or interfere
            or len(places) > 1
            or any(has_padding(dst.dtype) for dst in dsts)
        ):
            return
        transfers = [_transfer_between(dst, src) for dst, src in pairs]
        tuning = current_tuning()
        most_bytes = tuning.max_batched_copy_bytes
        plans = list(plan_many([t for t in transfers if 0 < t.payload_bytes <= most_bytes], tuning))
        plans += [plan_kernel(t, tuning) for t in transfers if t.payload_bytes > most_bytes]
        self.launches = [launch_of(plan, self.gpu) for plan in plans]


def _transfer_between(dst: View, src: View) -> Transfer:
    """The copy with absolute addresses for origins, since one launch serves many arrays."""
    request = request_between(dst, src)
    assert request.src
    placed_dst, placed_src = (
        replace(side, offset=view.address)
        for side, view in ((request.dst, dst), (request.src, src))
    )
    return transfer_of(request._replace(dst=placed_dst, src=placed_src))


def _interfere(dsts: list[View], srcs: list[View]) -> bool:
    """Whether any destination shares a byte with a source, or with another destination."""
    spans = [
        (*bounds(view), view, is_dst)
        for is_dst, some in ((True, dsts), (False, srcs))
        for view in some
    ]
    spans.sort(key=lambda span: span[0])
    for number, (_, high, view, is_dst) in enumerate(spans):
        for other_low, _, other, other_is_dst in islice(spans, number + 1, None):
            if other_low >= high:
                break
            if (is_dst or other_is_dst) and overlap(view, other):
                return True
    return False


many_plan = lru_cache(64)(ManyPlan)
