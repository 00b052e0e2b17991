"""Plans the fused path on the CPU. native/host_fused.cpp runs the plan."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from dmabench.arithmetic import ceil_div
from dmabench.plan.indexed import entry_of, split_listed_axis
from dmabench.plan.transfer import ONCE, Axis, Transfer

_TASK_BYTES = 64 << 10
_VALUE_BYTES = 8 << 10  # stays in the first-level cache
_TILE_BYTES = 128 << 10
_FLAT_TILE_BYTES = 4 << 10  # with few lines, short turns at reading and writing overlap best
_TILE_LINE_BYTES = 256
_CACHE_LINE_BYTES = 64
_BYTES_PER_THREAD = 1 << 20  # less than this is copied in the time that a thread takes to start
_STREAMING_BYTES = 16 << 20  # more would not stay in a cache anyway
_LONG_ENTRY_LINES = 16  # a task with fewer spends more time finding its entry than moving it


class HostFamily(Enum):
    """The routine that each task runs. The binding matches these to C++ by name."""

    ROWS = auto()
    FILL = auto()
    TILES = auto()


@dataclass(frozen=True)
class Cut:
    """An axis that tasks take `step` at a time; `loop` is its index in `HostPlan.loops`."""

    axis: Axis
    step: int
    loop: int


@dataclass(frozen=True)
class HostPlan:
    """A transfer cut into cache-sized tasks. A task is a few contiguous destination lines."""

    family: HostFamily
    along: Cut  # within a line
    across: Cut  # from one line to the next
    loops: tuple[Axis, ...]  # over the tasks, outermost first
    dst_origin: int
    src_origin: int
    value: bytes
    max_threads: int
    streaming: bool  # whether stores bypass the cache
    lists: bytes = b""  # packed IndexLists, if there are any. loops[0] is then over the entries


def plan_host(transfer: Transfer) -> HostPlan:
    """Cuts a transfer, which must not be empty, into tasks."""
    if transfer.lists:
        return _plan_entries(transfer)
    axes, width, value = list(transfer.axes), transfer.chunk_bytes, transfer.value
    nearest = _nearest_in_source(transfer)
    packed = bool(axes) and width in (1, 2, 4, 8, 16) and axes[-1].dst_stride == width
    if packed and (nearest or (axes[-1].src_stride == -width and axes[-1].length * width >= 32)):
        family, along = HostFamily.TILES, axes.pop()
        across = nearest or (axes[-1] if axes else ONCE)
        lines = across.length if nearest else 1
        line_bytes = max(_FLAT_TILE_BYTES // lines // _TILE_LINE_BYTES, 1) * _TILE_LINE_BYTES
        along_step = min(along.length, line_bytes // width)
        tile_bytes = _FLAT_TILE_BYTES if along.length < 16 or not nearest else _TILE_BYTES
        across_step = max(tile_bytes // (along_step * width) // 16 * 16, 1)
        nearest = None
    else:
        family = HostFamily.FILL if value else HostFamily.ROWS
        along = Axis(width, 1, 0 if value else 1)
        limit = max(_VALUE_BYTES // len(value), 1) * len(value) if value else _TASK_BYTES
        along_step = min(width, limit)
        across = axes[-1] if axes else ONCE
        if across.length < 8 and len(axes) > 1 and width < _CACHE_LINE_BYTES:
            across = axes[-2]  # a long loop in each task
        across_step = _TASK_BYTES // max(width, _CACHE_LINE_BYTES) or 1
        if nearest and nearest != across and width < _TILE_LINE_BYTES:
            across_step = 32  # so that the source lines are still cached for the next task
        else:
            nearest = None
    across_step = min(across_step, across.length)

    outer = [axis for axis in axes if axis is not across and axis is not nearest]
    along_loop, across_loop = _steps(along, along_step), _steps(across, across_step)
    if family is HostFamily.TILES:
        loops = (*outer, along_loop, across_loop)
        along_at, across_at = len(outer), len(outer) + 1
    else:
        loops = (*outer, across_loop, nearest or ONCE, along_loop)
        along_at, across_at = len(outer) + 2, len(outer)
    return HostPlan(
        family,
        Cut(along, along_step, along_at),
        Cut(across, across_step, across_at),
        loops,
        transfer.dst_origin,
        transfer.src_origin,
        value * (along_step // len(value)) if value else b"",
        max_threads=_max_threads(transfer),
        streaming=transfer.payload_bytes >= _STREAMING_BYTES,
    )


def _max_threads(transfer: Transfer) -> int:
    return transfer.chunks * max(transfer.chunk_bytes, _CACHE_LINE_BYTES // 4) // _BYTES_PER_THREAD


def _plan_entries(transfer: Transfer) -> HostPlan:
    """Each task is a part of one entry, or else the same chunk of many entries."""
    entry, (listed, lists) = entry_of(transfer), split_listed_axis(transfer)
    is_innermost = transfer.listed_axis == len(entry.axes)
    if is_innermost or entry.chunks < _LONG_ENTRY_LINES:
        plan = plan_host(replace(entry, axes=()))
        step = min(_TASK_BYTES // max(entry.chunk_bytes, _CACHE_LINE_BYTES) or 1, listed.length)
        loops = (_steps(listed, step), *entry.axes, plan.loops[plan.along.loop])
        along, across = replace(plan.along, loop=len(loops) - 1), Cut(listed, step, 0)
    else:
        plan = plan_host(entry)
        loops = (listed, *plan.loops)
        along, across = (replace(cut, loop=cut.loop + 1) for cut in (plan.along, plan.across))
    return replace(
        plan,
        along=along,
        across=across,
        loops=loops,
        max_threads=_max_threads(transfer),
        streaming=transfer.payload_bytes >= _STREAMING_BYTES,
        lists=bytes(lists),
    )


def _nearest_in_source(transfer: Transfer) -> Axis | None:
    """The axis that moves least in the source, unless that is the innermost one anyway."""
    moving = [axis for axis in reversed(transfer.axes) if axis.src_stride]
    if not moving or moving[0] is not transfer.axes[-1]:
        return None
    nearest = min(moving, key=lambda axis: abs(axis.src_stride))
    return None if nearest is moving[0] else nearest


def _steps(axis: Axis, step: int) -> Axis:
    return Axis(ceil_div(axis.length, step), step * axis.dst_stride, step * axis.src_stride)
