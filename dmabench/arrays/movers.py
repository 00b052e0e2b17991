"""Turns views of arrays into a `Move`: a function that runs the fused copy or fill on them."""

from dmabench.arrays.views import HOST, View
from dmabench.backends.gpu import GpuDevice
from dmabench.fused.launcher import Move
from dmabench.fused.refining import prompt_launch, prompt_move
from dmabench.fused.route import do_nothing
from dmabench.fused.scratch import ALIGNMENT, scratch
from dmabench.fused.tuning import current_tuning
from dmabench.patterns.model import Side
from dmabench.plan.legs import Request, packed_like, payload_bytes_of
from dmabench.plan.transfer import Transfer, plan_transfer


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


def transfer_between(dst: View, src: View) -> Transfer:
    """The copy as one kernel would do it, with any host memory taken to be pinned."""
    return plan_transfer(
        dst.shape,
        dst.itemsize,
        (dst.address % ALIGNMENT, dst.strides),
        (src.address % ALIGNMENT, src.strides),
        dst_on_host=dst.device == HOST,
        src_on_host=src.device == HOST,
    )


def mover(
    dst: View, source: View | bytes, device: GpuDevice | None, host_memory: str = "pinned"
) -> Move:
    """The direct copy or fill. The arrays must not overlap."""
    if not device or host_memory == "pageable" or isinstance(source, bytes):
        return prompt_move(request_between(dst, source, host_memory), device, current_tuning())
    # The caller is waiting, and a copy that one kernel can do needs no request or legs.
    transfer = transfer_between(dst, source)
    if not transfer.chunks:
        return do_nothing
    offsets = dst.address % ALIGNMENT, source.address % ALIGNMENT
    return prompt_launch(transfer, offsets, device, current_tuning())


def detour_mover(
    dst: View, src: View, device: GpuDevice | None, host_memory: str = "pinned"
) -> Move:
    """A copy by way of a packed buffer beside `dst`, which holds a broadcast source only once."""
    request = request_between(dst, src, host_memory)
    once = tuple(
        length if stride else 1 for length, stride in zip(src.shape, src.strides, strict=True)
    )
    between = packed_like(Request(once, src.itemsize, request.dst), request.dst, request.dst.memory)
    packing = Request(once, src.itemsize, between, request.src)
    strides = tuple(
        packed if own else 0 for packed, own in zip(between.strides, src.strides, strict=True)
    )
    pack = prompt_move(packing, device, current_tuning())
    unpack = mover(dst, dst._replace(address=0, strides=strides), device)
    size_bytes = payload_bytes_of(packing)

    def move(dst: int, src: int, stream: int) -> None:
        with scratch(size_bytes, device, stream) as address:
            pack(address, src, stream)
            unpack(dst, address, stream)

    return move
