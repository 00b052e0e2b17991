"""Plans for kernels/fused/many.cu: several copies in one launch."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dmabench.arithmetic import ceil_div
from dmabench.c_struct import I64, U16, U32, U64, CStruct
from dmabench.plan.device.elements import unit_axes, unit_bytes
from dmabench.plan.device.launch import KernelPlan
from dmabench.plan.device.walk import NARROW
from dmabench.plan.transfer import Axis, Transfer
from dmabench.plan.tuning import Tuning

MAX_COPIES = 32
POOLED_AXES = 126
_MAX_UNITS = (1 << 32) - 1


class Copy(CStruct):
    """One of a launch's copies: its blocks, and its part of `Plan.axes`."""

    _fields_ = (
        ("dst", I64),
        ("src", I64),
        ("first_block", U32),
        ("units", U32),
        ("first_axis", U16),
        ("rank", U16),
        ("width", U32),
    )


class PooledAxis(CStruct):
    """An axis of a `Walk`, with 64-bit offsets and a 32-bit length."""

    _fields_ = (("steps", U64 * 2), ("length", NARROW.Divisor))


class Plan(CStruct):
    """The `Plan` of many.cu."""

    _fields_ = (("copies", Copy * MAX_COPIES), ("axes", PooledAxis * POOLED_AXES))


class _Member(NamedTuple):
    transfer: Transfer
    width: int
    axes: list[Axis]


def plan_many(transfers: Sequence[Transfer], tuning: Tuning) -> Iterator[KernelPlan]:
    """As few launches as hold these copies.

    No copy may be empty, and all their origins must count from the same two addresses.
    """
    group: list[_Member] = []
    pooled = 0
    for transfer in transfers:
        width = unit_bytes(transfer)
        axes = unit_axes(transfer, width)
        if len(group) == MAX_COPIES or pooled + len(axes) > POOLED_AXES:
            yield _plan_group(group, tuning)
            group, pooled = [], 0
        group.append(_Member(transfer, width, axes))
        pooled += len(axes)
    if group:
        yield _plan_group(group, tuning)


def _plan_group(group: Sequence[_Member], tuning: Tuning) -> KernelPlan:
    plan, blocks, pooled = Plan(), 0, 0
    copies, threads = plan.copies, tuning.many_threads
    for k, (transfer, width, axes) in enumerate(group):
        units = transfer.payload_bytes // width
        if units > _MAX_UNITS:
            raise ValueError(f"a copy of {transfer.payload_bytes:,} bytes needs its own launch")
        copies[k] = Copy(
            dst=transfer.dst_origin,
            src=transfer.src_origin,
            first_block=blocks,
            units=units,
            first_axis=pooled,
            rank=len(axes),
            width=width,
        )
        NARROW.fill_axes(plan.axes, pooled, axes)
        pooled += len(axes)
        blocks += ceil_div(units, threads * tuning.in_flight)
    for unused in copies[len(group) :]:
        unused.first_block = blocks
    defines = {"WIDE": 0, "THREADS": threads, "IN_FLIGHT": tuning.in_flight}
    summary = f"{len(group)} copies"
    return KernelPlan("many", summary, "many.cu", defines, blocks, threads, 0, 0, 0, bytes(plan))
