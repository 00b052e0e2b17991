"""The known faults of GPU vendors' software, and how to recognise each in a result.

A case that meets one still fails. Its result only gains the fault's name and a note.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

from dmabench.arithmetic import ceil_div
from dmabench.backends.features import Feature
from dmabench.paths.relay import REUSE_MARK
from dmabench.patterns.model import HOST_MEMORIES
from dmabench.plan.calls import Origin, Program, transfer_for_calls
from dmabench.plan.pitched import Rules, plan_pitched
from dmabench.plan.transfer import Transfer
from dmabench.results import Environment, Result, Verdict
from dmabench.runner.requests import Case
from dmabench.verify.contents import contents_of
from dmabench.verify.oracle import Oracle
from dmabench.verify.runs import Run

_HIP_MAX_PITCH_BYTES = (1 << 31) - 2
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
    explains: Callable[[Case, Result, Environment], bool]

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


def _only_first_rows_were_set(case: Case, result: Result, facts: Environment) -> bool:
    """Whether the wrong bytes begin at a second row, and are just as many as that leaves."""
    if case.pattern.src or case.pattern.dst.memory != "pinned":
        return False
    transfer, program = _pitched_plan(case, facts)
    memset, chunk_bytes = program.calls[0], transfer.chunk_bytes
    if (rows := memset.rows).length == 1:
        return False
    if memset.width_bytes == chunk_bytes:
        share_set = Fraction(1, rows.length)
    else:  # each row of the memsets is one period of the value, and copies then repeat them all
        repeats = ceil_div(chunk_bytes, rows.length * rows.dst_stride)
        share_set = Fraction(repeats * rows.dst_stride, chunk_bytes)
    oracle, first_row = Oracle(case.pattern), (result.findings[0].offset or 0) - rows.dst_stride
    chunk = oracle.chunk_near(first_row)
    is_at_second_row = chunk is not None and oracle.offsets(chunk)[0] == first_row
    issued_bytes = result.bytes * result.chunks_checked // result.chunks
    return is_at_second_row and _wrong_bytes(result) == issued_bytes * (1 - share_set)


def _a_reused_block_was_copied(case: Case, result: Result, facts: Environment) -> bool:
    """Whether every wrong byte in the finding's picture is the relay's mark."""
    shown = "".join(re.findall("found(.*)", result.findings[0].picture or ""))
    return set(bytes.fromhex(shown)) == {REUSE_MARK}


def _a_few_memsets_lost_their_values(case: Case, result: Result, facts: Environment) -> bool:
    """Whether whole memsets of a long queue wrote something else, and no more than the race can."""
    if case.pattern.src or result.rows < _MEMSETS_IN_RING:
        return False
    if case.pattern.dst.memory in HOST_MEMORIES:  # no kernel sets those
        return False
    transfer, program = _pitched_plan(case, facts)
    memsets = sum(call.origin is Origin.VALUE for call in program.calls)
    # Copies spread what one memset has written over all that its position fills.
    reach_bytes = transfer.payload_bytes // program.positions // memsets
    wrong_memsets, rest = divmod(_wrong_bytes(result), reach_bytes)
    if rest or wrong_memsets > result.rows * 4 / _MEMSETS_IN_RING:
        return False
    expected, actual = result.findings[0].expected or 0, result.findings[0].actual or 0
    may_be_a_flip = reach_bytes == 1 and (expected ^ actual).bit_count() == 1
    return not may_be_a_flip and not _looks_unwritten(expected, actual, transfer.value)


def _looks_unwritten(expected: int, actual: int, fill_period: bytes) -> bool:
    contents = contents_of(Run.FIRST, "", fill_period)
    if contents.value_looks_like_gaps:
        return actual == expected ^ 0xFF
    return actual >> 4 == contents.gap_nibble


def _pitched_plan(case: Case, facts: Environment) -> tuple[Transfer, Program]:
    wide = (facts.features or {}).get(Feature.WIDE_2D_MEMSETS)
    rules = Rules(True, _HIP_MAX_PITCH_BYTES, 4 if wide and wide.usable else 1)
    transfer = transfer_for_calls(case.pattern)
    return transfer, plan_pitched(transfer, rules, case.max_calls)


def _wrong_bytes(result: Result) -> int:
    (count,) = re.findall(r"([\d,]+) wrong byte", result.findings[0].message)
    return int(count.replace(",", ""))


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


def with_vendor_fault(result: Result, case: Case, facts: Environment) -> Result:
    """The result, marked if a known fault accounts for all that it shows."""
    kinds = [finding.kind for finding in result.findings]
    has_other_suspect = case.fault or case.engine_loader  # a planted fault, or a user's engine
    if result.verdict is Verdict.FAIL and kinds == ["wrong-data"] and not has_other_suspect:
        for fault in vendor_faults_in(facts):
            if case.path == fault.path and fault.explains(case, result, facts):
                return replace(result, vendor_fault=fault.name, notes=(*result.notes, str(fault)))
    return result
