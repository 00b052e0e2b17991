"""A fill's value as bytes, converted as `dst[...] = value` would convert it."""

import sys
from typing import Any

import numpy as np

from dmabench.arrays.dlpack import ForeignDtype
from dmabench.arrays.readers import is_from, read
from dmabench.arrays.rules import check_broadcast
from dmabench.arrays.views import DEVICE, DTYPE, HOST, SHAPE, ArrayLayout
from dmabench.backends.allocation import host_bytes


def value_bytes(value: Any, dst: ArrayLayout) -> tuple[bytes, tuple[int, ...]]:
    """The value's elements, packed; and its shape, without the leading axes of length 1."""
    shape, dtype = dst[SHAPE], dst[DTYPE]
    if not isinstance(value, int | float | complex) and _is_on_a_device(value):
        raise TypeError("value must be a scalar, or an array in host memory")
    if isinstance(dtype, ForeignDtype):
        raise TypeError(f"NumPy cannot convert a value to {dtype}; copy from an array instead")
    if not isinstance(dtype, np.dtype):
        return _torch_bytes(value, shape, dtype)
    if dtype.hasobject:
        raise TypeError("arrays that hold Python objects cannot be moved as bytes")
    value_shape = np.shape(np.asarray(value, dtype) if dtype.names else value)
    converted = np.zeros(value_shape, dtype)
    trimmed = _trimmed(value_shape, shape)
    converted[...] = value
    return converted.tobytes(), trimmed


def _is_on_a_device(value: Any) -> bool:
    if is_from(type(value), "torch", "Tensor"):
        return bool(read(value.resolve_conj().resolve_neg())[1][DEVICE] != HOST)
    return hasattr(value, "__cuda_array_interface__")


def _torch_bytes(value: Any, shape: tuple[int, ...], dtype: Any) -> tuple[bytes, tuple[int, ...]]:
    torch, value_shape = sys.modules["torch"], ()
    if isinstance(value, np.ndarray):
        value = value.copy()  # PyTorch takes no negative strides
    if not isinstance(value, int | float | complex):
        value = torch.as_tensor(value, dtype=dtype, device="cpu")
        value_shape = tuple(value.shape)
    trimmed = _trimmed(value_shape, shape)
    converted = torch.empty(value_shape, dtype=dtype, device="cpu")
    converted[...] = value
    return host_bytes(converted.data_ptr(), converted.nbytes).tobytes(), trimmed


def _trimmed(value_shape: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    if value_shape:
        check_broadcast("value", value_shape, shape)
    while value_shape[:1] == (1,):
        value_shape = value_shape[1:]
    return value_shape
