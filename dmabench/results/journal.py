"""A soak's result file, which is whole JSON after every moment that is added to it."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from dmabench.results.files import TIMELINE_END, TIMELINE_START
from dmabench.results.report import Report
from dmabench.results.soak import Moment
from dmabench.storage import write_atomically


class Journal:
    """A running soak's result file, which can be added to without writing it all again.

    The time line comes last, a moment to a line, and the closing brackets are written anew.
    """

    def __init__(self, file: Path) -> None:
        self.file = file
        self.is_whole = True

    def rewrite(self, report: Report, interrupted: bool = True) -> None:
        """By default, as it would stand if the soak were killed now."""
        document = replace(report, interrupted=interrupted).document()
        lines = b"\n,".join(map(_compact, document["soak"].pop("timeline")))
        head = _compact(document).removesuffix(b"}}")
        with self._writing():
            write_atomically(self.file, head + b"," + TIMELINE_START + lines + TIMELINE_END)

    def append(self, moment: Moment) -> None:
        with self._writing(), self.file.open("r+b") as file:
            file.seek(-len(TIMELINE_END), os.SEEK_END)
            file.write(b"\n," + _compact(asdict(moment)) + TIMELINE_END)
            file.flush()
            os.fsync(file.fileno())

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """A full disk must not end hours of soaking, nor cost a failure its diagnosis."""
        try:
            yield
            self.is_whole = True
        except OSError as error:
            if self.is_whole:
                print(
                    f"dmabench: {self.file}: cannot be written: {error.strerror}", file=sys.stderr
                )
            self.is_whole = False


def _compact(value: object) -> bytes:
    return json.dumps(value, allow_nan=False, separators=(",", ":")).encode()
