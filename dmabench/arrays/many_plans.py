"""Cached plans for `copy_many`. The work for each pair is done on NumPy arrays of all of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmabench._native import Launch
from dmabench.arrays.gpus import gpu_of
from dmabench.arrays.movers import transfer_between
from dmabench.arrays.plans import ArrayPlan
from dmabench.arrays.rules import bounds, checked_views, has_padding, overlap
from dmabench.arrays.views import DEVICE, HOST, LIBRARY, ArrayLayout, View
from dmabench.backends.gpu import GpuDevice
from dmabench.fused.launcher import launch_of
from dmabench.fused.scratch import uploaded
from dmabench.fused.tuning import current_tuning
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.many import Copies, launch_groups, plan_many, suits_many

Addresses = NDArray[np.int64]
_FEW_PAIRS = 32  # for more, comparing them two by two takes longer than sorting their chunks
_MAX_SORTED_CHUNKS = 1 << 22
_MAX_COMPARISONS = 1 << 12  # more than a few pairs can need


class ManyPlan(ArrayPlan):
    """The plan of a `copy_many`, for arrays at given addresses.

    `written` has the places of the destinations that each library must be told of, and `on_host`
    those of the arrays that a kernel reaches over the link.
    """

    def __init__(self, addresses: tuple[int, ...], layouts: tuple[ArrayLayout, ...]) -> None:
        """Both have each destination's, then its source's."""
        numbers: dict[tuple[ArrayLayout, ArrayLayout], int] = {}
        pairs = zip(layouts[::2], layouts[1::2], strict=True)
        kinds = np.array([numbers.setdefault(pair, len(numbers)) for pair in pairs])
        self._views = [checked_views((0, dst), (0, src)) for dst, src in numbers]
        transfers = [transfer_between(*views) for views in self._views]
        dst, src = np.array(addresses, np.int64).reshape(-1, 2).T
        copies = Copies(transfers, kinds, dst, src)
        self._moving = copies.only(copies.each([bool(one.chunks) for one in transfers]))

        distinct = [layout for pair in numbers for layout in pair]
        leader = next((layout for layout in distinct if layout[DEVICE] != HOST), distinct[0])
        super().__init__(leader, leader)
        self.written: dict[Callable[[Sequence[Any]], object], list[int]] = {}
        notes = [layout[LIBRARY].note_writes for layout, _ in numbers]
        for note_writes in filter(None, set(notes)):
            is_its = copies.each([note is note_writes for note in notes])
            self.written[note_writes] = (2 * np.flatnonzero(is_its)).tolist()
        is_on_host = copies.each([[view.device == HOST for view in two] for two in self._views])
        self.on_host: list[int] = np.flatnonzero(is_on_host).tolist()
        self.has_host_pair = bool(is_on_host.all(axis=1).any())

        places = set(map(gpu_of, distinct))
        gpus = {place for place in places if place}
        interfere = bool(gpus) and self._interfere()
        # The host does its share at once, so it must wait for the devices between such pairs.
        self.awaited_gpus: set[GpuDevice] = gpus if interfere and len(places) > 1 else set()
        is_padded = any(has_padding(dst.dtype) for dst, _ in self._views)
        self._can_share = len(gpus) == 1 and not (interfere or self.has_host_pair or is_padded)

    def can_share_a_launch(self) -> bool:
        """Whether `launches` can do the copies. What is pinned may change from call to call."""
        return self._can_share and not self.crosses_to_pageable()

    def crosses_to_pageable(self) -> bool:
        """Whether some pair is between a device and pageable memory."""
        return bool(self.gpu and self.on_host and not self.gpu.driver.knows_all(self._host_ends))

    @cached_property
    def _host_ends(self) -> bytes:
        """The first and the last address of each host array that is paired with a device's."""
        low, high = self._spans
        on_host = self._moving.each([[view.device == HOST for view in two] for two in self._views])
        wanted = on_host & ~on_host[:, ::-1]
        return np.concatenate([low[wanted], high[wanted] - 1]).tobytes()

    @cached_property
    def launches(self) -> list[Callable[[int], None]]:
        """Each takes a stream's handle."""
        copies, tuning, gpu = self._moving, current_tuning(), self.gpu
        assert gpu
        is_shared = copies.each([suits_many(one, tuning) for one in copies.layouts])
        launches: list[Callable[[int], None]] = []
        for group in launch_groups(copies.only(is_shared), tuning):
            plan = plan_many(group, tuning)
            launch = launch_of(plan, gpu)
            launches.append(partial(_with_table, launch, plan.table, gpu) if plan.table else launch)
        for kind, dst, src in copies.only(~is_shared).listed():
            one = copies.layouts[kind]
            placed = replace(one, dst_origin=one.dst_origin + dst, src_origin=one.src_origin + src)
            launches.append(launch_of(plan_kernel(placed, tuning), gpu))
        return launches

    @cached_property
    def _spans(self) -> tuple[Addresses, Addresses]:
        """The addresses [low, high) of the two sides of each copy that is not empty."""
        copies = self._moving
        reaches = copies.each([[bounds(view) for view in two] for two in self._views])
        addresses = np.column_stack([copies.dst, copies.src])
        return addresses + reaches[:, :, 0], addresses + reaches[:, :, 1]

    def _interfere(self) -> bool:
        """Whether any destination shares a byte with a source, or with another destination."""
        copies = self._moving
        if not _any_meet(*self._spans):
            return False
        chunks = copies.each([float(one.chunks) for one in copies.layouts]).sum()
        if len(copies.kinds) > _FEW_PAIRS and chunks <= _MAX_SORTED_CHUNKS:
            return _any_meet(*_chunk_spans(copies))
        return _any_overlap(
            [
                (view._replace(address=address), is_dst)
                for kind, *two in copies.listed()
                for view, address, is_dst in zip(self._views[kind], two, (True, False), strict=True)
            ]
        )


