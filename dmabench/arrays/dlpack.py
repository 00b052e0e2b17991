"""Imports the arrays of any other library, on the host or on a CUDA or HIP device, by DLPack."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dmabench._native import read_dlpack
from dmabench.arrays.gpus import gpu
from dmabench.arrays.views import ArrayLayout, Library, stream_handle
from dmabench.patterns.model import packed_strides

# These numbers are from dlpack.h.
_HOST_TYPES = (1, 3, 11)  # pageable, pinned by CUDA, and pinned by HIP
_BACKENDS = {2: "cuda", 13: "cuda", 10: "hip"}  # 13 is managed memory
_TYPE_NAMES = {0: "int{}", 1: "uint{}", 2: "float{}", 4: "bfloat{}", 5: "complex{}", 6: "bool"}
_DEFAULT_STREAMS = {"cuda": 1, "hip": 0}  # how __dlpack__ is told of the null stream


class ForeignDtype(NamedTuple):
    """A dtype that NumPy lacks. Its elements can be copied, but no value converted to one."""

    name: str
    itemsize: int

    def __str__(self) -> str:
        return self.name


class DeviceArray(NamedTuple):
    """An array on a GPU. Its memory lasts as long as `capsule` does."""

    address: int
    layout: ArrayLayout
    capsule: object

    def read(self) -> tuple[int, ArrayLayout]:
        return self.address, self.layout


def imported(
    array: Any, stream: Any, streams_of: Callable[[str], Callable[[int], int]]
) -> np.ndarray | DeviceArray:
    """The array's own memory, which on a GPU is ready for work on `stream`.

    If that is None, `streams_of(backend)` gives the function that knows the current one.
    """
    if not hasattr(array, "__dlpack_device__"):
        raise TypeError(f"{type(array).__name__} is not a NumPy, CuPy, PyTorch or DLPack array")
    device_type, device = map(int, array.__dlpack_device__())
    if device_type in _HOST_TYPES:
        return np.from_dlpack(array)
    if device_type not in _BACKENDS:
        raise TypeError(f"DLPack device type {device_type} is not host, CUDA or HIP memory")
    backend = _BACKENDS[device_type]
    with gpu(backend, device).current():  # PyTorch exports only from the thread's device
        library = _library(backend, streams_of(backend))
        handle = library.current_stream(device) if stream is None else stream_handle(stream)
        capsule = _exported(array, handle or _DEFAULT_STREAMS[backend])
    fields = read_dlpack(capsule)
    shape, dtype = fields["shape"], _dtype(fields["type_code"], fields["bits"], fields["lanes"])
    if not fields["address"] and 0 not in shape:
        raise ValueError(f"this {type(array).__name__} has no memory: its DLPack address is null")
    strides = fields["strides"] or packed_strides(shape, 1, range(len(shape)))
    # Writing to a copy that the producer made for us would leave its array as it was.
    writable = not (fields["is_read_only"] or fields["is_copied"])
    layout = shape, strides, dtype, device, writable, library
    return DeviceArray(fields["address"], layout, capsule)


@cache
def _library(backend: str, current_stream: Callable[[int], int]) -> Library:
    return Library(backend, current_stream, has_byte_strides=False)


def _exported(array: Any, stream: int) -> object:
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # the protocol's way to find a producer from before DLPack 1.0
        return array.__dlpack__(stream=stream)


def _dtype(code: int, bits: int, lanes: int) -> np.dtype | ForeignDtype:
    if lanes != 1 or bits % 8:
        raise TypeError(f"DLPack elements of {lanes} x {bits} bits are not supported")
    name = _TYPE_NAMES.get(code, f"DLPack type {code} of {{}} bits").format(bits)
    try:
        return np.dtype(name)  # ml_dtypes teaches it bfloat16
    except TypeError:
        return ForeignDtype(name, bits // 8)
