"""Lets only one of a node's ranks test a set of GPUs. The others wait, and take its verdict."""

import fcntl
import hashlib
import socket
from collections.abc import Sequence
from pathlib import Path

from dmabench.results import Environment


class Claim:
    """A lock on the GPUs that this rank is to test, in a file. It ends with the process."""

    def __init__(self, folder: Path, facts: Environment, numbers: Sequence[int]) -> None:
        gpus = [facts.devices[k] for k in numbers] if facts.devices else []
        names = socket.gethostname(), sorted(one.uuid or one.bus_id for one in gpus)
        key = hashlib.sha256(repr(names).encode()).hexdigest()[:16]
        self._file = (folder / f".{key}.lock").open("a+")

    def take(self) -> bool:
        """Whether this rank must do the tests: it is the first, or the file system has no locks."""
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        self._file.truncate(0)
        return True

    def leave_verdict(self, verdict: str) -> None:
        print(verdict, end="", file=self._file, flush=True)

    def await_verdict(self) -> str:
        """The verdict that the first rank left; nothing, if it was killed."""
        fcntl.flock(self._file, fcntl.LOCK_SH)
        self._file.seek(0)
        return self._file.read()
