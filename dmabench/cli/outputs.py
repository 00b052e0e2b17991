"""Where a command's results go."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from dmabench.errors import InputError
from dmabench.ranks import for_this_rank, own_rank
from dmabench.reporting.junit import junit_xml
from dmabench.reporting.spreadsheet import results_csv
from dmabench.reporting.terminal import open_console, plain
from dmabench.results import Report
from dmabench.storage import is_special, write_atomically


def json_bytes(document: object) -> bytes:
    return json.dumps(document, allow_nan=False, indent=1).encode() + b"\n"


def claim_outputs(names: Mapping[str, str | None], inputs: Iterable[Path]) -> Console:
    """Refuses at once a file that could not be written at the end, or that is also an input.

    `names` is by option. The console keeps off standard output if a file is going there.
    """
    taken = {path.resolve() for path in inputs}
    for option, name in names.items():
        if name is None:
            continue
        if (path := Path(name).resolve()) in taken:
            raise InputError(f"{option} {name}: is already an input or an output of this command")
        taken.add(path)
        if name != "-":
            require_writable(f"{option} {name}", Path(name))
        elif sys.stdout is None:
            raise InputError(f"{option} -: standard output is closed")
    return open_console(stderr="-" in names.values())


class Outputs:
    """The JSON, JUnit and CSV files and the console of a command that runs cases."""

    def __init__(
        self,
        json_file: str | None,
        junit_file: str | None,
        inputs: Iterable[Path],
        csv_file: str | None = None,
    ) -> None:
        given = json_file, junit_file, csv_file
        self.json, self.junit, self.csv = (name and for_this_rank(name) for name in given)
        names = {"--json": self.json, "--junit": self.junit, "--csv": self.csv}
        self.console = claim_outputs(names, inputs)
        if (rank := own_rank()) and (rank.ranks or 1) > 1:
            for name in filter(None, given):
                if "{rank}" not in name and str(rank.rank) not in name and is_replaceable(name):
                    warning = f"warning: {name} has no {{rank}}, so ranks may write over each other"
                    self.console.print(plain(warning, "yellow"))

    def write(self, report: Report) -> None:
        write_files(
            (self.json, lambda: json_bytes(report.document())),
            (self.junit, lambda: junit_xml(report)),
            (self.csv, lambda: results_csv([(self.json or "", report)])),
        )

    def write_for_now(self, report: Report) -> None:
        """Only where a later write can replace it."""
        if self.json and is_replaceable(self.json):
            write_file(self.json, json_bytes(replace(report, interrupted=True).document()))


def is_replaceable(name: str) -> bool:
    return name != "-" and not is_special(Path(name))


def write_files(*outputs: tuple[str | None, Callable[[], bytes]]) -> None:
    """Writes every output that has a name, then raises one InputError for all that failed.

    Each is a name and what makes its content. Print the results in a `finally` after this call.
    """
    failures = []
    for name, content in outputs:
        try:
            if name:
                write_file(name, content())
        except InputError as error:
            failures.append(str(error))
    if failures:
        raise InputError("; ".join(failures))


def write_file(name: str, content: bytes) -> None:
    try:
        if name == "-":
            _write_standard_output(content)
        else:
            write_atomically(Path(name), content)
    except OSError as error:
        label = "standard output" if name == "-" else name
        raise InputError(f"{label}: cannot be written: {error.strerror}") from None


def _write_standard_output(content: bytes) -> None:
    # What failed to leave sys.stdout's own buffer would fail again at exit, with status 120.
    with open(sys.stdout.fileno(), "wb", closefd=False) as file:
        file.write(content)


def require_writable(label: str, file: Path) -> None:
    if file.is_dir():
        raise InputError(f"{label}: is a folder")
    if is_special(file):
        return
    folder = next(parent for parent in file.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{label}: {folder} is not a folder that can be written to")
