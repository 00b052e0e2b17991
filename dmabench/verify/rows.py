"""The ledger evidence of a path that issues rows. Puts native/ledger.cpp into words."""

from dmabench._native import ABSENT, IDLE_ROWS_LIMIT, Board, Ledger
from dmabench.results import Finding
from dmabench.verify.oracle import Omitted, Oracle

# In the order of Rule in native/board.h.
_RULES = (
    ("dst-offset", "writes at offset {actual}, where nothing is to be written{next}"),
    ("dst-offset", "runs past the chunk's end at offset {expected}, up to {actual}"),
    ("src-offset", "offset {offset} must be read from {expected}, but was read from {actual}"),
    ("src-offset", "offset {offset} must be read from {expected}, but the row has no source"),
    ("src-offset", "replicates offset {actual}, which no earlier row has filled"),
    ("src-offset", "replicates byte {actual} of the value where byte {expected} belongs"),
    ("wrong-data", "sets offset {offset} to {actual:#04x}, but it must be {expected:#04x}"),
    ("duplicate", "offset {offset} is written a second time"),
    ("byte-count", "claims {actual} bytes, but the whole payload is {expected}"),
    ("byte-count", "the counter says {actual}, but {expected} bytes have been issued"),
    ("byte-count", "the last row has no counter; it must be {expected}"),
    ("missing", "offset {offset} is never written; the rows cover {actual} of {expected} bytes"),
)


def open_ledger(board: Board, oracle: Oracle, omitted: Omitted) -> Ledger:
    return Ledger(board, oracle.layout(), oracle.period, omitted.begin, omitted.end)


def has_stalled(board: Board) -> bool:
    return board.idle_rows >= IDLE_ROWS_LIMIT


def ledger_findings(board: Board, oracle: Oracle) -> list[Finding]:
    """The first breach of each rule, in the order of the rows."""
    findings = []
    for (kind, wording), (count, *numbers) in zip(_RULES, board.breaches(), strict=True):
        if not count:
            continue
        row, chunk, offset, expected, actual = map(_given, numbers)
        following = "" if expected is None else f"; the next unwritten offset is {expected}"
        text = wording.format(offset=offset, expected=expected, actual=actual, next=following)
        places = [f"row {row}"] * (row is not None)
        index = None
        if chunk is not None:
            index = oracle.index(chunk)
            places.append(oracle.name(chunk))
        message = f"{', '.join(places)}: {text}" + f" (and {count - 1:,} more like it)" * (
            count > 1
        )
        findings.append(
            Finding(kind, message, "ledger", chunk, index, row, offset, expected, actual)
        )
    return sorted(findings, key=lambda finding: board.rows if finding.row is None else finding.row)


def no_progress(board: Board, oracle: Oracle, symptom: str) -> Finding:
    chunk, cursor, counter = map(_given, (board.last_chunk, board.cursor, board.counter))
    message = symptom
    if cursor is not None:
        message += f"; the cursor is at dst_offset {cursor}"
        message += "" if chunk is None else f" ({oracle.name(chunk)})"
        message += ", with no counter" if counter is None else f" and the byte counter at {counter}"
        message += f"; {board.covered_bytes} of {oracle.payload_bytes} bytes are covered"
    index = None if chunk is None else oracle.index(chunk)
    row = board.rows - 1 if board.rows else None
    return Finding("no-progress", message, "ledger", chunk, index, row, cursor)


def idle_rows_finding(board: Board, oracle: Oracle) -> Finding:
    return no_progress(board, oracle, f"{IDLE_ROWS_LIMIT:,} consecutive calls wrote no new bytes")


def _given(number: int) -> int | None:
    return None if number == ABSENT else number
