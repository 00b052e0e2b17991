"""Plants faults by changing what a path is about to do."""

import ctypes
from dataclasses import replace
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from dmabench._native import StoreFaultKind
from dmabench.faults import Fault
from dmabench.paths.base import Task
from dmabench.patterns.indices import LEFT_OUT
from dmabench.patterns.model import is_in_place
from dmabench.plan.calls import CallFault, Program
from dmabench.plan.pitched import PLANE_BY_PLANE
from dmabench.plan.transfer import Transfer
from dmabench.verify.buffers import Buffer
from dmabench.verify.index_tables import IndexTable
from dmabench.verify.structs import FAR_AWAY

_CALL_FAULTS = {
    Fault.WRAP_32: CallFault.WRAP_32,
    Fault.PHANTOM_ROW: CallFault.PHANTOM_ROW,
    Fault.DROPPED_TAIL: CallFault.SHORT_CALL,
    Fault.OVERRUN: CallFault.LONG_CALL,
    Fault.MODIFIED_SOURCE: CallFault.TOUCH_SOURCE,
    Fault.CRASH: CallFault.WILD_CALL,
}


class FaultyStores(NamedTuple):
    """What goes wrong in a fused kernel's stores to the destination offsets [begin, end)."""

    kind: StoreFaultKind
    begin: int
    end: int


def in_task(task: Task) -> Task:
    """The task with faulty copies of its index lists, or without a fault that cannot apply."""
    if task.fault is Fault.IN_PLACE_SKIPPED and not is_in_place(task.pattern):
        return replace(task, fault=None)
    if task.fault not in (Fault.UNPERMUTED_RUN, Fault.PADDING_WRITTEN) or not task.tables:
        return task
    lists = {key: table.host_array().copy() for key, table in task.tables.items()}
    if not all((indices != LEFT_OUT).any() for indices in lists.values()):
        return task
    if task.fault is Fault.UNPERMUTED_RUN:
        _sort_a_run(lists["src" if "src" in lists else "dst"])
    else:
        for indices in lists.values():  # as a clamp to the first slot would
            indices[indices == LEFT_OUT] = indices[indices != LEFT_OUT].min()
    tables = {
        key: IndexTable(
            *(_holding(task, lists[key], like) for like in (one.on_host, one.on_device))
        )
        for key, one in task.tables.items()
    }
    return replace(task, dst_table=tables.get("dst"), src_table=tables.get("src"))


def _sort_a_run(indices: NDArray[np.int64]) -> None:
    """Puts the first two indices that descend in ascending order: [0, 2, 1, 3] looks like a run."""
    places = np.flatnonzero(indices != LEFT_OUT)
    for first in np.flatnonzero(np.diff(indices[places]) < 0)[:1]:
        pair = places[first : first + 2]
        indices[pair] = indices[pair[::-1]]


def _holding(task: Task, indices: NDArray[np.int64], like: Buffer) -> Buffer:
    allocation = task.owner.enter_context(task.device.allocate(indices.nbytes, like.memory))
    task.stream.write(allocation.address, indices.tobytes())
    return replace(like, allocation=allocation, lead_bytes=0)


def in_transfer(transfer: Transfer, fault: Fault | None) -> Transfer:
    """The transfer with a wrong value or pitch. Pitches shrink, to stay inside the buffers."""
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
    """The program with the fault planted in its calls, its positions or its loop."""
    if fault is None or not program.calls:
        return program
    (begin, end), *rest = program.segments
    middle = (begin + end) // 2
    match fault:
        case Fault.STALLED_CURSOR if program.calls[-1].branch == PLANE_BY_PLANE:
            calls = tuple(replace(call, counted=False) for call in program.calls)
            return replace(program, calls=calls, fault=CallFault.STUCK_CURSOR)
        case Fault.STUCK_COUNTER:
            return replace(program, calls=tuple(replace(c, counted=False) for c in program.calls))
        case Fault.COUNTER_OFF_BY_CHUNK:
            return replace(program, counter_start=transfer.chunk_bytes)
        case Fault.CHUNK_TWICE:
            return replace(program, segments=((begin, middle + 1), (middle, end), *rest))
        case Fault.CHUNK_SKIPPED:
            return replace(program, segments=((begin, middle), (middle + 1, end), *rest))
        case Fault.IN_PLACE_SKIPPED:
            return replace(program, segments=())
        case Fault.HANG:
            return replace(program, segments=((begin, middle + 1),))
    return replace(program, fault=_CALL_FAULTS.get(fault, CallFault.NONE))


def in_stores(transfer: Transfer, fault: Fault | None) -> FaultyStores | None:
    """The fault to plant in a fused kernel's stores, or None if it is not of that kind."""
    end = transfer.dst_origin + transfer.dst_span_bytes
    everything, last_chunk, last_byte = (0, end), (end - transfer.chunk_bytes, end), (end - 1, end)
    stores: dict[Fault | None, FaultyStores] = {
        Fault.STUCK_COUNTER: FaultyStores(StoreFaultKind.UNCOUNTED, *everything),
        Fault.COUNTER_OFF_BY_CHUNK: FaultyStores(StoreFaultKind.UNCOUNTED, *last_chunk),
        Fault.DROPPED_TAIL: FaultyStores(StoreFaultKind.DROP, *last_byte),
        Fault.OVERRUN: FaultyStores(StoreFaultKind.OVERRUN, *last_byte),
        Fault.CHUNK_TWICE: FaultyStores(StoreFaultKind.TWICE, *last_chunk),
        Fault.CHUNK_SKIPPED: FaultyStores(StoreFaultKind.SKIP, *last_chunk),
        Fault.IN_PLACE_SKIPPED: FaultyStores(StoreFaultKind.SKIP, 0, FAR_AWAY),
        Fault.WRAP_32: FaultyStores(StoreFaultKind.WRAP, *everything),
        Fault.MODIFIED_SOURCE: FaultyStores(StoreFaultKind.TOUCH_SOURCE, *last_byte),
        Fault.GAP_REWRITE: FaultyStores(StoreFaultKind.REWRITE, *last_byte),
        Fault.OVER_READ: FaultyStores(StoreFaultKind.OVER_READ, *everything),
        Fault.CRASH: FaultyStores(StoreFaultKind.WILD, *last_byte),
    }
    return stores.get(fault)


def hang() -> NoReturn:
    """Blocks in native code with the interpreter's lock held, as a stuck driver call may."""
    while True:
        ctypes.PyDLL(None).pause()
