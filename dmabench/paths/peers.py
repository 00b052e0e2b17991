"""The libraries that users would reach for instead, each used as its own users would use it."""

import importlib
import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dmabench.errors import Skip
from dmabench.paths.base import Path, Task
from dmabench.patterns.model import Pattern, sides
from dmabench.verify.buffers import Buffer


@dataclass(frozen=True)
class _Typed:
    """A pattern as arrays of the widest type that is aligned everywhere. Strides are in bytes."""

    unit_bytes: int
    shape: tuple[int, ...]
    strides: dict[str, tuple[int, ...]]
    offsets: dict[str, int]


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


class Numpy(Path):
    def __init__(self, task: Task) -> None:
        if not all(buffer.on_host for buffer in (task.dst, task.src) if buffer):
            raise Skip("NumPy cannot reach device memory")
        value = task.pattern.value
        typed = _typed(task.pattern, 16)
        self._dst = _host_view(task.dst, typed, "dst")
        if task.src:
            self._src = _host_view(task.src, typed, "src")
        else:
            self._src = np.frombuffer(value or b"", self._dst.dtype)[: self._dst.size].squeeze()

    def run(self) -> None:
        np.copyto(self._dst, self._src)


def _host_view(buffer: Buffer, typed: _Typed, key: str) -> Any:
    dtype = _numpy_type(typed.unit_bytes)
    return np.ndarray(typed.shape, dtype, buffer.array(), typed.offsets[key], typed.strides[key])


class Cupy(Path):
    def __init__(self, task: Task) -> None:
        if task.backend.device_bytes(task.dst.address, 0) is None:
            raise Skip("CuPy needs the cuda backend")
        if task.touches_pageable:
            raise Skip("CuPy has no strided view of pageable memory")
        self._cupy = cupy = _library("cupy")
        self.submits_briefly = True
        typed = _typed(task.pattern, 16 if task.src else 8)
        dtype = _numpy_type(typed.unit_bytes)

        def view(buffer: Buffer, key: str) -> Any:
            flat = task.backend.device_bytes(buffer.address, buffer.size_bytes)
            return cupy.ndarray(
                typed.shape, dtype, flat.data + typed.offsets[key], typed.strides[key]
            )

        self._dst = view(task.dst, "dst")
        if task.src:
            self._src = view(task.src, "src")
        else:
            value = np.frombuffer(task.pattern.value or b"", dtype)[: self._dst.size]
            self._src = value[0] if len(value) == 1 else cupy.asarray(value)

    def run(self) -> None:
        self._dst[...] = self._src


class Torch(Path):
    widest_copy_bytes = 16

    def __init__(self, task: Task) -> None:
        torch = _library("torch")
        typed = _typed(task.pattern, self.widest_copy_bytes if task.src else 8)
        if any(stride < 0 for strides in typed.strides.values() for stride in strides):
            raise Skip("PyTorch takes no negative strides")
        on_host = [buffer.on_host for buffer in (task.dst, task.src) if buffer]
        if not all(on_host) and task.backend.device_bytes(task.dst.address, 0) is None:
            raise Skip("PyTorch reaches device memory only on the cuda backend")
        if not all(on_host) and not torch.cuda.is_available():
            raise Skip("this build of PyTorch cannot reach device memory")
        types = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.cdouble}
        unit, dtype = typed.unit_bytes, types[typed.unit_bytes]

        def view(buffer: Buffer, key: str) -> Any:
            if not buffer.size_bytes:
                return torch.empty(0, dtype=dtype)
            device = "cpu" if buffer.on_host else f"cuda:{task.backend.device}"
            flat = torch.as_tensor(buffer.array(), device=device).view(dtype)
            strides = [stride // unit for stride in typed.strides[key]]
            return flat.as_strided(typed.shape, strides, typed.offsets[key] // unit)

        self._stream: Callable[[], AbstractContextManager[object]] = nullcontext
        if not all(on_host):
            stream = torch.cuda.ExternalStream(task.backend.stream, task.backend.device)
            self._stream = partial(torch.cuda.stream, stream)
        self.submits_briefly = not any(on_host)
        self._dst = view(task.dst, "dst")
        if task.src:
            self._src = view(task.src, "src")
        else:
            value = torch.frombuffer(bytearray(task.pattern.value or b""), dtype=dtype)
            value = value[: self._dst.numel()]
            self._src = value.item() if len(value) == 1 else value.to(self._dst.device)
        self._assign = _copy if torch.is_tensor(self._src) else _fill

    def run(self) -> None:
        with self._stream():
            self._assign(self._dst, self._src)


class TorchCompile(Torch):
    widest_copy_bytes = 8  # its compiler has no complex numbers

    def __init__(self, task: Task) -> None:
        if task.src and task.src.on_host != task.dst.on_host:
            raise Skip("torch.compile makes no kernel for a copy between host and device")
        super().__init__(task)
        torch = _library("torch")
        torch.compiler.reset()  # or it stops compiling after a few shapes, and says nothing
        self._assign = torch.compile(self._assign, dynamic=False, fullgraph=True)
        self.run()  # compiles


def _copy(dst: Any, src: Any) -> None:
    dst.copy_(src, non_blocking=True)


def _fill(dst: Any, value: int) -> None:
    dst.fill_(value)
