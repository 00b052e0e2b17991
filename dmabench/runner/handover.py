"""Passes file descriptors to a worker over a socket, since a wrapper may close inherited ones."""

import os
import secrets
import select
import socket
import struct
from contextlib import suppress

from dmabench.runner.requests import MAX_THREADS

_CREDENTIALS = struct.Struct("3i")


class Handover:
    """The parent's end: it owns the descriptors until the worker connects and takes them.

    The socket has no file, so a killed parent leaves nothing behind.
    """

    def __init__(self, descriptors: list[int]) -> None:
        self.name, self.pid = f"dmabench-{secrets.token_hex(16)}", 0
        self._descriptors = descriptors
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(f"\0{self.name}")
        self._listener.listen()

    def complete(self, seconds: float) -> bool:
        """Whether the worker has the descriptors, after waiting up to `seconds` for it."""
        if self._descriptors and select.select([self._listener], [], [], seconds)[0]:
            with suppress(OSError), self._listener.accept()[0] as caller:
                self._serve(caller)
        return not self._descriptors

    def _serve(self, caller: socket.socket) -> None:
        credentials = caller.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        pid, user, _ = _CREDENTIALS.unpack(credentials)
        # Any user of the machine can reach the socket. A wrapper such as sudo may be root.
        if user in (os.geteuid(), 0):
            socket.send_fds(caller, [b"!"], self._descriptors)
            self.pid = 0 if pid == os.getpid() else pid  # some sandboxes give the asker's own
            self.close()

    def close(self) -> None:
        self._listener.close()
        while self._descriptors:
            os.close(self._descriptors.pop())


def receive_descriptors(name: str) -> list[int]:
    with socket.socket(socket.AF_UNIX) as parent:
        parent.connect(f"\0{name}")
        descriptors = socket.recv_fds(parent, 1, MAX_THREADS + 3)[1]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return descriptors
