"""Plants the faults that lie in what a path reads."""

from dataclasses import replace

import numpy as np

from dmabench.arithmetic import round_up
from dmabench.backends.allocation import Allocation
from dmabench.faults import Fault
from dmabench.paths.base import Task
from dmabench.verify.buffers import ALIGNMENT_BYTES, Buffer

OVER_READ_BYTES = 2  # the source's last byte, and the next
_NEGATIVE_ZERO = 0x8000_0000


class PlantedRead:
    """Plants over-read, stale-data or lost-value in a path. Other faults leave it idle."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._staging: Allocation | None = None

    def source_in_place_of(self, src: Buffer | None) -> Buffer | None:
        """The buffer that the path is to read: `src` itself, or a faulty copy of it.

        For stale-data the copy is made only once. For lost-value its -0.0 floats become +0.0.
        """
        fault = self._task.fault
        if src is None or fault not in (Fault.STALE_DATA, Fault.LOST_VALUE):
            return src
        is_first_run, stream = self._staging is None, self._task.stream
        staging = self._staging = self._staging or self._allocate(src.memory, src.size_bytes)
        if is_first_run or fault is Fault.LOST_VALUE:
            floats = np.zeros(staging.size_bytes // 4, np.uint32)
            stream.copy(floats.ctypes.data, src.address, src.size_bytes)
            stream.synchronize()
            if fault is Fault.LOST_VALUE:
                floats[floats == _NEGATIVE_ZERO] = 0
            stream.copy(staging.address, floats.ctypes.data, floats.nbytes)
            stream.synchronize()
        return replace(src, allocation=staging, lead_bytes=0)

    def read_past(self, src: Buffer | None) -> None:
        """Has the driver read one byte too many, into memory that nobody checks."""
        if self._task.fault is Fault.OVER_READ and src and src.size_bytes:
            stream, last_byte = self._task.stream, src.address + src.size_bytes - 1
            self._staging = self._staging or self._allocate("device", OVER_READ_BYTES)
            stream.copy(self._staging.address, last_byte, OVER_READ_BYTES)

    def _allocate(self, memory: str, size_bytes: int) -> Allocation:
        size_bytes = round_up(max(size_bytes, 1), ALIGNMENT_BYTES)
        return self._task.owner.enter_context(self._task.stream.allocate(size_bytes, memory))
