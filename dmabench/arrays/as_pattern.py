"""Describes a copy or fill of real arrays as a Pattern, for `Pattern.from_arrays`."""

from typing import Any

from dmabench.arrays.gpus import gpu_of
from dmabench.arrays.readers import describe
from dmabench.arrays.rules import bounds, checked_views, destination_view, has_padding
from dmabench.arrays.values import value_bytes
from dmabench.arrays.views import View
from dmabench.backends.gpu import GpuDevice
from dmabench.fused.scratch import ALIGNMENT
from dmabench.patterns.model import Pattern, Side, default_value, placed


def pattern_of(name: str, dst: Any, src: Any, value: Any) -> Pattern:
    address, layout = describe(dst)
    view = destination_view(address, layout)
    if has_padding(view.dtype):
        raise TypeError("a structured dtype with padding is no single pattern; give one field")
    if src is not None:
        if value is not None:
            raise ValueError("give src for a copy or value for a fill, not both")
        src_address, src_layout = describe(src)
        _, source = checked_views((address, layout), (src_address, src_layout))
        device = gpu_of(layout) or gpu_of(src_layout)
        return Pattern(
            name, "copy", view.shape, view.itemsize, _side(view, device), _side(source, device)
        )

    content, value_shape = (
        (default_value(view.itemsize), ()) if value is None else value_bytes(value, layout)
    )
    side, shape = _side(view, gpu_of(layout)), view.shape
    if len(value_shape) > 1:
        raise ValueError("a fill pattern's value may vary only along the last axis; give it as src")
    if value_shape:
        if view.strides[-1] != view.itemsize:
            raise ValueError("an array value makes a fill pattern only on a contiguous last axis")
        side, shape = Side(side.strides[:-1], side.offset, side.memory), shape[:-1]
    return Pattern(name, "fill", shape, len(content), side, value=content)


def _side(view: View, device: GpuDevice | None) -> Side:
    """The view as a pattern's side, aligned alike. With no GPU, its memory kind is the default."""
    low = bounds(view)[0]
    memory = device.memory_kind(low) if device else "device"
    return placed(view.shape, view.strides, low % ALIGNMENT, memory)
