"""Reads the files that `--json` writes, in this release or an earlier one."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from dmabench.errors import InputError
from dmabench.results.entries import Entry
from dmabench.results.environment import Environment
from dmabench.results.group import Group
from dmabench.results.report import SCHEMA, Report
from dmabench.results.size_limit import read_limited
from dmabench.results.soak import SoakRecord

TIMELINE_START, TIMELINE_END = b'"timeline":[\n', b"\n]}}\n"


class Document(msgspec.Struct):
    """A decoded result file. It is quicker to make than a Report."""

    schema: int
    facts: dict[str, Any] = msgspec.field(name="environment")
    results: list[Entry]
    interrupted: bool = False
    soak: SoakRecord | None = None
    groups: list[Group] | None = None
    fitness: str | None = None

    def environment(self) -> Environment:
        return Environment.from_json(self.facts)


@dataclass(frozen=True)
class _Heading:
    schema: int


def read_report(file: Path) -> Report:
    document = read_document(file)
    return Report(
        document.environment(),
        timed=any(entry.seconds is not msgspec.UNSET for entry in document.results),
        results=[entry.result() for entry in document.results],
        interrupted=document.interrupted,
        soak=document.soak,
        groups=document.groups,
        is_acceptance=document.fitness is not None,
    )


def read_document(file: Path) -> Document:
    """Decodes a result file, or raises an InputError that names it."""
    try:
        content = read_limited(file)
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}") from None
    try:
        return _decoded(content)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    except msgspec.ValidationError as error:
        raise InputError(f"{file}: is not a dmabench result file: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: is cut off, or is not JSON: {error}") from None


def _decoded(content: bytearray) -> Document:
    try:
        document = msgspec.json.decode(content, type=Document)
    except (msgspec.DecodeError, UnicodeError):
        # The slow way. It also takes UTF-16, a byte order mark and lone surrogates.
        parsed = _parsed(content)
        _require_known(msgspec.convert(parsed, _Heading).schema)
        return msgspec.convert(parsed, Document)
    _require_known(document.schema)
    return document


def _parsed(content: bytearray) -> object:
    try:
        return json.loads(content, parse_constant=_refuse)
    except json.JSONDecodeError:
        if TIMELINE_START not in content:
            raise
    # A running soak adds one line at a time, and may have been killed in the middle of one.
    return json.loads(content.rpartition(b"}\n")[0] + b"}" + TIMELINE_END, parse_constant=_refuse)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is no number")


def _require_known(schema: int) -> None:
    if schema > SCHEMA:
        raise InputError(f"has schema {schema}, and this release reads {SCHEMA}; upgrade dmabench")
    if schema < 1:
        raise InputError(f"has schema {schema}, which no release has written")
