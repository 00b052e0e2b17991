"""The --ordering check: runs a path between two other streams, joined to it only by events."""

from contextlib import ExitStack

from dmabench.backends.device import Stream, Work
from dmabench.backends.gate import Gate
from dmabench.backends.gpu import GpuDevice
from dmabench.errors import Skip
from dmabench.verify.buffers import Buffer, require_free


class Ordering:
    """A producer and a consumer stream around the path's, to test that it keeps stream order.

    The producer fills the buffers late, and the consumer reads the destination as early as it may.
    Work that is not ordered on the path's stream then leaves wrong bytes.
    """

    def __init__(self, stream: Stream, buffers: list[Buffer], owner: ExitStack) -> None:
        """`stream` is the path's. The destination is the first of the buffers."""
        if not isinstance(device := stream.device, GpuDevice):
            raise Skip("--ordering needs a GPU's streams")
        if any(buffer.memory == "pageable" for buffer in buffers):
            raise Skip("a copy of pageable memory blocks the host, so --ordering cannot test it")
        self._stream, self._live = stream, [buffer.allocation for buffer in buffers]
        sizes = [one.size_bytes for one in (self._live[0], *self._live)]
        require_free(device, False, sum(sizes))
        self._read_back, *self._contents = (owner.enter_context(device.allocate(n)) for n in sizes)
        self._gate = owner.enter_context(Gate(device))
        self._filler, self._reader = (owner.enter_context(device.new_stream()) for _ in range(2))

    def run(self, work: Work, omit_wait: bool) -> None:
        """Runs `work` on prepared buffers, and leaves in `dst` what the consumer read."""
        stream, filler, reader, dst = self._stream, self._filler, self._reader, self._live[0]
        self._empty_buffers()
        with self._gate.holding(filler):
            self._gate.delay(filler, milliseconds=1)  # for work that does not wait to get ahead
            for live, kept in zip(self._live, self._contents, strict=True):
                filler.copy(live.address, kept.address, live.size_bytes)
            if not omit_wait:
                stream.order_after(filler)
            work()
            reader.order_after(stream)
            reader.copy(self._read_back.address, dst.address, dst.size_bytes)
        for one in (reader, stream, filler):
            one.synchronize()
        stream.copy(dst.address, self._read_back.address, dst.size_bytes)
        stream.synchronize()

    def _empty_buffers(self) -> None:
        for live, kept in zip(self._live, self._contents, strict=True):
            self._stream.copy(kept.address, live.address, live.size_bytes)
            self._stream.zero(live.address, live.size_bytes)
        self._stream.synchronize()
