"""Runs a path between two other streams, joined to it only by events."""

from contextlib import ExitStack

from dmabench.backends.base import Backend, Work
from dmabench.backends.gpu import GpuBackend
from dmabench.errors import Skip
from dmabench.verify.buffers import Buffer, require_free


class Ordering:
    """One stream fills the buffers late, the path runs on the next, and a third reads it back."""

    def __init__(self, backend: Backend, buffers: list[Buffer], owner: ExitStack) -> None:
        """The destination comes first."""
        if not isinstance(backend, GpuBackend):
            raise Skip("only a GPU has streams to put in order")
        if any(buffer.memory == "pageable" for buffer in buffers):
            raise Skip("a copy of pageable memory waits on the host, so it has no order to test")
        self._backend, self._live = backend, [buffer.allocation for buffer in buffers]
        sizes = [one.size_bytes for one in (self._live[0], *self._live)]
        require_free(backend, False, sum(sizes))
        self._read_back, *self._contents = (owner.enter_context(backend.allocate(n)) for n in sizes)

    def run(self, work: Work, omit_wait: bool) -> None:
        """Takes buffers that are ready for a run. The destination is left as it was read back."""
        backend, dst, copy = self._backend, self._live[0], self._backend.driver.copy
        filler, reader = backend.side_streams(2)
        self._empty_buffers()
        with backend.held(filler):
            backend.delay(filler, milliseconds=1)  # for work that does not wait to get ahead
            for live, kept in zip(self._live, self._contents, strict=True):
                copy(live.address, kept.address, live.size_bytes, filler)
            if not omit_wait:
                backend.order_after(backend.stream, filler)
            work()
            backend.order_after(reader, backend.stream)
            copy(self._read_back.address, dst.address, dst.size_bytes, reader)
        for stream in (reader, backend.stream, filler):
            backend.synchronize(stream)
        copy(dst.address, self._read_back.address, dst.size_bytes, backend.stream)
        backend.synchronize()

    def _empty_buffers(self) -> None:
        backend = self._backend
        for live, kept in zip(self._live, self._contents, strict=True):
            backend.driver.copy(kept.address, live.address, live.size_bytes, backend.stream)
            backend.driver.zero(live.address, live.size_bytes, backend.stream)
        backend.synchronize()
