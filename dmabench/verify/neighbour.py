"""The --neighbours check: writes the gap bytes beside a path's chunks while the path runs.

A path that reads such a byte and stores it back undoes that write, which then shows. See
kernels/check/neighbour.h.
"""

import os
import resource
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from ctypes import sizeof

from dmabench.backends.device import Work
from dmabench.errors import Skip
from dmabench.patterns.model import is_in_place
from dmabench.results import Finding
from dmabench.verify import structs
from dmabench.verify.buffers import Buffer
from dmabench.verify.checker import Checker
from dmabench.verify.oracle import Oracle
from dmabench.verify.structs import FAR_AWAY, Signals, Watched

_WATCHED_CHUNKS = 128
_DEVICE_POLLS = 50_000  # under a second, and so under any usual limit for a stall
_FEWEST_RUNS, _FEWEST_SECONDS = 32, 0.02
# A rewrite of one byte is a race that most runs win, so a pass needs one of these too.
_ENOUGH_RUNS, _ENOUGH_SECONDS = 512, 0.25
# On a busy host few runs overlap, so the wait goes on for as long as some do.
_PATIENCE_SECONDS, _LONGEST_SECONDS = 2, 20
_MANY_TURNS_SECONDS = 0.05


def watched_offsets(oracle: Oracle) -> list[int]:
    """The gap bytes that touch the last chunks, and chunks from all over."""
    last = oracle.chunks - 1
    chunks = [last - k for k in range(min(oracle.chunks, _WATCHED_CHUNKS // 2))]
    chunks += [last * k // (_WATCHED_CHUNKS // 2) for k in range(_WATCHED_CHUNKS // 2) if chunks]

    def is_gap(offset: int) -> bool:
        start = oracle.offsets(oracle.chunk_near(offset) or 0)[0]
        if start <= offset < start + oracle.chunk_bytes:
            return False
        return not (is_in_place(oracle.pattern) and oracle.is_read(offset))

    starts = (oracle.offsets(chunk)[0] for chunk in dict.fromkeys(chunks))
    beside = (offset for start in starts for offset in (start + oracle.chunk_bytes, start - 1))
    return list(filter(is_gap, dict.fromkeys(beside))) or [-1]


def is_enough_overlap(run_seconds: Sequence[float]) -> bool:
    """Each run counts only as long as the quickest. On a shared GPU the rest is others' turns."""
    runs = len(run_seconds)
    return runs >= _ENOUGH_RUNS or runs * min(run_seconds, default=0) >= _ENOUGH_SECONDS


class NeighbourWriter:
    """A writer of the bytes beside the chunks: a second stream, or for host memory a thread."""

    def __init__(self, checker: Checker, oracle: Oracle, dst: Buffer, owner: ExitStack) -> None:
        if dst.on_host and len(os.sched_getaffinity(0)) < 2:
            raise Skip("--neighbours needs a second core to write to host memory")
        self._oracle, self._host, stream = oracle, checker.site(on_host=True), checker.stream
        offsets = watched_offsets(oracle)
        content = b"".join(bytes(Watched(offset=offset)) for offset in offsets)
        table = owner.enter_context(stream.allocate(len(content), dst.memory)).address
        stream.write(table, content)
        signals = owner.enter_context(stream.allocate(sizeof(Signals), "pinned")).address
        self._signals = Signals.from_address(signals)
        threads, polls = (1, FAR_AWAY) if dst.on_host else (len(offsets), _DEVICE_POLLS)
        self._arguments = structs.Neighbour(
            dst=dst.address,
            watched=table,
            signals=signals,
            count=len(offsets),
            threads=threads,
            max_polls=polls,
        )
        self._stream = None
        if checker.gpu and not dst.on_host:
            self._stream = owner.enter_context(stream.device.new_stream())
            self._launch = checker.gpu.launch("be_neighbour", self._arguments, threads)

    def findings(self, run: Work) -> list[Finding]:
        """Repeats `run` beside the writer. `run` must do the whole transfer, and wait."""
        signals, overlaps = self._signals, list[float]()
        start = last_overlap = time.monotonic()

        def is_done() -> bool:
            now = time.monotonic()
            if not is_enough_overlap(overlaps):
                return now - last_overlap > _PATIENCE_SECONDS or now - start > _LONGEST_SECONDS
            has_fewest = len(overlaps) >= _FEWEST_RUNS and sum(overlaps) >= _FEWEST_SECONDS
            return has_fewest or now - start > _PATIENCE_SECONDS

        while not is_done():
            with self._at_work():
                while not (is_done() or signals.gave_up or signals.undone):
                    if signals.polls and (seconds := self._seconds_side_by_side(run)):
                        overlaps.append(seconds)
                        last_overlap = time.monotonic()
            if signals.undone:
                return [self._finding(signals.undone_offset)]
        if not is_enough_overlap(overlaps):
            raise Skip("the path and the other writer did not run at the same time for long enough")
        return []

    def _seconds_side_by_side(self, run: Work) -> float:
        """How long one run took; or 0, unless the writer ran in parallel throughout."""
        polls, preemptions, start = self._signals.polls, _preemptions(), time.monotonic()
        run()
        seconds = time.monotonic() - start
        worked = self._signals.polls > polls and not self._signals.gave_up
        took_turns = _preemptions() > preemptions and seconds < _MANY_TURNS_SECONDS
        return seconds if worked and not took_turns else 0

    @contextmanager
    def _at_work(self) -> Iterator[None]:
        signals = self._signals
        signals.stop = signals.polls = signals.gave_up = signals.undone = 0
        with ExitStack() as ending:
            if self._stream:
                self._launch(self._stream.handle)
                self._stream.flush()
                ending.callback(self._stream.synchronize)
            else:
                step = "be_neighbour", self._arguments, 1
                helper = threading.Thread(target=self._host.run, args=step)
                helper.start()
                ending.callback(helper.join)
            ending.callback(setattr, signals, "stop", 1)
            yield

    def _finding(self, offset: int) -> Finding:
        chunk = self._oracle.chunk_near(offset)
        place = "" if chunk is None else f", next to {self._oracle.name(chunk)},"
        message = f"the gap byte at offset {offset}{place} was rewritten, undoing another write"
        index = None if chunk is None else self._oracle.index(chunk)
        return Finding("stray-write", message, "memory", chunk, index, offset=offset)


def _preemptions() -> int:
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nivcsw
