"""Which arrays can be copied or filled, and when they overlap."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from dmabench.arrays.views import HOST, LIBRARY, WRITABLE, ArrayLayout, View, view_of
from dmabench.patterns.model import nests, reach

_OVERLAP_EFFORT = 10_000


def destination_view(address: int, layout: ArrayLayout) -> View:
    """The view of an array that may be written."""
    dst = view_of(address, layout)
    _check_writable(dst, layout)
    return dst


def _check_writable(dst: View, layout: ArrayLayout) -> None:
    if not layout[WRITABLE]:
        raise ValueError("dst is read-only")
    if getattr(dst.dtype, "hasobject", False):
        raise TypeError("arrays that hold Python objects cannot be moved as bytes")
    if not nests(dst.shape, dst.strides, dst.itemsize):
        raise ValueError(
            f"dst overlaps itself, or its axes interleave: shape {dst.shape}, strides {dst.strides}"
        )


def checked_views(dst: tuple[int, ArrayLayout], src: tuple[int, ArrayLayout]) -> tuple[View, View]:
    """The two sides of a copy, each from its address and layout, with `src` broadcast."""
    dst_view, src_view = view_of(*dst), view_of(*src)
    if src_view.shape != dst_view.shape:
        check_broadcast("src", src_view.shape, dst_view.shape)
        src_view = broadcast(src_view, dst_view.shape)
    _check_sides(dst_view, src_view, dst[1], src[1])
    return dst_view, src_view


def indexed_views(
    dst: tuple[int, ArrayLayout],
    src: tuple[int, ArrayLayout],
    dst_places: int | None,
    src_places: int | None,
) -> tuple[View, View]:
    """The two sides of `dst[dst_index] = src[src_index]`, for indices of those lengths.

    They have equal shapes, and the indexed axis first. It keeps the stride of its array.
    """
    dst_view, src_view = view_of(*dst), view_of(*src)
    _check_sides(dst_view, src_view, dst[1], src[1])
    if dst_places is not None:
        dst_view = dst_view._replace(shape=(dst_places, *dst_view.shape[1:]))
    if src_places is None:
        check_broadcast("src", src_view.shape, dst_view.shape)
        return dst_view, broadcast(src_view, dst_view.shape)
    if dst_places is not None:
        check_indexed_ranks(len(dst_view.shape), len(src_view.shape))
    src_view = src_view._replace(shape=(src_places, *src_view.shape[1:]))
    check_broadcast("src[src_index]", src_view.shape, dst_view.shape)
    rank = len(src_view.shape)
    if rank > len(dst_view.shape):
        dst_view = broadcast(dst_view, (1,) * (rank - len(dst_view.shape)) + dst_view.shape)
    axis = len(dst_view.shape) - rank  # where the source's axis 0 falls

    def with_axis_first(numbers: tuple[int, ...]) -> tuple[int, ...]:
        return (numbers[axis], *numbers[:axis], *numbers[axis + 1 :])

    shape = with_axis_first(dst_view.shape)
    inner = with_axis_first(broadcast(src_view, dst_view.shape).strides)[1:]
    return (
        dst_view._replace(shape=shape, strides=with_axis_first(dst_view.strides)),
        src_view._replace(shape=shape, strides=(src_view.strides[0], *inner)),
    )


def check_indexed_ranks(dst_rank: int, src_rank: int) -> None:
    """With unequal ranks, the two indices would be for different axes of the copy."""
    if dst_rank != src_rank:
        raise ValueError(
            f"with both indices, dst and src need equally many axes, not {dst_rank} and {src_rank}"
        )


def _check_sides(dst: View, src: View, dst_layout: ArrayLayout, src_layout: ArrayLayout) -> None:
    _check_pair(dst, src)
    to, from_ = dst_layout[LIBRARY].backend, src_layout[LIBRARY].backend
    if to != from_ and HOST not in (dst.device, src.device):
        raise ValueError(f"dst is on a {to} device, but src is on a {from_} device")
    _check_writable(dst, dst_layout)


def check_broadcast(name: str, shape: Sequence[int], dst_shape: Sequence[int]) -> None:
    """NumPy's rule for assignment, which also drops extra leading axes of length 1."""
    for back in range(1, len(shape) + 1):
        wanted = dst_shape[-back] if back <= len(dst_shape) else 1
        if shape[-back] != wanted and shape[-back] != 1:
            raise ValueError(
                f"dst has shape {tuple(dst_shape)}, but {name} has {tuple(shape)}, "
                "which does not broadcast to that"
            )


def broadcast(view: View, shape: tuple[int, ...]) -> View:
    strides = [0] * len(shape)
    for back in range(1, min(len(shape), len(view.shape)) + 1):
        if view.shape[-back] == shape[-back]:
            strides[-back] = view.strides[-back]
    return view._replace(shape=shape, strides=tuple(strides))


def _check_pair(dst: View, src: View) -> None:
    if dst.dtype is not src.dtype and not _is_one_type(dst.dtype, src.dtype):
        raise TypeError(f"dst has dtype {dst.dtype}, but src has {src.dtype}")
    if dst.device != src.device and HOST not in (dst.device, src.device):
        raise ValueError(f"dst is on device {dst.device}, but src is on device {src.device}")


def _is_one_type(one: Any, other: Any) -> bool:
    """Whether two dtypes are equal, if need be across libraries."""
    if isinstance(one, np.dtype) and isinstance(other, np.dtype):
        return one == other
    return str(one).removeprefix("torch.") == str(other).removeprefix("torch.")


def has_padding(dtype: Any) -> bool:
    """Whether a structured dtype has bytes that belong to none of its fields.

    They may be other fields of a wider array, so NumPy leaves them alone, and so must we.
    """
    if not getattr(dtype, "names", None):
        return False
    fields = [dtype[name] for name in dtype.names]
    packed_bytes = sum(field.itemsize for field in fields)
    return packed_bytes != dtype.itemsize or any(has_padding(field.base) for field in fields)


def bounds(view: View) -> tuple[int, int]:
    """The addresses [low, high) that a view spans."""
    low, high = reach(view.shape, view.strides, view.itemsize)
    return view.address + low, view.address + high


def overlap(one: View, other: View) -> bool:
    """Whether they share a byte; yes where that is too hard to settle."""
    (low, high), (other_low, other_high) = bounds(one), bounds(other)
    if high <= other_low or other_high <= low:
        return False
    try:
        return bool(np.shares_memory(_outline(one), _outline(other), max_work=_OVERLAP_EFFORT))  # type: ignore[arg-type]
    except (np.exceptions.TooHardError, OverflowError):
        return True


def _outline(view: View) -> Any:
    """A NumPy array with the view's addresses. Never read it: it may point at device memory."""
    interface = {
        "version": 3,
        "data": (view.address, True),
        "shape": view.shape,
        "strides": view.strides,
        "typestr": f"|V{view.itemsize}",
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))
