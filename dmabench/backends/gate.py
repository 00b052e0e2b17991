"""Holds a GPU's stream with a kernel that waits for the host.

    with gate.holding(stream):
        queue_some_work(stream)  # none of it starts yet
    stream.synchronize()

Code that waits for the held stream, or fills the driver's queue, would never get to open the gate.
So the kernel gives up by itself after about 100 ms, and `timed_out` says that it did.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import sizeof

from dmabench.backends.device import Closable, Stream
from dmabench.backends.gpu import GpuDevice
from dmabench.backends.kernel_cache import Kernel
from dmabench.c_struct import U32, U64, CStruct, Pointer

GATE_KERNEL = Kernel("gate.cu")
_POLLS_PER_MILLISECOND = 1000  # a poll reads host memory
_LONGEST_MILLISECONDS = 100


class GateFlags(CStruct):
    """What the host and the gate's kernel tell each other, in pinned memory."""

    _fields_ = (("open", U32), ("timed_out", U32))


class GateArguments(CStruct):
    """The arguments of kernels/gate.cu."""

    _fields_ = (("flags", Pointer), ("max_polls", U64))


class Gate(Closable):
    """A spinning kernel that blocks a stream until the host opens it. One stream at a time."""

    def __init__(self, device: GpuDevice) -> None:
        self._device = device
        self._memory = device.allocate(2 * sizeof(GateFlags), "pinned")
        self._flags = GateFlags.from_address(self._memory.address)
        self._never_opened = self._memory.address + sizeof(GateFlags)
        GateFlags.from_address(self._never_opened).open = False

    @contextmanager
    def holding(self, stream: Stream) -> Iterator[None]:
        """Blocks the stream during a `with` block. The previous hold must have ended."""
        self._flags.open = self._flags.timed_out = False
        self._launch(stream, self._memory.address, _LONGEST_MILLISECONDS)
        try:
            yield
        finally:
            self._flags.open = True

    @property
    def timed_out(self) -> bool:
        """Whether the last hold ended before the host opened the gate."""
        return bool(self._flags.timed_out)

    def delay(self, stream: Stream, milliseconds: float) -> None:
        """Holds a stream for about that long."""
        self._launch(stream, self._never_opened, milliseconds)

    def _launch(self, stream: Stream, flags: int, milliseconds: float) -> None:
        arguments = GateArguments(flags=flags, max_polls=int(milliseconds * _POLLS_PER_MILLISECOND))
        self._device.launch(GATE_KERNEL, 1, 1, 0, bytes(arguments))(stream.handle)

    def close(self) -> None:
        self._memory.release()
