"""Programs of driver calls, which the native engine issues, and the naive one."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum

from dmabench.plan.transfer import ONCE, Axis, Transfer

STAGING_BYTES = 1 << 20


class Origin(IntEnum):
    """As in native/engine.h."""

    SOURCE = 0
    DESTINATION = 1
    STAGING = 2
    VALUE = 3


class Quirk(IntEnum):
    """As in native/engine.h."""

    NONE = 0
    STUCK_CURSOR = 1
    WRAP_32 = 2
    PHANTOM_ROW = 3
    SHORT_CALL = 4
    LONG_CALL = 5
    TOUCH_SOURCE = 6
    WILD_CALL = 7


@dataclass(frozen=True)
class Call:
    """It reads at the cursor, and writes `dst_offset` past it."""

    branch: str
    origin: Origin
    width_bytes: int
    dst_offset: int = 0
    rows: Axis = ONCE
    planes: Axis = ONCE
    repeats: Axis = ONCE  # as separate calls
    value: bytes = b""
    counted: bool = True


@dataclass(frozen=True)
class Program:
    axes: tuple[Axis, ...]  # that the cursor walks
    calls: tuple[Call, ...]  # issued at each of its positions
    segments: tuple[tuple[int, int], ...]  # the ranges of positions to visit
    dst_origin: int
    src_origin: int
    counter_start: int = 0
    quirk: Quirk = Quirk.NONE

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
        """Only the first and last positions, and at least one of each."""
        half, positions = max(max_positions // 2, 1), self.positions
        if positions <= max(max_positions, 2):
            return self
        return replace(self, segments=((0, half), (positions - half, positions)))


def program_of(transfer: Transfer, calls: list[Call], axes_in_calls: int = 0) -> Program:
    axes = transfer.axes[: len(transfer.axes) - axes_in_calls]
    if not transfer.chunks:
        return Program((), (), (), 0, 0)
    everything = (0, math.prod(axis.length for axis in axes))
    return Program(axes, tuple(calls), (everything,), transfer.dst_origin, transfer.src_origin)


def memset_value(transfer: Transfer) -> bytes | None:
    """The value, if an 8, 16 or 32-bit memset takes it at every chunk's alignment."""
    return transfer.value if transfer.dst_alignment(4) % len(transfer.value) == 0 else None


def staged_calls(period_bytes: int, length_bytes: int) -> list[Call]:
    block = STAGING_BYTES - STAGING_BYTES % period_bytes
    blocks, rest = divmod(length_bytes, block)
    calls = [
        Call("staged", Origin.STAGING, block, repeats=Axis(blocks, block, 0)),
        Call("staged", Origin.STAGING, rest, blocks * block),
    ]
    return [call for call in calls if call.width_bytes and call.repeats.length]


def plan_naive(transfer: Transfer, memsets: bool) -> Program:
    width = transfer.chunk_bytes
    if not transfer.value:
        calls = [Call("copy-1d", Origin.SOURCE, width)]
    elif memsets and (value := memset_value(transfer)):
        calls = [Call(f"memset{8 * len(value)}-1d", Origin.VALUE, width, value=value)]
    else:
        calls = staged_calls(len(transfer.value), width)
    return program_of(transfer, calls)
