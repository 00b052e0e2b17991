"""Looks for what makes a time untrustworthy: a throttled GPU, or other work on the host."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dmabench.diagnostics.sensors import Sensors

BUSY_HOST = "the host was busy while it was timed: other processes took half of its cores or more"
_BUSY_SHARE = 0.5
_SHORTEST_WINDOW_SECONDS = 0.25  # the kernel counts in ticks of 10 ms
_IDLE_COLUMNS = (3, 4)  # of a core's line in /proc/stat
_COUNTED_COLUMNS = 8  # those after them repeat the first two


class CpuUse(NamedTuple):
    """A reading of the clock, and of the processor time that had been used by then."""

    at_seconds: float
    others_seconds: float  # by other processes, for each core that this one may use


def cpu_use() -> CpuUse:
    cores, ticks = {f"cpu{number}" for number in os.sched_getaffinity(0)}, 0
    with suppress(OSError):  # then no host looks busy
        for name, *columns in map(str.split, Path("/proc/stat").read_text().splitlines()):
            if name in cores:
                counted = enumerate(columns[:_COUNTED_COLUMNS])
                ticks += sum(int(one) for place, one in counted if place not in _IDLE_COLUMNS)
    own = os.times()
    own_seconds = own.user + own.system + own.children_user + own.children_system
    return CpuUse(time.monotonic(), (ticks / os.sysconf("SC_CLK_TCK") - own_seconds) / len(cores))


class Disturbances:
    """Watches for a throttled GPU or a busy host while cases are timed."""

    def __init__(self, sensors: Sensors) -> None:
        self._sensors = sensors
        self._throttling: set[str] = set()
        self._earlier = self._latest = cpu_use()

    def begin(self) -> None:
        """Starts watching. Call it before a case's samples."""
        self._throttling.clear()
        self._advance()

    def look(self) -> None:
        """Reads the GPU's throttling. Call it right after a sample, before the GPU recovers."""
        self._throttling.update(self._sensors.read("throttling").throttling or ())

    def notes(self) -> list[str]:
        """What disturbed the samples since `begin`, as notes for the result.

        If the case was too short to measure the host's load, that of earlier cases counts too.
        """
        notes = []
        if self._throttling:
            causes = "; ".join(sorted(self._throttling))
            notes.append(f"the GPU was throttled while it was timed ({causes})")
        now = cpu_use()
        for since in (self._latest, self._earlier):
            if (seconds := now.at_seconds - since.at_seconds) >= _SHORTEST_WINDOW_SECONDS:
                if now.others_seconds - since.others_seconds >= _BUSY_SHARE * seconds:
                    notes.append(BUSY_HOST)
                break
        return notes

    def _advance(self) -> None:
        now = cpu_use()
        if now.at_seconds - self._latest.at_seconds >= _SHORTEST_WINDOW_SECONDS:
            self._earlier, self._latest = self._latest, now
