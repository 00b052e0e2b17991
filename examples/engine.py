"""A small engine on NumPy or CuPy, in a right and a broken form.

dmabench check --path examples/engine.py:run
dmabench check --path examples/engine.py:broken --shrink
"""

import sys
from itertools import product
from typing import Any


def run(job: Any) -> None:
    transfer(job, trust_dst_pitch=False)


def broken(job: Any) -> None:
    """Reads at the destination's pitch where the source is padded, as no packed test shows."""
    transfer(job, trust_dst_pitch=True)


def transfer(job: Any, trust_dst_pitch: bool) -> None:
    """One 2-D operation along the longest axis, for each index of the others."""
    pattern, is_copy = job.pattern, job.pattern.op == "copy"
    if job.dst is None or (is_copy and type(job.src) is not type(job.dst)):
        job.skip("both buffers must be NumPy arrays, or both CuPy arrays")
    if job.dst_indices is not None or job.src_indices is not None:
        job.skip("this engine has no index lists")
    if 0 in pattern.shape:
        return
    xp = sys.modules[type(job.dst).__module__.partition(".")[0]]

    src_strides = pattern.src.strides if is_copy else pattern.dst.strides
    axes = sorted(zip(pattern.shape, pattern.dst.strides, src_strides, strict=True))
    rows, dst_pitch, src_pitch = axes.pop() if axes else (1, 0, 0)
    if trust_dst_pitch and src_pitch > dst_pitch > 0:
        src_pitch = dst_pitch

    def view(buffer: Any, offset: int, pitch: int) -> Any:
        return xp.lib.stride_tricks.as_strided(
            buffer[offset:], (rows, pattern.itemsize), (pitch, 1)
        )

    total_bytes = 0
    for index in product(*(range(length) for length, _, _ in axes)):
        dst_offset = pattern.dst.offset + sum(
            k * axis[1] for k, axis in zip(index, axes, strict=True)
        )
        if is_copy:
            src_offset = pattern.src.offset + sum(
                k * axis[2] for k, axis in zip(index, axes, strict=True)
            )
            source = view(job.src, src_offset, src_pitch)
        else:
            src_offset, source = None, xp.array(list(pattern.value), xp.uint8)
        total_bytes += rows * pattern.itemsize
        job.record(
            dst_offset=dst_offset,
            src_offset=src_offset,
            bytes=pattern.itemsize,
            rows=rows,
            dst_pitch=dst_pitch,
            src_pitch=src_pitch,
            total_bytes=total_bytes,
        )
        view(job.dst, dst_offset, dst_pitch)[...] = source
