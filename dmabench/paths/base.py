"""What every path is given, and what the runner asks of it."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from dataclasses import dataclass

from dmabench._native import Board, Ledger
from dmabench.backends.base import Backend
from dmabench.faults import Fault
from dmabench.patterns.model import Pattern
from dmabench.verify.audit import Window
from dmabench.verify.buffers import Buffer
from dmabench.verify.oracle import Omitted


@dataclass(frozen=True)
class Task:
    """What a path is made for. The buffers are the first run's; `Path.bind` gives each run's."""

    pattern: Pattern
    backend: Backend
    dst: Buffer
    src: Buffer | None
    board: Board
    owner: ExitStack  # releases whatever the path allocates
    fault: Fault | None = None
    max_calls: int | None = None

    @property
    def touches_pageable(self) -> bool:
        return any(buffer and buffer.memory == "pageable" for buffer in (self.dst, self.src))


class Path(ABC):
    """One way to do a pattern's work. Making one prepares it, untimed, and may raise Skip."""

    keeps_rows = False  # true even where an empty pattern leaves none
    submits_briefly = False  # so briefly that the timer can hold the stream meanwhile
    merges_rows = False  # so that the driver sees fewer operations than the ledger
    omitted = Omitted()
    staged = 0, 0  # the count and bytes of a run's copies that are no part of the transfer
    positions = 0  # where a path of separate calls issues some, as far as `max_calls` allows

    @abstractmethod
    def bind(self, dst: Buffer, src: Buffer | None) -> None:
        """Takes the buffers of the next run. It comes before every run, outside the timer."""

    def limit(self, max_positions: int) -> None:  # noqa: B027
        """Has a path of separate calls issue only the first and last of them."""

    @abstractmethod
    def run(self) -> None:
        """Does the work, or orders it on the backend's stream. This is what is timed."""

    def run_recorded(self, ledger: Ledger) -> None:
        self.run()


class AuditedPath(Path):
    @abstractmethod
    def prepare_audit(self) -> None: ...

    @abstractmethod
    def run_audited(self, window: Window) -> None: ...
