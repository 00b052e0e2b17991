"""Turns what native/ledger.cpp found into findings.

A ledger is a path's own record of a run, with one entry for each call. Users know an entry as a row
of their trace, so messages call it a row.
"""

from dmabench._native import ABSENT, IDLE_ENTRIES_LIMIT, Ledger, Rule, SharedProgress
from dmabench.results import Finding
from dmabench.verify.oracle import Omitted, Oracle

STALL_SYMPTOM = f"{IDLE_ENTRIES_LIMIT:,} consecutive calls wrote no new bytes"
# The kind of finding for each rule, and its message.
_RULES = {
    Rule.OUTSIDE: ("dst-offset", "writes at offset {actual}, where nothing is to be written{next}"),
    Rule.OVERRUN: ("dst-offset", "runs past the chunk's end at offset {expected}, up to {actual}"),
    Rule.WRONG_SOURCE: (
        "src-offset",
        "offset {offset} must be read from {expected}, but was read from {actual}",
    ),
    Rule.NO_SOURCE: (
        "src-offset",
        "offset {offset} must be read from {expected}, but the row has no source",
    ),
    Rule.UNFILLED_SOURCE: (
        "src-offset",
        "replicates offset {actual}, which no earlier row has filled",
    ),
    Rule.OUT_OF_PHASE: (
        "src-offset",
        "replicates byte {actual} of the value where byte {expected} belongs",
    ),
    Rule.WRONG_VALUE: (
        "wrong-data",
        "sets offset {offset} to {actual:#04x}, but it must be {expected:#04x}",
    ),
    Rule.DUPLICATE: ("duplicate", "offset {offset} is written a second time"),
    Rule.OVERSIZED: ("byte-count", "claims {actual} bytes, but the whole payload is {expected}"),
    Rule.WRONG_COUNTER: (
        "byte-count",
        "the counter says {actual}, but {expected} bytes have been issued",
    ),
    Rule.NO_LAST_COUNTER: ("byte-count", "the last row has no counter; it must be {expected}"),
    Rule.MISSING: (
        "missing",
        "offset {offset} is never written; the rows cover {actual} of {expected} bytes",
    ),
}


def open_ledger(progress: SharedProgress, oracle: Oracle, omitted: Omitted) -> Ledger:
    """A ledger for one run, which writes its results to `progress`."""
    steps = oracle.listed_steps
    layout = bytes(oracle.layout(steps.ctypes.data))
    return Ledger(progress, layout, steps, oracle.period, omitted.begin, omitted.end)


def has_stalled(progress: SharedProgress) -> bool:
    """Whether too many consecutive entries have written no new bytes."""
    return progress.idle_entries >= IDLE_ENTRIES_LIMIT


def ledger_findings(progress: SharedProgress, oracle: Oracle) -> list[Finding]:
    """The first breach of each rule, in the order of the entries."""
    findings = []
    for rule, breach in progress.breaches().items():
        if not breach.count:
            continue
        kind, wording = _RULES[rule]
        entry, chunk, offset = _given(breach.entry), _given(breach.chunk), _given(breach.offset)
        expected, actual = _given(breach.expected), _given(breach.actual)
        following = "" if expected is None else f"; the next unwritten offset is {expected}"
        text = wording.format(offset=offset, expected=expected, actual=actual, next=following)
        places = [] if entry is None else [f"row {entry}"]
        index = None
        if chunk is not None:
            index = oracle.index(chunk)
            places.append(oracle.name(chunk))
        message = f"{', '.join(places)}: {text}"
        if breach.count > 1:
            message += f" (and {breach.count - 1:,} more like it)"
        findings.append(
            Finding(kind, message, "ledger", chunk, index, entry, offset, expected, actual)
        )
    return sorted(
        findings, key=lambda finding: progress.entries if finding.row is None else finding.row
    )


def no_progress(progress: SharedProgress, oracle: Oracle, symptom: str) -> Finding:
    """The finding for a stalled path, with the place at which it stopped."""
    chunk, cursor, counter = map(_given, (progress.last_chunk, progress.cursor, progress.counter))
    message = symptom
    if cursor is not None:
        message += f"; the cursor is at dst_offset {cursor}"
        message += "" if chunk is None else f" ({oracle.name(chunk)})"
        message += ", with no counter" if counter is None else f" and the byte counter at {counter}"
        message += f"; {progress.covered_bytes} of {oracle.payload_bytes} bytes are covered"
    index = None if chunk is None else oracle.index(chunk)
    entry = progress.entries - 1 if progress.entries else None
    return Finding("no-progress", message, "ledger", chunk, index, entry, cursor)


def idle_entries_finding(progress: SharedProgress, oracle: Oracle) -> Finding:
    """The finding for a path that kept making calls which wrote nothing new."""
    return no_progress(progress, oracle, STALL_SYMPTOM)


def _given(number: int) -> int | None:
    return None if number == ABSENT else number
