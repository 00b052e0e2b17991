"""The patterns of `bench --sweep`: one layout and payload, in chunks of other sizes."""

import math
from collections.abc import Sequence
from dataclasses import replace

from dmabench.arithmetic import ceil_div, round_up
from dmabench.errors import InputError
from dmabench.patterns.building import copy_of, shifted
from dmabench.patterns.indices import Indices
from dmabench.patterns.model import (
    Pattern,
    Side,
    buffer_bytes,
    is_in_place,
    is_indexed,
    moving_shape,
    payload_bytes,
    placed,
    reached_offsets,
)
from dmabench.plan.indexed import indexed_transfer_of
from dmabench.plan.transfer import Axis, transfer_of

DEFAULT_SWEEP = copy_of("(the default sweep)", [64 << 20], 1)
_SMALLEST_CHUNK_BYTES, _STEP = 4, 4
_MOST_ENTRIES = 1 << 20  # of an index list, since all the sizes' lists are in memory at once
_NAME_LENGTH = 170  # of the pattern's own, which leaves room for the size
_VECTOR_BYTES, _BUFFER_ALIGNMENT_BYTES = 16, 256


def sweep_name(pattern: Pattern) -> str:
    """What the names of a pattern's sweep begin with."""
    return "" if pattern == DEFAULT_SWEEP else f"{pattern.name[:_NAME_LENGTH]}/"


def coarse_sweep(pattern: Pattern) -> list[Pattern]:
    """The pattern in chunks of whole elements that grow fourfold, up to its payload."""
    patterns, chunk_bytes, payload = [], pattern.itemsize, payload_bytes(pattern)
    smallest = max(_SMALLEST_CHUNK_BYTES, payload / _MOST_ENTRIES if is_indexed(pattern) else 0)
    while chunk_bytes <= payload:
        if chunk_bytes >= smallest:
            patterns.append(in_chunks_of(pattern, chunk_bytes))
        chunk_bytes *= _STEP
    if len(patterns) < 2:
        raise InputError(f"--sweep: {pattern.name} moves too few bytes for two sizes of chunk")
    return patterns


def in_chunks_of(pattern: Pattern, chunk_bytes: int) -> Pattern:
    """About the same payload, kinds of memory, order of axes and share of gaps, in other chunks.

    Where that leaves nothing to keep the chunks apart, each gets a gap as long as itself.
    A list becomes a seeded one, which picks the same share of its pool. A source in the
    destination's buffer comes after the destination.
    """
    old_bytes, axes = _chunks_of(pattern)
    count = max(round(payload_bytes(pattern) / chunk_bytes), 1)
    old_lengths = [axis.length for axis in axes]
    lengths = _scaled(old_lengths, count)

    def strides_like(side: Side, old: Sequence[int], least_ratio: int) -> list[int]:
        """Every stride keeps its ratio to the extent of the axis inside it."""
        old_pool, pool = _pool(pattern, side, old_lengths), _pool(pattern, side, lengths)
        new, old_extent, new_extent = [0] * len(old), old_bytes, chunk_bytes
        alignment = math.gcd(_VECTOR_BYTES, chunk_bytes, *old)
        for k in sorted((k for k in range(len(old)) if old[k]), key=lambda k: abs(old[k])):
            ratio = max(abs(old[k]) / old_extent, least_ratio)
            stride = round_up(math.ceil(ratio * new_extent), alignment)
            new[k] = stride if old[k] > 0 else -stride
            old_extent, new_extent = abs(old[k]) * old_pool[k], stride * pool[k]
        return new

    # A list of the one index 0 lets a destination's axis 0 have any stride, even 0.
    if axes and axes[0].dst_stride:
        # A source's elements may overlap, and a destination's may not.
        dst_strides = strides_like(pattern.dst, [axis.dst_stride for axis in axes], least_ratio=1)
        src_strides = strides_like(
            pattern.src or pattern.dst, [axis.src_stride for axis in axes], least_ratio=0
        )
        alike = _laid_out(pattern, lengths, chunk_bytes, dst_strides, src_strides)
        if _chunks_of(alike)[0] == chunk_bytes:
            return alike
    with_gaps = [2 * chunk_bytes]
    dst_strides = [chunk_bytes] if pattern.src else with_gaps
    return _laid_out(pattern, [count], chunk_bytes, dst_strides, with_gaps)


def _chunks_of(pattern: Pattern) -> tuple[int, Sequence[Axis]]:
    """The size of a chunk, and the axes around it. With lists, the entries' axis is the first."""
    if not is_indexed(pattern):
        transfer = transfer_of(pattern)
        return transfer.chunk_bytes, transfer.axes
    entry, axis = indexed_transfer_of(pattern)
    return entry.chunk_bytes, (axis._replace(length=moving_shape(pattern)[0]), *entry.axes)


def _pool(pattern: Pattern, side: Side, lengths: Sequence[int]) -> list[int]:
    """The lengths of the array that a side would pick from, if the chunks had these lengths."""
    if side.indices is None:
        return list(lengths)
    share = ceil_div(lengths[0] * side.indices.in_use.stop, moving_shape(pattern)[0])
    return [max(share, lengths[0]), *lengths[1:]]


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


def _laid_out(
    pattern: Pattern,
    lengths: Sequence[int],
    chunk_bytes: int,
    dst_strides: Sequence[int],
    src_strides: Sequence[int],
) -> Pattern:
    itemsize = pattern.itemsize
    shape = (*lengths, chunk_bytes // itemsize)

    def side_like(old: Side, strides: Sequence[int], seed: int) -> Side:
        lead = reached_offsets(pattern, old).start % _BUFFER_ALIGNMENT_BYTES
        pool = (*_pool(pattern, old, lengths), shape[-1])
        indices = old.indices and Indices.from_seed(seed, pool[0], shape[0])
        return replace(placed(pool, (*strides, itemsize), lead, old.memory), indices=indices)

    apart = replace(
        pattern,
        name=f"{sweep_name(pattern)}chunk-{chunk_bytes}",
        shape=shape,
        min_gbps=None,  # that is for its own size of chunk
        dst=side_like(pattern.dst, dst_strides, seed=1),
        src=pattern.src and side_like(pattern.src, src_strides, seed=2),
    )
    if not (apart.src and is_in_place(pattern)):
        return apart
    after = round_up(buffer_bytes(apart, apart.dst), _BUFFER_ALIGNMENT_BYTES)
    return replace(apart, src=replace(shifted(apart.src, after), buffer="dst"))
