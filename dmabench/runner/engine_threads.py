"""Waits for the threads that an engine has left awake, since only they can still write.

A thread that never rests, such as a runtime's poller, must not cost every case a long wait. So each
thread has an allowance for waits that find nothing. With that spent, it is a background thread.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from dmabench._native import awake_threads

THREAD_ALLOWANCE_SECONDS = 0.5
WORKER_ALLOWANCE_SECONDS = 5.0  # for an engine that keeps starting new threads
AFTER_FAILURE_SECONDS = 0.05
_FREE_SECONDS = 1e-3  # a thread takes a moment to go back to sleep
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 50e-6, 0.01


class EngineThreads:
    """The threads of this process that are not dmabench's own."""

    def __init__(self) -> None:
        self._own: set[int] = set()
        self._spent_seconds: defaultdict[int, float] = defaultdict(float)  # by thread
        self._total_seconds = 0.0
        self._after_write_seconds = 0.0  # of waits after a write, at whose end a thread was awake

    def claim_all(self) -> None:
        """Takes the present threads, such as the driver's, for our own."""
        self._own.update(int(task.name) for task in Path("/proc/self/task").iterdir())

    def claim_current(self) -> None:
        self._own.add(threading.get_native_id())

    def awake(self) -> set[int]:
        # It looks twice, since one thread may wake another and fall asleep during a look.
        return set(awake_threads()) - self._own or set(awake_threads()) - self._own

    def worth_waiting_for(self, threads: set[int]) -> set[int]:
        """Those that are not background threads."""
        if self._total_seconds >= WORKER_ALLOWANCE_SECONDS:
            return set()
        spent = self._spent_seconds
        return {one for one in threads if spent.get(one, 0) < THREAD_ALLOWANCE_SECONDS}

    def watch(self, has_written: Callable[[], bool], background_seconds: float) -> bool:
        """Whether a write comes before the threads rest, or their time is up.

        After a write it waits for them again, so that the next case is not blamed for another.
        """
        began = time.monotonic()
        waited_for = self._wait(THREAD_ALLOWANCE_SECONDS, background_seconds, has_written)
        seconds = time.monotonic() - began - _FREE_SECONDS
        if has_written():
            self._wait_after_write()
            return True
        if waited_for and seconds > 0:
            self._total_seconds += seconds
            for one in waited_for:
                self._spent_seconds[one] += seconds + _FREE_SECONDS
        return False

    def _wait_after_write(self) -> None:
        is_spent = self._after_write_seconds >= WORKER_ALLOWANCE_SECONDS
        longest_seconds = AFTER_FAILURE_SECONDS if is_spent else THREAD_ALLOWANCE_SECONDS
        self._wait(longest_seconds, AFTER_FAILURE_SECONDS, lambda: False)
        if self.worth_waiting_for(self.awake()):
            self._after_write_seconds += longest_seconds

    def _wait(
        self, longest_seconds: float, background_seconds: float, has_written: Callable[[], bool]
    ) -> set[int]:
        """Gives the last threads that it waited for, background threads aside."""
        began, pause_seconds = time.monotonic(), _FIRST_PAUSE_SECONDS
        waited_for: set[int] = set()
        while awake := self.awake():
            fresh = self.worth_waiting_for(awake)
            waited_for = fresh or waited_for
            limit_seconds = longest_seconds if fresh else background_seconds
            if (left_seconds := began + limit_seconds - time.monotonic()) <= 0:
                break
            if pause_seconds == _LONGEST_PAUSE_SECONDS and has_written():
                break
            time.sleep(min(pause_seconds, left_seconds))
            pause_seconds = min(2 * pause_seconds, _LONGEST_PAUSE_SECONDS)
        return waited_for


ENGINE_THREADS = EngineThreads()
