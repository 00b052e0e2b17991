"""The parent's handle on one worker process."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import IO

from dmabench._native import BOARD_BYTES
from dmabench.runner.requests import STACK_SIGNAL, map_board

_STACK_WAIT_SECONDS = 0.5
_KILL_WAIT_SECONDS = 10  # a process inside a stuck driver may not die at all
_MAX_OUTPUT_BYTES = 1 << 20


class WorkerProcess:
    def __init__(self) -> None:
        with ExitStack() as owner, ExitStack() as handed_over:
            board_file, self._output, self._stacks = (
                owner.enter_context(tempfile.TemporaryFile("a+b", buffering=0)) for _ in range(3)
            )
            board_file.write(bytes(BOARD_BYTES))
            self._mapping, self.board = map_board(board_file.fileno())
            self.board.clear_ledger()
            ours, theirs = socket.socketpair()
            self._connection = owner.enter_context(Connection(ours.detach()))
            lifeline, held_end = os.pipe()
            owner.callback(os.close, held_end)
            handed_over.callback(os.close, lifeline)
            handed_over.enter_context(theirs)
            shared = (theirs.fileno(), board_file.fileno(), lifeline, self._stacks.fileno())
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "dmabench.runner.worker", *map(str, shared)],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=shared,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # out of Ctrl-C's reach, and killed with all its children
            )
            self.pid = self._process.pid
            self._owner = owner.pop_all()

    def send(self, message: object) -> None:
        with suppress(OSError):  # a dead worker shows when its answer is awaited
            self._connection.send(message)

    def receive(self, seconds: float) -> object | None:
        try:
            return self._connection.recv() if self._connection.poll(seconds) else None
        except (EOFError, OSError):
            self.exit_status(seconds)
            return None

    def exit_status(self, wait_seconds: float = 0) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(wait_seconds)
        return self._process.returncode

    def take_output(self) -> str:
        """What the worker has printed since the last call."""
        return _take(self._output)

    def stack(self) -> str:
        """A signal handler writes it, so it comes even from a worker that is blocked."""
        if self.exit_status() is None:
            self._process.send_signal(STACK_SIGNAL)
            deadline = time.monotonic() + _STACK_WAIT_SECONDS
            while not os.fstat(self._stacks.fileno()).st_size and time.monotonic() < deadline:
                time.sleep(0.01)
            time.sleep(0.02)
        return _take(self._stacks).partition("\nExtension modules:")[0].strip()

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.exit_status(_KILL_WAIT_SECONDS)

    def close(self) -> None:
        self.kill()
        self._owner.close()


def _take(file: IO[bytes]) -> str:
    size_bytes = os.fstat(file.fileno()).st_size
    if not size_bytes:
        return ""
    content = os.pread(file.fileno(), _MAX_OUTPUT_BYTES, max(size_bytes - _MAX_OUTPUT_BYTES, 0))
    file.truncate(0)
    return content.decode(errors="replace")
