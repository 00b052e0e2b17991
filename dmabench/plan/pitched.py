"""Plans the pitched path: 2-D and 3-D driver calls, wherever the driver allows them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from dmabench.plan.calls import Call, Origin, Program, memset_value, program_of, staged_calls
from dmabench.plan.transfer import ONCE, Axis, Transfer

PLANE_BY_PLANE = "plane-by-plane"
_SEEDED_PERIODS = 1024  # narrow 2-D memsets are slow, so the rest of a long row is doubled


class Rules(NamedTuple):
    """What the driver allows for this memory."""

    memsets: bool
    max_pitch_bytes: int
    widest_2d_memset_bytes: int = 4


def plan_pitched(transfer: Transfer, rules: Rules, max_calls: int | None = None) -> Program:
    """Copies a row, plane or box in each call. A fill with no memset copies its own first row."""
    if not transfer.chunks:
        return program_of(transfer, [])
    if transfer.value:
        return _plan_fill(transfer, rules, max_calls)
    width, box = transfer.chunk_bytes, transfer.axes[:-3:-1]
    if not box or not all(width <= pitch <= rules.max_pitch_bytes for pitch in box[0][1:]):
        box = ()
    elif len(box) == 2 and not _stacks(box[0], box[1], rules.max_pitch_bytes):
        box = box[:1]
    rows, planes = (*box, ONCE, ONCE)[:2]
    call = Call(f"copy-{len(box) + 1}d", Origin.SOURCE, width, rows=rows, planes=planes)
    return program_of(transfer, [call], len(box))


def _stacks(rows: Axis, planes: Axis, max_pitch_bytes: int) -> bool:
    """Whether one 3-D call can take these planes: their stride must be a whole number of rows."""
    return all(
        stride % pitch == 0 and rows.length * pitch <= stride <= max_pitch_bytes
        for pitch, stride in zip(rows[1:], planes[1:], strict=True)
    )


def _plan_fill(transfer: Transfer, rules: Rules, max_calls: int | None) -> Program:
    width = transfer.chunk_bytes
    # The destination is its own source.
    box = [axis._replace(src_stride=axis.dst_stride) for axis in transfer.axes[:-3:-1]]
    if box and not width <= box[0].dst_stride <= rules.max_pitch_bytes:
        box = []
    value = memset_value(transfer) if rules.memsets else None
    if value and (not box or len(value) <= rules.widest_2d_memset_bytes):
        box = box[:1]
        branch = f"memset{8 * len(value)}-{len(box) + 1}d"
        call = Call(branch, Origin.VALUE, width, rows=box[0] if box else ONCE, value=value)
        return program_of(transfer, [call], len(box))

    if value:
        calls = [Call(f"memset{8 * len(value)}-1d", Origin.VALUE, width, value=value)]
    else:
        calls = list(_first_row(transfer, rules))
    if box:
        rows = box[0]
        for done, count in _doublings(1, rows.length):
            more = rows._replace(length=count)
            calls.append(
                Call("double-rows", Origin.DESTINATION, width, done * rows.dst_stride, more)
            )
    if len(box) == 2:
        planes, stride = box[1], box[1].dst_stride
        if _stacks(rows, planes, rules.max_pitch_bytes):
            for done, count in _doublings(1, planes.length):
                more = planes._replace(length=count)
                calls.append(
                    Call("double-planes", Origin.DESTINATION, width, done * stride, rows, more)
                )
        elif max_calls is None or planes.length <= max_calls:
            others = Axis(planes.length - 1, stride, 0)
            calls.append(
                Call(PLANE_BY_PLANE, Origin.DESTINATION, width, stride, rows, repeats=others)
            )
        else:
            box.pop()  # the cursor walks the planes, so that the run can be cut short
    return program_of(transfer, calls, len(box))


def _first_row(transfer: Transfer, rules: Rules) -> Iterator[Call]:
    period = len(transfer.value)
    periods = min(transfer.chunk_bytes // period, _SEEDED_PERIODS)
    if rules.memsets:
        unit = math.gcd(transfer.dst_alignment(rules.widest_2d_memset_bytes), period)
        for start in range(0, period, unit):
            value, column = transfer.value[start : start + unit], Axis(periods, period, 0)
            yield Call(f"seed{8 * unit}", Origin.VALUE, unit, start, column, value=value)
    else:
        yield from staged_calls(period, periods * period)
    for done, count in _doublings(periods * period, transfer.chunk_bytes):
        yield Call("double-row", Origin.DESTINATION, count, done)


def _doublings(done: int, total: int) -> Iterator[tuple[int, int]]:
    while done < total:
        yield done, min(done, total - done)
        done *= 2
