"""A pattern's buffers, each between two guard zones."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from dmabench.backends.base import Allocation, Backend, host_bytes
from dmabench.errors import Skip
from dmabench.patterns.model import Pattern, Side, buffer_bytes, sides
from dmabench.units import size_text

GUARD_BYTES = 64 << 10
_WORKING_BYTES = 256 << 20  # for the timer, staging blocks and compiled kernels


@dataclass(frozen=True)
class Buffer:
    backend: Backend
    allocation: Allocation
    size_bytes: int
    memory: str

    @property
    def address(self) -> int:
        return self.allocation.address + GUARD_BYTES

    @property
    def on_host(self) -> bool:
        return self.allocation.on_host

    def array(self) -> Any:
        view = host_bytes if self.on_host else self.backend.device_bytes
        whole = view(self.allocation.address, self.allocation.size_bytes)
        return None if whole is None else whole[GUARD_BYTES : GUARD_BYTES + self.size_bytes]


def allocate_buffer(backend: Backend, pattern: Pattern, side: Side, owner: ExitStack) -> Buffer:
    size_bytes = buffer_bytes(pattern, side)
    allocation = backend.allocate(size_bytes + -size_bytes % 256 + 2 * GUARD_BYTES, side.memory)
    return Buffer(backend, owner.enter_context(allocation), size_bytes, side.memory)


def require_room(backend: Backend, pattern: Pattern, checker_bytes: int) -> None:
    """Asking first keeps the host from swapping, and managed memory from being overcommitted."""
    needed = {backend.is_on_host("device"): checker_bytes}
    for side in sides(pattern).values():
        on_host = backend.is_on_host(side.memory)
        needed[on_host] = needed.get(on_host, 0) + buffer_bytes(pattern, side)
    for on_host, size_bytes in needed.items():
        require_free(backend, on_host, size_bytes)


def require_free(backend: Backend, on_host: bool, size_bytes: int) -> None:
    size_bytes += min(size_bytes, _WORKING_BYTES)
    if size_bytes > (free_bytes := backend.free_bytes(on_host)):
        raise Skip(
            f"needs {size_text(size_bytes)} of {'host' if on_host else 'device'} memory, "
            f"and {size_text(free_bytes)} is free"
        )
