"""The embedded backend: every kind of memory is host memory, and every call is done at once."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmabench import _native
from dmabench.backends import host
from dmabench.backends.base import Allocation, Backend, Sample, Work


class CpuBackend(Backend):
    name = "cpu"
    stream = 0
    max_pitch_bytes = _native.HOST_MAX_PITCH_BYTES

    def __init__(self, device: int = 0, wraps: bool = False) -> None:
        super().__init__(device, wraps)
        self._settle_device(1)
        self.driver = _native.Driver.host()
        self.missing = {}

    def describe(self) -> dict[str, Any]:
        return {"device": host.processor_name(), "cores": len(os.sched_getaffinity(0))}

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

    def synchronize(self) -> None:
        """Nothing is ever in flight."""

    @contextmanager
    def capture(self, issue: Callable[[int], None]) -> Iterator[Work]:
        graph = _native.HostGraph()
        issue(graph.stream)
        yield graph.replay

    def time(self, work: Work, hide_submission: bool) -> Sample:
        np.add(self._cache_filler, 1, out=self._cache_filler)
        start = time.perf_counter()
        work()
        seconds = time.perf_counter() - start
        return Sample(seconds, seconds)

    @cached_property
    def _cache_filler(self) -> NDArray[np.uint64]:
        return np.zeros(min(2 * host.last_level_cache_bytes(), 256 << 20) // 8, np.uint64)
