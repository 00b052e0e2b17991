"""The interface of a path: what it is given, and what the runner asks of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

from dmabench._native import Ledger, SharedProgress
from dmabench.backends.device import Device, Stream
from dmabench.faults import Fault
from dmabench.fused.launcher import ListAddresses
from dmabench.patterns.model import Pattern
from dmabench.results import Submission
from dmabench.verify.buffers import Buffer
from dmabench.verify.index_tables import IndexTable
from dmabench.verify.oracle import Omitted
from dmabench.verify.structs import Audit


@dataclass(frozen=True)
class Task:
    """What a path is built from: a pattern, a stream and buffers.

    The buffers are those of the first run. `Path.bind` gives each run's.
    """

    pattern: Pattern
    stream: Stream
    dst: Buffer
    src: Buffer | None
    progress: SharedProgress
    owner: ExitStack  # releases whatever the path allocates
    fault: Fault | None = None
    max_calls: int | None = None
    params: tuple[tuple[str, str], ...] = ()  # an engine's parameters: each name with its text
    # The pattern's index lists. They stay in the same place for all of a case's runs.
    dst_table: IndexTable | None = None
    src_table: IndexTable | None = None

    @property
    def device(self) -> Device:
        return self.stream.device

    @property
    def tables(self) -> dict[str, IndexTable]:
        """The index lists that there are, under "dst" and "src"."""
        both = {"dst": self.dst_table, "src": self.src_table}
        return {key: table for key, table in both.items() if table}

    @property
    def list_addresses(self) -> ListAddresses:
        dst, src = self.dst_table, self.src_table
        return ListAddresses(
            on_host=(dst.on_host.address if dst else 0, src.on_host.address if src else 0),
            on_device=(dst.on_device.address if dst else 0, src.on_device.address if src else 0),
        )

    @property
    def touches_pageable(self) -> bool:
        return any(buffer and buffer.memory == "pageable" for buffer in (self.dst, self.src))


@dataclass(frozen=True)
class AuditedLeg:
    """One kernel or host pass of a path, with an audit build that counts its stores."""

    pattern: Pattern  # what this leg must do, which may be only to pack or to unpack
    on_host: bool
    run: Callable[[Audit], None]  # runs the whole path, with this leg in its audit build


class Staged(NamedTuple):
    """A run's copies and memsets that are no part of the transfer, which --profiler discounts."""

    operations: int = 0
    size_bytes: int = 0


class Path(ABC):
    """One way to do a pattern's work. Making one prepares it, untimed, and may raise Skip.

    The attributes tell the checker and the timer what to expect of it.
    """

    # Whether it records each call in the ledger. True even if an empty pattern makes no calls.
    keeps_ledger = False
    # How it is timed. HIDDEN suits a few calls that never wait; None has the timer find out.
    submission: Submission | None = Submission.INCLUDED
    # The chunks that a partial run leaves alone.
    omitted = Omitted()
    # For a loop of driver calls, its number of iterations, as far as `max_calls` allows.
    positions = 0
    # For --profiler: whether the driver sees fewer operations than the ledger has entries.
    merges_entries = False
    # For --profiler: the copies that a run makes for its own purposes.
    staged = Staged()
    # For --profiler: how many kernels a run launches, if they do the whole transfer.
    launches: int | None = None
    # Whether it may leave work running after it says that it is done, as only an engine can.
    may_write_late = False
    # Whether `set_up` and `tear_down` do anything. They run a user's code, so they are watched.
    has_steps = False
    # Whether a run ends with the host waiting for the work, so that no stream can hide that.
    waits_on_host = False

    def set_up(self, dst: Buffer, src: Buffer | None) -> None:  # noqa: B027
        """Comes before each `bind`, and may raise Skip."""

    def tear_down(self) -> None:  # noqa: B027
        """Comes at the end of the case, while the buffers still exist."""

    @abstractmethod
    def bind(self, dst: Buffer, src: Buffer | None) -> None:
        """Takes the buffers of the next run. It comes before every run, outside the timer."""

    @abstractmethod
    def run(self) -> None:
        """Does the work, or orders it on the task's stream. This is what is timed."""

    def run_recorded(self, ledger: Ledger) -> None:
        """As `run`, and records each call in the ledger, if the path keeps one."""
        self.run()

    def limit(self, max_positions: int) -> None:  # noqa: B027
        """Makes later runs partial: only this many `positions`, from the start and the end."""

    def audited_legs(self) -> list[AuditedLeg] | None:
        """Compiles and gives the path's audit builds; None if it has no such thing."""
        return None
