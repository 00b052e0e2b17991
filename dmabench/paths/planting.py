"""Plants faults by changing what a path is about to do."""

import ctypes
from dataclasses import replace
from typing import NoReturn

from dmabench.faults import Fault
from dmabench.plan.calls import Program, Quirk
from dmabench.plan.pitched import PLANE_BY_PLANE
from dmabench.plan.transfer import Transfer

_QUIRKS = {
    Fault.WRAP_32: Quirk.WRAP_32,
    Fault.PHANTOM_ROW: Quirk.PHANTOM_ROW,
    Fault.DROPPED_TAIL: Quirk.SHORT_CALL,
    Fault.OVERRUN: Quirk.LONG_CALL,
    Fault.MODIFIED_SOURCE: Quirk.TOUCH_SOURCE,
    Fault.CRASH: Quirk.WILD_CALL,
}

# As SabotageKind in kernels/fused/sabotage.h.
_DROP, _SKIP, _TWICE, _OVERRUN, _UNCOUNTED, _WRAP, _TOUCH_SOURCE, _WILD, _REWRITE = range(1, 10)
_OVER_READ = 10


def in_transfer(transfer: Transfer, fault: Fault | None) -> Transfer:
    """Pitches shrink, so that the wrong work stays inside the buffers."""
    if fault is Fault.LOW_BYTE_ONLY:
        return replace(transfer, value=transfer.value[:1])
    if fault is Fault.VALUE_OUT_OF_PHASE:
        return replace(transfer, value=transfer.value[1:] + transfer.value[:1])
    if not transfer.axes or fault not in (Fault.WRONG_DST_PITCH, Fault.WRONG_SRC_PITCH):
        return transfer
    outer, *inner = transfer.axes
    if fault is Fault.WRONG_DST_PITCH:
        outer = outer._replace(dst_stride=outer.dst_stride - 1)
    elif outer.src_stride:
        outer = outer._replace(src_stride=outer.src_stride - (1 if outer.src_stride > 0 else -1))
    return replace(transfer, axes=(outer, *inner))


def in_program(program: Program, transfer: Transfer, fault: Fault | None) -> Program:
    if fault is None or not program.calls:
        return program
    (begin, end), *rest = program.segments
    middle = (begin + end) // 2
    match fault:
        case Fault.STALLED_CURSOR if program.calls[-1].branch == PLANE_BY_PLANE:
            calls = tuple(replace(call, counted=False) for call in program.calls)
            return replace(program, calls=calls, quirk=Quirk.STUCK_CURSOR)
        case Fault.STUCK_COUNTER:
            return replace(program, calls=tuple(replace(c, counted=False) for c in program.calls))
        case Fault.COUNTER_OFF_BY_CHUNK:
            return replace(program, counter_start=transfer.chunk_bytes)
        case Fault.CHUNK_TWICE:
            return replace(program, segments=((begin, middle + 1), (middle, end), *rest))
        case Fault.CHUNK_SKIPPED:
            return replace(program, segments=((begin, middle), (middle + 1, end), *rest))
        case Fault.HANG:
            return replace(program, segments=((begin, middle + 1),))
    return replace(program, quirk=_QUIRKS.get(fault, Quirk.NONE))


def in_stores(transfer: Transfer, fault: Fault | None) -> tuple[int, int, int] | None:
    """The sabotage for a fused kernel's stores, and the destination offsets that it hits."""
    end = transfer.dst_origin + transfer.dst_span_bytes
    everything, last_chunk, last_byte = (0, end), (end - transfer.chunk_bytes, end), (end - 1, end)
    sabotage: dict[Fault | None, tuple[int, int, int]] = {
        Fault.STUCK_COUNTER: (_UNCOUNTED, *everything),
        Fault.COUNTER_OFF_BY_CHUNK: (_UNCOUNTED, *last_chunk),
        Fault.DROPPED_TAIL: (_DROP, *last_byte),
        Fault.OVERRUN: (_OVERRUN, *last_byte),
        Fault.CHUNK_TWICE: (_TWICE, *last_chunk),
        Fault.CHUNK_SKIPPED: (_SKIP, *last_chunk),
        Fault.WRAP_32: (_WRAP, *everything),
        Fault.MODIFIED_SOURCE: (_TOUCH_SOURCE, *last_byte),
        Fault.GAP_REWRITE: (_REWRITE, *last_byte),
        Fault.OVER_READ: (_OVER_READ, *everything),
        Fault.CRASH: (_WILD, *last_byte),
    }
    return sabotage.get(fault)


def hang() -> NoReturn:
    """Blocks in native code with the interpreter's lock held, as a stuck driver call may."""
    while True:
        ctypes.PyDLL(None).pause()
