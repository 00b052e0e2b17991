"""The memory evidence: what the buffers really hold. The rules are in kernels/check/memory.h."""

import ctypes
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmabench.arithmetic import ceil_div
from dmabench.backends.device import Device
from dmabench.patterns.model import is_in_place, sides
from dmabench.results import Finding
from dmabench.units import counted, size_text
from dmabench.verify.buffers import Buffer, SideMemory
from dmabench.verify.checker import Checker, Site
from dmabench.verify.contents import SPECIAL_WORDS, contents_of
from dmabench.verify.index_tables import IndexTables
from dmabench.verify.oracle import Omitted, Oracle
from dmabench.verify.runs import Run
from dmabench.verify.sampled_gaps import MARGIN_BYTES, ranges_near_payload
from dmabench.verify.structs import ErrorCount, Layout, MemoryCheck, MemoryReport, Noise

_HOST_ITEM_BYTES, _DEVICE_ITEM_BYTES = 64 << 10, 32
_REPORT_BYTES = ctypes.sizeof(MemoryReport)
_PICTURE_WIDTH = 16
_READ_BACK_BYTES = 4 << 20  # at a time


class Ends(NamedTuple):
    """The checkers of the devices that hold the two sides of a copy between devices."""

    src: Checker
    dst: Checker


class WrongBytes(NamedTuple):
    """Bytes of a destination that are not what they must be, in the order of their offsets."""

    offsets: NDArray[np.int64]
    expected: NDArray[np.uint8]
    found: NDArray[np.uint8]
    before: NDArray[np.uint8]  # the run


