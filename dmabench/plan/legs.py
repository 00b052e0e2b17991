"""Chooses the legs of a fused transfer from where its two sides lie.

| sides                               | legs                                                     |
| ----------------------------------- | -------------------------------------------------------- |
| all within a kernel's reach         | one kernel                                               |
| all on the host, and one pageable   | one pass on the host                                     |
| one pageable, and one on the device | each packs or unpacks its own; the driver copies between |
"""

import math
from dataclasses import replace
from typing import NamedTuple

from dmabench.patterns.model import HOST_MEMORIES, Pattern, Side, packed_strides
from dmabench.plan.transfer import Transfer, transfer_of


class Request(NamedTuple):
    """A copy or a fill, as a Pattern has it, but free of a pattern's limits on rank and size.

    A side's offset only tells the planner how its address will be aligned.
    """

    shape: tuple[int, ...]
    itemsize: int
    dst: Side
    src: Side | None = None
    value: bytes | None = None


class Leg(NamedTuple):
    """The part of a request that one kernel does, or one pass on the host."""

    request: Request
    on_host: bool


def legs_of(request: Request, has_gpu: bool) -> list[Leg]:
    """Splits a request into one or two legs; an empty one has none.

    With no GPU, all memory is the host's.
    """
    dst, src = request.dst, request.src
    memories = {side.memory for side in (dst, src) if side}
    if not payload_bytes_of(request):
        return []
    if has_gpu and "pageable" not in memories:
        return [Leg(request, on_host=False)]
    if not has_gpu or memories <= set(HOST_MEMORIES):
        return [Leg(request, on_host=True)]
    assert src
    is_upload = src.memory == "pageable"
    # Packed in the order of the host's side, so that any transposing is left to the device.
    on_host = packed_like(request, src if is_upload else dst, "pageable")
    on_device = replace(on_host, memory="device")
    if is_upload:
        return [
            Leg(request._replace(dst=on_host), on_host=True),
            Leg(request._replace(src=on_device), on_host=False),
        ]
    return [
        Leg(request._replace(dst=on_device), on_host=False),
        Leg(request._replace(src=on_host), on_host=True),
    ]


def kernel_transfers(request: Request) -> list[Transfer]:
    """The part of a request that a GPU's kernel does, if any."""
    return [transfer_of(leg.request) for leg in legs_of(request, has_gpu=True) if not leg.on_host]


def packed_like(request: Request, side: Side, memory: str) -> Side:
    """A side with no gaps, whose axes lie in the same order as those of `side`."""
    order = sorted(range(len(request.shape)), key=lambda axis: -abs(side.strides[axis]))
    return Side(packed_strides(request.shape, request.itemsize, order), memory=memory)


def payload_bytes_of(request: Request) -> int:
    return math.prod(request.shape) * request.itemsize


def request_of(pattern: Pattern) -> Request:
    return Request(pattern.shape, pattern.itemsize, pattern.dst, pattern.src, pattern.value)
