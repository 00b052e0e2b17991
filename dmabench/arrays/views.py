"""Reads the address and layout of a NumPy, CuPy, PyTorch or DLPack array.

This runs on every call of `copy`, so it does as little as it can.
"""

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from dmabench._native import address_of, fingerprint

HOST = -1
_MAX_LAYOUTS = 4096
_DLPACK_HOST, _DLPACK_CUDA, _DLPACK_PINNED, _DLPACK_MANAGED = 1, 2, 3, 13


class View(NamedTuple):
    """Where an array's elements lie, in the same form for every library. `device` may be HOST."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    dtype: Any
    device: int

    @property
    def itemsize(self) -> int:
        return int(self.dtype.itemsize)


# All of an array but its address, as a plain tuple: that is the quickest to make and to hash.
ArrayLayout = tuple[Any, ...]
SHAPE, STRIDES, DTYPE, DEVICE, WRITABLE = range(5)  # the places in a ArrayLayout
Reader = Callable[[Any], tuple[int, ArrayLayout]]


def _read_numpy(array: Any) -> tuple[int, ArrayLayout]:
    return address_of(array), (array.shape, array.strides, array.dtype, HOST, array.flags.writeable)


def _read_cupy(array: Any) -> tuple[int, ArrayLayout]:
    data = array.data
    return data.ptr, (array.shape, array.strides, array.dtype, data.device_id, True)


def _read_torch(tensor: Any) -> tuple[int, ArrayLayout]:
    if not (tensor.is_cuda or tensor.is_cpu) or tensor.is_conj() or tensor.is_neg():
        raise TypeError("a tensor must be on the CPU or a CUDA device, with conj and neg resolved")
    writable = not (tensor.requires_grad and sys.modules["torch"].is_grad_enabled())
    return tensor.data_ptr(), (
        tensor.shape,
        tensor.stride(),
        tensor.dtype,
        tensor.get_device(),
        writable,
    )


class _Remembered(tuple[Any, ...]):
    """A layout that is hashed by its identity, which is quicker."""

    __hash__ = object.__hash__


def _torch_reader(kind: type) -> Reader:
    exchange = getattr(kind, "__dlpack_c_exchange_api__", None)
    if type(exchange).__name__ != "PyCapsule":
        return _read_torch
    layouts: dict[bytes, ArrayLayout] = {}

    def read_quickly(tensor: Any) -> tuple[int, ArrayLayout]:
        found = None if tensor.requires_grad or tensor.is_neg() else fingerprint(exchange, tensor)
        if found and (layout := layouts.get(found[1])):
            return found[0], layout
        address, layout = _read_torch(tensor)
        if found and not tensor.is_complex():  # a fingerprint does not show the conj bit
            if len(layouts) >= _MAX_LAYOUTS:
                layouts.clear()
            layouts[found[1]] = layout = _Remembered(layout)
        return address, layout

    return read_quickly


def _cupy_stream(device: int) -> int:
    return int(sys.modules["cupy"].cuda.get_current_stream(device).ptr)


def _torch_stream_getter() -> Callable[[int], int]:
    torch = sys.modules["torch"]
    # The public way builds a Stream object, which costs more than a launch.
    raw: Callable[[int], int] | None = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    return raw or (lambda device: int(torch.cuda.current_stream(device).cuda_stream))


class _Readers(dict[type, Reader | None]):
    """The reader for each type of array; None for a type that must come through DLPack."""

    def __missing__(self, kind: type) -> Reader | None:
        reader = None
        for module, name, own in (
            ("numpy", "ndarray", _read_numpy),
            ("cupy", "ndarray", _read_cupy),
            ("torch", "Tensor", _torch_reader(kind)),
        ):
            if module in sys.modules and issubclass(kind, getattr(sys.modules[module], name)):
                reader = own
        self[kind] = reader
        return reader


READERS = _Readers()


def known_array(array: Any, stream: Any = None) -> Any:
    """The array itself, or its memory as a NumPy or CuPy array."""
    if READERS[type(array)]:
        return array
    if not hasattr(array, "__dlpack_device__"):
        raise TypeError(f"{type(array).__name__} is not a NumPy, CuPy, PyTorch or DLPack array")
    kind = int(array.__dlpack_device__()[0])
    if kind in (_DLPACK_HOST, _DLPACK_PINNED):
        return np.from_dlpack(array)
    if kind not in (_DLPACK_CUDA, _DLPACK_MANAGED):
        raise TypeError(f"DLPack device type {kind} is neither host memory nor CUDA")
    import cupy

    with cupy.cuda.Device(array.__dlpack_device__()[1]):
        # The producer orders its own work ahead of the stream that is current.
        ordered_on = cupy.cuda.get_current_stream()
        if stream is not None:
            handle = SimpleNamespace(__cuda_stream__=lambda: (0, stream_handle(stream)))
            ordered_on = cupy.cuda.Stream.from_external(handle)
        with ordered_on:
            return cupy.from_dlpack(array)


def read(array: Any) -> tuple[int, ArrayLayout]:
    reader = READERS[type(array)]
    assert reader, "known_array comes first"
    return reader(array)


def view_of(address: int, layout: ArrayLayout) -> View:
    shape, strides, dtype, device, _ = layout
    if not isinstance(dtype, np.dtype):
        strides = tuple(stride * dtype.itemsize for stride in strides)
    return View(address, tuple(shape), strides, dtype, device)


def stream_getter(dst: ArrayLayout, src: ArrayLayout) -> Callable[[int], int]:
    """The function that gives a device's current stream in the arrays' library.

    That is the destination's library, or the source's for a copy to the host.
    """
    _, _, dtype, _, _ = dst if dst[DEVICE] != HOST else src
    return _cupy_stream if isinstance(dtype, np.dtype) else _torch_stream_getter()


def stream_handle(stream: Any) -> int:
    if isinstance(stream, int):
        return stream
    for name in ("cuda_stream", "ptr"):
        if hasattr(stream, name):
            return int(getattr(stream, name))
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    raise TypeError(f"{type(stream).__name__} is not a CUDA stream, nor its handle as an integer")
