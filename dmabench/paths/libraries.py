"""The library paths: NumPy, CuPy and PyTorch, each called as its own users would call it."""

import importlib
import math
from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dmabench.errors import Skip
from dmabench.paths.base import Path, Task
from dmabench.patterns.model import Pattern, sides
from dmabench.results import Submission
from dmabench.verify.buffers import Buffer


@dataclass(frozen=True)
class _Typed:
    """A pattern as arrays of the widest type that is aligned everywhere. Strides are in bytes."""

    unit_bytes: int
    shape: tuple[int, ...]
    strides: dict[str, tuple[int, ...]]
    offsets: dict[str, int]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def _typed(pattern: Pattern, widest_bytes: int) -> _Typed:
    empty = 0 in pattern.shape
    kept = [] if empty else [axis for axis, length in enumerate(pattern.shape) if length > 1]
    strides = {key: tuple(side.strides[k] for k in kept) for key, side in sides(pattern).items()}
    offsets = {key: 0 if empty else side.offset for key, side in sides(pattern).items()}
    every_stride = (stride for some in strides.values() for stride in some)
    unit = math.gcd(widest_bytes, pattern.itemsize, *offsets.values(), *every_stride)
    shape = tuple(pattern.shape[axis] for axis in kept)
    if unit < pattern.itemsize or not kept:
        shape += (0 if empty else pattern.itemsize // unit,)
        strides = {key: (*some, unit) for key, some in strides.items()}
    return _Typed(unit, shape, strides, offsets)


def _numpy_type(unit_bytes: int) -> np.dtype[Any]:
    return np.dtype("c16" if unit_bytes == 16 else f"u{unit_bytes}")


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise Skip(f"{name} is not installed") from None


class _Assignment(Path):
    """A library's `dst[...] = src`, or `dst[...] = value`, on strided views of the buffers."""

    _typed: _Typed
    _value: Any = None  # of a fill, in the library's own form

    def bind(self, dst: Buffer, src: Buffer | None) -> None:
        self._dst = self._view(dst, "dst")
        self._src = self._view(src, "src") if src else self._value

    @abstractmethod
    def _view(self, buffer: Buffer, key: str) -> Any: ...


class Numpy(_Assignment):
    """`numpy.copyto`, for host memory."""

    def __init__(self, task: Task) -> None:
        if not all(buffer.on_host for buffer in (task.dst, task.src) if buffer):
            raise Skip("NumPy cannot reach device memory")
        self._typed = _typed(task.pattern, 16)
        self._dtype = _numpy_type(self._typed.unit_bytes)
        if value := task.pattern.value:
            self._value = np.frombuffer(value, self._dtype)[: self._typed.size].squeeze()

    def _view(self, buffer: Buffer, key: str) -> Any:
        typed = self._typed
        offset, strides = typed.offsets[key], typed.strides[key]
        return np.ndarray(typed.shape, self._dtype, buffer.array(), offset, strides)

    def run(self) -> None:
        np.copyto(self._dst, self._src)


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

    def _view(self, buffer: Buffer, key: str) -> Any:
        typed, flat = self._typed, self._device.byte_array(buffer.address, buffer.size_bytes)
        start = flat.data + typed.offsets[key]
        return self._cupy.ndarray(typed.shape, self._dtype, start, typed.strides[key])

    def run(self) -> None:
        self._dst[...] = self._src


class Torch(_Assignment):
    """PyTorch's `copy_` and `fill_`."""

    widest_copy_bytes = 16

    def __init__(self, task: Task) -> None:
        self._torch = torch = _library("torch")
        self._typed = typed = _typed(task.pattern, self.widest_copy_bytes if task.src else 8)
        if any(stride < 0 for strides in typed.strides.values() for stride in strides):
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

    def _view(self, buffer: Buffer, key: str) -> Any:
        torch, typed, unit = self._torch, self._typed, self._typed.unit_bytes
        if not buffer.size_bytes:
            return torch.empty(0, dtype=self._dtype)
        flat = torch.as_tensor(buffer.array(), device="cpu" if buffer.on_host else self._gpu)
        strides = [stride // unit for stride in typed.strides[key]]
        return flat.view(self._dtype).as_strided(typed.shape, strides, typed.offsets[key] // unit)

    def run(self) -> None:
        with self._stream():
            self._assign(self._dst, self._src)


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


def _copy(dst: Any, src: Any) -> None:
    dst.copy_(src, non_blocking=True)


def _fill(dst: Any, value: int) -> None:
    dst.fill_(value)
