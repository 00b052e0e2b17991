"""Chooses the legs of a fused transfer from where its two sides lie.

| sides                               | legs                                                     |
| ----------------------------------- | -------------------------------------------------------- |
| all within a kernel's reach         | one kernel                                               |
| all on the host, and one pageable   | one pass on the host                                     |
| one pageable, and one on the device | each packs or unpacks its own; the driver copies between |
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from dmabench.backends.gpu import GpuDevice
from dmabench.fused.launcher import Move, launcher_for
from dmabench.fused.scratch import scratch
from dmabench.patterns.model import HOST_MEMORIES, Side, packed_strides
from dmabench.plan.transfer import transfer_of


@dataclass(frozen=True)
class Request:
    """A copy or a fill, as a Pattern has it, but free of a pattern's limits on rank and size.

    A side's offset only tells the planner how its address will be aligned.
    """

    shape: tuple[int, ...]
    itemsize: int
    dst: Side
    src: Side | None = None
    value: bytes | None = None


@dataclass(frozen=True)
class Leg:
    """The part of a request that one kernel does; or, with no device, one pass on the host."""

    request: Request
    device: GpuDevice | None


def legs_of(request: Request, device: GpuDevice | None) -> list[Leg]:
    """With no device, all memory is the host's. An empty request has no legs."""
    dst, src = request.dst, request.src
    memories = {side.memory for side in (dst, src) if side}
    if 0 in request.shape:
        return []
    if device and "pageable" not in memories:
        return [Leg(request, device)]
    if not device or memories <= set(HOST_MEMORIES):
        return [Leg(request, None)]
    assert src
    is_upload = src.memory == "pageable"
    # Packed in the order of the host's side, so that any transposing is left to the device.
    on_host = packed_like(request, src if is_upload else dst, "pageable")
    on_device = replace(on_host, memory="device")
    if is_upload:
        return [
            Leg(replace(request, dst=on_host), None),
            Leg(replace(request, src=on_device), device),
        ]
    return [Leg(replace(request, dst=on_device), device), Leg(replace(request, src=on_host), None)]


def packed_like(request: Request, side: Side, memory: str) -> Side:
    """A side with no gaps, whose axes lie in the same order as those of `side`."""
    order = sorted(range(len(request.shape)), key=lambda axis: -abs(side.strides[axis]))
    return Side(packed_strides(request.shape, request.itemsize, order), memory=memory)


def payload_bytes_of(request: Request) -> int:
    return math.prod(request.shape) * request.itemsize


def timed_move(leg: Leg) -> Move:
    request = leg.request
    src_offset = request.src.offset if request.src else 0
    return launcher_for(transfer_of(request), leg.device, request.dst.offset, src_offset).timed()


def fused_move(
    request: Request, device: GpuDevice | None, move_of: Callable[[Leg], Move] = timed_move
) -> Move:
    """What does the request. `move_of` makes each leg, in the order in which they run."""
    legs = legs_of(request, device)
    moves = [move_of(leg) for leg in legs]
    if len(legs) < 2:
        return moves[0] if moves else do_nothing
    assert device
    (pack, unpack), size_bytes, copy = moves, payload_bytes_of(request), device.driver.copy
    is_upload = legs[0].device is None

    def move(dst: int, src: int, stream: int) -> None:
        with (
            scratch(size_bytes, None, 0) as on_host,
            scratch(size_bytes, device, stream) as on_device,
        ):
            if is_upload:
                pack(on_host, src, stream)
                copy(on_device, on_host, size_bytes, stream)
                unpack(dst, on_device, stream)
            else:
                pack(on_device, src, stream)
                copy(on_host, on_device, size_bytes, stream)
                device.borrow_stream(stream).synchronize()
                unpack(dst, on_host, stream)

    return move


def do_nothing(dst: int, src: int, stream: int) -> None:
    """The move of an empty request."""
