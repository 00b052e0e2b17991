"""Runs a path while the bytes beside its chunks are written. See kernels/check/neighbour.h."""

import os
import resource
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from dmabench import _native
from dmabench.backends.base import Backend, Work, host_bytes
from dmabench.backends.gpu import GpuBackend
from dmabench.errors import Skip
from dmabench.results import Finding
from dmabench.verify.buffers import Buffer
from dmabench.verify.oracle import FAR_AWAY, Oracle, pack
from dmabench.verify.steps import step_launch

_WATCHED_CHUNKS = 128
_DEVICE_POLLS = 50_000  # under a second, and so under any usual limit for a stall
_FEWEST_RUNS, _FEWEST_SECONDS = 32, 0.02
# A rewrite of one byte is a race that most runs win, so a pass needs one of these too.
_ENOUGH_RUNS, _ENOUGH_SECONDS = 512, 0.25
# On a busy host few runs overlap, so the wait goes on for as long as some do.
_PATIENCE_SECONDS, _LONGEST_SECONDS = 2, 20
_MANY_TURNS_SECONDS = 0.05
_STOP, _POLLS, _GAVE_UP, _UNDONE, _UNDONE_OFFSET = range(5)


def watched_offsets(oracle: Oracle) -> list[int]:
    """The gap bytes that touch the last chunks, and chunks from all over."""
    last = oracle.chunks - 1
    chunks = [last - k for k in range(min(oracle.chunks, _WATCHED_CHUNKS // 2))]
    chunks += [last * k // (_WATCHED_CHUNKS // 2) for k in range(_WATCHED_CHUNKS // 2) if chunks]

    def is_gap(offset: int) -> bool:
        start = oracle.offsets(oracle.chunk_near(offset) or 0)[0]
        return not start <= offset < start + oracle.chunk_bytes

    starts = (oracle.offsets(chunk)[0] for chunk in dict.fromkeys(chunks))
    beside = (offset for start in starts for offset in (start + oracle.chunk_bytes, start - 1))
    return list(filter(is_gap, dict.fromkeys(beside))) or [-1]


class Neighbour:
    """A second stream, or for host memory a second thread."""

    def __init__(self, backend: Backend, oracle: Oracle, dst: Buffer, owner: ExitStack) -> None:
        if dst.on_host and len(os.sched_getaffinity(0)) < 2:
            raise Skip("a neighbour in host memory needs a second core")
        self._backend, self._oracle, self._on_host = backend, oracle, dst.on_host
        offsets = watched_offsets(oracle)
        content = b"".join(pack(offset, 0) for offset in offsets)
        table = owner.enter_context(backend.allocate(len(content), dst.memory)).address
        backend.write(table, content)
        signals = owner.enter_context(backend.allocate(5 * 8, "pinned")).address
        self._signals = host_bytes(signals, 5 * 8).view(np.int64)
        threads, polls = (1, FAR_AWAY) if dst.on_host else (len(offsets), _DEVICE_POLLS)
        self._arguments = pack(dst.address, table, signals, len(offsets), threads, polls)
        if isinstance(backend, GpuBackend) and not dst.on_host:
            self._launch = step_launch(backend, "be_neighbour", self._arguments, threads)

    def findings(self, run: Work) -> list[Finding]:
        """`run` does the whole transfer, and waits for it."""
        signals, overlaps = self._signals, list[float]()
        start = last_overlap = time.monotonic()

        def is_enough() -> bool:
            return len(overlaps) >= _ENOUGH_RUNS or sum(overlaps) >= _ENOUGH_SECONDS

        def is_done() -> bool:
            now = time.monotonic()
            if not is_enough():
                return now - last_overlap > _PATIENCE_SECONDS or now - start > _LONGEST_SECONDS
            has_fewest = len(overlaps) >= _FEWEST_RUNS and sum(overlaps) >= _FEWEST_SECONDS
            return has_fewest or now - start > _PATIENCE_SECONDS

        while not is_done():
            with self._at_work():
                while not (is_done() or signals[_GAVE_UP] or signals[_UNDONE]):
                    if signals[_POLLS] and (seconds := self._seconds_side_by_side(run)):
                        overlaps.append(seconds)
                        last_overlap = time.monotonic()
            if signals[_UNDONE]:
                return [self._finding(int(signals[_UNDONE_OFFSET]))]
        if not is_enough():
            raise Skip("the path and its neighbour could not be run side by side for long enough")
        return []

    def _seconds_side_by_side(self, run: Work) -> float:
        """0, unless the neighbour worked throughout. Turns on one core do not count."""
        polls, preemptions, start = int(self._signals[_POLLS]), _preemptions(), time.monotonic()
        run()
        seconds = time.monotonic() - start
        worked = self._signals[_POLLS] > polls and not self._signals[_GAVE_UP]
        took_turns = _preemptions() > preemptions and seconds < _MANY_TURNS_SECONDS
        return seconds if worked and not took_turns else 0

    @contextmanager
    def _at_work(self) -> Iterator[None]:
        self._signals[:] = 0
        backend = self._backend
        with ExitStack() as ending:
            if self._on_host:
                helper = threading.Thread(target=_native.be_neighbour, args=(self._arguments, 1))
                helper.start()
                ending.callback(helper.join)
            else:
                assert isinstance(backend, GpuBackend)
                (stream,) = backend.side_streams(1)
                self._launch(stream)
                backend.flush(stream)
                ending.callback(backend.synchronize, stream)
            ending.callback(self._signals.__setitem__, _STOP, 1)
            yield

    def _finding(self, offset: int) -> Finding:
        chunk = self._oracle.chunk_near(offset)
        place = "" if chunk is None else f", next to {self._oracle.name(chunk)},"
        message = f"the gap's byte at offset {offset}{place} was written back over a neighbour's"
        index = None if chunk is None else self._oracle.index(chunk)
        return Finding("stray-write", message, "memory", chunk, index, offset=offset)


def _preemptions() -> int:
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nivcsw
