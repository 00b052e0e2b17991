"""The library paths: NumPy, CuPy and PyTorch, each called as its own users would call it."""

import importlib
import math
from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmabench.errors import Skip
from dmabench.paths.base import Path, Task
from dmabench.patterns.model import Pattern, Side, is_indexed, moving_places, payload_bytes, sides
from dmabench.results import Submission
from dmabench.verify.buffers import Buffer


@dataclass(frozen=True)
class _View:
    """One side as an array. Its offset and strides are in bytes."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    index: NDArray[np.int64] | None = None  # into axis 0, without the places that are left out


@dataclass(frozen=True)
class _Typed:
    """A pattern as arrays of the widest type that is aligned everywhere."""

    unit_bytes: int
    size: int  # how many of those move
    views: dict[str, _View]


def _typed(pattern: Pattern, widest_bytes: int) -> _Typed:
    size_bytes = payload_bytes(pattern)
    if size_bytes:
        views = {key: _view_of(pattern, side) for key, side in sides(pattern).items()}
    else:
        views = dict.fromkeys(sides(pattern), _View((), (), 0))
    steps = (step for view in views.values() for step in (view.offset, *view.strides))
    unit = math.gcd(widest_bytes, pattern.itemsize, *steps)
    if unit < pattern.itemsize or not views["dst"].shape:
        length = pattern.itemsize // unit if size_bytes else 0
        views = {
            key: replace(view, shape=(*view.shape, length), strides=(*view.strides, unit))
            for key, view in views.items()
        }
    return _Typed(unit, size_bytes // unit, views)


def _view_of(pattern: Pattern, side: Side) -> _View:
    """Of elements, without the axes of length 1. A side with a list becomes a pool of blocks."""
    shape, offset, index = list(pattern.shape), side.offset, None
    kept = [axis for axis, length in enumerate(shape) if length > 1]
    if is_indexed(pattern):
        kept, places = sorted({0, *kept}), moving_places(pattern)
        if side.indices is not None:
            used = side.indices.in_use
            shape[0], index = len(used), side.indices.array[places] - used.start
            offset += used.start * side.strides[0]
        elif len(places) < shape[0]:
            index = places
    strides = (side.strides[axis] if shape[axis] > 1 else 0 for axis in kept)
    return _View(tuple(shape[axis] for axis in kept), tuple(strides), offset, index)


def _numpy_type(unit_bytes: int) -> np.dtype[Any]:
    return np.dtype("c16" if unit_bytes == 16 else f"u{unit_bytes}")


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise Skip(f"{name} is not installed") from None


class _Assignment(Path):
    """A library's `dst[...] = src`, or `dst[...] = value`, on strided views of the buffers.

    With index lists it is `dst[dst_index] = src[src_index]`. No library knows -1 as padding, so
    those places are dropped beforehand, outside the timer.
    """

    _typed: _Typed
    _value: Any = None  # of a fill, in the library's own form

    def bind(self, dst: Buffer, src: Buffer | None) -> None:
        self._dst = self._view(dst, "dst")
        self._src = self._view(src, "src") if src else self._value

    def _take_indices(self, convert: Callable[[NDArray[np.int64], str], Any]) -> None:
        """`convert` makes an index for that side in the library's own form."""
        views = self._typed.views.items()
        indices = {key: convert(view.index, key) for key, view in views if view.index is not None}
        self._dst_index, self._src_index = indices.get("dst"), indices.get("src")

    def run(self) -> None:
        src = self._src if self._src_index is None else self._src[self._src_index]
        self._dst[... if self._dst_index is None else self._dst_index] = src

    @abstractmethod
    def _view(self, buffer: Buffer, key: str) -> Any: ...


class Numpy(_Assignment):
    """Assignment to a NumPy array, for host memory."""

    def __init__(self, task: Task) -> None:
        if not all(buffer.on_host for buffer in (task.dst, task.src) if buffer):
            raise Skip("NumPy cannot reach device memory")
        self._typed = _typed(task.pattern, 16)
        self._dtype = _numpy_type(self._typed.unit_bytes)
        if value := task.pattern.value:
            self._value = np.frombuffer(value, self._dtype)[: self._typed.size].squeeze()
        self._take_indices(lambda index, _: index)

    def _view(self, buffer: Buffer, key: str) -> Any:
        view = self._typed.views[key]
        return np.ndarray(view.shape, self._dtype, buffer.array(), view.offset, view.strides)


