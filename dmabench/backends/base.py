"""What a path or the checker may ask of a backend."""

import ctypes
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dmabench._native import Driver
from dmabench.backends.features import Feature
from dmabench.errors import InputError, Skip
from dmabench.units import counted

Work = Callable[[], object]


@dataclass(frozen=True)
class Allocation:
    address: int  # a multiple of 256
    size_bytes: int
    on_host: bool
    unmapped_address: int  # where a store is sure to fault
    release: Callable[[], object]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


@dataclass(frozen=True)
class Sample:
    seconds: float
    wall_seconds: float | None  # unknown where the stream was held


def host_bytes(address: int, size_bytes: int) -> NDArray[np.uint8]:
    return np.frombuffer(memoryview((ctypes.c_char * size_bytes).from_address(address)), np.uint8)


class Backend(ABC):
    name: str
    driver: Driver
    stream: int
    max_pitch_bytes: int
    missing: dict[Feature, str]  # each with its reason and its remedy
    max_graph_calls: int | None = None  # where each node of a graph is dear

    def __init__(self, device: int = 0, wraps: bool = False) -> None:
        """With `wraps`, a number past the last device starts again from the first."""
        self.device, self._wraps = device, wraps

    def _settle_device(self, count: int) -> None:
        if self._wraps:
            self.device %= count
        elif self.device >= count:
            has = counted(count, "device")
            raise InputError(f"device {self.device}: {self.name} has {has} here, numbered from 0")

    def sibling(self, device: int) -> Self:
        """With a stream of its own. Making it may change the thread's device."""
        return type(self)(device)

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Facts for the result file, `device` among them."""

    @abstractmethod
    def is_on_host(self, memory: str) -> bool: ...

    @abstractmethod
    def is_pageable(self, memory: str) -> bool:
        """Whether that kind is the operating system's own memory, unknown to any GPU driver."""

    @abstractmethod
    def free_bytes(self, on_host: bool) -> int: ...

    @abstractmethod
    def allocate(self, size_bytes: int, memory: str = "device") -> Allocation:
        """Raises Skip for a kind of memory that the device lacks."""

    @abstractmethod
    def allocate_fenced(self, size_bytes: int, memory: str, fence_bytes: int) -> Allocation:
        """At least that many bytes, with unmapped addresses directly before and after them.

        Raises Skip, with the reason, for a kind of memory that cannot be fenced.
        """

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def capture(self, issue: Callable[[int], None]) -> AbstractContextManager[Work]:
        """Records what `issue` does on the stream that it is given, and yields its replay."""

    @abstractmethod
    def time(self, work: Work, hide_submission: bool) -> Sample:
        """Runs `work` to its end, from a cold cache."""

    def mismatches(self) -> list[str]:
        """Versions that do not fit together."""
        return []

    def require(self, feature: Feature) -> None:
        if feature in self.missing:
            raise Skip(f"no {feature}: {self.missing[feature]}")

    def adopt_thread(self) -> None:  # noqa: B027
        """Makes the device and the stream current, so that an engine's array code uses them."""

    @contextmanager
    def visited_from(self, home: "Backend") -> Iterator[None]:
        """Makes this the thread's device for a while."""
        if self is not home:
            self.adopt_thread()
        yield
        if self is not home:
            home.adopt_thread()

    def device_bytes(self, address: int, size_bytes: int) -> Any:
        """Device memory as a flat array, where the backend has an array library."""
        return None

    def read(self, address: int, size_bytes: int) -> bytes:
        # Copies are what is under test, and a lost one must not read as a clean report.
        unread = os.urandom(size_bytes)
        landing = np.frombuffer(bytearray(unread), np.uint8)
        self.driver.copy(landing.ctypes.data, address, size_bytes, self.stream)
        self.synchronize()
        if size_bytes >= 8 and landing.tobytes() == unread:
            raise RuntimeError("the driver gave no error, but a copy to the host moved nothing")
        return landing.tobytes()

    def write(self, address: int, content: bytes) -> None:
        held = np.frombuffer(content, np.uint8)
        self.driver.copy(address, held.ctypes.data, len(content), self.stream)
        self.synchronize()
