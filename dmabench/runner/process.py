"""The parent's handle on one worker process."""

import fcntl
import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import ForkingPickler

from dmabench._native import PROGRESS_BYTES
from dmabench.errors import InputError
from dmabench.runner.handover import Handover
from dmabench.runner.native_stack import has_whole_native_stack
from dmabench.runner.output import OutputPipe, Printed
from dmabench.runner.requests import STACK_SIGNAL, Setup, map_progress

_STACK_WAIT_SECONDS = 0.5
_KILL_WAIT_SECONDS = 10  # a process inside a stuck driver may not die at all
_MAX_STACK_BYTES = 1 << 20


class WorkerProcess:
    """A worker process, with its connections, output, stack dumps and shared progress."""

    def __init__(self, setup: Setup) -> None:
        with ExitStack() as owner:
            progress_file, self._stacks = (
                owner.enter_context(tempfile.TemporaryFile(buffering=0)) for _ in range(2)
            )
            # Without O_APPEND, the worker would write at its old offset once the file is emptied,
            # after a hole of NUL bytes. TemporaryFile does not pass on the "a" of a mode.
            fcntl.fcntl(self._stacks, fcntl.F_SETFL, os.O_APPEND)
            self._output = owner.enter_context(closing(OutputPipe()))
            progress_file.write(bytes(setup.threads * setup.streams * PROGRESS_BYTES))
            self._mapping, self.progress_slots = map_progress(progress_file.fileno(), setup)
            self.progress_slots[0][0].clear_ledger()
            lifeline, self._lifeline = os.pipe()
            ours, theirs = zip(*(socket.socketpair() for _ in range(setup.threads)), strict=True)
            self._connections = [
                owner.enter_context(Connection(end.dup().detach())) for end in ours
            ]
            self._sender = owner.enter_context(ThreadPoolExecutor(1))
            for end in ours:  # which ends any send that the worker will never read
                owner.callback(owner.enter_context(end).shutdown, socket.SHUT_RDWR)
            shared = [os.dup(progress_file.fileno()), lifeline, os.dup(self._stacks.fileno())]
            self._handover = Handover(shared + [end.detach() for end in theirs])
            owner.callback(self._handover.close)
            owner.callback(self._cut_lifeline)
            self._process = _spawn(setup, self._handover.name, self._output.write_end)
            self._owner = owner.pop_all()

    @property
    def pid(self) -> int:
        """The worker's process id, once known. Under --wrap it is not our direct child."""
        return self._handover.pid or self._process.pid

    def send(self, thread: int, message: object) -> None:
        """Never waits: a long message blocks until the worker reads it, which a stuck one won't.

        A dead worker shows when its answer is awaited.
        """
        self._sender.submit(self._connections[thread].send_bytes, ForkingPickler.dumps(message))

    def receive(self, seconds: float) -> dict[int, object]:
        """The answers that have come, by thread."""
        if not self._handover.complete(seconds):
            return {}
        answers, ready = {}, wait(self._connections, seconds)
        try:
            for thread, connection in enumerate(self._connections):
                if connection in ready:
                    answers[thread] = connection.recv()
        except (EOFError, OSError):
            self.exit_status(seconds)
        return answers

    def exit_status(self, wait_seconds: float = 0) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(wait_seconds)
        return self._process.returncode

    def take_output(self) -> Printed:
        """What the worker has printed since the last call."""
        return self._output.take()

    def stack(self) -> str:
        """The worker's stack traces. A signal handler writes them, even if it is blocked."""
        if self.exit_status() is None and self._handover.complete(0):
            with suppress(OSError):
                os.kill(self.pid, STACK_SIGNAL)
            deadline = time.monotonic() + _STACK_WAIT_SECONDS
            while not has_whole_native_stack(self._written()) and time.monotonic() < deadline:
                time.sleep(0.01)
        text = self._written()
        self._stacks.truncate(0)
        return text.partition("\nExtension modules:")[0].strip()

    def _written(self) -> str:
        return os.pread(self._stacks.fileno(), _MAX_STACK_BYTES, 0).decode(errors="replace")

    def kill(self) -> None:
        self._cut_lifeline()  # for a worker that a wrapper has moved to another group
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self.exit_status(_KILL_WAIT_SECONDS)

    def _cut_lifeline(self) -> None:
        if self._lifeline >= 0:
            os.close(self._lifeline)
            self._lifeline = -1

    def close(self) -> None:
        self.kill()
        self._owner.close()


def _spawn(setup: Setup, handover: str, output: int) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            [*setup.wrap, sys.executable, "-P", "-u", "-m", "dmabench.runner.worker", handover],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=os.environ | dict(setup.variables) | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # out of Ctrl-C's reach, and killed with all its children
        )
    except OSError as error:
        if not setup.wrap:
            raise
        command = shlex.join(setup.wrap)
        raise InputError(f"--wrap {command}: cannot be run: {error.strerror}") from None
