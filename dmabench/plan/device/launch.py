"""A planned kernel launch, and the decisions that several kernel families share."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from dmabench.c_struct import U64, CStruct, Pointer
from dmabench.plan.device.walk import NARROW, WIDE, Indices
from dmabench.plan.indexed import split_listed_axis
from dmabench.plan.transfer import Axis, Transfer
from dmabench.plan.tuning import Tuning

# The kernel source fixes these two.
MAX_SHARED_BYTES = 48 << 10
SECTOR_BYTES = 32
_NARROW_LIMIT = (1 << 31) - (1 << 20)  # with room for the idle threads of the last block


class Build(IntEnum):
    """The values of the BUILD define: BUILD_TIMED and so on, in kernels/fused/memory.cuh."""

    TIMED = 0
    AUDIT = 1  # records every store
    FAULTY = 2  # an audit build with a planted fault


class ArgumentsHead(CStruct):
    """The `Arguments` of kernels/fused/entry.cuh, up to the family's `Plan` that ends them."""

    _fields_ = (("dst", Pointer), ("src", Pointer), ("audit", Pointer), ("blocks", U64))


class KernelPlan(NamedTuple):
    """One kernel launch: what to compile, its grid, and all its arguments but the buffers."""

    family: str
    summary: str  # for `explain`
    source: str  # a file in kernels/fused
    defines: Mapping[str, int]  # all that is compiled in, except BUILD
    blocks: int
    threads: int
    shared_bytes: int
    dst_origin: int
    src_origin: int
    fields: bytes  # the kernel's `Plan`, packed
    table: bytes = b""  # to be placed on the device: a fill's source, or what many.cu is to copy
    max_grid_blocks: int | None = None  # for a kernel that loops over its `blocks`
    is_provisional: bool = False  # a search among tiles was left out, and may find a faster plan

    @property
    def grid_blocks(self) -> int:
        return min(self.blocks, self.max_grid_blocks or self.blocks)

    def arguments(self, audit_address: int = 0) -> bytes:
        """The packed `Arguments`. `dst` and `src` are offsets, until a launch adds the buffers."""
        head = ArgumentsHead(
            dst=self.dst_origin, src=self.src_origin, audit=audit_address, blocks=self.blocks
        )
        return bytes(head) + self.fields + bytes(-len(self.fields) % 8)


def indices_for(transfer: Transfer, items: int) -> Indices:
    """32-bit indices, unless an offset, the count of `items` or the rank is too large for them."""
    largest = max(items, transfer.dst_span_bytes, transfer.src_span_bytes)
    return WIDE if largest > _NARROW_LIMIT or len(transfer.axes) >= NARROW.max_axes else NARROW


def fill_walk(
    plan: CStruct, walk: CStruct, indices: Indices, transfer: Transfer, axes: Sequence[Axis]
) -> None:
    """Sets a plan's walk over `axes`, and its index lists if it has any.

    `axes` are the transfer's, innermost first, and may begin with one more.
    """
    if not transfer.lists:
        indices.fill_walk(walk, axes)
        return
    listed, plan.lists = split_listed_axis(transfer)
    with_places = [(*axis, 0) for axis in axes]
    with_places[-1 - transfer.listed_axis] = (*listed, 1)
    indices.fill_walk(walk, with_places)


def wants_prefetch(transfer: Transfer, tuning: Tuning) -> bool:
    """Whether stores cover only part of some sectors, in a destination too large to stay in L2."""
    lines_bytes = transfer.payload_bytes + transfer.chunks * tuning.line_bytes
    if transfer.lists and transfer.lists.dst:  # its entries may lie anywhere
        has_gaps = transfer.chunk_bytes > SECTOR_BYTES  # shorter ones gain nothing
    else:
        has_gaps = bool(transfer.axes) and transfer.axes[-1].dst_stride > transfer.chunk_bytes
        lines_bytes = min(lines_bytes, transfer.dst_span_bytes)
    if not has_gaps or transfer.dst_on_host or lines_bytes <= tuning.l2_resident_bytes:
        return False
    return transfer.dst_alignment(SECTOR_BYTES) < SECTOR_BYTES
