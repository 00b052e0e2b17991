"""What all GPU backends share: the kinds of memory, and compiled kernels."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial

from dmabench._native import Launch
from dmabench.backends import host
from dmabench.backends.allocation import Allocation
from dmabench.backends.device import Device, Stream
from dmabench.backends.features import Feature
from dmabench.backends.kernel_cache import Compiler, Kernel, KernelCache
from dmabench.backends.virtual_memory import VirtualMemory
from dmabench.errors import Skip
from dmabench.patterns.model import HOST_MEMORIES

_MAX_BLOCKS = (1 << 31) - 1
_UNMAPPED_ADDRESS = 0x1000


def bus_gbps(clock_kilohertz: int, width_bits: int) -> float | None:
    """A memory bus's peak. Data moves on both edges of its clock."""
    return 2 * clock_kilohertz * width_bits / 8 / 1e6 or None


class GpuStream(Stream):
    """A stream of a GPU, which can also allocate from the device's pool."""

    device: "GpuDevice"

    @abstractmethod
    def malloc_in_order(self, size_bytes: int) -> int:
        """Allocates in stream order, as cudaMallocAsync does. Raises MemoryError."""

    @abstractmethod
    def free_in_order(self, address: int) -> None: ...

    @abstractmethod
    def is_capturing(self) -> bool:
        """Whether its work is being recorded as a graph, instead of run."""

    def allocate(self, size_bytes: int, memory: str = "device") -> Allocation:
        if memory != "pool":
            return self.device.allocate(size_bytes, memory)
        self.device.require(Feature.POOL)
        return self._freed_in_order(self.malloc_in_order(size_bytes), size_bytes)

    def allocate_scratch(self, size_bytes: int) -> Allocation:
        """Stream-ordered memory for a temporary or an upload, which is needed again and again."""
        return self.allocate(size_bytes, "pool")

    def _freed_in_order(self, address: int, size_bytes: int) -> Allocation:
        release = partial(self.free_in_order, address)
        return Allocation(address, size_bytes, False, _UNMAPPED_ADDRESS, release)


class GpuDevice(Device):
    """A GPU. A backend supplies the abstract methods, each of which is a driver call or a few."""

    kernels: KernelCache
    max_grid_threads = 1 << 62
    max_graph_calls = 1 << 17

    @abstractmethod
    def new_stream(self) -> GpuStream: ...

    @abstractmethod
    def borrow_stream(self, handle: int) -> GpuStream:
        """Wraps somebody else's stream. Closing the wrapper leaves the stream as it is."""

    @abstractmethod
    def synchronize(self) -> None:
        """Waits for all its streams."""

    @abstractmethod
    def relaxed_capture(self) -> AbstractContextManager[None]:
        """Lets this thread allocate, load and wait for other streams while a graph is captured."""

    @abstractmethod
    def free_device_bytes(self) -> int: ...

    @abstractmethod
    def malloc(self, size_bytes: int, memory: str) -> tuple[int, Callable[[int], object]]:
        """Device, pinned or managed memory, and what frees it. Raises MemoryError."""

    @abstractmethod
    def virtual_memory(self) -> VirtualMemory: ...

    @abstractmethod
    def registered(self, pages: Allocation) -> AbstractContextManager[int]:
        """Pins pageable memory during a `with` block, and yields the device's address."""

    @abstractmethod
    def memory_kind(self, address: int) -> str:
        """One of pageable, pinned, device and managed."""

    @abstractmethod
    def can_reach(self, number: int) -> bool:
        """Whether this device can have peer access to the memory of device `number`."""

    @abstractmethod
    def set_peer_access(self, number: int, enabled: bool) -> None:
        """Turns peer access on or off, from the thread's device to device `number`."""

    @abstractmethod
    def load(self, binary: bytes) -> int:
        """Loads a binary, and gives its function `kernel`, valid until the device is closed."""

    def _use_compiler(self, compiler: Compiler) -> None:
        self.kernels = KernelCache(compiler, self._load_even_in_capture)

    def _load_even_in_capture(self, binary: bytes) -> int:
        with self.current(), self.relaxed_capture():
            return self.load(binary)

    def is_on_host(self, memory: str) -> bool:
        return memory in HOST_MEMORIES

    def is_pageable(self, memory: str) -> bool:
        return memory == "pageable"

    def free_bytes(self, on_host: bool) -> int:
        return host.free_host_bytes() if on_host else self.free_device_bytes()

    def allocate(self, size_bytes: int, memory: str = "device") -> Allocation:
        assert memory != "pool", "a stream allocates that"
        if memory == "pageable":
            return host.allocate_fenced(size_bytes)
        if memory == "managed":
            self.require(Feature.MANAGED)
        address, free = self.malloc(size_bytes, memory)
        on_host = self.is_on_host(memory)
        return Allocation(address, size_bytes, on_host, _UNMAPPED_ADDRESS, partial(free, address))

    def allocate_fenced(self, size_bytes: int, memory: str, fence_bytes: int) -> Allocation:
        if memory == "device":
            self.require(Feature.VIRTUAL_MEMORY)
            return self.virtual_memory().allocate_fenced(size_bytes, fence_bytes)
        if not self.is_on_host(memory):
            raise Skip("the driver chooses its addresses")
        with ExitStack() as undo:
            pages = undo.enter_context(host.allocate_fenced(size_bytes, fence_bytes))
            if memory == "pinned" and undo.enter_context(self.registered(pages)) != pages.address:
                raise Skip("the device has another address for registered pages than the host")
            return replace(pages, release=undo.pop_all().close)

    def launch(
        self, kernel: Kernel, blocks: int, threads: int, shared_bytes: int, arguments: bytes
    ) -> Launch:
        """A launch that is ready to be called with a stream's handle.

        The kernel must loop over its work where it may get fewer blocks than it asked for.
        """
        blocks = min(blocks, _MAX_BLOCKS, self.max_grid_threads // threads)
        function = self.kernels.function(kernel)
        return Launch(self.driver, function, blocks, threads, shared_bytes, arguments)
