"""The known faults of GPU vendors' software, and how to recognise each by its wrong bytes.

A case that meets one still fails. Its result only gains the fault's name and a note.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from dmabench.arithmetic import ceil_div
from dmabench.paths.calls import Pitched
from dmabench.paths.relay import REUSE_MARK
from dmabench.patterns.model import HOST_MEMORIES
from dmabench.plan.calls import Origin, Program
from dmabench.plan.transfer import Transfer
from dmabench.results import Environment, Result, Verdict
from dmabench.runner.checked_path import CheckedPath
from dmabench.runner.requests import Case
from dmabench.verify.memory import WrongBytes

# HIP's ring of kernel arguments holds this many 2-D memsets, and is freed a quarter at a time.
_MEMSETS_IN_RING = 1365
_EMULATED_AND_READ = "seen with 6.3.3 on an emulated GPU; the range is from AMD's source"


@dataclass(frozen=True)
class VendorFault:
    """One fault. docs/faults-found.md has the evidence for it, under its name."""

    name: str
    backend: str
    first: tuple[int, int]  # the oldest release of the runtime that has it
    last: tuple[int, ...]  # the newest known to; (7,) stands for every 7.x
    path: str
    looks: str
    basis: str
    # Whether this fault accounts for a case's only finding, which is of wrong data.
    explains: Callable[[Result, CheckedPath], bool]

    def is_in(self, facts: Environment) -> bool:
        release = tuple(map(int, re.findall(r"\d+", facts.runtime or "")))
        is_in_range = self.first <= release and release[: len(self.last)] <= self.last
        return facts.backend == self.backend and is_in_range

    def __str__(self) -> str:
        first, last = ("{}.{}".format(*release, "x") for release in (self.first, self.last))
        return (
            f"{self.name} is a known fault of {self.backend.upper()} {first} to {last}, "
            f"which can fail {self.path}: {self.looks} ({self.basis})"
        )


def _only_first_rows_were_set(result: Result, checked: CheckedPath) -> bool:
    """Whether the wrong bytes begin at a second row, and are just as many as that leaves."""
    oracle = checked.oracle
    if oracle.pattern.src or oracle.pattern.dst.memory != "pinned":
        return False
    transfer, program = _pitched_plan(checked)
    memset, chunk_bytes = program.calls[0], transfer.chunk_bytes
    if (rows := memset.rows).length == 1:
        return False
    if memset.width_bytes == chunk_bytes:
        share_set = Fraction(1, rows.length)
    else:  # each row of the memsets is one period of the value, and copies then repeat them all
        repeats = ceil_div(chunk_bytes, rows.length * rows.dst_stride)
        share_set = Fraction(repeats * rows.dst_stride, chunk_bytes)
    first_row = (result.findings[0].offset or 0) - rows.dst_stride
    chunk = oracle.chunk_near(first_row)
    if chunk is None or oracle.offsets(chunk)[0] != first_row:
        return False
    issued_bytes = result.bytes * result.chunks_checked // result.chunks
    count = sum(len(wrong.offsets) for wrong in _wrong_bytes(checked))
    return count == issued_bytes * (1 - share_set)


def _a_reused_block_was_copied(result: Result, checked: CheckedPath) -> bool:
    """Whether every wrong byte is the relay's mark, and flipped bits cannot have made them so."""
    is_more_than_flips = False
    for wrong in _wrong_bytes(checked):
        if (wrong.found != REUSE_MARK).any():
            return False
        is_more_than_flips |= result.bytes == 1 or not _are_flips(wrong).all()
    return is_more_than_flips


