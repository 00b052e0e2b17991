"""Chooses the legs of a fused transfer from where its two sides lie.

| sides                               | legs                                                     |
| ----------------------------------- | -------------------------------------------------------- |
| all within a kernel's reach         | one kernel                                               |
| all on the host, and one pageable   | one pass on the host                                     |
| one pageable, and one on the device | each packs or unpacks its own; the driver copies between |

Between two legs, the entries of an indexed transfer lie in the order of their places. Each leg
reads both lists, so that it leaves out the same places as the other.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from dmabench.patterns.model import HOST_MEMORIES, Pattern, Side, is_indexed, packed_strides
from dmabench.plan.indexed import indexed_transfer_of, with_lists
from dmabench.plan.transfer import ListFormat, Lists, Transfer, transfer_of


class Request(NamedTuple):
    """A copy or a fill, as a Pattern has it, but free of a pattern's limits on rank and size.

    A side's offset only tells the planner how its address will be aligned. Its `indices` are
    never read: `lists` has all that a plan may know of them.
    """

    shape: tuple[int, ...]
    itemsize: int
    dst: Side
    src: Side | None = None
    value: bytes | None = None
    lists: Lists | None = None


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
            Leg(packing(request, on_host), on_host=True),
            Leg(unpacking(request, on_device), on_host=False),
        ]
    return [
        Leg(packing(request, on_device), on_host=False),
        Leg(unpacking(request, on_host), on_host=True),
    ]


def packing(request: Request, packed: Side) -> Request:
    """The first half of a copy by way of a packed buffer."""
    lists = request.lists and request.lists._replace(dst=_as_mask(request.lists.dst))
    return request._replace(dst=packed, lists=lists)


def unpacking(request: Request, packed: Side) -> Request:
    """The second half of a copy by way of a packed buffer."""
    lists = request.lists and request.lists._replace(src=_as_mask(request.lists.src))
    return request._replace(src=packed, lists=lists)


def _as_mask(form: ListFormat | None) -> ListFormat | None:
    return form and form._replace(only_masks=True)


def transfer_for(request: Request) -> Transfer:
    if request.lists:
        return with_lists(indexed_transfer_of(request), request.lists)
    return transfer_of(request)


def kernel_transfers(request: Request) -> list[Transfer]:
    """The part of a request that a GPU's kernel does, if any."""
    return [transfer_for(leg.request) for leg in legs_of(request, has_gpu=True) if not leg.on_host]


def packed_like(request: Request, side: Side, memory: str) -> Side:
    """A side with no gaps, whose axes lie in the same order as those of `side`."""
    order = sorted(range(len(request.shape)), key=lambda axis: -abs(side.strides[axis]))
    return Side(packed_strides(request.shape, request.itemsize, order), memory=memory)


def payload_bytes_of(request: Request) -> int:
    """The bytes that move if no place is left out."""
    return math.prod(request.shape) * request.itemsize


def request_of(pattern: Pattern) -> Request:
    dst, src = pattern.dst, pattern.src
    lists = Lists(_format_of(dst), _format_of(src)) if is_indexed(pattern) else None
    return Request(pattern.shape, pattern.itemsize, dst, src, pattern.value, lists)


def _format_of(side: Side | None) -> ListFormat | None:
    """The format of a side's index table. Its buffer ends with its highest index."""
    if side is None or side.indices is None:
        return None
    return ListFormat(limit=side.indices.in_use.stop)
