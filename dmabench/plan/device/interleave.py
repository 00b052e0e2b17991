"""Plans for kernels/fused/interleave.cu."""

import math

from dmabench.arithmetic import ceil_div
from dmabench.plan.device.launch import Fields, KernelPlan, needs_wide_indices
from dmabench.plan.transfer import Axis, Transfer

_MAX_CHANNELS = 8
_THREADS = 64


def plan_interleave(transfer: Transfer) -> KernelPlan | None:
    """None unless the transfer packs or unpacks a few channels, in whole aligned vectors."""
    element = transfer.chunk_bytes
    if transfer.value or element not in (1, 2, 4, 8) or len(transfer.axes) < 2:
        return None
    axes = transfer.axes[::-1]
    for channels in axes:
        count = channels.length
        split = channels.src_stride == element
        if count > _MAX_CHANNELS or not (split or channels.dst_stride == element):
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
        fields = Fields(needs_wide_indices(transfer, groups))
        fields.add(groups, plane_stride)
        fields.add_walk([vectors, *others], 2)
        return KernelPlan(
            "interleave",
            f"{count} channels of {element}-byte elements, {'to' if split else 'from'} planes",
            "interleave.cu",
            {
                "ELEMENT": element,
                "CHANNELS": count,
                "SPLIT": int(split),
                "WIDE": int(fields.wide),
                "THREADS": _THREADS,
            },
            ceil_div(groups, _THREADS),
            _THREADS,
            0 if split else _THREADS * count * 16,
            transfer.dst_origin,
            transfer.src_origin,
            fields.packed(),
        )
    return None
