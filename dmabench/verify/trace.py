"""Judges an engine's log against one pattern."""

from dmabench._native import Board
from dmabench.errors import InputError
from dmabench.patterns.model import Pattern
from dmabench.results import Result, Verdict
from dmabench.units import counted
from dmabench.verify.oracle import Omitted, Oracle
from dmabench.verify.rows import (
    has_stalled,
    idle_rows_finding,
    ledger_findings,
    no_progress,
    open_ledger,
)
from dmabench.verify.trace_files import TraceFile


def judge_trace(pattern: Pattern, trace: TraceFile) -> Result:
    oracle, board = Oracle(pattern), Board()
    ledger = open_ledger(board, oracle, Omitted())
    record = ledger.record
    try:
        for row in trace.rows():
            if not record(*row):
                break
    except InputError:
        raise
    except ValueError as error:  # one of the ledger's limits
        raise trace.error(f"is past a limit: {error}") from None
    if pattern.src and board.covered_bytes and "src_offset" not in trace.columns:
        raise InputError(f"{trace.path}: has no src_offset column, which a copy needs")

    stall = None
    if has_stalled(board):
        stall = idle_rows_finding(board, oracle)
    elif block := ledger.looping_rows():
        symptom = f"the trace ends in the same {counted(block, 'row')} three times over"
        stall = no_progress(board, oracle, symptom)
    else:
        ledger.finish("total_bytes" in trace.columns)
    findings = ([stall] if stall else []) + ledger_findings(board, oracle)
    return Result(
        pattern.name,
        "trace",
        Verdict.STALLED if stall else Verdict.FAIL if findings else Verdict.PASS,
        evidence=("ledger",),
        bytes=oracle.payload_bytes,
        chunks=oracle.chunks,
        chunks_checked=board.covered_bytes // oracle.chunk_bytes if stall else oracle.chunks,
        findings=tuple(findings),
        rows=board.rows,
    )
