"""Plans for kernels/fused/many.cu: any number of copies in one launch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmabench.arithmetic import ceil_div, round_up
from dmabench.c_struct import I64, U16, U32, U64, CStruct, Pointer
from dmabench.plan.device.choice import in_few_blocks, needs_few_blocks
from dmabench.plan.device.elements import unit_axes
from dmabench.plan.device.launch import KernelPlan
from dmabench.plan.device.walk import NARROW
from dmabench.plan.transfer import Transfer
from dmabench.plan.tuning import Tuning

MAX_COPIES = 32
POOLED_AXES = 126
_MAX_UNITS = (1 << 31) - 1
_WIDEST = 16


class Copy(CStruct):
    """One of a launch's copies: its teams of threads, and its part of the pooled axes."""

    _fields_ = (
        ("dst", I64),
        ("src", I64),
        ("first_team", U32),
        ("units", U32),
        ("first_axis", U32),
        ("rank", U16),
        ("width", U16),
    )


class PooledAxis(CStruct):
    """An axis of a `Walk`, with 64-bit offsets and a 32-bit length."""

    _fields_ = (("steps", U64 * 2), ("length", NARROW.Divisor))


class Plan(CStruct):
    """The `Plan` of many.cu, for copies that fit in its arguments."""

    _fields_ = (("copies", Copy * MAX_COPIES), ("axes", PooledAxis * POOLED_AXES))


class TablePlan(CStruct):
    """The `Plan` of many.cu, for copies that are listed in device memory."""

    _fields_ = (("table", Pointer), ("unused", U64), ("copies_offset", U64), ("axes_offset", U64))


class Copies(NamedTuple):
    """Copies that share a few layouts, as arrays: thousands must be planned in a millisecond.

    Copy `k` does `layouts[kinds[k]]`, with `dst[k]` and `src[k]` added to its origins.
    """

    layouts: Sequence[Transfer]
    kinds: NDArray[np.int64]
    dst: NDArray[np.int64]
    src: NDArray[np.int64]

    def each(self, values: Sequence[Any]) -> NDArray[Any]:
        """A value for each copy, from one for each layout."""
        return np.array(values)[self.kinds]

    @property
    def payload_bytes(self) -> int:
        return int(self.each([layout.payload_bytes for layout in self.layouts]).sum())

    def listed(self) -> list[tuple[int, int, int]]:
        return list(zip(self.kinds.tolist(), self.dst.tolist(), self.src.tolist(), strict=True))

    def only(self, wanted: NDArray[np.bool_]) -> "Copies":
        return Copies(self.layouts, self.kinds[wanted], self.dst[wanted], self.src[wanted])


def suits_many(transfer: Transfer, tuning: Tuning) -> bool:
    """Whether a copy would gain more from sharing a launch than from a kernel of its own."""
    if transfer.crosses_link and transfer.chunk_bytes < tuning.line_bytes:
        return transfer.payload_bytes <= tuning.max_batched_sparse_link_bytes
    return transfer.payload_bytes <= tuning.max_batched_copy_bytes


def launch_groups(copies: Copies, tuning: Tuning) -> list[Copies]:
    """The copies of each launch: all in one, unless its few blocks would slow the device's own."""
    if not len(copies.kinds):
        return []
    crosses = copies.each([one.crosses_link for one in copies.layouts])
    within = copies.only(~crosses)
    if _gets_few_blocks(copies, tuning) and within.payload_bytes > tuning.brief_link_bytes:
        return [within, copies.only(crosses)]
    return [copies]


def _gets_few_blocks(copies: Copies, tuning: Tuning) -> bool:
    """Whether one launch for them all moves so much over the link that its grid is capped."""
    crossing = copies.only(copies.each([one.crosses_link for one in copies.layouts]))
    return len(crossing.kinds) > 0 and needs_few_blocks(crossing.payload_bytes, tuning)


def plan_many(copies: Copies, tuning: Tuning) -> KernelPlan:
    """The one launch for some copies, none of which may be empty."""
    rows, axes = _described(copies)
    team_threads = tuning.many_threads
    teams = -(-rows["units"].astype(np.int64) // (team_threads * tuning.in_flight))
    rows["first_team"] = np.cumsum(teams) - teams
    all_teams = int(teams.sum())

    loops = _gets_few_blocks(copies, tuning)
    threads = tuning.link_threads if loops else team_threads
    blocks = ceil_div(all_teams, threads // team_threads)

    defines = {"WIDE": 0, "THREADS": threads, "TEAM": team_threads, "IN_FLIGHT": tuning.in_flight}
    if len(rows) <= MAX_COPIES and len(axes) <= POOLED_AXES:
        fields, table = _in_arguments(rows, axes, all_teams), b""
    else:
        teams[-1] += blocks * (threads // team_threads) - all_teams  # the last block's idle teams
        fields, table = _in_a_table(rows, axes, teams)
        defines["TABLE"] = 1
    summary = f"{len(rows):,} copies"
    plan = KernelPlan("many", summary, "many.cu", defines, blocks, threads, 0, 0, 0, fields, table)
    if loops:
        is_download = bool(copies.each([one.dst_on_host for one in copies.layouts]).any())
        return in_few_blocks(plan, tuning.indexed_link_blocks, is_download, tuning)
    return plan


def _described(copies: Copies) -> tuple[NDArray[Any], Any]:
    """A `Copy` for each, but for its teams; and the axes that they refer to."""
    layouts = copies.layouts
    rows = np.zeros(len(copies.kinds), np.dtype(Copy))
    rows["dst"] = copies.dst + copies.each([layout.dst_origin for layout in layouts])
    rows["src"] = copies.src + copies.each([layout.src_origin for layout in layouts])
    bits = copies.dst | copies.src | copies.each([layout.unit_bytes for layout in layouts])
    rows["width"] = widths = bits & -bits
    units = copies.each([layout.payload_bytes for layout in layouts]) // widths
    if units.max() > _MAX_UNITS:
        raise ValueError(f"a copy of {units.max():,} units needs its own launch")
    rows["units"] = units

    # Copies of one layout and one width share their axes.
    keys, walk_of = np.unique(copies.kinds * 2 * _WIDEST + widths, return_inverse=True)
    pairs = (divmod(key, 2 * _WIDEST) for key in keys.tolist())
    walks = [unit_axes(layouts[kind], width) for kind, width in pairs]
    ranks = np.array([len(walk) for walk in walks])
    firsts = np.cumsum(ranks) - ranks
    rows["first_axis"], rows["rank"] = firsts[walk_of], ranks[walk_of]
    axes: Any = (PooledAxis * int(ranks.sum()))()
    for first, walk in zip(firsts.tolist(), walks, strict=True):
        NARROW.fill_axes(axes, first, walk)
    return rows, axes


def _in_arguments(rows: NDArray[Any], axes: Any, all_teams: int) -> bytes:
    unused = bytes(Copy(first_team=all_teams)) * (MAX_COPIES - len(rows))
    return (rows.tobytes() + unused + bytes(axes)).ljust(len(bytes(Plan())), b"\0")


def _in_a_table(rows: NDArray[Any], axes: Any, teams: NDArray[np.int64]) -> tuple[bytes, bytes]:
    """The `Plan`, and the table."""
    numbers = np.repeat(np.arange(len(rows), dtype=np.uint32), teams).tobytes()
    copies_offset = round_up(len(numbers), rows.itemsize)
    plan = TablePlan(copies_offset=copies_offset, axes_offset=copies_offset + rows.nbytes)
    return bytes(plan), numbers.ljust(copies_offset, b"\0") + rows.tobytes() + bytes(axes)
