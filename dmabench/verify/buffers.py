"""Allocates a pattern's buffers, and places them for each run.

A guard zone is checked memory beside a buffer, in which a stray write shows. A fence is unmapped
memory, in which a stray read or write faults.
"""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from dmabench.arithmetic import round_up
from dmabench.backends.allocation import Allocation, host_bytes
from dmabench.backends.device import Device, Stream
from dmabench.backends.host import FENCE_BYTES
from dmabench.errors import Skip
from dmabench.patterns.model import Pattern, Side, buffer_bytes, is_in_place, is_indexed, sides
from dmabench.units import size_text
from dmabench.verify.runs import RUNS, Fence, Run

ALIGNMENT_BYTES = 256
GUARD_BYTES = 64 << 10
_MOVE_BYTES = 4096 + ALIGNMENT_BYTES  # to another page, and to another place in it
_LONGEST_IDLE_STRIDE_BYTES = 8 << 30  # an axis of length 1 may have any stride at all
_WORKING_BYTES = 256 << 20  # for the timer, staging blocks and compiled kernels
_BYTES_PER_PLACE = 144  # of an index list: its tables, the oracle's steps, and a path's own


@dataclass(frozen=True)
class Buffer:
    """A source or a destination. The rest of its allocation is its guard zones."""

    device: Device
    allocation: Allocation
    size_bytes: int
    memory: str
    lead_bytes: int = GUARD_BYTES  # from the start of the allocation

    @property
    def address(self) -> int:
        return self.allocation.address + self.lead_bytes

    @property
    def on_host(self) -> bool:
        return self.allocation.on_host

    @property
    def guarded_offsets(self) -> range:
        """The whole allocation, as offsets from the buffer's start."""
        return range(-self.lead_bytes, self.allocation.size_bytes - self.lead_bytes)

    def array(self) -> Any:
        view = host_bytes if self.on_host else self.device.byte_array
        whole = view(self.allocation.address, self.allocation.size_bytes)
        return None if whole is None else whole[self.lead_bytes : self.lead_bytes + self.size_bytes]


class SideMemory:
    """The memory for one side of a pattern, or both, and the buffer's place in it for each run.

    Drivers treat fenced memory differently from what programs usually allocate, so a side on a
    GPU has one allocation of each sort. Pageable memory is always fenced, and needs only one.
    """

    def __init__(
        self, stream: Stream, pattern: Pattern, side: Side, owner: ExitStack, shared: bool
    ) -> None:
        """`shared` says that another device may need to reach it. `owner` releases it."""
        device = self._device = stream.device
        self._memory, self._owner, self._shared = side.memory, owner, shared
        size_bytes = buffer_bytes(pattern, side)
        self._guarded_bytes = round_up(size_bytes, ALIGNMENT_BYTES) + 2 * GUARD_BYTES
        # Twice, so that an access one stride too far is nearer to this buffer than to any other.
        held = sides(pattern).values() if is_in_place(pattern) else (side,)
        stride = max((abs(stride) for one in held for stride in one.strides), default=0)
        stride = min(stride, max(size_bytes, _LONGEST_IDLE_STRIDE_BYTES))
        self._fence_bytes = 2 * stride + FENCE_BYTES
        self.is_always_fenced = device.is_pageable(side.memory)
        self.why_unfenced: str | None = None
        if self.is_always_fenced:
            allocation = self._allocate_fenced()
        else:
            with device.current():
                allocation = owner.enter_context(stream.allocate(self._guarded_bytes, side.memory))
        self.ordinary = Buffer(device, allocation, size_bytes, side.memory)

    @cached_property
    def fenced(self) -> Allocation | None:
        """The allocation between fences, or None, with the reason in `why_unfenced`."""
        if self.is_always_fenced:
            return self.ordinary.allocation
        try:
            if self._shared and not self.ordinary.on_host:
                raise Skip("peer access does not cover fenced memory")
            require_free(self._device, self.ordinary.on_host, self._guarded_bytes)
            return self._allocate_fenced()
        except (Skip, MemoryError, RuntimeError) as refusal:
            self.why_unfenced = str(refusal)
            return None

    def _allocate_fenced(self) -> Allocation:
        sizes = self._guarded_bytes, self._memory, self._fence_bytes
        return self._owner.enter_context(self._device.allocate_fenced(*sizes))

    def place(self, run: Run, is_source: bool) -> Buffer:
        setup = RUNS[run]
        if not setup.moves:
            return self.ordinary
        allocation = self.fenced or self.ordinary.allocation
        if is_source and setup.fence is Fence.BEFORE:
            lead_bytes = 0
        elif is_source and setup.fence is Fence.AFTER:
            lead_bytes = allocation.size_bytes - round_up(self.ordinary.size_bytes, ALIGNMENT_BYTES)
        else:
            lead_bytes = GUARD_BYTES + _MOVE_BYTES * setup.moves
        return replace(self.ordinary, allocation=allocation, lead_bytes=lead_bytes)


def require_room(device: Device, pattern: Pattern, checker_bytes: int) -> None:
    """Raises Skip unless the pattern's buffers and the checker's memory fit.

    Asking first keeps the host from swapping, and managed memory from being overcommitted.
    """
    needed = {device.is_on_host("device"): checker_bytes}
    for side in (pattern.dst,) if is_in_place(pattern) else sides(pattern).values():
        on_host = device.is_on_host(side.memory)
        needed[on_host] = needed.get(on_host, 0) + buffer_bytes(pattern, side)
    if is_indexed(pattern):
        for on_host in {True, device.is_on_host("device")}:
            needed[on_host] = needed.get(on_host, 0) + pattern.shape[0] * _BYTES_PER_PLACE
    for on_host, size_bytes in needed.items():
        require_free(device, on_host, size_bytes)


def require_free(device: Device, on_host: bool, size_bytes: int) -> None:
    size_bytes += min(size_bytes, _WORKING_BYTES)
    if size_bytes > (free_bytes := device.free_bytes(on_host)):
        raise Skip(
            f"needs {size_text(size_bytes)} of {'host' if on_host else 'device'} memory, "
            f"and {size_text(free_bytes)} is free"
        )
