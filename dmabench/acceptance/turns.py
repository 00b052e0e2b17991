"""Lets only one of a node's ranks test a set of GPUs. The others wait, and take its verdict."""

import fcntl
import hashlib
import socket
from pathlib import Path

from dmabench.results import Environment


class Claim:
    """A lock on the GPUs that this rank sees, in a file. It ends with the process."""

    def __init__(self, folder: Path, facts: Environment) -> None:
        gpus = sorted(one.uuid or one.bus_id for one in facts.devices or ())
        key = hashlib.sha256(repr((socket.gethostname(), gpus)).encode()).hexdigest()[:16]
        self._file = (folder / f".{key}.lock").open("a+")

    def take(self) -> bool:
        """Whether this rank is the first, and so must do the tests."""
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        self._file.truncate(0)
        return True

    def leave_verdict(self, verdict: str) -> None:
        print(verdict, end="", file=self._file, flush=True)

    def await_verdict(self) -> str:
        """The verdict that the first rank left; nothing, if it was killed."""
        fcntl.flock(self._file, fcntl.LOCK_SH)
        self._file.seek(0)
        return self._file.read()
