"""Checks every store of a fused kernel, in place of a ledger. See kernels/check/tally.h.

An audit build tallies each store by the chunk that it hit. There is room for WINDOW_CHUNKS tallies,
so a longer transfer is run once for each window of that many chunks.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from ctypes import sizeof

from dmabench.arithmetic import ceil_div
from dmabench.results import Finding
from dmabench.units import counted
from dmabench.verify.checker import Site
from dmabench.verify.oracle import Oracle
from dmabench.verify.structs import FAR_AWAY, Audit, AuditReport, ErrorCount, Layout, Tally

WINDOW_CHUNKS = 1 << 24
_HOST_ITEM_CHUNKS = 4096
_CHUNK_ERRORS = ("missing", "duplicate", "uneven", "source")  # fields of AuditReport


def tally_bytes(oracle: Oracle) -> int:
    """The memory that an audit of the pattern needs."""
    return max(min(oracle.chunks, WINDOW_CHUNKS), 1) * sizeof(Tally)


def empty_window() -> Audit:
    """A window that tallies nothing: a planted fault needs an Audit even outside an audit."""
    return Audit(begin=FAR_AWAY, end=FAR_AWAY, item_chunks=1, layout=Layout(chunk_bytes=1))


class Auditor:
    """Judges the stores of one kernel, or one pass on the host. `owner` releases its memory."""

    def __init__(self, site: Site, oracle: Oracle, owner: ExitStack) -> None:
        self._site, self._oracle = site, oracle
        self._tallies = owner.enter_context(site.allocate(tally_bytes(oracle))).address
        self._report = owner.enter_context(site.allocate(sizeof(AuditReport))).address
        self._layout = oracle.layout(site.address_of(oracle.listed_steps, owner))

    def findings(self, run: Callable[[Audit], None]) -> list[Finding]:
        """Audits the transfer. `run` must do all of it and wait; it is called per window."""
        found: dict[str, Finding] = {}
        total_bytes = 0
        for window in self._windows():
            run(window)
            report = self._judged(window)
            total_bytes += sum(counter.bytes for counter in report.totals)
            if report.stray.count and "stray" not in found:
                found["stray"] = self._stray(report.stray)
            for name in _CHUNK_ERRORS:
                if (errors := getattr(report, name)).count and name not in found:
                    found[name] = self._wrong(name, errors.first, window)
        if total_bytes != (expected := self._oracle.payload_bytes):
            message = f"the total says {total_bytes} bytes, but the payload is {expected}"
            found["total"] = Finding(
                "byte-count", message, "ledger", expected=expected, actual=total_bytes
            )
        return sorted(found.values(), key=lambda f: FAR_AWAY if f.chunk is None else f.chunk)

    def _windows(self) -> Iterator[Audit]:
        site, oracle = self._site, self._oracle
        for first in range(0, oracle.chunks, WINDOW_CHUNKS):
            end = min(first + WINDOW_CHUNKS, oracle.chunks)
            site.zero(self._tallies, (end - first) * sizeof(Tally))
            site.zero(self._report, sizeof(AuditReport))
            yield Audit(
                tallies=self._tallies,
                report=self._report,
                first_chunk=first,
                chunks=end - first,
                begin=oracle.offsets(first)[0] if first else -FAR_AWAY,
                end=oracle.offsets(end)[0] if end < oracle.chunks else FAR_AWAY,
                item_chunks=_HOST_ITEM_CHUNKS if site.on_host else 1,
                layout=self._layout,
            )

    def _judged(self, window: Audit) -> AuditReport:
        window.src = self._oracle.pattern.src is not None  # the step only tests it for null
        self._site.run("judge_tallies", window, ceil_div(window.chunks, window.item_chunks))
        return AuditReport.from_buffer_copy(self._site.read(self._report, sizeof(AuditReport)))

    def _stray(self, errors: ErrorCount) -> Finding:
        oracle, offset = self._oracle, errors.first
        chunk = oracle.chunk_near(offset) or 0
        start = oracle.offsets(chunk)[0]
        message = (
            f"{counted(errors.count, 'byte')} stored outside every chunk, the first at offset "
            f"{offset}; {oracle.name(chunk)} is offsets {start} to {start + oracle.chunk_bytes - 1}"
        )
        return Finding(
            "dst-offset", message, "ledger", chunk, oracle.index(chunk), None, offset, start, offset
        )

    def _wrong(self, error: str, chunk: int, window: Audit) -> Finding:
        oracle = self._oracle
        address = self._tallies + (chunk - window.first_chunk) * sizeof(Tally)
        tally = Tally.from_buffer_copy(self._site.read(address, sizeof(Tally)))
        offset, src_offset = oracle.offsets(chunk)
        kind, expected, actual = error, oracle.chunk_bytes, tally.bytes
        text = f"{actual} bytes were stored, but it has {expected}"
        if error == "uneven":
            kind, text = "dst-offset", "some of its bytes were stored twice, and others never"
        elif error == "source":
            kind, expected = "src-offset", src_offset
            highest, lowest = tally.src_above - FAR_AWAY, FAR_AWAY - tally.src_below
            actual = highest if highest != expected else lowest
            text = f"it must be read from offset {expected}, but was read from {actual}"
        message = f"{oracle.name(chunk)}: {text}"
        return Finding(
            kind, message, "ledger", chunk, oracle.index(chunk), None, offset, expected, actual
        )
