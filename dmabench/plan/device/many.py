"""Plans for kernels/fused/many.cu: several copies in one launch."""

import struct
from collections.abc import Iterator, Sequence

from dmabench.arithmetic import ceil_div
from dmabench.plan.device.elements import unit_axes, unit_bytes
from dmabench.plan.device.launch import IN_FLIGHT, THREADS, KernelPlan, reciprocal, walk_rows
from dmabench.plan.transfer import Transfer

MAX_COPIES = 32
POOLED_AXES = 126
MAX_COPY_BYTES = 64 << 20  # a larger copy hides a launch of its own, and gains from its own family
_COPY, _AXIS = struct.Struct("<qqIIHHI"), struct.Struct("<QQII")


def plan_many(transfers: Sequence[Transfer]) -> Iterator[KernelPlan]:
    """For copies that are not empty, with origins that all count from the same two addresses."""
    group: list[Transfer] = []
    pooled = 0
    for transfer in transfers:
        rank = len(unit_axes(transfer, unit_bytes(transfer)))
        if len(group) == MAX_COPIES or pooled + rank > POOLED_AXES:
            yield _plan_group(group)
            group, pooled = [], 0
        group.append(transfer)
        pooled += rank
    if group:
        yield _plan_group(group)


def _plan_group(transfers: Sequence[Transfer]) -> KernelPlan:
    copies: list[bytes] = []
    pool: list[bytes] = []
    blocks = 0
    for transfer in transfers:
        width = unit_bytes(transfer)
        axes, units = unit_axes(transfer, width), transfer.payload_bytes // width
        origins = transfer.dst_origin, transfer.src_origin
        copies.append(_COPY.pack(*origins, blocks, units, len(pool), len(axes), width))
        for axis, row in zip(axes, walk_rows(axes, 64), strict=True):
            pool.append(_AXIS.pack(*row[:2], *reciprocal(axis.length, 32)))
        blocks += ceil_div(units, THREADS * IN_FLIGHT)
    copies += [_COPY.pack(0, 0, blocks, 0, 0, 0, 0)] * (MAX_COPIES - len(copies))
    pool += [bytes(_AXIS.size)] * (POOLED_AXES - len(pool))
    defines = {"WIDE": 0, "THREADS": THREADS, "IN_FLIGHT": IN_FLIGHT}
    summary = f"{len(transfers)} copies"
    return KernelPlan(
        "many", summary, "many.cu", defines, blocks, THREADS, 0, 0, 0, b"".join(copies + pool)
    )