def _a_few_memsets_lost_their_values(result: Result, checked: CheckedPath) -> bool:
    """Whether whole memsets of a long queue wrote something else, and no more than the race can."""
    pattern = checked.oracle.pattern
    if pattern.src or result.rows < _MEMSETS_IN_RING:
        return False
    if pattern.dst.memory in HOST_MEMORIES:  # no kernel sets those
        return False
    transfer, program = _pitched_plan(checked)
    memsets = [call for call in program.calls if call.origin is Origin.VALUE]
    issued = checked.path.positions * len(memsets)
    # The race strikes once in each quarter of the ring. Where calls are mostly copies, that many
    # could be all the memsets, and then any fault at all would fit.
    most_memsets = min(result.rows * 4 // _MEMSETS_IN_RING, issued // 10)
    reach_bytes = transfer.payload_bytes // program.positions // len(memsets)
    batches, count = [], 0
    for batch in _wrong_bytes(checked):
        batches.append(batch)
        if (count := count + len(batch.offsets)) > most_memsets * reach_bytes:
            return False
    if not count or count % reach_bytes:
        return False
    wrong = WrongBytes(*map(np.concatenate, zip(*batches, strict=True)))
    if reach_bytes == 1 and _are_flips(wrong).any():
        return False
    return _are_whole_memsets(wrong, _reach_of_a_memset(transfer, program, len(memsets[0].value)))


def _reach_of_a_memset(transfer: Transfer, program: Program, unit_bytes: int) -> NDArray[np.int64]:
    """The offsets, from its first, to which copies spread a memset. A row for each of its units."""
    starts = np.arange(0, transfer.chunk_bytes, len(transfer.value))
    for axis in transfer.axes[len(program.axes) :]:
        starts = np.add.outer(np.arange(axis.length) * axis.dst_stride, starts).ravel()
    return np.add.outer(starts, np.arange(unit_bytes))


def _are_whole_memsets(wrong: WrongBytes, reach: NDArray[np.int64]) -> bool:
    """Whether the wrong bytes fall into sets of that shape, each written with one value."""
    left = np.arange(len(wrong.offsets))
    while left.size:
        offsets = wrong.offsets[left]
        wanted = offsets[0] + reach
        places = np.searchsorted(offsets, wanted).clip(max=left.size - 1)
        found = wrong.found[left[places]]
        was_written = (found[0] != wrong.before[left[places[0]]]).any()
        if (offsets[places] != wanted).any() or (found != found[0]).any() or not was_written:
            return False
        left = np.delete(left, places.ravel())
    return True


def _are_flips(wrong: WrongBytes) -> NDArray[np.bool_]:
    """For each, whether just one of its bits is wrong."""
    return np.isin(wrong.expected ^ wrong.found, 1 << np.arange(8))


def _pitched_plan(checked: CheckedPath) -> tuple[Transfer, Program]:
    assert isinstance(checked.path, Pitched)
    return checked.path.planned


def _wrong_bytes(checked: CheckedPath) -> Iterator[WrongBytes]:
    return checked.workspace.wrong_bytes(checked.path.omitted)


VENDOR_FAULTS = (
    VendorFault(
        name="memset-first-row",
        backend="hip",
        first=(6, 2),
        last=(7,),
        path="pitched",
        looks="a 2-D memset of pinned memory sets only its first row, and reports success",
        basis=_EMULATED_AND_READ,
        explains=_only_first_rows_were_set,
    ),
    VendorFault(
        name="pool-early-reuse",
        backend="hip",
        first=(6, 0),
        last=(7,),
        path="pool-relay",
        looks="a pool block that is freed on a busy stream goes straight back to the stream that "
        f"allocated it, whose next write (here 0x{REUSE_MARK:02x}) destroys its data",
        basis=_EMULATED_AND_READ,
        explains=_a_reused_block_was_copied,
    ),
    VendorFault(
        name="memset-later-value",
        backend="hip",
        first=(6, 0),
        last=(6, 3),
        path="pitched",
        looks="with over a thousand calls queued, a memset now and then writes a later one's "
        "value or arguments",
        basis=_EMULATED_AND_READ,
        explains=_a_few_memsets_lost_their_values,
    ),
)


def vendor_faults_in(facts: Environment) -> list[VendorFault]:
    return [fault for fault in VENDOR_FAULTS if fault.is_in(facts)]


def with_vendor_fault(result: Result, case: Case, checked: CheckedPath) -> Result:
    """The result, marked if a known fault accounts for all that the failed run left in memory."""
    kinds = [finding.kind for finding in result.findings]
    has_other_suspect = case.fault or case.engine_loader  # a planted fault, or a user's engine
    if result.verdict is Verdict.FAIL and kinds == ["wrong-data"] and not has_other_suspect:
        device = checked.stream.device
        for fault in vendor_faults_in(replace(device.facts, backend=device.backend)):
            if case.path == fault.path and fault.explains(result, checked):
                return replace(result, vendor_fault=fault.name, notes=(*result.notes, str(fault)))
    return result
