"""The memory evidence: what the buffers really hold. The rules are in kernels/check/memory.h."""

import ctypes
import zlib
from collections import Counter
from contextlib import ExitStack

import numpy as np

from dmabench.backends.base import Backend
from dmabench.results import Finding
from dmabench.units import counted
from dmabench.verify.buffers import GUARD_BYTES, Buffer, allocate_buffer
from dmabench.verify.oracle import Omitted, Oracle, pack, sightings
from dmabench.verify.steps import run_step

_HOST_ITEM_BYTES, _DEVICE_ITEM_BYTES = 64 << 10, 32
_REPORT_BYTES = 32
_PICTURE_WIDTH = 16


class Workspace:
    """A pattern's buffers with known contents. `owner` releases them."""

    def __init__(
        self,
        backend: Backend,
        oracle: Oracle,
        owner: ExitStack,
        seed: int = 0,
        source_backend: Backend | None = None,
    ) -> None:
        pattern = oracle.pattern
        self._backend, self._oracle, self._layout = backend, oracle, oracle.layout()
        self.dst, self.src = allocate_buffer(backend, pattern, pattern.dst, owner), None
        if pattern.src:
            with (source_backend := source_backend or backend).visited_from(backend):
                self.src = allocate_buffer(source_backend, pattern, pattern.src, owner)
        self._seed = zlib.crc32(self._layout) << 24 ^ seed

        # Zeros and all-ones are what stray writes usually hold, so no gap may look like them.
        in_value = Counter(byte >> 4 for byte in oracle.period)
        self._gap_nibble = min(range(14, 0, -1), key=in_value.__getitem__)
        self._value_looks_like_gaps = self._gap_nibble in in_value

        # The report, then the value; on the host, and on each device that has a buffer.
        notes = bytes(_REPORT_BYTES) + oracle.period + (oracle.period * 8)[:8]
        self._host_notes = np.frombuffer(bytearray(notes), np.uint8)
        self._device_notes: dict[Backend, int] = {}
        for home in {buffer.backend for buffer in self.buffers() if not buffer.on_host}:
            with home.visited_from(backend):
                self._device_notes[home] = owner.enter_context(home.allocate(len(notes))).address
                home.write(self._device_notes[home], notes)
        if self.src:
            with self.src.backend.visited_from(backend):
                self._run("write_noise", self.src)

    def reset(self, omitted: Omitted) -> None:
        """Makes every destination byte differ from what it must become."""
        step = "write_opposite" if self._value_looks_like_gaps else "write_noise"
        self._run(step, self.dst, omitted)
        self._backend.synchronize()

    def findings(self, omitted: Omitted) -> list[Finding]:
        found = []
        for buffer in self.buffers():
            with buffer.backend.visited_from(self._backend):
                found += self._findings_in(buffer, omitted)
        return found

    def buffers(self) -> list[Buffer]:
        return [self.dst, self.src] if self.src else [self.dst]

    def _findings_in(self, buffer: Buffer, omitted: Omitted) -> list[Finding]:
        report = self._notes(buffer, buffer.on_host)
        if buffer.on_host:
            self._host_notes[:_REPORT_BYTES] = 0
        else:
            buffer.backend.driver.zero(report, _REPORT_BYTES, buffer.backend.stream)
        self._run("compare_memory", buffer, omitted)
        kinds = ("wrong-data", "stray-write" if buffer is self.dst else "source-modified")
        seen = sightings(self._read(buffer, report, _REPORT_BYTES))
        return [
            self._finding(kind, buffer, offset, count, omitted)
            for kind, (count, offset) in zip(kinds, seen, strict=True)
            if count
        ]

    def _notes(self, buffer: Buffer, on_host: bool) -> int:
        return int(self._host_notes.ctypes.data) if on_host else self._device_notes[buffer.backend]

    def _read(self, buffer: Buffer, address: int, size_bytes: int) -> bytes:
        if buffer.on_host:
            return ctypes.string_at(address, size_bytes)
        return buffer.backend.read(address, size_bytes)

    def _run(self, step: str, buffer: Buffer, omitted: Omitted | None = None) -> None:
        begin, end = -GUARD_BYTES, buffer.allocation.size_bytes - GUARD_BYTES
        self._run_on(step, buffer, buffer.address, range(begin, end), buffer.on_host, omitted)

    def _run_on(
        self,
        step: str,
        buffer: Buffer,
        address: int,
        offsets: range,
        on_host: bool,
        omitted: Omitted | None,
    ) -> None:
        item_bytes = _HOST_ITEM_BYTES if on_host else _DEVICE_ITEM_BYTES
        notes, omitted = self._notes(buffer, on_host), omitted or Omitted()
        check = pack(address, offsets.start, offsets.stop, item_bytes, notes, buffer is self.src)
        check += pack(self._seed, self._gap_nibble, notes + _REPORT_BYTES, len(self._oracle.period))
        check += pack(omitted.begin, omitted.end) + self._layout
        run_step(buffer.backend, on_host, step, check, -(-len(offsets) // item_bytes))

    def _finding(
        self, kind: str, buffer: Buffer, offset: int, count: int, omitted: Omitted
    ) -> Finding:
        line = offset - offset % _PICTURE_WIDTH
        shown = range(
            max(line - _PICTURE_WIDTH, -GUARD_BYTES),
            min(line + 2 * _PICTURE_WIDTH, buffer.allocation.size_bytes - GUARD_BYTES),
        )
        right = np.empty(len(shown), np.uint8)
        self._run_on(
            "write_expected", buffer, right.ctypes.data - shown.start, shown, True, omitted
        )
        held = self._read(buffer, buffer.address + shown.start, len(shown))
        expected, actual = int(right[offset - shown.start]), held[offset - shown.start]

        chunk = self._oracle.chunk_near(offset) if buffer is self.dst else None
        place = "" if chunk is None else self._oracle.name(chunk)
        if kind == "wrong-data":
            what = f"{place}: {counted(count, 'wrong byte')}"
        elif kind == "source-modified":
            what = f"{counted(count, 'byte')} changed in the source or its guard zones"
        else:
            zone = "a gap" if 0 <= offset < buffer.size_bytes else "a guard zone"
            what = f"{counted(count, 'byte')} changed outside the work, first in {zone}"
            what += place and f" near {place}"
        return Finding(
            kind,
            f"{what}; at offset {offset} expected 0x{expected:02x}, found 0x{actual:02x}",
            "memory",
            chunk,
            None if chunk is None else self._oracle.index(chunk),
            offset=offset,
            expected=expected,
            actual=actual,
            picture=_picture(shown.start, right.tobytes(), held),
        )


def _picture(offset: int, expected: bytes, actual: bytes) -> str:
    """Lines of bytes as they should be, with what was found under those that differ."""
    lines = []
    for start in range(0, len(expected), _PICTURE_WIDTH):
        right, held = (both[start : start + _PICTURE_WIDTH] for both in (expected, actual))
        lines.append(f"{offset + start:>12}  {right.hex(' ')}")
        if right != held:
            cells = ("  " if a == b else f"{b:02x}" for a, b in zip(right, held, strict=True))
            lines.append(f"{'found':>12}  {' '.join(cells)}".rstrip())
    return "\n".join(lines)
