"""Cached plans for `copy` and `fill` with indices. None depends on what an index holds."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmabench.arrays.indices import IndexArray, index_array
from dmabench.arrays.movers import request_between
from dmabench.arrays.plans import MAX_PLANS, ArrayPlan, fill_operands, is_pageable
from dmabench.arrays.rules import destination_view, indexed_views, overlap
from dmabench.arrays.views import HOST, ArrayLayout, View, view_of
from dmabench.backends.gpu import GpuDevice
from dmabench.fused.launcher import ListAddresses, Move
from dmabench.fused.route import IndexedMove, indexed_move
from dmabench.fused.scratch import ALIGNMENT, is_capturing, scratch, uploaded
from dmabench.fused.tuning import current_tuning
from dmabench.plan.legs import Request, packed_like, packing, payload_bytes_of, unpacking
from dmabench.plan.transfer import ListFormat, Lists

Entries = NDArray[np.int64] | None  # an index that has been read to the host, if it has


class Given(NamedTuple):
    """The destination's and the source's index in one call. An absent one is None, at address 0."""

    arrays: tuple[Any, Any]
    addresses: tuple[int, int]


class IndexedPlan(ArrayPlan):
    """What the plans of indexed copies and fills share: putting each index where it is needed."""

    def __init__(
        self, dst: ArrayLayout, src: ArrayLayout, indices: tuple[IndexArray | None, ...]
    ) -> None:
        super().__init__(dst, src)
        self.indices = indices
        # Whether a kernel finds every index on its device already.
        self._are_resident = bool(self.gpu) and all(
            index.view.device != HOST for index in indices if index
        )

    def _lists(self, on_host: bool) -> Lists:
        """The formats of the indices, if the host does a part of the work or if it does none."""

        def format_of(index: IndexArray) -> ListFormat:
            is_read = on_host or index.view.device == HOST
            return index.format_when_read() if is_read else index.format_in_place()

        return Lists(*(index and format_of(index) for index in self.indices))

    def _read(self, given: Given, on_host: bool, stream: Any) -> list[Entries]:
        """Reads the indices that are on the host, or that the host needs."""
        if self.gpu and self._has_pinned_index(given, self.gpu):
            _wait_for_pinned_index(self.gpu, stream)
        return [
            index.read(array, stream) if index and (on_host or index.view.device == HOST) else None
            for index, array in zip(self.indices, given.arrays, strict=True)
        ]

    def _has_pinned_index(self, given: Given, gpu: GpuDevice) -> bool:
        return any(
            gpu.memory_kind(address) != "pageable"
            for index, address in zip(self.indices, given.addresses, strict=True)
            if index and index.length and index.view.device == HOST
        )

    @contextmanager
    def _placed(self, given: Given, read: list[Entries], stream: int) -> Iterator[ListAddresses]:
        """Where the indices are, once those that were read have been uploaded for the kernel."""
        on_host, on_device = [0, 0], list(given.addresses)
        with ExitStack() as uploads:
            for side, entries in enumerate(read):
                if entries is not None and len(entries):
                    on_host[side] = entries.ctypes.data
                    if self.gpu:
                        upload = uploaded(entries.tobytes(), self.gpu, stream)
                        on_device[side] = uploads.enter_context(upload)
            yield ListAddresses((on_host[0], on_host[1]), (on_device[0], on_device[1]))

    def _planned(self, request: Request) -> IndexedMove:
        return indexed_move(request, self.gpu, current_tuning())


def _wait_for_pinned_index(gpu: GpuDevice, stream: int) -> None:
    """Work on the stream may still be writing the index, which the host is about to read."""
    if is_capturing(gpu, stream):
        raise ValueError(
            "a graph cannot read a pinned index at each replay; "
            "put it on the device, or give a list to fix it now"
        )
    with gpu.current():
        gpu.borrow_stream(stream).synchronize()


class IndexedCopyPlan(IndexedPlan):
    """The plan of a `copy` with one index or two, which `move` runs."""

    def __init__(
        self,
        dst: ArrayLayout,
        src: ArrayLayout,
        dst_lead: int,
        src_lead: int,
        dst_index: ArrayLayout | None,
        src_index: ArrayLayout | None,
    ) -> None:
        indices = (
            index_array("dst_index", dst_index, dst, src),
            index_array("src_index", src_index, src, dst),
        )
        sides = (ALIGNMENT + dst_lead, dst), (ALIGNMENT + src_lead, src)
        self._views = indexed_views(*sides, *(index and index.length for index in indices))
        super().__init__(dst, src, indices)
        self._dst, self._src = (view_of(*side) for side in sides)

    def request_for(self, host_memory: str) -> Request:
        """`host_memory` is the memory kind of an array on the host."""
        lists = self._lists(on_host=not self.gpu or host_memory == "pageable")
        return request_between(*self._views, host_memory)._replace(lists=lists)

    def move(self, dst: int, src: int, given: Given, handle: int, stream: Any) -> None:
        """`handle` is that of the work's stream, and `stream` is what the caller gave."""
        on_host = not self.gpu or (self.crosses and self._is_pageable(dst, src, handle))
        if self._are_resident and not on_host:
            self._direct(ListAddresses(on_device=given.addresses))(dst, src, handle)
            return
        read = self._read(given, on_host, handle if self.gpu else stream)
        if self.crosses:
            mover = self._pageable if on_host else self._direct
        else:
            mover = self._detour if self._may_clash(dst, src, read) else self._direct
        with self._placed(given, read, handle) as lists:
            mover(lists)(dst, src, handle)

    def _is_pageable(self, dst: int, src: int, stream: int) -> bool:
        view, address = (self._dst, dst) if self._dst.device == HOST else (self._src, src)
        assert self.gpu
        return is_pageable(view._replace(address=address), self.gpu, stream)

    def _may_clash(self, dst: int, src: int, read: list[Entries]) -> bool:
        """Whether a byte may be both read and written, as far as the host can tell."""
        if any(index and one is None for index, one in zip(self.indices, read, strict=True)):
            return False
        written, loaded = self._dst._replace(address=dst), self._src._replace(address=src)
        to, from_ = read
        if to is None or from_ is None or written[:3] != loaded[:3]:
            return overlap(written, loaded)
        return bool(np.isin(to[to >= 0], from_).any())  # a move within one pool

    @cached_property
    def _direct(self) -> IndexedMove:
        return self._planned(self.request_for("pinned"))

    @cached_property
    def _pageable(self) -> IndexedMove:
        return self._planned(self.request_for("pageable"))

    @cached_property
    def _detour(self) -> IndexedMove:
        """By way of a packed buffer, so that all is read before anything is written."""
        request, gpu = self.request_for("pinned"), self.gpu
        between = packed_like(request, request.dst, request.dst.memory)
        pack, unpack = (self._planned(half(request, between)) for half in (packing, unpacking))

        def with_lists(lists: ListAddresses) -> Move:
            def move(dst: int, src: int, stream: int) -> None:
                with scratch(payload_bytes_of(request), gpu, stream) as address:
                    pack(lists)(address, src, stream)
                    unpack(lists)(dst, address, stream)

            return move

        return with_lists if payload_bytes_of(request) else self._direct


