"""Describes a copy or fill of real arrays as a Pattern, for `Pattern.from_arrays`."""

from typing import Any

from dmabench.arrays.gpus import gpu
from dmabench.arrays.rules import bounds, check_destination, check_pair, has_padding
from dmabench.arrays.values import value_bytes
from dmabench.arrays.views import HOST, View, known_array, read, view_of
from dmabench.fused.scratch import ALIGNMENT
from dmabench.patterns.model import Pattern, Side, default_value, placed


def pattern_of(name: str, dst: Any, src: Any, value: Any) -> Pattern:
    address, layout = read(known_array(dst))
    check_destination(layout)
    view = view_of(address, layout)
    if has_padding(view.dtype):
        raise TypeError("a structured dtype with padding is no single pattern; give one field")
    if src is not None:
        if value is not None:
            raise ValueError("give src for a copy or value for a fill, not both")
        source = view_of(*read(known_array(src)))
        check_pair(view, source)
        device = max(view.device, source.device)
        return Pattern(
            name, "copy", view.shape, view.itemsize, _side(view, device), _side(source, device)
        )

    content = default_value(view.itemsize) if value is None else value_bytes(value, layout)
    side, shape = _side(view, view.device), view.shape
    if len(content) != view.itemsize:
        if view.strides[-1] != view.itemsize:
            raise ValueError("an array value makes a fill pattern only on a contiguous last axis")
        side, shape = Side(side.strides[:-1], side.offset, side.memory), shape[:-1]
    return Pattern(name, "fill", shape, len(content), side, value=content)


def _side(view: View, device: int) -> Side:
    """The view as a pattern's side, aligned alike. With no GPU, its memory kind is the default."""
    low = bounds(view)[0]
    memory = "device" if device == HOST else gpu(device).memory_kind(low)
    return placed(view.shape, view.strides, low % ALIGNMENT, memory)
