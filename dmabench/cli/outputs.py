"""Where a command's results go."""

import json
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from dmabench.errors import InputError
from dmabench.reporting.junit import junit_xml
from dmabench.reporting.terminal import open_console
from dmabench.results import Report
from dmabench.storage import is_special, write_atomically


def json_bytes(document: object) -> bytes:
    return json.dumps(document, allow_nan=False, indent=1).encode() + b"\n"


def _json(report: Report) -> bytes:
    return json_bytes(report.document())


class Outputs:
    """Refuses at once a file that could not be written at the end, or that is also an input."""

    def __init__(
        self, json_file: str | None, junit_file: str | None, inputs: Iterable[Path]
    ) -> None:
        taken = {path.resolve() for path in inputs}
        self._files: list[tuple[str, Callable[[Report], bytes]]] = []
        for option, name, render in (
            ("--json", json_file, _json),
            ("--junit", junit_file, junit_xml),
        ):
            if name is None:
                continue
            path = Path(name).resolve()
            if path in taken:
                raise InputError(
                    f"{option} {name}: is already an input or an output of this command"
                )
            taken.add(path)
            if name != "-":
                require_writable(f"{option} {name}", Path(name))
            self._files.append((name, render))
        self.console = open_console(stderr="-" in (json_file, junit_file))

    def write(self, report: Report) -> None:
        for name, render in self._files:
            write_file(name, render(report))


def write_file(name: str, content: bytes) -> None:
    if name == "-":
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    try:
        write_atomically(Path(name), content)
    except OSError as error:
        raise InputError(f"{name}: cannot be written: {error.strerror}") from None


def require_writable(label: str, file: Path) -> None:
    if file.is_dir():
        raise InputError(f"{label}: is a folder")
    if is_special(file):
        return
    folder = next(parent for parent in file.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{label}: {folder} is not a folder that can be written to")
