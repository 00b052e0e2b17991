"""Turns views into something to call: the fused path, on the host or on a device."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from dmabench import _native
from dmabench.arrays.views import HOST, View
from dmabench.errors import Skip
from dmabench.patterns.model import packed_strides
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.host import HostPlan, plan_host
from dmabench.plan.transfer import Transfer, plan_transfer

if TYPE_CHECKING:
    from dmabench.backends.cuda import CudaBackend

ALIGNMENT = 256

# Takes the two addresses and a stream. Any addresses will do that are the views' own, modulo 256.
Mover = Callable[[int, int, int], None]


@cache
def gpu(device: int) -> "CudaBackend":
    from dmabench.backends.cuda import CudaBackend

    return CudaBackend(device)


def transfer_between(
    dst: View, source: View | bytes, dst_base: int = 0, src_base: int = 0
) -> Transfer:
    """With origins that count from these bases."""
    if isinstance(source, bytes):
        return plan_transfer(dst.shape, len(source), (dst.address - dst_base, dst.strides), source)
    return plan_transfer(
        dst.shape,
        dst.itemsize,
        (dst.address - dst_base, dst.strides),
        (source.address - src_base, source.strides),
        dst_on_host=dst.device == HOST,
        src_on_host=source.device == HOST,
    )


def do_nothing(dst: int, src: int, stream: int) -> None:
    pass


def direct_mover(dst: View, source: View | bytes, device: int) -> Mover:
    """For memory that `device` can reach, with no overlap."""
    dst_lead = dst.address % ALIGNMENT
    src_lead = 0 if isinstance(source, bytes) else source.address % ALIGNMENT
    src_base = 0 if isinstance(source, bytes) else source.address - src_lead
    transfer = transfer_between(dst, source, dst.address - dst_lead, src_base)
    if not transfer.chunks:
        return do_nothing
    plan = plan_host(transfer) if device == HOST else plan_kernel(transfer)
    plan = replace(
        plan, dst_origin=plan.dst_origin - dst_lead, src_origin=plan.src_origin - src_lead
    )
    if isinstance(plan, HostPlan):
        return _native.HostPlan(plan).run  # its third argument, 0 here, is for an audit
    launch = gpu(device).launch_plan(plan).on_buffers
    if not plan.table:
        return launch

    def launch_with_table(dst: int, _: int, stream: int) -> None:
        with uploaded(plan.table, device, stream) as table:
            launch(dst, table, stream)

    return launch_with_table


def packed_like(view: View, address: int, device: int) -> View:
    """With the axes in the same order, so that packing is no transpose."""
    order = sorted(range(len(view.shape)), key=lambda axis: -abs(view.strides[axis]))
    strides = packed_strides(view.shape, view.itemsize, order)
    return view._replace(address=address, strides=strides, device=device)


@contextmanager
def scratch(size_bytes: int, device: int, stream: int) -> Iterator[int]:
    """Aligned memory that lasts for the work that is ordered on the stream meanwhile."""
    if device == HOST:
        held = np.empty(size_bytes + ALIGNMENT, np.uint8)
        yield held.ctypes.data + -held.ctypes.data % ALIGNMENT
        return
    backend = gpu(device)
    try:
        with backend.current(), backend.allocate_in_order(size_bytes, stream) as allocation:
            yield allocation.address
    except Skip as skip:
        raise RuntimeError(f"this call needs scratch memory: {skip}") from None


@contextmanager
def uploaded(content: bytes, device: int, stream: int) -> Iterator[int]:
    with scratch(len(content), device, stream) as address:
        driver = _native.Driver.host() if device == HOST else gpu(device).driver
        # A driver has taken its copy of pageable memory by the time the call returns.
        driver.copy(address, np.frombuffer(content, np.uint8).ctypes.data, len(content), stream)
        yield address


def detour_mover(dst: View, src: View, device: int) -> Mover:
    """Through a packed copy, for arrays that overlap."""
    between = packed_like(dst, 0, device)
    pack, unpack = direct_mover(between, src, device), direct_mover(dst, between, device)
    size_bytes = math.prod(dst.shape) * dst.itemsize

    def move(dst: int, src: int, stream: int) -> None:
        with scratch(size_bytes, device, stream) as address:
            pack(address, src, stream)
            unpack(dst, address, stream)

    return move


def pageable_mover(dst: View, src: View, device: int) -> Mover:
    """Each side packs or unpacks its own memory, and the driver carries the packed bytes across."""
    backend, uploads = gpu(device), src.device == HOST
    on_host = packed_like(src if uploads else dst, 0, HOST)
    on_device = on_host._replace(device=device)
    pack = direct_mover(on_host if uploads else on_device, src, src.device)
    unpack = direct_mover(dst, on_device if uploads else on_host, dst.device)
    size_bytes = math.prod(dst.shape) * dst.itemsize

    def move(dst: int, src: int, stream: int) -> None:
        with scratch(size_bytes, HOST, 0) as here, scratch(size_bytes, device, stream) as there:
            if uploads:
                pack(here, src, 0)
                backend.driver.copy(there, here, size_bytes, stream)
                unpack(dst, there, stream)
            else:
                pack(there, src, stream)
                backend.driver.copy(here, there, size_bytes, stream)
                backend.synchronize(stream)
                unpack(dst, here, 0)

    return move
