"""The cpu backend: every kind of memory is host memory, and every call is done at once."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Self

from dmabench._native import HOST_MAX_PITCH_BYTES, Driver, HostGraph
from dmabench.backends import host
from dmabench.backends.allocation import Allocation
from dmabench.backends.device import Device, Event, Stream, Work
from dmabench.results import Environment

_MOST_CACHE_BYTES = 256 << 20


class CpuEvent(Event):
    """An event of the cpu backend: a reading of the wall clock."""

    seconds = 0.0

    def is_done(self) -> bool:
        return True

    def seconds_since(self, earlier: Self) -> float:
        return self.seconds - earlier.seconds

    def close(self) -> None:
        """It holds nothing."""


class CpuStream(Stream):
    """A stream of the cpu backend. Work is done as it is issued, so nothing is waited for."""

    def synchronize(self) -> None:
        pass

    def flush(self) -> None:
        pass

    def record(self, event: Event) -> None:
        assert isinstance(event, CpuEvent)
        event.seconds = time.perf_counter()

    def wait_for(self, event: Event) -> None:
        pass

    @contextmanager
    def capture(self, issue: Callable[[int], None]) -> Iterator[Work]:
        graph = HostGraph()
        issue(graph.stream)
        yield graph.replay

    def close(self) -> None:
        """It holds nothing."""


class CpuDevice(Device):
    """The host as a device. It imitates a driver's calls, and its pitch and alignment rules."""

    backend = "cpu"
    max_pitch_bytes = HOST_MAX_PITCH_BYTES

    def __init__(self, number: int = 0, wraps: bool = False) -> None:
        self._choose(number, wraps, 1)
        self.driver = Driver.host()
        self.cache_bytes = min(2 * host.last_level_cache_bytes(), _MOST_CACHE_BYTES)
        self.missing = {}

    def new_stream(self) -> CpuStream:
        return CpuStream(self, 0)

    def new_event(self, for_timing: bool = False) -> CpuEvent:
        return CpuEvent()

    def make_current(self) -> None:
        """Does nothing: there is only one host."""

    def current(self) -> AbstractContextManager[object]:
        return nullcontext()

    def describe(self) -> Environment:
        return Environment(device=host.processor_name(), cores=len(os.sched_getaffinity(0)))

    def is_on_host(self, memory: str) -> bool:
        return True

    def is_pageable(self, memory: str) -> bool:
        return True

    def free_bytes(self, on_host: bool) -> int:
        return host.free_host_bytes()

    def allocate(self, size_bytes: int, memory: str = "device") -> Allocation:
        return host.allocate_fenced(size_bytes)

    def allocate_fenced(self, size_bytes: int, memory: str, fence_bytes: int) -> Allocation:
        return host.allocate_fenced(size_bytes, fence_bytes)

    def close(self) -> None:
        """It holds nothing."""