class Workspace:
    """A pattern's buffers with known contents, and its index lists. `owner` releases them.

    For a pattern in one buffer, `src` is `dst`. All of it but the chunks then holds source data.
    """

    def __init__(
        self,
        checker: Checker,
        oracle: Oracle,
        owner: ExitStack,
        seed: int = 0,
        ends: Ends | None = None,
    ) -> None:
        """`checker` is that of the device that does the work."""
        pattern, shared = oracle.pattern, ends is not None
        self.checker, self.oracle, self._is_in_place = checker, oracle, is_in_place(pattern)
        self._ends = ends = ends or Ends(checker, checker)
        self._dst_memory = SideMemory(ends.dst.stream, pattern, pattern.dst, owner, shared)
        self._src_memory = self._dst_memory if self._is_in_place else None
        if pattern.src and not self._is_in_place:
            self._src_memory = SideMemory(ends.src.stream, pattern, pattern.src, owner, shared)
        self.index_tables = IndexTables(checker, pattern, owner)
        self._data_key = f"{zlib.crc32(oracle.layout(0))}/{seed}"
        self._sampled_ranges = {
            key: ranges_near_payload(pattern, side) for key, side in sides(pattern).items()
        }
        self._place(Run.FIRST, 0)

        # The checker's own memory, on the host and on each device that has a buffer.
        tables = bytes(_REPORT_BYTES) + SPECIAL_WORDS + oracle.period + (oracle.period * 8)[:8]
        self._host_tables = np.frombuffer(bytearray(tables), np.uint8)
        self._device_tables: dict[Device, int] = {}
        for buffer in self.buffers():
            if not buffer.on_host and buffer.device not in self._device_tables:
                site = self._site_of(buffer)
                address = owner.enter_context(site.allocate(len(tables))).address
                site.write(address, tables)
                self._device_tables[buffer.device] = address
        self._layouts = {
            on_host: oracle.layout(ends.dst.site(on_host).address_of(oracle.listed_steps, owner))
            for on_host in {True, self.dst.on_host}
        }

    def later_runs(self, fewest: bool = False) -> Iterator[Run]:
        """The runs that follow the first.

        The `fewest` still have new addresses, both fences, every byte value and the special values.
        """
        source_is_fenced = self._src_memory is not None and self._src_memory.fenced is not None
        if fewest and source_is_fenced:
            yield from (Run.FENCE_AFTER_SOURCE, Run.SPECIAL_VALUES_AT_FENCE)
            return
        if self._src_memory or not fewest:
            yield Run.SAME_ADDRESSES
        # A GPU does not say where it faulted. So the destination's fences get a run of their own,
        # and a fault in one of the last two is then known to be a read.
        if not (source_is_fenced and self._dst_memory.is_always_fenced):
            yield Run.NEW_ADDRESSES
        if source_is_fenced:
            yield from (Run.FENCE_AFTER_SOURCE, Run.FENCE_BEFORE_SOURCE)

    def prepare(self, run: Run, repeat: int = 0) -> None:
        """Places the buffers, and writes the source. Each run and repeat has data of its own."""
        self._place(run, repeat)
        self.index_tables.restore()
        if self.src and not self._is_in_place:  # which `reset` writes whole
            self._run_step("write_noise", self.src)

    def _place(self, run: Run, repeat: int) -> None:
        self._run = run
        self._contents = contents_of(run, f"{self._data_key}/{repeat}", self.oracle.period)
        self.src = self._src_memory.place(run, is_source=True) if self._src_memory else None
        if self.src and self._is_in_place:
            self.dst = self.src
        else:
            self.dst = self._dst_memory.place(run, is_source=False)

    def reset(self, omitted: Omitted) -> None:
        """Makes every destination byte differ from what it must become."""
        step, omitted = self._reset_step(omitted)
        self._run_step(step, self.dst, omitted)

    def _reset_step(self, omitted: Omitted) -> tuple[str, Omitted]:
        if self._is_in_place:
            return "write_expected", Omitted(0, self.oracle.chunks)
        return "write_opposite" if self._contents.value_looks_like_gaps else "write_noise", omitted

    def is_destination_written(self, omitted: Omitted, observer: Checker | None = None) -> bool:
        """Whether it has changed at all since `reset`. `observer` looks from another stream."""
        return self.first_destination_change(omitted, observer) is not None

    def first_destination_change(
        self, omitted: Omitted, observer: Checker | None = None
    ) -> int | None:
        """The lowest offset that has changed since `reset`."""
        step, site = "compare_opposite", (observer or self._ends.dst).site(self.dst.on_host)
        if not self._contents.value_looks_like_gaps:
            step, omitted = "compare_memory", Omitted(0, self.oracle.chunks)
        report = self._compare(step, self.dst, omitted, site)
        changes = (report.payload, report.elsewhere)
        return min((errors.first for errors in changes if errors.count), default=None)

    def written_sides(self, omitted: Omitted) -> list[str]:
        """Those of the destination, the source and the index lists that have changed."""
        written = ["destination"] if self.is_destination_written(omitted) else []
        if self.src and not self._is_in_place and self._findings_in(self.src, omitted):
            written.append("source")
        if self.index_tables.findings():
            written.append("index lists")
        return written

    def findings(self, omitted: Omitted) -> list[Finding]:
        in_buffers = [found for one in self.buffers() for found in self._findings_in(one, omitted)]
        return in_buffers + self.index_tables.findings()

    def _findings_in(self, buffer: Buffer, omitted: Omitted) -> list[Finding]:
        report = self._compare("compare_memory", buffer, omitted, self._site_of(buffer))
        is_in_source = buffer is self.src
        if self._is_in_place and report.elsewhere.count:
            is_in_source = self.oracle.is_read(report.elsewhere.first)
        elsewhere = "source-modified" if is_in_source else "stray-write"
        return [
            self._finding(kind, buffer, errors, omitted)
            for kind, errors in (("wrong-data", report.payload), (elsewhere, report.elsewhere))
            if errors.count
        ]

    def wrong_bytes(self, omitted: Omitted) -> Iterator[WrongBytes]:
        """Every one, in batches that are not empty. It reads the whole destination back."""
        for part in self.checked_offsets(self.dst):
            for start in part[::_READ_BACK_BYTES]:
                offsets = range(start, min(start + _READ_BACK_BYTES, part.stop))
                expected = self._image(self.dst, offsets, "write_expected", omitted)
                found = np.frombuffer(self._read(self.dst, offsets), np.uint8)
                if (wrong := np.flatnonzero(found != expected)).size:
                    before = self._image(self.dst, offsets, *self._reset_step(omitted))
                    yield WrongBytes(start + wrong, expected[wrong], found[wrong], before[wrong])

    def buffers(self) -> list[Buffer]:
        return [self.dst, self.src] if self.src and not self._is_in_place else [self.dst]

    def first_buffers(self) -> tuple[Buffer, Buffer | None]:
        """The destination and the source, as they lie in the first run."""
        return self._dst_memory.ordinary, self._src_memory.ordinary if self._src_memory else None

    def coverage_notes(self) -> tuple[str, ...]:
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

    def checked_offsets(self, buffer: Buffer) -> list[range]:
        """The parts of a buffer and its guard zones that the present run writes and checks."""
        sampled = self._sampled_ranges["dst" if buffer is self.dst else "src"]
        if not sampled or self._run is Run.FIRST:
            return [buffer.guarded_offsets]
        return [_overlap(part, buffer.guarded_offsets) for part in sampled]

    def _site_of(self, buffer: Buffer) -> Site:
        return (self._ends.dst if buffer is self.dst else self._ends.src).site(buffer.on_host)

    def _compare(self, step: str, buffer: Buffer, omitted: Omitted, site: Site) -> MemoryReport:
        report = self._tables(buffer, site)
        site.zero(report, _REPORT_BYTES)
        self._run_step(step, buffer, omitted, site)
        return MemoryReport.from_buffer_copy(site.read(report, _REPORT_BYTES))

    def _tables(self, buffer: Buffer, site: Site) -> int:
        if site.on_host:
            return int(self._host_tables.ctypes.data)
        return self._device_tables[buffer.device]

    def _run_step(
        self, step: str, buffer: Buffer, omitted: Omitted | None = None, site: Site | None = None
    ) -> None:
        site = site or self._site_of(buffer)
        for part in self.checked_offsets(buffer):
            self._run_step_on(site, step, buffer, buffer.address, part, omitted or Omitted())

    def _run_step_on(
        self, site: Site, step: str, buffer: Buffer, address: int, offsets: range, omitted: Omitted
    ) -> None:
        """`address` stands for the buffer's offset 0."""
        contents, report = self._contents, self._tables(buffer, site)
        special_words = report + _REPORT_BYTES
        check = MemoryCheck(
            buffer=address,
            begin=offsets.start,
            end=offsets.stop,
            item_bytes=_HOST_ITEM_BYTES if site.on_host else _DEVICE_ITEM_BYTES,
            report=report,
            is_source=buffer is self.src,
            noise=Noise(
                seed=contents.seed,
                gap_nibble=contents.gap_nibble,
                special_words=special_words if contents.special_values else 0,
                has_zero_blocks=contents.has_zero_blocks,
            ),
            value=special_words + len(SPECIAL_WORDS),
            period=len(self.oracle.period),
            omitted_begin=omitted.begin,
            omitted_end=omitted.end,
            layout=self._layouts[site.on_host] if buffer is self.dst else Layout(),
        )
        site.run(step, check, ceil_div(len(offsets), check.item_bytes))

    def _image(
        self, buffer: Buffer, offsets: range, step: str, omitted: Omitted
    ) -> NDArray[np.uint8]:
        """What a step would write to that part of a buffer, worked out on the host."""
        image = np.empty(len(offsets), np.uint8)
        on_host, origin = self.checker.site(on_host=True), image.ctypes.data - offsets.start
        self._run_step_on(on_host, step, buffer, origin, offsets, omitted)
        return image

    def _read(self, buffer: Buffer, offsets: range) -> bytes:
        return self._site_of(buffer).read(buffer.address + offsets.start, len(offsets))

    def _finding(self, kind: str, buffer: Buffer, errors: ErrorCount, omitted: Omitted) -> Finding:
        offset, count = errors.first, errors.count
        line = offset - offset % _PICTURE_WIDTH
        around = range(line - _PICTURE_WIDTH, line + 2 * _PICTURE_WIDTH)
        shown = _overlap(around, buffer.guarded_offsets)
        right = self._image(buffer, shown, "write_expected", omitted)
        held = self._read(buffer, shown)
        expected, actual = int(right[offset - shown.start]), held[offset - shown.start]

        chunk = None if kind == "source-modified" else self.oracle.chunk_near(offset)
        place = "" if chunk is None else self.oracle.name(chunk)
        if kind == "wrong-data":
            what = f"{place}: {counted(count, 'wrong byte')}"
        elif kind == "source-modified" and self._is_in_place:
            what = f"{counted(count, 'byte')} changed outside the work, first in the source"
        elif kind == "source-modified":
            what = f"{counted(count, 'byte')} changed in the source or its guard zones"
        else:
            zone = "a gap" if 0 <= offset < buffer.size_bytes else "a guard zone"
            what = f"{counted(count, 'byte')} changed outside the work, first in {zone}"
            if place:
                what += f" near {place}"
        return Finding(
            kind,
            f"{what}; at offset {offset} expected 0x{expected:02x}, found 0x{actual:02x}",
            "memory",
            chunk,
            None if chunk is None else self.oracle.index(chunk),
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
