"""The ledger evidence of the fused path. The rules are in kernels/check/tally.h."""

import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from dmabench.backends.base import Backend
from dmabench.patterns.model import MAX_RANK
from dmabench.results import Finding
from dmabench.units import counted
from dmabench.verify.oracle import FAR_AWAY, Oracle, pack, sightings
from dmabench.verify.steps import run_step

WINDOW_CHUNKS = 1 << 24
_TALLY = struct.Struct("<4q")
_SIGHTINGS = ("stray", "missing", "duplicate", "uneven", "source")
_SIGHTINGS_BYTES = 16 * len(_SIGHTINGS)
_REPORT_BYTES = _SIGHTINGS_BYTES + 64 * 64
_HOST_ITEM_CHUNKS = 4096


def tally_bytes(oracle: Oracle) -> int:
    return max(min(oracle.chunks, WINDOW_CHUNKS), 1) * _TALLY.size


class Window:
    """Where an audit build books the stores that fall among some of the chunks."""

    def __init__(
        self,
        layout: bytes,
        tallies: int,
        report: int,
        chunks: range,
        offsets: range,
        item_chunks: int,
    ) -> None:
        self.chunks = chunks
        self._layout, self._tallies, self._report = layout, tallies, report
        self._bounds = pack(chunks.start, len(chunks), offsets.start, offsets.stop, item_chunks)

    def packed(
        self, dst: int, src: int, shared_origins: int = 0, sabotage: bytes = bytes(32)
    ) -> bytes:
        """The `Audit` of tally.h, for buffers at these addresses."""
        head = pack(dst, src, self._tallies, self._report, shared_origins)
        return head + self._bounds + sabotage + self._layout


def blind_window() -> Window:
    """Books nothing: a planted fault needs an Audit even when no ledger is wanted."""
    layout = pack(0, 1) + bytes(8 * (3 + 3 * MAX_RANK))
    return Window(layout, 0, 0, range(0), range(FAR_AWAY, FAR_AWAY), 1)


class Auditor:
    def __init__(self, backend: Backend, oracle: Oracle, owner: ExitStack) -> None:
        self._backend, self._oracle = backend, oracle
        self._on_host = backend.is_on_host("device")
        self._tallies = owner.enter_context(backend.allocate(tally_bytes(oracle))).address
        self._report = owner.enter_context(backend.allocate(_REPORT_BYTES)).address
        self._found: dict[str, Finding] = {}
        self._total_bytes = 0

    def findings(self, run: Callable[[Window], None]) -> list[Finding]:
        """`run` does the whole transfer, and waits for it, once for each window."""
        self._found, self._total_bytes = {}, 0
        for window in self._windows():
            run(window)
            self._judge(window)
        expected, actual = self._oracle.payload_bytes, self._total_bytes
        if actual != expected:
            message = f"the total says {actual} bytes, but the payload is {expected}"
            self._found["total"] = Finding(
                "byte-count", message, "ledger", expected=expected, actual=actual
            )
        return sorted(self._found.values(), key=lambda f: FAR_AWAY if f.chunk is None else f.chunk)

    def _windows(self) -> Iterator[Window]:
        backend, oracle = self._backend, self._oracle
        item_chunks = _HOST_ITEM_CHUNKS if self._on_host else 1
        for first in range(0, oracle.chunks, WINDOW_CHUNKS):
            end = min(first + WINDOW_CHUNKS, oracle.chunks)
            offsets = range(
                oracle.offsets(first)[0] if first else -FAR_AWAY,
                oracle.offsets(end)[0] if end < oracle.chunks else FAR_AWAY,
            )
            backend.driver.zero(self._tallies, (end - first) * _TALLY.size, backend.stream)
            backend.driver.zero(self._report, _REPORT_BYTES, backend.stream)
            yield Window(
                oracle.layout(),
                self._tallies,
                self._report,
                range(first, end),
                offsets,
                item_chunks,
            )

    def _judge(self, window: Window) -> None:
        is_copy = self._oracle.pattern.src is not None
        items = -(-len(window.chunks) // (_HOST_ITEM_CHUNKS if self._on_host else 1))
        run_step(self._backend, self._on_host, "judge_tallies", window.packed(0, is_copy), items)
        report = self._backend.read(self._report, _REPORT_BYTES)
        self._total_bytes += sum(
            n for (n,) in struct.iter_unpack("<q56x", report[_SIGHTINGS_BYTES:])
        )
        for what, (count, place) in zip(
            _SIGHTINGS, sightings(report[:_SIGHTINGS_BYTES]), strict=True
        ):
            if count and what not in self._found:
                self._found[what] = (
                    self._stray(place, count)
                    if what == "stray"
                    else self._wrong(what, place, window)
                )

    def _stray(self, offset: int, count: int) -> Finding:
        oracle = self._oracle
        chunk = oracle.chunk_near(offset) or 0
        start = oracle.offsets(chunk)[0]
        message = (
            f"{counted(count, 'byte')} stored outside every chunk, the first at offset {offset}; "
            f"{oracle.name(chunk)} is offsets {start} to {start + oracle.chunk_bytes - 1}"
        )
        return Finding(
            "dst-offset", message, "ledger", chunk, oracle.index(chunk), None, offset, start, offset
        )

    def _wrong(self, what: str, chunk: int, window: Window) -> Finding:
        oracle = self._oracle
        address = self._tallies + (chunk - window.chunks.start) * _TALLY.size
        stored, _, above, below = _TALLY.unpack(self._backend.read(address, _TALLY.size))
        offset, src_offset = oracle.offsets(chunk)
        kind, expected, actual = what, oracle.chunk_bytes, stored
        text = f"{actual} bytes were stored, but it has {expected}"
        if what == "uneven":
            kind, text = "dst-offset", "some of its bytes were stored twice, and others never"
        elif what == "source":
            kind, expected = "src-offset", src_offset
            actual = above - FAR_AWAY if above - FAR_AWAY != expected else FAR_AWAY - below
            text = f"it must be read from offset {expected}, but was read from {actual}"
        message = f"{oracle.name(chunk)}: {text}"
        return Finding(
            kind, message, "ledger", chunk, oracle.index(chunk), None, offset, expected, actual
        )