class IndexedFillPlan(IndexedPlan):
    """The plan of a `fill` with an index, and with a value of some shape. `move` runs it."""

    def __init__(
        self, dst: ArrayLayout, dst_lead: int, value_shape: tuple[int, ...], layout: ArrayLayout
    ) -> None:
        index = index_array("index", layout, dst, dst)
        assert index
        whole = destination_view(dst_lead, dst)
        super().__init__(dst, dst, (index, None))
        view = whole._replace(shape=(index.length, *whole.shape[1:]))
        self._dst, self._value = fill_operands(view, value_shape, is_indexed=True)

    def request_for(self, value: bytes) -> Request:
        source: View | bytes = self._value or value
        return request_between(self._dst, source)._replace(lists=self._lists(not self.gpu))

    def mover_for(self, value: bytes) -> IndexedMove:
        return self._planned(self.request_for(value))

    def move(self, dst: int, value: bytes, given: Given, handle: int, stream: Any) -> None:
        # An array of values is a source, and no part of the plan.
        mover = _mover_for(self, b"" if self._value else value)
        if self._are_resident and not self._value:
            mover(ListAddresses(on_device=given.addresses))(dst, 0, handle)
            return
        read = self._read(given, not self.gpu, handle if self.gpu else stream)
        with self._placed(given, read, handle) as lists, ExitStack() as upload:
            src = 0
            if self._value and value:
                src = upload.enter_context(uploaded(value, self.gpu, handle))
            mover(lists)(dst, src, handle)


indexed_copy_plan = lru_cache(MAX_PLANS)(IndexedCopyPlan)
indexed_fill_plan = lru_cache(MAX_PLANS)(IndexedFillPlan)
_mover_for = lru_cache(MAX_PLANS)(IndexedFillPlan.mover_for)
