"""Runs the checker's native steps, from kernels/check, on the host or the GPU that has the data."""

import ctypes
from abc import ABC, abstractmethod
from contextlib import ExitStack
from functools import cached_property
from importlib import import_module
from typing import Any

from numpy.typing import NDArray

from dmabench._native import Launch
from dmabench.arithmetic import ceil_div
from dmabench.backends import host
from dmabench.backends.allocation import Allocation
from dmabench.backends.device import Closable, Stream
from dmabench.backends.gpu import GpuStream
from dmabench.backends.kernel_cache import Kernel
from dmabench.c_struct import I64, CStruct
from dmabench.verify.structs import step_arguments

_HOST_STEPS = import_module("dmabench._native")
_THREADS = 256
_MAX_BLOCKS = 1 << 16


class Site(ABC):
    """One place where the checker works: the host, or a GPU. Each method waits for its work."""

    on_host: bool

    @abstractmethod
    def allocate(self, size_bytes: int) -> Allocation: ...

    @abstractmethod
    def zero(self, address: int, size_bytes: int) -> None:
        """Clears memory. On a GPU this is only queued, ahead of the next step."""

    @abstractmethod
    def read(self, address: int, size_bytes: int) -> bytes: ...

    @abstractmethod
    def write(self, address: int, content: bytes) -> None: ...

    @abstractmethod
    def address_of(self, array: NDArray[Any], owner: ExitStack) -> int:
        """Where this site's steps can read an array, which the caller keeps and does not change."""

    @abstractmethod
    def run(self, step: str, arguments: CStruct, items: int) -> None:
        """Calls the function `step` of kernels/check for each item."""


class _Host(Site):
    on_host = True

    def allocate(self, size_bytes: int) -> Allocation:
        return host.allocate_fenced(size_bytes)

    def zero(self, address: int, size_bytes: int) -> None:
        ctypes.memset(address, 0, size_bytes)

    def read(self, address: int, size_bytes: int) -> bytes:
        return ctypes.string_at(address, size_bytes)

    def write(self, address: int, content: bytes) -> None:
        ctypes.memmove(address, content, len(content))

    def address_of(self, array: NDArray[Any], owner: ExitStack) -> int:
        return int(array.ctypes.data)

    def run(self, step: str, arguments: CStruct, items: int) -> None:
        getattr(_HOST_STEPS, step)(bytes(arguments), items)


class GpuSite(Site):
    """Runs the checker's steps on a GPU, through one stream.

    The driver is itself under test, so each kernel must confirm in pinned memory that it ran.
    """

    on_host = False

    def __init__(self, stream: GpuStream, owner: ExitStack) -> None:
        self._stream, self._device, self._owner = stream, stream.device, owner

    def allocate(self, size_bytes: int) -> Allocation:
        with self._device.current():
            return self._device.allocate(size_bytes)

    def zero(self, address: int, size_bytes: int) -> None:
        with self._device.current():
            self._stream.zero(address, size_bytes)

    def read(self, address: int, size_bytes: int) -> bytes:
        with self._device.current():
            return self._stream.read(address, size_bytes)

    def write(self, address: int, content: bytes) -> None:
        with self._device.current():
            self._stream.write(address, content)

    def address_of(self, array: NDArray[Any], owner: ExitStack) -> int:
        if not array.nbytes:
            return 0
        address = owner.enter_context(self.allocate(array.nbytes)).address
        self.write(address, array.tobytes())
        return address

    def run(self, step: str, arguments: CStruct, items: int) -> None:
        if not items:
            return
        with self._device.current():
            self._receipt.value = 0
            self.launch(step, arguments, items)(self._stream.handle)
            self._stream.synchronize()
        if self._receipt.value != items:
            raise RuntimeError(f"the driver gave no error, but the checker's {step} did not run")

    def launch(self, step: str, arguments: CStruct, items: int) -> Launch:
        receipt = ctypes.addressof(self._receipt)
        whole = step_arguments(type(arguments))(items=items, receipt=receipt, step=arguments)
        blocks = min(ceil_div(items, _THREADS), _MAX_BLOCKS)
        kernel = step_kernel(step, type(arguments))
        return self._device.launch(kernel, blocks, _THREADS, 0, bytes(whole))

    @cached_property
    def _receipt(self) -> ctypes.c_int64:
        """A word of pinned memory, in which a kernel says that it ran."""
        word = self._owner.enter_context(self._device.allocate(ctypes.sizeof(I64), "pinned"))
        return I64.from_address(word.address)


def step_kernel(step: str, arguments: type[CStruct]) -> Kernel:
    return Kernel("check/check.cu", (("STEP", step), ("ARGUMENTS", arguments.__name__)))


class Checker(Closable):
    """The places at which one stream's work can be checked: the host, and its GPU if any."""

    def __init__(self, stream: Stream) -> None:
        self.stream, self._owner = stream, ExitStack()
        self.gpu = GpuSite(stream, self._owner) if isinstance(stream, GpuStream) else None

    def site(self, on_host: bool) -> Site:
        return _Host() if on_host or not self.gpu else self.gpu

    def close(self) -> None:
        self._owner.close()
