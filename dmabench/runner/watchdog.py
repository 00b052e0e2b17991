"""Tells a slow case from a stuck one, by the progress that the worker writes to shared memory."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from dmabench._native import SharedProgress
from dmabench.patterns.model import buffer_bytes, sides
from dmabench.results import Verdict
from dmabench.runner.requests import Case, Limits, Phase
from dmabench.verify.ledger import STALL_SYMPTOM, has_stalled

_CHECKED_BYTES_PER_SECOND = 50e6
# The ledger cannot interrupt native code. It has this long to return, before it costs a worker.
_SECONDS_AFTER_STALL = 0.2


@dataclass(frozen=True)
class Alarm:
    """Why a worker must be given up: the verdict for its case, and what was seen."""

    verdict: Verdict
    symptom: str


class Watchdog:
    """Watches one stream's progress from the parent, for a stall or a timeout."""

    def __init__(
        self, progress: SharedProgress, limits: Limits, buffer_bytes: int, now: float
    ) -> None:
        self._progress, self._limits = progress, limits
        checking_seconds = buffer_bytes / _CHECKED_BYTES_PER_SECOND
        self._own_work_seconds = max(
            limits.timeout_seconds, limits.own_work_seconds + checking_seconds
        )
        self._begin_step(now)

    def _begin_step(self, now: float) -> None:
        self._step = self._progress.step
        self._began = self._last_progress = self._busy_until = now
        self._announcements, self._allowance_seconds = 0, 0.0
        self._stalled_at: float | None = None

    @property
    def seconds_of_progress(self) -> float:
        return self._last_progress - self._began

    def look(self, now: float) -> Alarm | None:
        progress, limits = self._progress, self._limits
        step, phase = progress.step, Phase(progress.phase)
        announcements, allowance_seconds = progress.announcements, progress.allowance_seconds
        if step != self._step or step != progress.step:
            self._begin_step(now)
            return None
        if phase is not Phase.RUNNING:
            if now - self._began < self._own_work_seconds:
                return None
            doing = phase.name.lower()
            return Alarm(Verdict.TIMEOUT, f"still {doing} after {self._own_work_seconds:.0f} s")

        if has_stalled(progress):
            self._stalled_at = self._stalled_at or now
            if now - self._stalled_at > _SECONDS_AFTER_STALL:
                return Alarm(Verdict.STALLED, STALL_SYMPTOM)
        if announcements != self._announcements:
            # Queued work is done in turn, so its allowances add up.
            granted_seconds = max(allowance_seconds - self._allowance_seconds, 0)
            self._busy_until = max(self._busy_until, now) + granted_seconds
            self._announcements, self._allowance_seconds = announcements, allowance_seconds
            self._last_progress = now
        if announcements and now > self._busy_until + limits.stall_seconds:
            return Alarm(Verdict.STALLED, f"no progress for {now - self._last_progress:.1f} s")
        if now - self._began > limits.timeout_seconds:
            return Alarm(Verdict.TIMEOUT, f"not finished after {limits.timeout_seconds:g} s")
        return None


class RunningCases:
    """The cases that one worker thread is running, one on each stream.

    The thread attends to them in turn, and only the current one is watched.
    """

    def __init__(
        self, cases: Sequence[Case], progress_slots: Sequence[SharedProgress], limits: Limits
    ) -> None:
        self.cases, self._progress_slots, self._limits = cases, progress_slots, limits
        self._watch(0, time.monotonic())

    @property
    def turn(self) -> int:
        return self._progress_slots[0].turn

    @property
    def progress(self) -> SharedProgress:
        return self._progress_slots[self.turn]

    @property
    def seconds_of_progress(self) -> float:
        return self._watchdog.seconds_of_progress

    def look(self, now: float) -> Alarm | None:
        if (turn := self.turn) != self._watched_turn:
            self._watch(turn, now)
        return self._watchdog.look(now)

    def _watch(self, turn: int, now: float) -> None:
        pattern = self.cases[turn].pattern
        size_bytes = sum(buffer_bytes(pattern, side) for side in sides(pattern).values())
        self._watched_turn = turn
        self._watchdog = Watchdog(self._progress_slots[turn], self._limits, size_bytes, now)
