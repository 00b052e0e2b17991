"""Times transfers that share a start, on one GPU or several, and shows that they overlapped.

    conductor   gate |start      all begun                  all ended|
    stream A           |begin ================ end| ...more runs...|
    stream B             |begin ============================ end|

Two GPUs have no common clock. So each transfer is timed by events on its own device, and a stream
with no work, the conductor, times the moment by which all have begun. From then until the first one
runs out of work, all of them are in flight. That includes any wait for an engine, so transfers that
take turns show as one that ends early and one that is alone for half its time.
"""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from dmabench.backends.device import Closable, Stream, Work
from dmabench.measure.timer import Sample, Timer
from dmabench.results import Submission
from dmabench.results.timing import SHORTEST_SECONDS


@dataclass(frozen=True, kw_only=True)
class JointSample(Sample):
    """One timed run of them all. Each of `stream_seconds` counts from that transfer's own begin."""

    total_seconds: float  # from the shared start until all have ended
    overlaps: tuple[float, ...]  # the least share of each one's time in which all were in flight
    busy_seconds: float  # until the first stream ran out of work


class _Marks:
    """The events of one transfer's stream."""

    def __init__(self, stream: Stream, owner: ExitStack) -> None:
        self.stream = stream
        self.begin, self.end, self.idle = (
            owner.enter_context(stream.device.new_event(for_timing=True)) for _ in range(3)
        )


class JointTimer(Closable):
    """A timer for one group of streams. `timer` is that of the conductor's device."""

    def __init__(self, timer: Timer, conductor: Stream, streams: Sequence[Stream]) -> None:
        self._timer, self._conductor, self._owner = timer, conductor, ExitStack()
        self._marks = [_Marks(stream, self._owner) for stream in streams]
        self._start, self._all_begun = (
            self._owner.enter_context(conductor.device.new_event(for_timing=True)) for _ in range(2)
        )

    def time(self, works: Sequence[Sequence[Work]], submission: Submission) -> JointSample:
        """Runs each stream's works in turn. The first is timed; any others only keep it busy."""
        self._conductor.make_current()
        job = self._conductor, partial(self._conduct, works, submission)
        whole = self._timer.time([job], submission)
        seconds = [max(one.end.seconds_since(one.begin), SHORTEST_SECONDS) for one in self._marks]
        first_idle = min(one.idle.seconds_since(one.begin) for one in self._marks)
        all_begun = self._all_begun.seconds_since(self._start)
        return JointSample(
            tuple(seconds),
            whole.submit_seconds,
            whole.wall_seconds,
            whole.gate_timed_out,
            total_seconds=max(whole.seconds, SHORTEST_SECONDS),
            busy_seconds=first_idle,
            overlaps=tuple(max(min(own, first_idle) - all_begun, 0) / own for own in seconds),
        )

    def _conduct(self, works: Sequence[Sequence[Work]], submission: Submission) -> None:
        conductor = self._conductor
        conductor.record(self._start)
        if submission is Submission.HIDDEN:
            for marks, own in zip(self._marks, works, strict=True):
                self._issue(marks, own)
        else:
            # The host sets their pace, so one thread would issue one after the other.
            ready = threading.Barrier(len(works))
            with ThreadPoolExecutor(len(works), initializer=ready.wait) as threads:
                list(threads.map(self._issue, self._marks, works))
        conductor.make_current()
        for marks in self._marks:
            conductor.wait_for(marks.begin)
        conductor.record(self._all_begun)
        for marks in self._marks:
            conductor.wait_for(marks.idle)

    def _issue(self, marks: _Marks, works: Sequence[Work]) -> None:
        stream = marks.stream
        stream.make_current()
        stream.wait_for(self._start)
        stream.record(marks.begin)
        works[0]()
        stream.record(marks.end)
        for work in works[1:]:
            work()
        stream.record(marks.idle)

    def close(self) -> None:
        self._owner.close()