class Cupy(_Assignment):
    """Assignment to a CuPy array."""

    def __init__(self, task: Task) -> None:
        if task.device.byte_array(task.dst.address, 0) is None:
            raise Skip("CuPy needs the cuda backend")
        if task.touches_pageable:
            raise Skip("CuPy has no strided view of pageable memory")
        self._cupy, self._device = _library("cupy"), task.device
        self.submission = Submission.HIDDEN
        self._typed = _typed(task.pattern, 16 if task.src else 8)
        self._dtype = _numpy_type(self._typed.unit_bytes)
        if task.pattern.value:
            value = np.frombuffer(task.pattern.value, self._dtype)[: self._typed.size]
            self._value = value[0] if len(value) == 1 else self._cupy.asarray(value)
        self._take_indices(lambda index, _: self._cupy.asarray(index))

    def _view(self, buffer: Buffer, key: str) -> Any:
        view = self._typed.views[key]
        start = self._device.byte_array(buffer.address, buffer.size_bytes).data + view.offset
        return self._cupy.ndarray(view.shape, self._dtype, start, view.strides)


class Torch(_Assignment):
    """PyTorch's `copy_` and `fill_`, or its indexing."""

    widest_copy_bytes = 16

    def __init__(self, task: Task) -> None:
        self._torch = torch = _library("torch")
        self._typed = typed = _typed(task.pattern, self.widest_copy_bytes if task.src else 8)
        if any(stride < 0 for view in typed.views.values() for stride in view.strides):
            raise Skip("PyTorch takes no negative strides")
        on_host = [buffer.on_host for buffer in (task.dst, task.src) if buffer]
        if not all(on_host) and task.device.byte_array(task.dst.address, 0) is None:
            raise Skip("PyTorch reaches device memory only on the cuda backend")
        if not all(on_host) and not torch.cuda.is_available():
            raise Skip("this build of PyTorch cannot reach device memory")
        types = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.cdouble}
        self._dtype, self._gpu = types[typed.unit_bytes], f"cuda:{task.device.number}"
        self._stream: Callable[[], AbstractContextManager[object]] = nullcontext
        if not all(on_host):
            stream = torch.cuda.ExternalStream(task.stream.handle, task.device.number)
            self._stream = partial(torch.cuda.stream, stream)
        if not any(on_host):
            self.submission = Submission.HIDDEN
        if task.pattern.value:
            value = torch.frombuffer(bytearray(task.pattern.value), dtype=self._dtype)[: typed.size]
            device = self._view(task.dst, "dst").device
            self._value = value.item() if len(value) == 1 else value.to(device)
        self._assign = _copy if task.src or torch.is_tensor(self._value) else _fill
        places = {"dst": task.dst, "src": task.src or task.dst}
        self._take_indices(lambda index, key: torch.tensor(index, device=self._place(places[key])))

    def _place(self, buffer: Buffer) -> str:
        return "cpu" if buffer.on_host else self._gpu

    def _view(self, buffer: Buffer, key: str) -> Any:
        torch, view, unit = self._torch, self._typed.views[key], self._typed.unit_bytes
        if not self._typed.size:
            return torch.empty(0, dtype=self._dtype)
        flat = torch.as_tensor(buffer.array(), device=self._place(buffer))
        strides = [stride // unit for stride in view.strides]
        return flat.view(self._dtype).as_strided(view.shape, strides, view.offset // unit)

    def run(self) -> None:
        with self._stream():
            self._assign(self._dst, self._src, self._dst_index, self._src_index)


class TorchCompile(Torch):
    """PyTorch's assignment under `torch.compile`, which makes a kernel for the one shape."""

    widest_copy_bytes = 8  # its compiler has no complex numbers

    def __init__(self, task: Task) -> None:
        if task.src and task.src.on_host != task.dst.on_host:
            raise Skip("torch.compile makes no kernel for a copy between host and device")
        super().__init__(task)
        torch = self._torch
        torch.compiler.reset()  # or it stops compiling after a few shapes, and says nothing
        self._assign = torch.compile(self._assign, dynamic=False, fullgraph=True)
        self.bind(task.dst, task.src)
        self.run()  # compiles


def _copy(dst: Any, src: Any, dst_index: Any, src_index: Any) -> None:
    if src_index is not None:
        src = src[src_index]
    if dst_index is None:
        dst.copy_(src, non_blocking=True)
    else:
        dst[dst_index] = src.to(dst.device)


def _fill(dst: Any, value: int, index: Any, _: None) -> None:
    if index is None:
        dst.fill_(value)
    else:
        dst.index_fill_(0, index, value)
