"""The pool-relay path: a copy whose source passes through stream-ordered memory on two streams."""

from dataclasses import replace

from dmabench.backends.features import Feature
from dmabench.backends.gate import Gate
from dmabench.backends.gpu import GpuStream
from dmabench.errors import Skip
from dmabench.fused.route import launchers_of, timed_move
from dmabench.fused.tuning import current_tuning
from dmabench.paths.base import Path, Task
from dmabench.plan.legs import request_of
from dmabench.units import size_text
from dmabench.verify.buffers import Buffer

# What the first stream writes to the block that it allocates after the other has freed one. Found
# in the destination, it shows that a block was reused too early. Nothing else can leave it.
REUSE_MARK = 0xF7


class PoolRelay(Path):
    """A path that tests the stream-ordered allocator (cudaMallocAsync).

    Each block is passed to the other stream, or freed, while a gate still delays the work on it. So
    an allocator or driver that breaks stream order loses data.
    """

    def __init__(self, task: Task) -> None:
        if not isinstance(task.stream, GpuStream):
            raise Skip("only a GPU has a stream-ordered allocator")
        device, pattern = task.stream.device, task.pattern
        device.require(Feature.POOL)
        if not (task.src and pattern.src):
            raise Skip("a fill has no source to relay")
        needed_bytes, free_bytes = 4 * task.src.allocation.size_bytes, device.free_bytes(False)
        if needed_bytes > free_bytes:
            needed, free = size_text(needed_bytes), size_text(free_bytes)
            raise Skip(f"needs {needed} of pool memory, and {free} is free")
        self._task, self._home, self._src_offset = task, task.stream, pattern.src.offset
        self._gate = task.owner.enter_context(Gate(device))
        self._away = task.owner.enter_context(device.new_stream())
        from_pool = request_of(pattern)._replace(src=replace(pattern.src, memory="pool"))
        launchers = launchers_of(from_pool, device, current_tuning())
        self._last_leg = timed_move(launchers, device, task.list_addresses)

    def bind(self, dst: Buffer, src: Buffer | None) -> None:
        assert src
        self._dst, self._src = dst, src

    def run(self) -> None:
        home, away, source = self._home, self._away, self._src.allocation
        size_bytes = source.size_bytes
        self._task.progress.announce(7 * size_bytes, 1)

        def allocated(stream: GpuStream, value: int = 0) -> int:
            address = stream.malloc_in_order(size_bytes)
            stream.set_bytes(address, value, size_bytes)
            return address

        first = allocated(home)
        self._gate.delay(home, milliseconds=2)  # longer than `away`'s, so a missed wait shows
        home.copy(first, source.address, size_bytes)
        away.order_after(home)
        self._gate.delay(away, milliseconds=0.5)
        second = allocated(away)
        away.copy(second, first, size_bytes)
        away.free_in_order(first)
        # Either may be given the first block, but neither may write it before it has been read.
        reusers = allocated(home, REUSE_MARK), allocated(away)
        home.order_after(away)
        dst = self._dst.address + self._task.pattern.dst.offset
        self._last_leg(dst, second + self._src.lead_bytes + self._src_offset, home.handle)
        home.zero(reusers[0], size_bytes)  # or a later run's missed wait could read the mark
        for address in (second, *reusers):
            home.free_in_order(address)
