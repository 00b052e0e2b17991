"""The patterns of `bench --sweep`: one layout and payload, in chunks of other sizes."""

import math
from collections.abc import Sequence
from dataclasses import replace

from dmabench.arithmetic import round_up
from dmabench.errors import InputError
from dmabench.patterns.building import copy_of
from dmabench.patterns.model import Pattern, Side, payload_bytes, placed, reach
from dmabench.plan.transfer import Transfer, transfer_of

DEFAULT_SWEEP = copy_of("(the default sweep)", [64 << 20], 1)
_SMALLEST_CHUNK_BYTES, _STEP = 4, 4
_NAME_LENGTH = 170  # of the pattern's own, which leaves room for the size
_VECTOR_BYTES, _BUFFER_ALIGNMENT_BYTES = 16, 256


def sweep_name(pattern: Pattern) -> str:
    """What the names of a pattern's sweep begin with."""
    return "" if pattern == DEFAULT_SWEEP else f"{pattern.name[:_NAME_LENGTH]}/"


def coarse_sweep(pattern: Pattern) -> list[Pattern]:
    """The pattern in chunks of whole elements that grow fourfold, up to its payload."""
    patterns, chunk_bytes = [], pattern.itemsize
    while chunk_bytes <= payload_bytes(pattern):
        if chunk_bytes >= _SMALLEST_CHUNK_BYTES:
            patterns.append(in_chunks_of(pattern, chunk_bytes))
        chunk_bytes *= _STEP
    if len(patterns) < 2:
        raise InputError(f"--sweep: {pattern.name} moves too few bytes for two sizes of chunk")
    return patterns


def in_chunks_of(pattern: Pattern, chunk_bytes: int) -> Pattern:
    """About the same payload, kinds of memory, order of axes and share of gaps, in other chunks.

    Where that leaves nothing to keep the chunks apart, each gets a gap as long as itself.
    """
    transfer = transfer_of(pattern)
    count = max(round(transfer.payload_bytes / chunk_bytes), 1)
    if transfer.axes:
        lengths = _scaled([axis.length for axis in transfer.axes], count)
        dst_strides, src_strides = _strides_like(transfer, lengths, chunk_bytes)
        alike = _laid_out(pattern, lengths, chunk_bytes, dst_strides, src_strides)
        if transfer_of(alike).chunk_bytes == chunk_bytes:
            return alike
    with_gaps = [2 * chunk_bytes]
    dst_strides = [chunk_bytes] if pattern.src else with_gaps
    return _laid_out(pattern, [count], chunk_bytes, dst_strides, with_gaps)


def _scaled(lengths: Sequence[int], count: int) -> list[int]:
    """Lengths in about the same proportions, whose product is near `count`."""
    scaled, left = list(lengths), float(count)
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    while waiting:
        factor = (left / math.prod(lengths[k] for k in waiting)) ** (1 / len(waiting))
        axis = waiting.pop(0)
        scaled[axis] = max(round(lengths[axis] * factor), 1)
        left /= scaled[axis]
    return scaled


def _strides_like(
    transfer: Transfer, lengths: Sequence[int], chunk_bytes: int
) -> tuple[list[int], list[int]]:
    """On each side, every stride keeps its ratio to the extent of the axis inside it."""

    def side_like(old: Sequence[int], least_ratio: int) -> list[int]:
        new, old_extent, new_extent = [0] * len(old), transfer.chunk_bytes, chunk_bytes
        alignment = math.gcd(_VECTOR_BYTES, chunk_bytes, *old)
        for k in sorted((k for k in range(len(old)) if old[k]), key=lambda k: abs(old[k])):
            ratio = max(abs(old[k]) / old_extent, least_ratio)
            stride = round_up(math.ceil(ratio * new_extent), alignment)
            new[k] = stride if old[k] > 0 else -stride
            old_extent, new_extent = abs(old[k]) * transfer.axes[k].length, stride * lengths[k]
        return new

    # A source's elements may overlap, and a destination's may not.
    dst_strides = side_like([axis.dst_stride for axis in transfer.axes], least_ratio=1)
    return dst_strides, side_like([axis.src_stride for axis in transfer.axes], least_ratio=0)


def _laid_out(
    pattern: Pattern,
    lengths: Sequence[int],
    chunk_bytes: int,
    dst_strides: Sequence[int],
    src_strides: Sequence[int],
) -> Pattern:
    itemsize = pattern.itemsize
    shape = (*lengths, chunk_bytes // itemsize)

    def side_like(old: Side, strides: Sequence[int]) -> Side:
        lowest = old.offset + reach(pattern.shape, old.strides, itemsize)[0]
        return placed(shape, (*strides, itemsize), lowest % _BUFFER_ALIGNMENT_BYTES, old.memory)

    return replace(
        pattern,
        name=f"{sweep_name(pattern)}chunk-{chunk_bytes}",
        shape=shape,
        dst=side_like(pattern.dst, dst_strides),
        src=pattern.src and side_like(pattern.src, src_strides),
    )
