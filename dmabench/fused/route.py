"""Chooses the legs of a fused transfer from where its two sides lie.

| sides                               | legs                                                     |
| ----------------------------------- | -------------------------------------------------------- |
| all within a kernel's reach         | one kernel                                               |
| all on the host, and one pageable   | one pass on the host                                     |
| one pageable, and one on the device | each packs or unpacks its own; the driver copies between |
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from dmabench.backends.gpu import GpuDevice
from dmabench.fused.launcher import Launcher, Move, launcher_for
from dmabench.fused.scratch import scratch
from dmabench.patterns.model import HOST_MEMORIES, Side, packed_strides
from dmabench.plan.transfer import Transfer, transfer_of
from dmabench.plan.tuning import Tuning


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

    def launcher(self, tuning: Tuning, transfer: Transfer | None = None) -> Launcher:
        """`transfer` takes the place of the request's own, to plant a fault."""
        dst, src = self.request.dst, self.request.src
        transfer = transfer or transfer_of(self.request)
        return launcher_for(transfer, self.device, tuning, dst.offset, src.offset if src else 0)


def legs_of(request: Request, device: GpuDevice | None) -> list[Leg]:
    """Splits a request into one or two legs; an empty one has none.

    With no device, all memory is the host's.
    """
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


def fused_move(request: Request, device: GpuDevice | None, tuning: Tuning) -> Move:
    """A function that does the whole request, in the timed build."""
    return joined({leg: leg.launcher(tuning).timed() for leg in legs_of(request, device)})


def joined(moves: Mapping[Leg, Move]) -> Move:
    """One function that runs a request's legs in turn, with the driver's copy between two."""
    legs = list(moves)
    if len(legs) < 2:
        return moves[legs[0]] if legs else do_nothing
    (pack, unpack), size_bytes = moves.values(), payload_bytes_of(legs[0].request)
    is_upload, device = legs[0].device is None, legs[0].device or legs[1].device
    assert device
    copy = device.driver.copy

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
