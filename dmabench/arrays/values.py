"""A fill's value as bytes, converted as `dst[...] = value` would convert it."""

import ctypes
import sys
from typing import Any

import numpy as np

from dmabench.arrays.views import ArrayLayout


def value_bytes(value: Any, dst: ArrayLayout) -> bytes:
    """The bytes of one element, or of one element for each index of the last axis."""
    shape, _, dtype, _, _ = dst
    if hasattr(value, "__cuda_array_interface__"):
        raise TypeError("value must be a scalar, or an array in host memory")
    if not isinstance(dtype, np.dtype):
        return _torch_bytes(value, shape, dtype)
    if dtype.hasobject:
        raise TypeError("arrays that hold Python objects cannot be moved as bytes")
    value_shape = np.shape(np.asarray(value, dtype) if dtype.names else value)
    converted = np.zeros(_checked(value_shape, shape), dtype)
    converted[...] = value
    return converted.tobytes()


def _torch_bytes(value: Any, shape: tuple[int, ...], dtype: Any) -> bytes:
    torch = sys.modules["torch"]
    if isinstance(value, np.ndarray):
        value = value.copy()  # PyTorch takes no negative strides
    if not isinstance(value, int | float | complex):
        value = torch.as_tensor(value, dtype=dtype, device="cpu").detach()
    converted = torch.empty(_checked(np.shape(value), shape), dtype=dtype, device="cpu")
    converted[...] = value
    return ctypes.string_at(converted.data_ptr(), converted.nbytes)


def _checked(value_shape: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    *leading, last = value_shape or (1,)
    if any(length != 1 for length in leading) or last not in (1, *shape[-1:]):
        raise ValueError(
            f"value has shape {tuple(value_shape)}; it must be a scalar, or match the last axis of "
            f"dst, whose shape is {tuple(shape)}"
        )
    return (last,) if value_shape else ()