def _with_table(launch: Launch, table: bytes, gpu: GpuDevice, stream: int) -> None:
    with uploaded(table, gpu, stream) as address:
        launch.with_lists(address, 0, 0, 0, stream)


def _any_meet(low: Addresses, high: Addresses) -> bool:
    """Whether a span [low, high) in column 0, the destinations', meets any other."""
    dst_low, dst_high = np.sort(low[:, 0]), np.sort(high[:, 0])
    if (dst_low[1:] < dst_high[:-1]).any():
        return True
    started, ended = dst_low.searchsorted(high[:, 1]), dst_high.searchsorted(low[:, 1], "right")
    return bool((started > ended).any())


def _chunk_spans(copies: Copies) -> tuple[Addresses, Addresses]:
    """The addresses [low, high) of every chunk, in the destination and in the source."""
    lows, highs = [], []
    for kind in np.unique(copies.kinds):
        transfer = copies.layouts[kind]
        own = copies.only(copies.kinds == kind)
        low = np.column_stack([own.dst + transfer.dst_origin, own.src + transfer.src_origin])
        for length, *strides in transfer.axes:
            low = (low[:, None] + np.outer(np.arange(length), strides)).reshape(-1, 2)
        lows.append(low)
        highs.append(low + transfer.chunk_bytes)
    return np.concatenate(lows), np.concatenate(highs)


def _any_overlap(views: list[tuple[View, bool]]) -> bool:
    """Whether a view that is marked as a destination shares a byte with another.

    Yes where that would take too long to settle: it is always right to copy pairs in turn.
    """
    spans = sorted(((*bounds(view), view, is_dst) for view, is_dst in views), key=lambda s: s[0])
    comparisons = 0
    for number, (_, high, view, is_dst) in enumerate(spans):
        for other_low, _, other, other_is_dst in islice(spans, number + 1, None):
            if other_low >= high:
                break
            comparisons += 1
            if comparisons > _MAX_COMPARISONS or (
                (is_dst or other_is_dst) and overlap(view, other)
            ):
                return True
    return False


many_plan = lru_cache(64)(ManyPlan)
