"""Reads the address and layout of a NumPy, CuPy, PyTorch or DLPack array.

This runs on every call of `copy`, so it does as little as it can.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dmabench._native import address_of
from dmabench.arrays import dlpack
from dmabench.arrays.views import (
    DEVICE,
    HOST,
    LIBRARY,
    ArrayLayout,
    Library,
    ListReader,
    NeedsPyTorch,
    Reader,
    default_stream,
)

_NUMPY = Library("cpu", default_stream)
_LIST_READERS: dict[type, ListReader | None] = {}


def _read_numpy(array: Any) -> tuple[int, ArrayLayout]:
    layout = array.shape, array.strides, array.dtype, HOST, array.flags.writeable, _NUMPY
    return address_of(array), layout


def _cupy_stream(device: int) -> int:
    return int(sys.modules["cupy"].cuda.get_current_stream(device).ptr)


def _cupy_reader() -> Reader:
    library = Library("hip" if sys.modules["cupy"].cuda.runtime.is_hip else "cuda", _cupy_stream)

    def read_cupy(array: Any) -> tuple[int, ArrayLayout]:
        data = array.data
        return data.ptr, (array.shape, array.strides, array.dtype, data.device_id, True, library)

    return read_cupy


def is_from(kind: type, module: str, name: str) -> bool:
    """Whether a type is a library's class or a subclass of it. This never imports the library."""
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


class _Readers(dict[type, Reader | None]):
    """The reader for each type of array; None for a type that must come through DLPack."""

    def __missing__(self, kind: type) -> Reader | None:
        reader: Reader | None = None
        if issubclass(kind, np.ndarray):
            reader = _read_numpy
        elif is_from(kind, "cupy", "ndarray"):
            reader = _cupy_reader()
        elif is_from(kind, "torch", "Tensor"):
            from dmabench.arrays import tensors

            reader, _LIST_READERS[kind] = tensors.readers_for(kind)
        self[kind] = reader
        return reader


READERS = _Readers({dlpack.DeviceArray: dlpack.DeviceArray.read})


def read(array: Any) -> tuple[int, ArrayLayout]:
    reader = READERS[type(array)]
    assert reader, "known_arrays comes first"
    return reader(array)


def read_all(arrays: list[Any]) -> tuple[tuple[int, ...], tuple[ArrayLayout, ...]]:
    """The addresses of arrays that have readers, and their layouts."""
    kind, *others = set(map(type, arrays))
    read_list = None if others else _LIST_READERS.get(kind)
    if read_list and (found := read_list(arrays)):
        return found
    addresses, layouts = zip(*map(read, arrays), strict=True)
    return addresses, layouts


def describe(array: Any) -> tuple[int, ArrayLayout]:
    """As `read`, but of any array with memory, even if that may not be moved as plain bytes."""
    try:
        return read(known_arrays([array])[0])
    except NeedsPyTorch:
        from dmabench.arrays import tensors

        return tensors.describe(array)


def known_arrays(arrays: Sequence[Any], stream: Any = None) -> list[Any]:
    """The arrays, with those that have no reader imported through DLPack.

    DLPack has no current stream, so those follow the first of the others that is on a GPU.
    """
    layouts = (read(array)[1] for array in arrays if READERS[type(array)])
    leader = next((layout[LIBRARY] for layout in layouts if layout[DEVICE] != HOST), None)

    def streams_of(backend: str) -> Callable[[int], int]:
        if leader and leader.backend == backend:
            return leader.current_stream  # type: ignore[no-any-return]
        return _cupy_stream if backend == "cuda" else default_stream

    return [
        array if READERS[type(array)] else dlpack.imported(array, stream, streams_of)
        for array in arrays
    ]
