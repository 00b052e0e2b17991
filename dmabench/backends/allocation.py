"""A block of memory from any backend."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Allocation:
    """A block of memory, which is released at the end of its `with` block."""

    address: int  # a multiple of 256
    size_bytes: int
    on_host: bool
    unmapped_address: int  # where a store is sure to fault
    release: Callable[[], object]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def host_bytes(address: int, size_bytes: int) -> NDArray[np.uint8]:
    """Host memory as a flat array, with no copy."""
    return np.frombuffer(memoryview((ctypes.c_char * size_bytes).from_address(address)), np.uint8)
