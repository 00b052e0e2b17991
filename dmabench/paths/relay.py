"""The pool-relay path: a copy whose source passes through stream-ordered memory on two streams."""

from dataclasses import replace

from dmabench.backends.features import Feature
from dmabench.backends.gpu import GpuBackend
from dmabench.errors import Skip
from dmabench.paths.base import Path, Task
from dmabench.paths.fused import DeviceFused
from dmabench.units import size_text
from dmabench.verify.buffers import Buffer


class PoolRelay(Path):
    """Each block is handed on or freed while its stream is held, so broken order loses data."""

    def __init__(self, task: Task) -> None:
        backend = task.backend
        if not isinstance(backend, GpuBackend):
            raise Skip("only a GPU has a stream-ordered allocator")
        backend.require(Feature.POOL)
        if not task.src:
            raise Skip("a fill has no source to relay")
        self._task, self._backend = task, backend
        needed_bytes, free_bytes = 4 * task.src.allocation.size_bytes, backend.free_bytes(False)
        if needed_bytes > free_bytes:
            needed, free = size_text(needed_bytes), size_text(free_bytes)
            raise Skip(f"needs {needed} of pool memory, and {free} is free")
        self._last_leg = DeviceFused(task)

    def bind(self, dst: Buffer, src: Buffer | None) -> None:
        assert src
        self._dst, self._src = dst, src

    def run(self) -> None:
        backend, source = self._backend, self._src.allocation
        size_bytes, home, (away,) = source.size_bytes, backend.stream, backend.side_streams(1)
        self._task.board.announce(6 * size_bytes, 1)

        def zeroed(stream: int) -> int:
            address = backend.malloc_in_order(size_bytes, stream)
            backend.driver.zero(address, size_bytes, stream)
            return address

        first = zeroed(home)
        backend.delay(home, milliseconds=2)  # outlasts the other, should that one not wait
        backend.driver.copy(first, source.address, size_bytes, home)
        backend.order_after(away, home)
        backend.delay(away, milliseconds=0.5)
        second = zeroed(away)
        backend.driver.copy(second, first, size_bytes, away)
        backend.free_in_order(first, away)
        # Either may be given the first block, but neither may clear it before it has been read.
        reusers = zeroed(home), zeroed(away)
        backend.order_after(home, away)
        relayed = replace(source, address=second, on_host=False)
        self._last_leg.bind(self._dst, replace(self._src, allocation=relayed, memory="pool"))
        self._last_leg.run()
        for address in (second, *reusers):
            backend.free_in_order(address, home)
