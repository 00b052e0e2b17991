"""Programs of driver calls, and the naive path's plan. native/program.cpp issues the calls."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto

from dmabench.plan.transfer import ONCE, Axis, Transfer

STAGING_BYTES = 1 << 20


class Origin(Enum):
    """Where a call's bytes come from. The binding matches these to C++ by name."""

    SOURCE = auto()
    DESTINATION = auto()
    STAGING = auto()
    VALUE = auto()


class CallFault(Enum):
    """A fault planted in the call loop. The binding matches these to C++ by name."""

    NONE = auto()
    STUCK_CURSOR = auto()
    WRAP_32 = auto()
    PHANTOM_ROW = auto()
    SHORT_CALL = auto()
    LONG_CALL = auto()
    TOUCH_SOURCE = auto()
    WILD_CALL = auto()


@dataclass(frozen=True)
class Call:
    """One driver call. It reads at the cursor, and writes `dst_offset` bytes past the cursor."""

    branch: str  # the name that `explain` and the results show
    origin: Origin
    width_bytes: int
    dst_offset: int = 0
    rows: Axis = ONCE
    planes: Axis = ONCE
    repeats: Axis = ONCE  # as separate calls
    value: bytes = b""
    counted: bool = True  # whether it advances the byte counter; only a planted fault does not


@dataclass(frozen=True)
class Program:
    """A loop of driver calls: the same ones at each position of a cursor."""

    axes: tuple[Axis, ...]  # that the cursor walks
    calls: tuple[Call, ...]  # issued at each of its positions
    segments: tuple[tuple[int, int], ...]  # the ranges of positions to visit
    dst_origin: int
    src_origin: int
    counter_start: int = 0
    fault: CallFault = CallFault.NONE

    @property
    def positions(self) -> int:
        return math.prod(axis.length for axis in self.axes) if self.calls else 0

    @property
    def calls_per_position(self) -> int:
        return sum(call.repeats.length for call in self.calls)

    @property
    def call_count(self) -> int:
        return sum(end - begin for begin, end in self.segments) * self.calls_per_position

    @property
    def staging_bytes(self) -> int:
        staged = (call.width_bytes for call in self.calls if call.origin is Origin.STAGING)
        return max(staged, default=0)

    def limited(self, max_positions: int) -> "Program":
        """A partial run: only the first and last positions, and at least one of each."""
        half, positions = max(max_positions // 2, 1), self.positions
        if positions <= max(max_positions, 2):
            return self
        return replace(self, segments=((0, half), (positions - half, positions)))


def program_of(transfer: Transfer, calls: list[Call], axes_in_calls: int = 0) -> Program:
    """Issues `calls` along all axes but the innermost `axes_in_calls`, which the calls cover."""
    axes = transfer.axes[: len(transfer.axes) - axes_in_calls]
    if not transfer.chunks:
        return Program((), (), (), 0, 0)
    everything = (0, math.prod(axis.length for axis in axes))
    return Program(axes, tuple(calls), (everything,), transfer.dst_origin, transfer.src_origin)


def memset_value(transfer: Transfer) -> bytes | None:
    """The value, if an 8, 16 or 32-bit memset takes it at every chunk's alignment."""
    return transfer.value if transfer.dst_alignment(4) % len(transfer.value) == 0 else None


def staged_calls(period_bytes: int, length_bytes: int) -> list[Call]:
    """Fills by copying from a staging buffer that holds the repeated value."""
    block = STAGING_BYTES - STAGING_BYTES % period_bytes
    blocks, rest = divmod(length_bytes, block)
    calls = [
        Call("staged", Origin.STAGING, block, repeats=Axis(blocks, block, 0)),
        Call("staged", Origin.STAGING, rest, blocks * block),
    ]
    return [call for call in calls if call.width_bytes and call.repeats.length]


def plan_naive(transfer: Transfer, memsets: bool) -> Program:
    """One 1-D call for each chunk, or several where a fill must be staged."""
    width = transfer.chunk_bytes
    if not transfer.value:
        calls = [Call("copy-1d", Origin.SOURCE, width)]
    elif memsets and (value := memset_value(transfer)):
        calls = [Call(f"memset{8 * len(value)}-1d", Origin.VALUE, width, value=value)]
    else:
        calls = staged_calls(len(transfer.value), width)
    return program_of(transfer, calls)
