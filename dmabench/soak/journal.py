"""A soak's result file, which is whole JSON after every moment that is added to it."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path

from dmabench.results import Report
from dmabench.soak_record import Moment
from dmabench.storage import write_atomically
from dmabench.stored.result_files import TIMELINE_END, TIMELINE_START


class Journal:
    """The time line comes last, a moment to a line, and the closing brackets are written anew."""

    def __init__(self, file: Path) -> None:
        self.file = file

    def rewrite(self, report: Report) -> None:
        """As it would stand if the soak were killed now. Its time line may not be empty."""
        document = replace(report, interrupted=True).document()
        lines = b"\n,".join(map(_compact, document["soak"].pop("timeline")))
        head = _compact(document).removesuffix(b"}}")
        write_atomically(self.file, head + b"," + TIMELINE_START + lines + TIMELINE_END)

    def append(self, moment: Moment) -> None:
        with self.file.open("r+b", buffering=0) as file:
            file.seek(-len(TIMELINE_END), os.SEEK_END)
            file.write(b"\n," + _compact(asdict(moment)) + TIMELINE_END)
            os.fsync(file.fileno())


def _compact(value: object) -> bytes:
    return json.dumps(value, allow_nan=False, separators=(",", ":")).encode()
