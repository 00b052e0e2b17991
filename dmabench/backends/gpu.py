"""What all GPU backends share: compiled kernels, launches and the timer."""

import struct
import time
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from enum import IntEnum
from functools import cached_property

from dmabench._native import Launch
from dmabench.backends.base import Allocation, Backend, Sample, Work, host_bytes
from dmabench.backends.kernel_cache import cached_binary, kernel_source
from dmabench.plan.device.launch import KernelPlan

AUDIT_BLOCKS = 512  # each needs memory for the origins of its shared bytes
_GATE_CYCLES = 200_000_000  # about a tenth of a second


class Build(IntEnum):
    """As in kernels/fused/memory.cuh."""

    TIMED = 0
    AUDIT = 1
    SABOTAGED = 2


class GpuBackend(Backend):
    compiler: str  # its version and target: all that a binary depends on besides its source
    cache_bytes: int
    max_blocks: int
    max_graph_calls = 1 << 17

    def __init__(self, device: int) -> None:
        self.device = device
        self._functions: dict[object, int] = {}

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

    def is_on_host(self, memory: str) -> bool:
        return memory in ("pinned", "pageable")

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
        blocks = min(blocks, self.max_blocks)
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

    def time(self, work: Work, hide_submission: bool) -> Sample:
        filler, (flags, gate) = self._cache_filler, self._gate
        state = host_bytes(flags.address, flags.size_bytes)
        self.driver.zero(filler.address, filler.size_bytes, self.stream)
        if hide_submission:
            state[:] = 0
            gate(self.stream)
        else:
            self.synchronize()
        start = time.perf_counter()
        try:
            self.record_event(0)
            work()
            self.record_event(1)
        finally:
            state[0] = 1
        self.synchronize()
        wall_seconds = time.perf_counter() - start
        # A gate that gave up has hidden nothing, which can only make the time longer.
        return Sample(self.seconds_between_events(), None if hide_submission else wall_seconds)

    @cached_property
    def _cache_filler(self) -> Allocation:
        return self.allocate(self.cache_bytes)

    @cached_property
    def _gate(self) -> tuple[Allocation, Launch]:
        flags = self.allocate(4, "pinned")
        arguments = struct.pack("<Qq", flags.address, _GATE_CYCLES)
        return flags, self.launch("gate.cu", {}, 1, 1, 0, arguments)
