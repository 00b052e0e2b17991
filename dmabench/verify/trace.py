"""Judges an engine's log against one pattern."""

from operator import itemgetter
from typing import Any

from dmabench._native import ABSENT, SharedProgress
from dmabench.errors import InputError
from dmabench.patterns.model import Pattern
from dmabench.results import Result, Verdict
from dmabench.units import counted
from dmabench.verify.cells import COLUMNS
from dmabench.verify.ledger import (
    has_stalled,
    idle_entries_finding,
    ledger_findings,
    no_progress,
    open_ledger,
)
from dmabench.verify.oracle import Omitted, Oracle
from dmabench.verify.trace_files import TraceFile

_MEMSET_CELLS = itemgetter(
    *map(list(COLUMNS).index, ("src_offset", "value", "bytes", "rows", "planes"))
)


def judge_trace(pattern: Pattern, trace: TraceFile) -> Result:
    oracle, progress = Oracle(pattern), SharedProgress()
    ledger = open_ledger(progress, oracle, Omitted())
    record, is_fill, unchecked_memsets = ledger.record, pattern.value is not None, 0
    try:
        for entry in trace.entries():
            if is_fill and _is_memset_with_no_value(entry):
                unchecked_memsets += 1
            if not record(*entry):
                break
    except InputError:
        raise
    except ValueError as error:  # one of the ledger's limits
        raise trace.error(f"is past a limit: {error}") from None
    if pattern.src and progress.covered_bytes and "src_offset" not in trace.columns:
        raise InputError(f"{trace.name}: has no src_offset column, which a copy needs")

    stall = None
    if has_stalled(progress):
        stall = idle_entries_finding(progress, oracle)
    elif block := ledger.looping_entries():
        symptom = f"the trace ends in the same {counted(block, 'row')} three times over"
        stall = no_progress(progress, oracle, symptom)
    else:
        ledger.finish("total_bytes" in trace.columns)
    findings = ([stall] if stall else []) + ledger_findings(progress, oracle)
    return Result(
        pattern.name,
        "trace",
        Verdict.STALLED if stall else Verdict.FAIL if findings else Verdict.PASS,
        evidence=("ledger",),
        bytes=oracle.payload_bytes,
        chunks=oracle.chunks,
        chunks_checked=progress.covered_bytes // oracle.chunk_bytes if stall else oracle.chunks,
        findings=tuple(findings),
        rows=progress.entries,
        notes=_notes(trace, unchecked_memsets),
    )


def _is_memset_with_no_value(entry: list[Any]) -> bool:
    src_offset, value, *extents = _MEMSET_CELLS(entry)
    return src_offset == ABSENT and not value and all(extents)


def _notes(trace: TraceFile, unchecked_memsets: int) -> tuple[str, ...]:
    """What the trace gave no way to check."""
    notes = []
    if unchecked_memsets and "value" in trace.columns:
        rows = counted(unchecked_memsets, "memset row")
        notes.append(f"the value was not checked in {rows} where it is empty")
    elif unchecked_memsets:
        notes.append("there is no value column, so the fill's value was not checked")
    if "total_bytes" not in trace.columns:
        notes.append("there is no total_bytes column, so no counter was checked")
    return tuple(notes)
