"""The memory evidence: what the buffers really hold. The rules are in kernels/check/memory.h."""

import ctypes
import zlib
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

from dmabench.arithmetic import ceil_div
from dmabench.backends.base import Backend
from dmabench.patterns.model import sides
from dmabench.results import Finding
from dmabench.units import counted, size_text
from dmabench.verify.buffers import Buffer, SideMemory
from dmabench.verify.contents import SPECIAL_WORDS, contents_of
from dmabench.verify.oracle import Omitted, Oracle, pack, sightings
from dmabench.verify.runs import FENCED_SOURCE_RUNS, Run
from dmabench.verify.sampled_gaps import MARGIN_BYTES, ranges_near_payload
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
        """`source_backend` is that of another device, for a copy between two."""
        pattern, shared = oracle.pattern, source_backend is not None
        self._backend, self._oracle, self._layout = backend, oracle, oracle.layout()
        self._dst_memory = SideMemory(backend, pattern, pattern.dst, owner, shared)
        self._src_memory = None
        if pattern.src:
            with (source_backend := source_backend or backend).visited_from(backend):
                self._src_memory = SideMemory(source_backend, pattern, pattern.src, owner, shared)
        self._data_key = f"{zlib.crc32(self._layout)}/{seed}"
        self._sampled_ranges = {
            key: ranges_near_payload(pattern, side) for key, side in sides(pattern).items()
        }
        self._place(Run.FIRST, 0)

        # The checker's own memory, on the host and on each device that has a buffer.
        tables = bytes(_REPORT_BYTES) + SPECIAL_WORDS + oracle.period + (oracle.period * 8)[:8]
        self._host_tables = np.frombuffer(bytearray(tables), np.uint8)
        self._device_tables: dict[Backend, int] = {}
        for home in {buffer.backend for buffer in self.buffers() if not buffer.on_host}:
            with home.visited_from(backend):
                self._device_tables[home] = owner.enter_context(home.allocate(len(tables))).address
                home.write(self._device_tables[home], tables)

    def later_runs(self) -> Iterator[Run]:
        """The runs that follow the first in every case."""
        yield Run.SAME_ADDRESSES
        source_is_fenced = self._src_memory is not None and self._src_memory.fenced is not None
        # A GPU does not say where it faulted. So the destination's fences get a run of their own,
        # and a fault in one of the last two is then known to be a read.
        if not (source_is_fenced and self._dst_memory.is_always_fenced):
            yield Run.NEW_ADDRESSES
        if source_is_fenced:
            yield from FENCED_SOURCE_RUNS

    def prepare(self, run: Run, repeat: int = 0) -> None:
        """Places the buffers, and writes the source. Each run and repeat has data of its own."""
        self._place(run, repeat)
        if self.src:
            with self.src.backend.visited_from(self._backend):
                self._run_step("write_noise", self.src)

    def _place(self, run: Run, repeat: int) -> None:
        self._run = run
        self._contents = contents_of(run, f"{self._data_key}/{repeat}", self._oracle.period)
        self.dst = self._dst_memory.place(run, is_source=False)
        self.src = self._src_memory.place(run, is_source=True) if self._src_memory else None

    def reset(self, omitted: Omitted) -> None:
        """Makes every destination byte differ from what it must become."""
        step = "write_opposite" if self._contents.value_looks_like_gaps else "write_noise"
        self._run_step(step, self.dst, omitted)
        self._backend.synchronize()

    def was_written(self, omitted: Omitted) -> bool:
        """Whether the destination has changed at all since `reset`."""
        if self._contents.value_looks_like_gaps:
            seen = self._compare("compare_opposite", self.dst, omitted)
        else:
            seen = self._compare("compare_memory", self.dst, Omitted(0, self._oracle.chunks))
        return any(count for count, _ in seen)

    def findings(self, omitted: Omitted) -> list[Finding]:
        found = []
        for buffer in self.buffers():
            kinds = ("wrong-data", "stray-write" if buffer is self.dst else "source-modified")
            with buffer.backend.visited_from(self._backend):
                seen = self._compare("compare_memory", buffer, omitted)
                found += [
                    self._finding(kind, buffer, offset, count, omitted)
                    for kind, (count, offset) in zip(kinds, seen, strict=True)
                    if count
                ]
        return found

    def buffers(self) -> list[Buffer]:
        return [self.dst, self.src] if self.src else [self.dst]

    def first_buffers(self) -> tuple[Buffer, Buffer | None]:
        """The destination and the source, as they lie in the first run."""
        return self._dst_memory.ordinary, self._src_memory.ordinary if self._src_memory else None

    def blind_spots(self) -> tuple[str, ...]:
        """What the later runs could not show, as notes for the result."""
        notes = [
            f"{side.ordinary.memory} memory was not fenced, so reads outside a buffer and writes "
            f"past its guard zones may not show ({side.why_unfenced})"
            for side in (self._src_memory, self._dst_memory)
            if side and side.why_unfenced
        ]
        if any(self._sampled_ranges.values()):
            notes.append(
                "its long gaps were checked whole in the first run, and sampled in later ones: "
                f"{size_text(MARGIN_BYTES)} on either side of the payload"
            )
        return tuple(dict.fromkeys(notes))

    def _compare(self, step: str, buffer: Buffer, omitted: Omitted) -> list[tuple[int, int]]:
        """The count and first offset of the wrong bytes in the payload, and of those elsewhere."""
        report = self._tables(buffer, buffer.on_host)
        if buffer.on_host:
            self._host_tables[:_REPORT_BYTES] = 0
        else:
            buffer.backend.driver.zero(report, _REPORT_BYTES, buffer.backend.stream)
        self._run_step(step, buffer, omitted)
        return sightings(self._read(buffer, report, _REPORT_BYTES))

    def _tables(self, buffer: Buffer, on_host: bool) -> int:
        if on_host:
            return int(self._host_tables.ctypes.data)
        return self._device_tables[buffer.backend]

    def _read(self, buffer: Buffer, address: int, size_bytes: int) -> bytes:
        if buffer.on_host:
            return ctypes.string_at(address, size_bytes)
        return buffer.backend.read(address, size_bytes)

    def checked_offsets(self, buffer: Buffer) -> list[range]:
        """The parts of a buffer and its guard zones that the present run writes and checks."""
        sampled = self._sampled_ranges["dst" if buffer is self.dst else "src"]
        if not sampled or self._run is Run.FIRST:
            return [buffer.guarded_offsets]
        return [_overlap(part, buffer.guarded_offsets) for part in sampled]

    def _run_step(self, step: str, buffer: Buffer, omitted: Omitted | None = None) -> None:
        for part in self.checked_offsets(buffer):
            self._run_step_on(step, buffer, buffer.address, part, buffer.on_host, omitted)

    def _run_step_on(
        self,
        step: str,
        buffer: Buffer,
        address: int,
        offsets: range,
        on_host: bool,
        omitted: Omitted | None,
    ) -> None:
        item_bytes = _HOST_ITEM_BYTES if on_host else _DEVICE_ITEM_BYTES
        contents, omitted = self._contents, omitted or Omitted()
        report = self._tables(buffer, on_host)
        special_words = report + _REPORT_BYTES
        value = special_words + len(SPECIAL_WORDS)
        check = pack(address, offsets.start, offsets.stop, item_bytes, report, buffer is self.src)
        check += pack(contents.seed, contents.gap_nibble)
        check += pack(special_words if contents.special_values else 0)
        check += pack(value, len(self._oracle.period), omitted.begin, omitted.end) + self._layout
        run_step(buffer.backend, on_host, step, check, ceil_div(len(offsets), item_bytes))

    def _finding(
        self, kind: str, buffer: Buffer, offset: int, count: int, omitted: Omitted
    ) -> Finding:
        line = offset - offset % _PICTURE_WIDTH
        around = range(line - _PICTURE_WIDTH, line + 2 * _PICTURE_WIDTH)
        shown = _overlap(around, buffer.guarded_offsets)
        right = np.empty(len(shown), np.uint8)
        self._run_step_on(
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


def _overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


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
