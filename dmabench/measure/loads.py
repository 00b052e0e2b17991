"""The loads of `bench --beside`, which stand for a program's own work, and how each is timed."""

import time
from abc import abstractmethod
from contextlib import ExitStack

from dmabench._native import HOST_LOAD_PIECE_BYTES, HostLoad, Launch
from dmabench.arithmetic import ceil_div
from dmabench.backends.device import Closable, Device, Stream, Work
from dmabench.backends.gpu import GpuDevice
from dmabench.backends.kernel_cache import Kernel
from dmabench.c_struct import U32, CStruct, Pointer
from dmabench.measure.timer import Sample, Timer
from dmabench.results import Load, Submission

THREADS = 256
_SHARED_BYTES = _PIECE_BYTES = 32 << 10
LOAD_KERNELS = {
    Load.COMPUTE: Kernel(
        "loads/compute.cu", (("THREADS", THREADS), ("SHARED_BYTES", _SHARED_BYTES))
    ),
    Load.MEMORY: Kernel("loads/memory.cu", (("THREADS", THREADS), ("PIECE_BYTES", _PIECE_BYTES))),
}
_SMALLEST_BUFFER_BYTES = 64 << 20
_LAUNCH_SECONDS = 100e-6
_FEWEST_LAUNCHES = 4
_MOST_LAUNCHES = 32  # many more may fill the driver's queue while the stream is held
_CALIBRATION_SECONDS = 4e-3
_CALIBRATION_SAMPLES = 3


class LoadArguments(CStruct):
    """The arguments of both kernels in kernels/loads."""

    _fields_ = (("buffer", Pointer), ("pieces", U32), ("first_piece", U32))


class Loads(Closable):
    """A device's two loads. Each is a number of equal blocks of work, so it ends by itself."""

    shortest_seconds: float  # any shorter, and a load would not keep the whole device busy

    def __init__(self, device: Device, timer: Timer, buffer_bytes: int) -> None:
        """Raises MemoryError."""
        self._timer = timer
        self._block_seconds: dict[Load, float] = {}
        with ExitStack() as owner:
            size_bytes = max(buffer_bytes, _SMALLEST_BUFFER_BYTES)
            self.buffer = owner.enter_context(device.allocate(size_bytes))
            self.stream = owner.enter_context(device.new_stream())
            self.stream.zero(self.buffer.address, size_bytes)
            self.stream.synchronize()
            self._owner = owner.pop_all()

    @abstractmethod
    def time(
        self, load: Load, blocks: int, job: tuple[Stream, Work], submission: Submission
    ) -> Sample:
        """Takes one sample of the load and the job together. The load's time comes first.

        The load is under way before the job can block the host. `submission` is the job's; that of
        the load never counts. With no blocks, the job runs alone, but is timed in the same way.
        """

    def time_alone(self, load: Load, blocks: int) -> Sample:
        return self.time(load, blocks, (self.stream, lambda: None), Submission.HIDDEN)

    def blocks_for(self, load: Load, seconds: float) -> int:
        """How many blocks take about that long alone. The first call for a load measures that."""
        if load not in self._block_seconds:
            blocks, enough = 1, max(_CALIBRATION_SECONDS, self.shortest_seconds)
            while (taken := self._quickest(load, blocks)) < enough:
                blocks *= 4
            self._block_seconds[load] = taken / blocks
        return max(round(seconds / self._block_seconds[load]), 1)

    def _quickest(self, load: Load, blocks: int) -> float:
        samples = (self.time_alone(load, blocks) for _ in range(_CALIBRATION_SAMPLES))
        return min(sample.stream_seconds[0] for sample in samples)

    def close(self) -> None:
        self._owner.close()


class _GpuLoads(Loads):
    """Several launches of many short blocks. Between two launches, other kernels get their turn."""

    shortest_seconds = 200e-6

    def __init__(self, device: GpuDevice, timer: Timer) -> None:
        super().__init__(device, timer, 4 * device.cache_bytes)
        self._device = device

    def time(
        self, load: Load, blocks: int, job: tuple[Stream, Work], submission: Submission
    ) -> Sample:
        launches = self._launches(load, blocks) if blocks else []

        def issue() -> None:
            for launch in launches:
                launch(self.stream.handle)

        return self._timer.time([(self.stream, issue), job], submission, always_hidden=1)

    def _launches(self, load: Load, blocks: int) -> list[Launch]:
        wanted = round(blocks * self._block_seconds.get(load, 0) / _LAUNCH_SECONDS)
        each = ceil_div(blocks, min(max(wanted, _FEWEST_LAUNCHES), _MOST_LAUNCHES))
        shared_bytes = _SHARED_BYTES if load is Load.COMPUTE else 0
        pieces, launches = self.buffer.size_bytes // _PIECE_BYTES, []
        for first in range(0, blocks, each):
            arguments = LoadArguments(
                buffer=self.buffer.address, pieces=pieces, first_piece=first % pieces
            )
            grid = min(each, blocks - first), THREADS, shared_bytes
            launches.append(self._device.launch(LOAD_KERNELS[load], *grid, bytes(arguments)))
        return launches


class _HostLoads(Loads):
    """Native threads, which keep their own time, so that a job that holds the GIL adds nothing."""

    shortest_seconds = 20e-3  # several of the scheduler's time slices

    def __init__(self, device: Device, timer: Timer) -> None:
        super().__init__(device, timer, device.cache_bytes)

    def time(
        self, load: Load, blocks: int, job: tuple[Stream, Work], submission: Submission
    ) -> Sample:
        stream, work = job
        pieces = self.buffer.size_bytes // HOST_LOAD_PIECE_BYTES if load is Load.MEMORY else 0
        self._timer.overwrite_cache(stream)
        threads = HostLoad(self.buffer.address, pieces, blocks) if blocks else None
        try:
            began = time.perf_counter()
            work()
            seconds = time.perf_counter() - began
        finally:
            load_seconds = threads.finish() if threads else 0
        return Sample((load_seconds, seconds), seconds, max(load_seconds, seconds))


def open_loads(device: Device, timer: Timer) -> Loads:
    """Raises MemoryError."""
    return _GpuLoads(device, timer) if isinstance(device, GpuDevice) else _HostLoads(device, timer)
