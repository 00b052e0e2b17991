"""Says what became of a case that its worker did not finish."""

import re
import signal
from dataclasses import replace

from dmabench._native import ABSENT, Board
from dmabench.results import Result, Verdict
from dmabench.runner.requests import Case, result_of
from dmabench.runner.watchdog import Alarm
from dmabench.units import size_text
from dmabench.verify.oracle import Oracle
from dmabench.verify.rows import has_stalled, ledger_findings, no_progress

_NEARBY_BYTES = 1 << 30


def death(status: int, output: str, board: Board) -> str:
    if status >= 0:
        reason = f"the worker exited with status {status}"
    else:
        names = {number.value: number.name for number in signal.Signals}
        reason = f"the worker was killed by {names.get(-status, f'signal {-status}')}"
    address = re.search(r"fault.* on address (0x[0-9a-fA-F]+)", output)
    if address and board.dst_address:
        return f"{reason}, at {_place(int(address[1], 16), board)}"
    last_lines = output.strip().splitlines()[-1:]
    return ": ".join([reason, *(line[:300] for line in last_lines)])


def _place(address: int, board: Board) -> str:
    places = []
    for name, start, size_bytes in (
        ("destination", board.dst_address, board.dst_bytes),
        ("source", board.src_address, board.src_bytes),
    ):
        offset = address - start
        distance = max(-offset, offset - size_bytes, 0)
        if start and distance < _NEARBY_BYTES:
            where = "inside" if 0 <= offset < size_bytes else "outside"
            places.append(
                (distance, f"offset {offset} of the {name}, {where} its {size_bytes} bytes")
            )
    return f"address {address:#x}: {min(places)[1] if places else 'near neither buffer'}"


def unfinished(
    case: Case, board: Board, alarm: Alarm, progress_seconds: float, stack: str
) -> Result:
    oracle = Oracle(case.pattern)
    verdict, reason = alarm.verdict, alarm.symptom
    findings = ledger_findings(board, oracle)
    if verdict is Verdict.TIMEOUT and has_stalled(board):
        verdict = Verdict.STALLED
    if verdict is Verdict.STALLED:
        findings.insert(0, no_progress(board, oracle, alarm.symptom))
    elif verdict is Verdict.TIMEOUT and findings:
        verdict = Verdict.FAIL
    if board.last_chunk != ABSENT:
        reason += f"; it had reached {oracle.name(board.last_chunk)}, of {oracle.chunks:,}"
        if progress_seconds:
            reason += f", at {size_text(board.covered_bytes / progress_seconds)}/s"
    return replace(
        result_of(case, oracle, verdict, reason),
        evidence=("ledger",) if board.rows else (),
        chunks_checked=board.covered_bytes // oracle.chunk_bytes,
        findings=tuple(findings),
        rows=board.rows,
        stack=stack or None,
    )
