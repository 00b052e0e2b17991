"""Plans for kernels/fused/interleave.cu, which converts between packed pixels and planes."""

import math
from functools import cache

from dmabench.arithmetic import ceil_div
from dmabench.c_struct import CStruct
from dmabench.plan.device.launch import KernelPlan, indices_for
from dmabench.plan.device.walk import WIDE, Indices, walk_type
from dmabench.plan.transfer import Axis, Transfer
from dmabench.plan.tuning import Tuning


@cache
def plan_type(indices: Indices) -> type[CStruct]:
    """The `Plan` of interleave.cu, which converts between packed pixels and planes."""

    class Plan(CStruct):
        _fields_ = (
            ("groups", indices.Index),
            ("plane_stride", indices.Index),
            ("walk", walk_type(indices, 2)),
        )

    return Plan


def plan_interleave(transfer: Transfer, tuning: Tuning) -> KernelPlan | None:
    """None unless the transfer packs or unpacks a few channels, in whole aligned vectors."""
    element = transfer.chunk_bytes
    if transfer.value or element not in (1, 2, 4, 8) or len(transfer.axes) < 2:
        return None
    axes = transfer.axes[::-1]
    for channels in axes:
        count = channels.length
        split = channels.src_stride == element
        if count > tuning.max_channels or not (split or channels.dst_stride == element):
            continue
        wanted = (element, count * element) if split else (count * element, element)
        pixels = next((axis for axis in axes if axis[1:] == wanted), None)
        if pixels is None:
            continue
        others = [axis for axis in axes if axis is not channels and axis is not pixels]
        plane_stride = channels.dst_stride if split else channels.src_stride
        starts = (transfer.dst_origin, transfer.src_origin, *(s for a in others for s in a[1:]))
        if math.gcd(16, pixels.length * element, plane_stride, *starts) < 16:
            continue

        per_vector = 16 // element
        vectors = Axis(pixels.length // per_vector, *(stride * per_vector for stride in wanted))
        groups = transfer.payload_bytes // (16 * count)
        indices, threads = indices_for(transfer, groups), tuning.interleave_threads
        plan = plan_type(indices)(groups=groups, plane_stride=plane_stride)
        indices.fill_walk(plan.walk, [vectors, *others])
        return KernelPlan(
            "interleave",
            f"{count} channels of {element}-byte elements, {'to' if split else 'from'} planes",
            "interleave.cu",
            {
                "ELEMENT": element,
                "CHANNELS": count,
                "SPLIT": int(split),
                "WIDE": int(indices is WIDE),
                "THREADS": threads,
            },
            ceil_div(groups, threads),
            threads,
            0 if split else threads * count * 16,
            transfer.dst_origin,
            transfer.src_origin,
            bytes(plan),
        )
    return None
