"""Turns views of arrays into a `Move`: a function that runs the fused copy or fill on them."""

from dataclasses import replace

from dmabench.arrays.gpus import gpu_or_host
from dmabench.arrays.views import HOST, View
from dmabench.fused.launcher import Move
from dmabench.fused.route import fused_move
from dmabench.fused.scratch import ALIGNMENT, scratch
from dmabench.patterns.model import Side
from dmabench.plan.legs import Request, packed_like, payload_bytes_of
from dmabench.plan.tuning import H200


def request_between(dst: View, source: View | bytes, host_memory: str = "pinned") -> Request:
    """Describes a copy from a view, or a fill with a value.

    `host_memory` is the memory kind to assume for a view on the host.
    """

    def side(view: View) -> Side:
        memory = host_memory if view.device == HOST else "device"
        return Side(view.strides, view.address % ALIGNMENT, memory)

    if isinstance(source, bytes):
        return Request(dst.shape, len(source), side(dst), value=source)
    return Request(dst.shape, dst.itemsize, side(dst), side(source))


def mover(dst: View, source: View | bytes, device: int, host_memory: str = "pinned") -> Move:
    """The direct copy or fill. The arrays must not overlap."""
    return fused_move(request_between(dst, source, host_memory), gpu_or_host(device), H200)


def detour_mover(dst: View, src: View, device: int) -> Move:
    """A copy by way of a packed temporary buffer, for arrays that overlap."""
    request, place = request_between(dst, src), gpu_or_host(device)
    between = packed_like(request, request.dst, request.dst.memory)
    pack = fused_move(replace(request, dst=between), place, H200)
    unpack = fused_move(replace(request, src=between), place, H200)
    size_bytes = payload_bytes_of(request)

    def move(dst: int, src: int, stream: int) -> None:
        with scratch(size_bytes, place, stream) as address:
            pack(address, src, stream)
            unpack(dst, address, stream)

    return move
