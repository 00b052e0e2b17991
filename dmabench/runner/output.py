"""Collects what a worker prints, and forwards it to standard error within fixed limits."""

import fcntl
import os
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import wait

MAX_CASE_BYTES = 1 << 20
MAX_RUN_BYTES = 16 << 20
_END_BYTES = 64 << 10


class Printed:
    """Some of a worker's output. If it is long, only its start and its end are kept."""

    def __init__(self) -> None:
        self.size_bytes = 0
        self._held = bytearray()

    def add(self, content: bytes) -> None:
        self.size_bytes += len(content)
        self._held += content
        if len(self._held) > 2 * MAX_CASE_BYTES:
            del self._held[MAX_CASE_BYTES // 2 : -MAX_CASE_BYTES // 2]

    def excerpt(self, limit_bytes: int) -> str:
        """All of it if it fits, or else its start and its end. The limit is at most a case's."""
        if self.size_bytes <= limit_bytes:
            return self._held.decode(errors="replace")
        half = limit_bytes // 2
        gap = f"\ndmabench: left out {self.size_bytes - 2 * half:,} bytes of output here\n"
        start, end = self._held[:half], self._held[len(self._held) - half :]
        return start.decode(errors="replace") + gap + end.decode(errors="replace")

    def end(self) -> str:
        """The last of it, where a dying process says why."""
        return self._held[-_END_BYTES:].decode(errors="replace")


class OutputPipe:
    """A pipe for a worker's output. A thread empties it, so that printing never blocks for long."""

    def __init__(self) -> None:
        self._read_end, self.write_end = os.pipe()
        os.set_blocking(self._read_end, False)
        # The end of the pipe is no signal to stop: a child of the worker may hold it open.
        self._stop = os.eventfd(0)
        self._printed, self._lock, self._closed = Printed(), threading.Lock(), False
        self._thread = threading.Thread(target=self._drain, name="worker output", daemon=True)
        self._thread.start()

    def take(self) -> Printed:
        """All that was written before this call and after the last. It also works once closed."""
        with self._lock:
            if not self._closed:
                self._read()
            printed, self._printed = self._printed, Printed()
        return printed

    def close(self) -> None:
        os.eventfd_write(self._stop, 1)
        self._thread.join()
        self._read()
        self._closed = True
        for descriptor in (self._read_end, self.write_end, self._stop):
            os.close(descriptor)

    def _drain(self) -> None:
        while self._stop not in wait([self._read_end, self._stop]):
            with self._lock:
                self._read()

    def _read(self) -> None:
        # One read empties the pipe. Reading until it is empty might never end.
        capacity_bytes = fcntl.fcntl(self._read_end, fcntl.F_GETPIPE_SZ)
        with suppress(BlockingIOError):
            self._printed.add(os.read(self._read_end, capacity_bytes))


class Forwarder:
    """Writes a run's worker output to standard error: standard output may hold a result file."""

    def __init__(self) -> None:
        self._room_bytes = MAX_RUN_BYTES
        self._unshown_bytes = 0

    def forward(self, printed: Printed) -> None:
        """Shows a case's output, as far as the run has room for it."""
        if self._room_bytes:
            self._show(printed, self._room_bytes)
            return
        if printed.size_bytes and not self._unshown_bytes:
            _write(
                f"\ndmabench: this run has printed its limit of {MAX_RUN_BYTES >> 20} MiB; "
                "from here, only a worker's last output is shown\n"
            )
        self._unshown_bytes += printed.size_bytes

    def forward_last(self, printed: Printed, shown_bytes: int) -> None:
        """Shows a worker's last output, with room for `shown_bytes` however full the run is."""
        if self._unshown_bytes:
            _write(f"dmabench: left out {self._unshown_bytes:,} bytes of output here\n")
            self._unshown_bytes = 0
        self._show(printed, max(self._room_bytes, shown_bytes))

    def _show(self, printed: Printed, room_bytes: int) -> None:
        if printed.size_bytes:
            shown_bytes = min(printed.size_bytes, room_bytes, MAX_CASE_BYTES)
            self._room_bytes = max(self._room_bytes - shown_bytes, 0)
            _write(printed.excerpt(shown_bytes))


def _write(text: str) -> None:
    with suppress(OSError):  # a terminal that has gone must not cost the results
        sys.stderr.write(text)
