"""What all GPU backends share: kinds of memory, compiled kernels, launches and the timer."""

import struct
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from enum import IntEnum
from functools import cached_property, partial
from typing import Self

from dmabench._native import Launch
from dmabench.backends import host
from dmabench.backends.base import Allocation, Backend, Sample, Work, host_bytes
from dmabench.backends.features import Feature
from dmabench.backends.kernel_cache import cached_binary, kernel_source
from dmabench.backends.virtual_memory import VirtualMemory
from dmabench.errors import BackendError, Skip, one_line
from dmabench.patterns.model import HOST_MEMORIES
from dmabench.plan.device.launch import KernelPlan

AUDIT_BLOCKS = 512  # each needs memory for the origins of its shared bytes
_GATE_POLLS, _POLLS_PER_MILLISECOND = 100_000, 1000  # a poll reads host memory
_MAX_BLOCKS = (1 << 31) - 1
_UNMAPPED_ADDRESS = 0x1000


class Build(IntEnum):
    """As in kernels/fused/memory.cuh."""

    TIMED = 0
    AUDIT = 1
    SABOTAGED = 2


class GpuBackend(Backend):
    compiler: str  # its version and target: all that a binary depends on besides its source
    cache_bytes: int
    max_grid_threads = 1 << 62
    max_graph_calls = 1 << 17

    def __init__(self, device: int = 0, wraps: bool = False) -> None:
        super().__init__(device, wraps)
        self._functions: dict[object, int] = {}
        self._side_streams: list[int] = []

    def sibling(self, device: int) -> Self:
        other = super().sibling(device)
        if device == self.device:
            other._functions = self._functions
        return other

    @abstractmethod
    def free_device_bytes(self) -> int: ...

    @abstractmethod
    def malloc(self, size_bytes: int, memory: str) -> tuple[int, Callable[[int], object]]:
        """Device, pinned or managed memory, and what frees it. Raises MemoryError."""

    @abstractmethod
    def malloc_in_order(self, size_bytes: int, stream: int) -> int: ...

    @abstractmethod
    def free_in_order(self, address: int, stream: int) -> None: ...

    @abstractmethod
    def virtual_memory(self) -> VirtualMemory: ...

    @abstractmethod
    def new_stream(self) -> int: ...

    @abstractmethod
    def synchronize(self, stream: int | None = None) -> None: ...

    @abstractmethod
    def flush(self, stream: int) -> None:
        """Has the driver start what it may be holding back, and does not wait."""

    @abstractmethod
    def can_reach(self, device: int) -> bool: ...

    @abstractmethod
    def set_peer_access(self, device: int, enabled: bool) -> None:
        """From the thread's device to that one's memory."""

    @abstractmethod
    def order_after(self, stream: int, earlier: int) -> None:
        """Makes `stream` wait for the work that is now on `earlier`."""

    @abstractmethod
    def compile(self, source: str) -> bytes: ...

    @abstractmethod
    def load(self, binary: bytes) -> int:
        """The handle of the function named `kernel`."""

    @abstractmethod
    def mapped(self, allocation: Allocation) -> AbstractContextManager[int]:
        """Lets kernels reach pageable memory, and yields their address for it."""

    @abstractmethod
    def record_event(self, number: int) -> None:
        """Event 0 starts an interval, and event 1 ends it."""

    @abstractmethod
    def seconds_between_events(self) -> float: ...

    def side_streams(self, count: int) -> list[int]:
        while len(self._side_streams) < count:
            self._side_streams.append(self.new_stream())
        return self._side_streams[:count]

    def is_on_host(self, memory: str) -> bool:
        return memory in HOST_MEMORIES

    def is_pageable(self, memory: str) -> bool:
        return memory == "pageable"

    def free_bytes(self, on_host: bool) -> int:
        return host.free_host_bytes() if on_host else self.free_device_bytes()

    def allocate(self, size_bytes: int, memory: str = "device") -> Allocation:
        if memory == "pageable":
            return host.allocate_fenced(size_bytes)
        if memory == "pool":
            return self.allocate_in_order(size_bytes, self.stream)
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
            raise Skip("the driver chooses where it lies")
        with ExitStack() as undo:
            pages = undo.enter_context(host.allocate_fenced(size_bytes, fence_bytes))
            if memory == "pinned" and undo.enter_context(self.mapped(pages)) != pages.address:
                raise Skip("the device has another address for registered pages than the host")
            return replace(pages, release=undo.pop_all().close)

    def allocate_in_order(self, size_bytes: int, stream: int) -> Allocation:
        self.require(Feature.POOL)
        address = self.malloc_in_order(size_bytes, stream)
        release = partial(self.free_in_order, address, stream)
        return Allocation(address, size_bytes, False, _UNMAPPED_ADDRESS, release)

    def prove_compiler(self) -> None:
        """Raises BackendError unless what it makes loads on the device."""
        try:
            self._gate_on(0, 0)
        except Exception as error:
            remedies = self.mismatches() or ["see that the compiler is new enough for the device"]
            raise BackendError(
                f"the {self.name} backend cannot build a kernel with {self.compiler} "
                f"({one_line(error)}); {'; '.join(remedies)}, or use --backend cpu"
            ) from None

    def launch(
        self,
        source_name: str,
        defines: Mapping[str, int | str],
        blocks: int,
        threads: int,
        shared_bytes: int,
        arguments: bytes,
    ) -> Launch:
        """The kernel must loop over its work where it may get fewer blocks than it asked for."""
        kind = (source_name, *defines.items())
        if kind not in self._functions:
            source = kernel_source(source_name, defines)
            self._functions[kind] = self.load(cached_binary(source, self.compiler, self.compile))
        blocks = min(blocks, _MAX_BLOCKS, self.max_grid_threads // threads)
        return Launch(self.driver, self._functions[kind], blocks, threads, shared_bytes, arguments)

    def launch_plan(
        self, plan: KernelPlan, build: Build = Build.TIMED, audit_address: int = 0
    ) -> Launch:
        return self.launch(
            f"fused/{plan.source}",
            {**plan.defines, "BUILD": int(build)},
            plan.blocks if build is Build.TIMED else min(plan.blocks, AUDIT_BLOCKS),
            plan.threads,
            plan.shared_bytes,
            plan.arguments(audit_address),
        )

    def delay(self, stream: int, milliseconds: float) -> None:
        """Holds a stream for about that long."""
        self._gate_on(self._gate_flags + 4, int(milliseconds * _POLLS_PER_MILLISECOND))(stream)

    @contextmanager
    def held(self, stream: int) -> Iterator[None]:
        """Holds a stream until the block ends, or for about 100 ms if that is sooner."""
        state = host_bytes(self._gate_flags, 4)
        state[:] = 0
        self._gate_on(self._gate_flags, _GATE_POLLS)(stream)
        try:
            yield
        finally:
            state[0] = 1

    def time(self, work: Work, hide_submission: bool) -> Sample:
        filler = self._cache_filler
        self.driver.zero(filler.address, filler.size_bytes, self.stream)
        if not hide_submission:
            self.synchronize()
        with self.held(self.stream) if hide_submission else nullcontext():
            start = time.perf_counter()
            self.record_event(0)
            work()
            self.record_event(1)
        self.synchronize()
        wall_seconds = time.perf_counter() - start
        # A gate that gave up has hidden nothing, which can only make the time longer.
        return Sample(self.seconds_between_events(), None if hide_submission else wall_seconds)

    @cached_property
    def receipt_address(self) -> int:
        """A word of pinned memory, in which a kernel can say that it ran."""
        return self.allocate(8, "pinned").address

    @cached_property
    def _cache_filler(self) -> Allocation:
        return self.allocate(self.cache_bytes)

    @cached_property
    def _gate_flags(self) -> int:
        """Two words: that of `held`, and one that stays shut."""
        address = self.allocate(8, "pinned").address
        host_bytes(address, 8)[:] = 0
        return address

    def _gate_on(self, flag_address: int, max_polls: int) -> Launch:
        return self.launch("gate.cu", {}, 1, 1, 0, struct.pack("<QQ", flag_address, max_polls))
