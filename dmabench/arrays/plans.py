"""Bounded caches of what to do for arrays of given layouts, wherever they lie in memory."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import islice

from dmabench.arrays.gpus import gpu, gpu_or_host
from dmabench.arrays.movers import detour_mover, mover, request_between
from dmabench.arrays.rules import bounds, check_destination, check_pair, has_padding, overlap
from dmabench.arrays.views import (
    DEVICE,
    DTYPE,
    HOST,
    ArrayLayout,
    View,
    stream_getter,
    view_of,
)
from dmabench.fused.launcher import Move, launch_of
from dmabench.fused.route import do_nothing
from dmabench.fused.scratch import ALIGNMENT, uploaded
from dmabench.patterns.model import MAX_ITEMSIZE
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.many import plan_many
from dmabench.plan.transfer import Transfer, transfer_of
from dmabench.plan.tuning import H200

MAX_PLANS = 1024
_MAX_DISTANCES = 16


class ArrayPlan:
    """What a call needs to know about arrays of given layouts, worked out once and cached.

    `device` does the work, by default on the stream `current_stream(device)`. `crosses` is true for
    a copy between host and device, and `by_fields` for a padded dtype, which is moved field by
    field.
    """

    def __init__(self, dst: ArrayLayout, src: ArrayLayout) -> None:
        check_destination(dst)
        self.device: int = max(dst[DEVICE], src[DEVICE])
        self.current_stream = _no_stream if self.device == HOST else stream_getter(dst, src)
        self.crosses = dst[DEVICE] != src[DEVICE]
        self.by_fields = has_padding(dst[DTYPE])


def _no_stream(device: int) -> int:
    return 0


class CopyPlan(ArrayPlan):
    """The plan of a `copy`, which `move` runs. A lead is an array's address modulo 256.

    Overlap, and whether host memory is pinned, depend on the addresses. So `move` tests those on
    every call.
    """

    def __init__(self, dst: ArrayLayout, src: ArrayLayout, dst_lead: int, src_lead: int) -> None:
        self._dst, self._src = (
            view_of(ALIGNMENT + dst_lead, dst),
            view_of(ALIGNMENT + src_lead, src),
        )
        check_pair(self._dst, self._src)
        super().__init__(dst, src)
        self._direct = mover(self._dst, self._src, self.device)
        (dst_low, dst_high), (src_low, src_high) = (
            bounds(v._replace(address=0)) for v in (self._dst, self._src)
        )
        # The distances from src to dst at which their spans meet.
        self._near = range(src_low - dst_high + 1, src_high - dst_low)
        self._near_mover = lru_cache(_MAX_DISTANCES)(self._plan_near)
        self.move: Move = self._move_across if self.crosses else self._move_within
        if self._direct is do_nothing:
            self.move = do_nothing

    def _move_within(self, dst: int, src: int, stream: int) -> None:
        if dst - src in self._near:
            self._near_mover(dst - src)(dst, src, stream)
        else:
            self._direct(dst, src, stream)

    def _plan_near(self, distance: int) -> Move:
        src = self._src._replace(address=1 << 56)
        if overlap(self._dst._replace(address=src.address + distance), src):
            return detour_mover(self._dst, self._src, self.device)
        return self._direct

    def _move_across(self, dst: int, src: int, stream: int) -> None:
        view, address = (self._dst, dst) if self._dst.device == HOST else (self._src, src)
        low, high = bounds(view._replace(address=address))
        kinds = {gpu(self.device).memory_kind(end) for end in (low, high - 1)}
        (self._pageable if "pageable" in kinds else self._direct)(dst, src, stream)

    @cached_property
    def _pageable(self) -> Move:
        return mover(self._dst, self._src, self.device, "pageable")


class FillPlan(ArrayPlan):
    """The plan of a `fill`, which `move` runs.

    `value` holds one element, or one for each index of the last axis.
    """

    def __init__(self, dst: ArrayLayout, dst_lead: int, value: bytes) -> None:
        super().__init__(dst, dst)
        view = view_of(dst_lead, dst)
        if len(value) > view.itemsize and view.strides[-1] == view.itemsize:
            as_element = view._replace(shape=view.shape[:-1], strides=view.strides[:-1])
        else:
            as_element = view
        self.move: Move
        if not value or 0 in view.shape:
            self.move = do_nothing
        elif len(value) == view.itemsize or (as_element is not view and len(value) <= MAX_ITEMSIZE):
            self.move = mover(as_element, value, self.device)
        else:
            row = view._replace(address=0, strides=(*[0] * (len(view.shape) - 1), view.itemsize))
            self.move = partial(self._broadcast, mover(view, row, self.device), value)

    def _broadcast(self, move: Move, row: bytes, dst: int, _: int, stream: int) -> None:
        with uploaded(row, gpu_or_host(self.device), stream) as address:
            move(dst, address, stream)


copy_plan = lru_cache(MAX_PLANS)(CopyPlan)
fill_plan = lru_cache(MAX_PLANS)(FillPlan)


class ManyPlan(ArrayPlan):
    """The plan of a `copy_many`, for arrays at given addresses.

    `launches` is None where the copies must be made one by one.
    """

    def __init__(self, arrays: tuple[tuple[int, ArrayLayout], ...]) -> None:
        """`arrays` holds the address and layout of each destination, then of its source."""
        (_, first_dst), (_, first_src) = arrays[:2]
        super().__init__(first_dst, first_src)
        views = [view_of(*array) for array in arrays]
        dsts, srcs = views[::2], views[1::2]
        for (_, layout), dst, src in zip(arrays[::2], dsts, srcs, strict=True):
            check_pair(dst, src)
            check_destination(layout)
        self.launches: list[Callable[[int], None]] | None = None
        devices = {view.device for view in views}
        interfere = devices != {HOST} and _interfere(dsts, srcs)
        # The host does its share at once, so it must wait for the devices between such pairs.
        self.awaited_devices = devices - {HOST} if interfere and len(devices) > 1 else set()
        if (
            interfere
            or HOST in devices
            or len(devices) > 1
            or any(has_padding(dst.dtype) for dst in dsts)
        ):
            return
        transfers = [_transfer_between(dst, src) for dst, src in zip(dsts, srcs, strict=True)]
        most_bytes = H200.max_batched_copy_bytes
        plans = list(plan_many([t for t in transfers if 0 < t.payload_bytes <= most_bytes], H200))
        plans += [plan_kernel(t, H200) for t in transfers if t.payload_bytes > most_bytes]
        self.launches = [launch_of(plan, gpu(self.device)) for plan in plans]


def _transfer_between(dst: View, src: View) -> Transfer:
    """The copy with absolute addresses for origins, since one launch serves many arrays."""
    request = request_between(dst, src)
    assert request.src
    placed_dst, placed_src = (
        replace(side, offset=view.address)
        for side, view in ((request.dst, dst), (request.src, src))
    )
    return transfer_of(replace(request, dst=placed_dst, src=placed_src))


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
