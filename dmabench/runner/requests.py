"""What the parent asks of a worker, and the phases that a worker reports."""

import ctypes
import mmap
import signal
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from dmabench._native import BOARD_BYTES, Board
from dmabench.faults import Fault
from dmabench.patterns.model import Pattern

DEFAULT_MAX_CHUNKS = 5_000_000
STACK_SIGNAL = signal.SIGUSR1


@dataclass(frozen=True)
class Limits:
    timeout_seconds: float = 60
    stall_seconds: float = 3
    own_work_seconds: float = 120  # starting, compiling and checking must end too


@dataclass(frozen=True)
class Case:
    pattern: Pattern
    path: str
    fault: Fault | None = None
    max_calls: int | None = DEFAULT_MAX_CHUNKS  # None also makes a timed run whole
    timed: bool = False


@dataclass(frozen=True)
class Crash:
    """A worker's answer when a case raised an exception."""

    reason: str
    stack: str


@dataclass(frozen=True)
class Starting:
    """What a starting worker knows, and will do once the parent has answered. That may kill it."""

    facts: dict[str, Any]
    next_step: str


class Phase(IntEnum):
    PREPARING = 0
    RUNNING = 1
    CHECKING = 2


def enter(board: Board, phase: Phase) -> None:
    board.announcements = 0
    board.allowance_seconds = 0
    board.phase = phase
    board.step += 1


def map_board(descriptor: int) -> tuple[mmap.mmap, Board]:
    """The board is valid for as long as the mapping is open."""
    mapping = mmap.mmap(descriptor, BOARD_BYTES)
    return mapping, Board.at(ctypes.addressof(ctypes.c_char.from_buffer(mapping)))
