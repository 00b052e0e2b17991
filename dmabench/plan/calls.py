"""Programs of driver calls, and the naive path's plan. native/program.cpp issues the calls."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from dmabench.patterns.indices import LEFT_OUT
from dmabench.patterns.model import Pattern, is_indexed, sides
from dmabench.plan.indexed import indexed_transfer_of
from dmabench.plan.transfer import ONCE, Axis, Transfer, transfer_of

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


@dataclass(eq=False)
class RepeatedTransfer(Transfer):
    """One entry of an indexed pattern, to be done once for each place that moves."""

    # A row for each of those places, in the lists' order: its destination and source offsets.
    entries: NDArray[np.int64] = field(kw_only=True, compare=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.chunks *= len(self.entries)
        self.payload_bytes *= len(self.entries)

    def dst_alignment(self, limit: int = 16) -> int:
        return math.gcd(super().dst_alignment(limit), int(np.bitwise_or.reduce(self.entries[:, 0])))


def transfer_for_calls(
    pattern: Pattern, lists: Mapping[str, NDArray[np.int64]] | None = None
) -> Transfer:
    """What a program of calls is planned from. `lists`, by side, replace the pattern's own."""
    if not is_indexed(pattern):
        return transfer_of(pattern)
    entry, axis = indexed_transfer_of(pattern)
    if lists is None:
        both = sides(pattern).items()
        lists = {key: side.indices.array for key, side in both if side.indices is not None}
    indices = np.column_stack([lists.get(key, np.arange(axis.length)) for key in ("dst", "src")])
    offsets = indices[(indices != LEFT_OUT).all(axis=1)] * (axis.dst_stride, axis.src_stride)
    given = {one.name: getattr(entry, one.name) for one in fields(entry) if one.init}
    return RepeatedTransfer(**given, entries=offsets)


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
    """A loop of driver calls: the same ones at each position of a cursor.

    With `entries`, the cursor walks its axes once from each of them.
    """

    axes: tuple[Axis, ...]  # that the cursor walks
    calls: tuple[Call, ...]  # issued at each of its positions
    segments: tuple[tuple[int, int], ...]  # the ranges of positions to visit
    dst_origin: int
    src_origin: int
    counter_start: int = 0
    fault: CallFault = CallFault.NONE
    entries: NDArray[np.int64] | None = field(default=None, compare=False)

    @property
    def positions(self) -> int:
        walks = 1 if self.entries is None else len(self.entries)
        return walks * math.prod(axis.length for axis in self.axes) if self.calls else 0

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
    program = Program(axes, tuple(calls), (), transfer.dst_origin, transfer.src_origin)
    entries = transfer.entries if isinstance(transfer, RepeatedTransfer) else None
    program = replace(program, entries=entries)
    return replace(program, segments=((0, program.positions),))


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
