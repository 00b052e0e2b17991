"""Says what became of a case that its worker did not finish."""

import re
import signal
from dataclasses import replace

from dmabench._native import ABSENT, SharedProgress
from dmabench.paths.engine.steps import Step
from dmabench.results import Finding, Result, Verdict
from dmabench.runner.native_stack import with_readable_frames
from dmabench.runner.requests import Case, Phase, result_of
from dmabench.runner.watchdog import Alarm
from dmabench.units import size_text
from dmabench.verify.index_tables import INDEX_BYTES
from dmabench.verify.ledger import has_stalled, ledger_findings, no_progress
from dmabench.verify.oracle import Oracle
from dmabench.verify.runs import RUNS, Fence, Run

_NEARBY_BYTES = 1 << 30
_NEAR_TABLE_BYTES = 64 << 10
_FRAMES_IN_REASON = 5
_OUTSIDE_SOURCE = re.compile(r"offset (-?\d+) of the (source|buffer), outside")
_OUTSIDE_TABLE = re.compile(r"offset (\d+) of (the \w+'s index list), outside")
_DEVICE_FAULT = re.compile("illegal.?(address|memory access)", re.IGNORECASE)


def death(status: int, output: str, progress: SharedProgress) -> str:
    """Says how a worker died and, for a memory fault, where in the buffers."""
    if status >= 0:
        reason = f"the worker exited with status {status}"
    else:
        names = {number.value: number.name for number in signal.Signals}
        reason = f"the worker was killed by {names.get(-status, f'signal {-status}')}"
    addresses = re.findall(r"fault.{0,200} on address (0x[0-9a-fA-F]+)", output)
    if addresses and progress.dst_address:
        return f"{reason}, at {_place(int(addresses[-1], 16), progress)}"
    last_lines = output.strip().splitlines()[-1:]
    return ": ".join([reason, *(line[:300] for line in last_lines)])


def _place(address: int, progress: SharedProgress) -> str:
    buffers = [
        ("destination", progress.dst_address, progress.dst_bytes),
        ("source", progress.src_address, progress.src_bytes),
    ]
    if progress.src_address == progress.dst_address:
        buffers = [("buffer", progress.dst_address, progress.dst_bytes)]
    for side, starts in (
        ("destination", progress.dst_table_addresses),
        ("source", progress.src_table_addresses),
    ):
        # Only just past its end: farther off, a wild index into a buffer is the likelier cause.
        buffers += [
            (f"{side}'s index list", start, progress.table_bytes)
            for start in starts
            if 0 <= address - start < progress.table_bytes + _NEAR_TABLE_BYTES
        ]
    places = []
    for name, start, size_bytes in buffers:
        offset = address - start
        distance = max(-offset, offset - size_bytes, 0)
        if start and distance < max(_NEARBY_BYTES, 2 * size_bytes):
            where = "inside" if 0 <= offset < size_bytes else "outside"
            places.append(
                (distance, f"offset {offset} of the {name}, {where} its {size_bytes} bytes")
            )
    return f"address {address:#x}: {min(places)[1] if places else 'near neither buffer'}"


def with_step(reason: str, progress: SharedProgress) -> str:
    """Adds the step of its life cycle in which an engine hung or crashed."""
    return f"{reason}; {Step(progress.engine_step).place}" if progress.engine_step else reason


def unfinished(
    case: Case, progress: SharedProgress, alarm: Alarm, progress_seconds: float, stack: str
) -> Result:
    """The result of a case whose worker crashed or was killed, from its shared progress."""
    oracle = Oracle(case.pattern)
    verdict, reason = alarm.verdict, with_step(alarm.symptom, progress)
    findings = ledger_findings(progress, oracle)
    if has_stalled(progress):
        verdict = Verdict.STALLED
    if verdict is Verdict.STALLED:
        findings.insert(0, no_progress(progress, oracle, alarm.symptom))
    elif verdict is Verdict.TIMEOUT and findings:
        verdict = Verdict.FAIL
    run = RUNS[Run(progress.run)]
    if progress.phase == Phase.RUNNING and run.circumstances:
        reason += f"; the first run was right, but not this later one, {run.circumstances}"
        if verdict is Verdict.CRASHED and run.fence:
            findings[:0] = _stray_reads(alarm.symptom, progress, run.fence)
    if placed := _OUTSIDE_TABLE.search(alarm.symptom):
        length = progress.table_bytes // INDEX_BYTES
        message = f"entry {int(placed[1]) // INDEX_BYTES} of {placed[2]} was read; it has {length}"
        findings.insert(0, Finding("stray-read", message, "memory"))
    if progress.last_chunk != ABSENT:
        reason += f"; it had reached {oracle.name(progress.last_chunk)}, of {oracle.chunks:,}"
        if progress_seconds:
            reason += f", at {size_text(progress.covered_bytes / progress_seconds)}/s"
    stack, frames = with_readable_frames(stack)
    if frames and alarm.verdict is Verdict.CRASHED:  # a hang is seen at whatever it was doing
        reason += f"; native stack: {' < '.join(frames[:_FRAMES_IN_REASON])}"
    return replace(
        result_of(case, oracle, verdict, reason),
        evidence=("ledger",) if progress.entries else (),
        chunks_checked=progress.covered_bytes // oracle.chunk_bytes,
        findings=tuple(findings),
        rows=progress.entries,
        stack=stack or None,
    )


def _stray_reads(symptom: str, progress: SharedProgress, fence: Fence) -> list[Finding]:
    """The finding for a memory fault that came only once the source lay against a fence."""
    if placed := _OUTSIDE_SOURCE.search(symptom):
        offset = int(placed[1])
        message = f"offset {offset} was read, and the {placed[2]} has {progress.src_bytes} bytes"
        return [Finding("stray-read", message, "memory", offset=offset)]
    if not _DEVICE_FAULT.search(symptom):
        return []
    where = "before the start" if fence is Fence.BEFORE else "past the end"
    message = (
        f"the device read {where} of the source's {progress.src_bytes} bytes, at offsets that the "
        "driver does not report"
    )
    return [Finding("stray-read", message, "memory")]
