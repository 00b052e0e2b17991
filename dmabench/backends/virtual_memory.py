"""Device memory between unmapped addresses, from the virtual memory calls of CUDA or HIP."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from dmabench.arithmetic import round_up
from dmabench.backends.allocation import Allocation


@dataclass(frozen=True)
class VirtualMemory:
    """One device's virtual memory calls, which differ between CUDA and HIP only in their prefix."""

    call: Callable[..., Any]  # takes a call's name after `cuMem` or `hipMem`, then its arguments
    properties: object  # of plain memory on the device
    access: object  # lets the device read and write
    granule_bytes: int

    def allocate_fenced(self, size_bytes: int, fence_bytes: int) -> Allocation:
        """Allocates device memory with `fence_bytes` of unmapped addresses on either side.

        The whole span is mapped, gaps too: a driver refuses a 2-D copy that steps over a hole.
        """
        call = self.call
        size_bytes = round_up(size_bytes, self.granule_bytes)
        fence_bytes = round_up(fence_bytes, self.granule_bytes)
        reserved_bytes = size_bytes + 2 * fence_bytes
        with ExitStack() as undo:
            reserved = int(call("AddressReserve", reserved_bytes, self.granule_bytes, 0, 0))
            undo.callback(call, "AddressFree", reserved, reserved_bytes)
            handle = call("Create", size_bytes, self.properties, 0)
            undo.callback(call, "Release", handle)
            address = reserved + fence_bytes
            call("Map", address, size_bytes, 0, handle, 0)
            undo.callback(call, "Unmap", address, size_bytes)
            call("SetAccess", address, size_bytes, self.access, 1)
            release = undo.pop_all().close
        return Allocation(address, size_bytes, False, address + size_bytes, release)
