"""What every backend offers: a device, its streams and its events. Whoever makes one closes it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, Self

import numpy as np

from dmabench._native import Driver
from dmabench.backends.allocation import Allocation
from dmabench.backends.features import Feature
from dmabench.errors import InputError, Skip
from dmabench.results import Environment
from dmabench.units import counted

Work = Callable[[], object]


class Closable(ABC):
    """Something that holds a driver's resources until it is closed, or its `with` block ends."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Event(Closable):
    """A point in a stream's work, which can be timed or waited for."""

    handle: int = 0

    @abstractmethod
    def is_done(self) -> bool: ...

    @abstractmethod
    def seconds_since(self, earlier: Self) -> float:
        """The time between the two events. Both must be done."""


class Stream(Closable):
    """A queue of work on one device. `handle` is what the driver's own calls take."""

    def __init__(self, device: "Device", handle: int) -> None:
        self.device, self.handle = device, handle

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def flush(self) -> None:
        """Has the driver start what it may be holding back, and does not wait."""

    @abstractmethod
    def record(self, event: Event) -> None: ...

    @abstractmethod
    def wait_for(self, event: Event) -> None:
        """Makes later work on this stream wait. The host does not."""

    @abstractmethod
    def capture(self, issue: Callable[[int], None]) -> AbstractContextManager[Work]:
        """Records what `issue` does on the handle that it is given, and yields its replay."""

    def make_current(self) -> None:
        """Makes this the thread's device and stream, so that an engine's array code uses them."""
        self.device.make_current()

    def order_after(self, earlier: "Stream") -> None:
        """Makes later work on this stream wait for the work that is now on `earlier`."""
        with earlier.device.new_event() as event:
            earlier.record(event)
            self.wait_for(event)

    def allocate(self, size_bytes: int, memory: str = "device") -> Allocation:
        """As `Device.allocate`, and also pool memory, which is allocated in a stream's order."""
        return self.device.allocate(size_bytes, memory)

    def copy(self, dst: int, src: int, size_bytes: int) -> None:
        self.device.driver.copy(dst, src, size_bytes, self.handle)

    def zero(self, address: int, size_bytes: int) -> None:
        self.set_bytes(address, 0, size_bytes)

    def set_bytes(self, address: int, value: int, size_bytes: int) -> None:
        self.device.driver.set_bytes(address, value, size_bytes, self.handle)

    def read(self, address: int, size_bytes: int) -> bytes:
        """Copies to the host, and waits."""
        # Copies are under test. Start from random bytes, so a lost one cannot look like no errors.
        unread = os.urandom(size_bytes)
        landing = np.frombuffer(bytearray(unread), np.uint8)
        self.copy(landing.ctypes.data, address, size_bytes)
        self.synchronize()
        if size_bytes >= 8 and landing.tobytes() == unread:
            raise RuntimeError("the driver gave no error, but a copy to the host moved nothing")
        return landing.tobytes()

    def write(self, address: int, content: bytes) -> None:
        """Copies from the host, and waits."""
        self.copy(address, np.frombuffer(content, np.uint8).ctypes.data, len(content))
        self.synchronize()


class Device(Closable):
    """One GPU, or the host: its memory, its features and its driver's copy functions.

    Any number of threads and streams may share one.
    """

    backend: str  # its name in the table
    driver: Driver
    cache_bytes: int  # how much must be written to leave nothing else in its caches
    max_pitch_bytes: int
    missing: dict[Feature, str]  # each with its reason and its remedy
    max_graph_calls: int | None = None  # a limit, where each node of a graph is expensive
    graph_calls_in_stack: int | None = None  # where the driver recurses once for each node

    def _choose(self, number: int, wraps: bool, count: int) -> None:
        if number >= count and not wraps:
            has = counted(count, "device")
            raise InputError(f"device {number}: {self.backend} has {has} here, numbered from 0")
        self.number = number % count

    @abstractmethod
    def new_stream(self) -> Stream: ...

    @abstractmethod
    def new_event(self, for_timing: bool = False) -> Event:
        """One that is not for timing may be cheaper to record and to wait for."""

    @abstractmethod
    def make_current(self) -> None:
        """Makes this the thread's device."""

    @abstractmethod
    def current(self) -> AbstractContextManager[object]:
        """Makes this the thread's device for the length of a `with` block."""

    @abstractmethod
    def describe(self) -> Environment:
        """Its own facts for a result file: the device's name, and the versions of its software."""

    @abstractmethod
    def is_on_host(self, memory: str) -> bool: ...

    @abstractmethod
    def is_pageable(self, memory: str) -> bool:
        """Whether that kind is the operating system's own memory, unknown to any GPU driver."""

    @abstractmethod
    def free_bytes(self, on_host: bool) -> int: ...

    @abstractmethod
    def allocate(self, size_bytes: int, memory: str = "device") -> Allocation:
        """Raises Skip for a kind of memory that the device lacks, or MemoryError."""

    @abstractmethod
    def allocate_fenced(self, size_bytes: int, memory: str, fence_bytes: int) -> Allocation:
        """At least that many bytes, with unmapped addresses directly before and after them.

        Raises Skip, with the reason, for a kind of memory that cannot be fenced.
        """

    @cached_property
    def facts(self) -> Environment:
        """What `describe` gives, which is slow to ask for again."""
        return self.describe()

    def mismatches(self) -> list[str]:
        """Versions that do not fit together."""
        return []

    def unpin_cache_lines(self) -> None:
        """Makes ordinary again any lines that a kernel has asked the cache to keep."""

    def require(self, feature: Feature) -> None:
        if feature in self.missing:
            raise Skip(f"no {feature}: {self.missing[feature]}")

    def byte_array(self, address: int, size_bytes: int) -> Any:
        """Device memory as a flat array; None where the backend has no array library."""
        return None
