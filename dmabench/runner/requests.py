"""What the parent asks of a worker, and what a worker answers and reports."""

import ctypes
import mmap
import signal
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import Any

from dmabench._native import PROGRESS_BYTES, SharedProgress
from dmabench.faults import Fault
from dmabench.paths.engine.steps import Engine
from dmabench.patterns.model import Pattern
from dmabench.results import Environment, Link, Result, Verdict
from dmabench.results.case import variant_name
from dmabench.verify.oracle import Oracle

DEFAULT_MAX_CHUNKS = 5_000_000
MAX_THREADS = 128  # each has a descriptor, and one message carries them all
STACK_SIGNAL = signal.SIGRTMIN + 7  # not SIGUSR1, which runtimes such as Realm take for themselves

Params = tuple[tuple[str, str], ...]  # an engine's parameters: each name with its text


@dataclass(frozen=True)
class Limits:
    """How long a worker may take, and go without progress, before the watchdog ends it."""

    timeout_seconds: float = 60
    stall_seconds: float = 3
    own_work_seconds: float = 120  # for dmabench's own starting, compiling and checking


@dataclass(frozen=True)
class Setup:
    """How a worker is started."""

    device: int = 0
    device_wraps: bool = False  # a rank's local number may be past the devices that it sees
    profiler: bool = False
    wrap: tuple[str, ...] = ()  # a command that runs the worker
    variables: tuple[tuple[str, str], ...] = ()
    threads: int = 1
    streams: int = 1  # of each thread
    more_devices: tuple[int, ...] | None = ()  # opened at the start; None is all there are
    compile_ahead: tuple[Pattern, ...] = ()  # whose fused kernels to compile in the background
    reads_connections: bool = True  # of each GPU, which only the first worker needs to


class ConcurrencyCheck(StrEnum):
    """A check that runs the case once more, beside other streams or another writer."""

    ORDERING = "ordering"
    NEIGHBOURS = "neighbours"


@dataclass(frozen=True)
class Case:
    """One pattern on one path, and how to run it: the unit of work that a worker is sent."""

    pattern: Pattern
    path: str
    fault: Fault | None = None
    max_calls: int | None = DEFAULT_MAX_CHUNKS  # with None, even a timed run is not partial
    timed: bool = False
    beside: bool = False  # if it is timed, then also beside each load
    concurrency: ConcurrencyCheck | None = None
    device: int | None = None  # by default the worker's own
    link: Link | None = None
    round: int | None = None  # in a soak, which uses new buffers and rechecks a failure
    seed: int = 0  # of the data
    repeats: int = 0  # further runs, each checked on memory
    # Called in the worker, to give the engine; `path` is then only its label.
    engine_loader: Callable[[], Engine] | None = None
    path_label: str | None = None  # the user's name for the path
    params: Params = ()
    narrowing: bool = False  # as in Result

    @property
    def variant(self) -> "Variant":
        return Variant(self.path, self.path_label, self.params)

    @property
    def is_in_soak(self) -> bool:
        return self.round is not None

    @property
    def label(self) -> str:
        """The `path` of its result."""
        name = self.path_label or self.path
        return f"{name}+{self.concurrency}" if self.concurrency else name


@dataclass(frozen=True)
class Variant:
    """A path as the user chose it: with any label, and with one value for each parameter."""

    path: str
    label: str | None = None
    params: Params = ()

    @property
    def option(self) -> str:
        """Its value of `--path`."""
        return f"{self.label}={self.path}" if self.label else self.path

    @property
    def name(self) -> str:
        """The `variant` of its results."""
        return variant_name(self.label or self.path, dict(self.params))

    def case(
        self, pattern: Pattern, fault: Fault | None, max_calls: int | None, **more: Any
    ) -> Case:
        """Its case for a pattern. `more` sets other fields of Case."""
        return Case(
            pattern, self.path, fault, max_calls, path_label=self.label, params=self.params, **more
        )


def result_of(case: Case, oracle: Oracle, verdict: Verdict, reason: str | None = None) -> Result:
    return Result(
        case.pattern.name,
        case.label,
        verdict,
        reason,
        bytes=oracle.payload_bytes,
        chunks=oracle.chunks,
        params=dict(case.params),
        narrowing=case.narrowing,
        link=case.link,
    )


@dataclass(frozen=True)
class Answer:
    """A worker's reply to a case: the result, and what a soak wants to know besides.

    `reading_again` and `running_again` say how a failure looked when it was rechecked.
    """

    result: Result
    reading_again: str | None = None
    running_again: str | None = None
    free_device_bytes: int | None = None  # after a timed case


@dataclass(frozen=True)
class Crash:
    """A worker's answer when a case raised an exception."""

    reason: str
    stack: str


@dataclass(frozen=True)
class Starting:
    """A starting worker's message: what it knows so far, and the step that it takes next.

    It waits for the parent's reply first, since that step may kill it.
    """

    environment: Environment
    next_step: str


class Phase(IntEnum):
    """What a worker is doing in a case. Only RUNNING counts as the path's own time."""

    PREPARING = 0
    RUNNING = 1
    CHECKING = 2


def enter(progress: SharedProgress, phase: Phase) -> None:
    """Tells the watchdog that a phase begins, which restarts its clock."""
    progress.announcements = progress.engine_step = 0
    progress.allowance_seconds = 0
    progress.phase = phase
    progress.step += 1


def map_progress(descriptor: int, setup: Setup) -> tuple[mmap.mmap, list[list[SharedProgress]]]:
    """Maps the shared progress slots, by thread and stream. They last as the mapping does."""
    mapping = mmap.mmap(descriptor, setup.threads * setup.streams * PROGRESS_BYTES)
    start = ctypes.addressof(ctypes.c_char.from_buffer(mapping))
    progress_slots = [
        SharedProgress.at(start + offset) for offset in range(0, len(mapping), PROGRESS_BYTES)
    ]
    return mapping, [
        progress_slots[k : k + setup.streams] for k in range(0, len(progress_slots), setup.streams)
    ]
