"""Times work on one stream, or on several that start together, from a cold cache."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dmabench.backends.allocation import host_bytes
from dmabench.backends.device import Closable, Device, Event, Stream, Work
from dmabench.backends.gate import Gate
from dmabench.backends.gpu import GpuDevice
from dmabench.results import Submission


@dataclass(frozen=True)
class Sample:
    """One timed run."""

    stream_seconds: tuple[float, ...]  # for each stream, from the shared start to its work's end
    submit_seconds: float  # how long the host took to issue it all
    wall_seconds: float | None  # until the host saw it end; unknown where submission was hidden
    gate_timed_out: bool = False  # so that only a part of the submission was hidden

    @property
    def seconds(self) -> float:
        return max(self.stream_seconds)


class _Timed(NamedTuple):
    stream: Stream
    work: Work
    end: Event


class Timer(Closable):
    """A device's timer. On a GPU it reads events, and on the host the wall clock.

    Submission is the host's time to issue the work. To keep that out of a sample ("hide" it), a
    gate holds the first stream until all the work is queued. The other streams wait for the start
    event behind that gate.
    """

    def __init__(self, device: Device) -> None:
        self._device = device
        with ExitStack() as owner:
            self._filler = owner.enter_context(device.allocate(device.cache_bytes))
            self.gate = owner.enter_context(Gate(device)) if isinstance(device, GpuDevice) else None
            self._start = owner.enter_context(device.new_event(for_timing=True))
            self._owner = owner.pop_all()
        self._ends: list[Event] = []

    def time(
        self, jobs: Sequence[tuple[Stream, Work]], submission: Submission, always_hidden: int = 0
    ) -> Sample:
        """Takes one sample of each (stream, work). On the host, submission always counts.

        The first `always_hidden` jobs are queued behind the gate even if submission is included.
        The gate then opens before the others are issued, so those may wait for the device.
        """
        while len(self._ends) < len(jobs):
            self._ends.append(self._owner.enter_context(self._device.new_event(for_timing=True)))
        timed = [_Timed(*job, end) for job, end in zip(jobs, self._ends, strict=False)]
        first = timed[0].stream
        hidden = len(timed) if submission is Submission.HIDDEN else always_hidden
        gate = self.gate if hidden else None
        early, late = (timed[:hidden], timed[hidden:]) if gate else (timed, [])
        self.overwrite_cache(first)
        if late or not gate:
            first.synchronize()
        with gate.holding(first) if gate else nullcontext():
            began = time.perf_counter()
            if self.gate or len(timed) == 1:
                self._submit(early, first, starts=True)
            else:
                self._run_in_threads(timed)
            submit_seconds = time.perf_counter() - began
        if late:
            self._submit(late, first, starts=False)
            submit_seconds = time.perf_counter() - began
        for one in timed:
            one.stream.synchronize()
        wall_seconds = None if gate else time.perf_counter() - began
        stream_seconds = tuple(one.end.seconds_since(self._start) for one in timed)
        return Sample(stream_seconds, submit_seconds, wall_seconds, bool(gate and gate.timed_out))

    def _submit(self, timed: Sequence[_Timed], first: Stream, starts: bool) -> None:
        if starts:
            first.record(self._start)
        for stream, work, end in timed:
            if stream is not first:
                stream.wait_for(self._start)
            work()
            stream.record(end)

    def _run_in_threads(self, timed: Sequence[_Timed]) -> None:
        """Runs each work in a thread, since the host does work as it is issued."""
        together = threading.Barrier(len(timed), lambda: timed[0].stream.record(self._start))

        def run(one: _Timed) -> None:
            together.wait()
            one.work()
            one.stream.record(one.end)

        with ThreadPoolExecutor(len(timed)) as threads:
            list(threads.map(run, timed))

    def overwrite_cache(self, stream: Stream) -> None:
        filler = self._filler
        if filler.on_host:
            # A large memset would go past the cache.
            words = host_bytes(filler.address, filler.size_bytes).view(np.uint64)
            np.add(words, 1, out=words)
        else:
            # Lines loaded with `evict_last`, as torch.compile's are, would outlast any memset.
            self._device.unpin_cache_lines()
            stream.zero(filler.address, filler.size_bytes)

    def close(self) -> None:
        self._owner.close()
