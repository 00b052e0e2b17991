"""Describes a copy or fill of real arrays as a Pattern, for `Pattern.from_arrays`."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from dmabench.arrays.gpus import gpu_of
from dmabench.arrays.indexed import selected
from dmabench.arrays.indices import as_array, index_array
from dmabench.arrays.readers import describe, is_from, known_arrays
from dmabench.arrays.rules import (
    bounds,
    checked_views,
    destination_view,
    has_padding,
    indexed_views,
)
from dmabench.arrays.values import value_bytes
from dmabench.arrays.views import SHAPE, ArrayLayout, View, view_of
from dmabench.backends.gpu import GpuDevice
from dmabench.errors import InputError
from dmabench.fused.scratch import ALIGNMENT
from dmabench.patterns.indices import Indices
from dmabench.patterns.model import Pattern, Side, default_value


def pattern_of(
    name: str, dst: Any, src: Any, value: Any, dst_index: Any = None, src_index: Any = None
) -> Pattern:
    address, layout = describe(dst)
    whole = destination_view(address, layout)
    if has_padding(whole.dtype):
        raise TypeError("a structured dtype with padding is no single pattern; give one field")
    check_operands(src, value, src_index)
    if src is None:
        return _fill(name, whole, layout, value, dst_index)

    src_address, src_layout = describe(src)
    both, src_whole = (
        ((address, layout), (src_address, src_layout)),
        view_of(src_address, src_layout),
    )
    to = _read("dst_index", dst_index, layout, src_layout)
    from_ = _read("src_index", src_index, src_layout, layout)
    if to is None and from_ is None:
        view, source = checked_views(*both)
    else:
        view, source = indexed_views(*both, *(None if i is None else len(i) for i in (to, from_)))
    if from_ is not None and len(from_) != view.shape[0]:
        from_ = Indices(np.broadcast_to(from_.array, view.shape[0]))
    device = gpu_of(layout) or gpu_of(src_layout)
    dst_side, src_side = _side(view, whole, device, to), _side(source, src_whole, device, from_)
    apart = Pattern(name, "copy", view.shape, view.itemsize, dst_side, src_side)
    if _share_a_buffer(dst, src, whole, src_whole):
        start = min(address - dst_side.offset, src_address - src_side.offset)
        # Sides that share a byte make no pattern in one buffer. `copy` moves them through another.
        with suppress(InputError):
            return replace(
                apart,
                dst=replace(dst_side, offset=address - start),
                src=replace(src_side, offset=src_address - start, buffer="dst"),
            )
    return apart


def check_operands(src: Any, value: Any, src_index: Any) -> None:
    if src is not None and value is not None:
        raise ValueError("give src for a copy or value for a fill, not both")
    if src is None and src_index is not None:
        raise ValueError("src_index needs a src; the index of a fill is dst_index")


def _fill(name: str, whole: View, layout: ArrayLayout, value: Any, index: Any) -> Pattern:
    if (indices := _read("dst_index", index, layout, layout)) is not None:
        layout = selected(layout, describe(indices.array)[1])
    content, value_shape = (
        (default_value(whole.itemsize), ()) if value is None else value_bytes(value, layout)
    )
    side, shape = _side(whole, whole, gpu_of(layout), indices), tuple(layout[SHAPE])
    if len(value_shape) > 1:
        raise ValueError("a fill pattern's value may vary only along the last axis; give it as src")
    if value_shape:
        if indices is not None and len(shape) == 1:
            raise ValueError("a fill pattern's value may not vary with the index; give it as src")
        if whole.strides[-1] != whole.itemsize:
            raise ValueError("an array value makes a fill pattern only on a contiguous last axis")
        side, shape = replace(side, strides=side.strides[:-1]), shape[:-1]
    return Pattern(name, "fill", shape, len(content), side, value=content)


def _read(name: str, index: Any, indexed: ArrayLayout, other: ArrayLayout) -> Indices | None:
    if index is None:
        return None
    (index,) = known_arrays([as_array(index)])
    checked = index_array(name, describe(index)[1], indexed, other)
    assert checked
    return Indices(checked.read(index, None))


def _side(view: View, whole: View, device: GpuDevice | None, indices: Indices | None) -> Side:
    """A view of the array `whole` as a pattern's side, aligned alike.

    With no GPU, its memory kind is the default.
    """
    low = bounds(view if indices is None else whole)[0]
    memory = device.memory_kind(low) if device else "device"
    return Side(view.strides, view.address - low + low % ALIGNMENT, memory, indices)


def _share_a_buffer(dst: Any, src: Any, dst_view: View, src_view: View) -> bool:
    (low, high), (src_low, src_high) = bounds(dst_view), bounds(src_view)
    if dst_view.device != src_view.device or low == high or src_low == src_high:
        return False
    return (low < src_high and src_low < high) or _owner(dst) == _owner(src)


def _owner(array: Any) -> int:
    """A number that is the same for all views of one allocation, where the library tells."""
    if is_from(type(array), "torch", "Tensor"):
        return int(array.untyped_storage().data_ptr())
    if is_from(type(array), "cupy", "ndarray"):
        return int(array.data.mem.ptr)
    while isinstance(array, np.ndarray) and array.base is not None:
        array = array.base
    return id(array)
