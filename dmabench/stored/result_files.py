"""Reads the files that `--json` writes, in this release or an earlier one."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NoReturn

import msgspec

from dmabench.errors import InputError
from dmabench.results import (
    SCHEMA,
    Activity,
    Finding,
    IncludedTiming,
    Report,
    Result,
    Submission,
    Timing,
    Verdict,
)
from dmabench.soak_record import SoakRecord
from dmabench.stored.size_limit import read_limited

SHORTEST_SECONDS = 1e-15  # so that every ratio of two times is a number

Seconds = Annotated[float, msgspec.Meta(ge=0, le=1 / SHORTEST_SECONDS)]
Count = Annotated[int, msgspec.Meta(ge=0, le=(1 << 63) - 1)]

TIMELINE_START, TIMELINE_END = b'"timeline":[\n', b"\n]}}\n"


class Entry(msgspec.Struct, gc=False):
    """One of `results`. It is far quicker to make than a Result, which counts for a whole fleet."""

    pattern: str
    path: str
    verdict: Verdict
    reason: str | None = None
    evidence: tuple[str, ...] = ()
    bytes: Count = 0
    chunks: Count = 0
    chunks_checked: Count = 0
    partial: bool = False
    findings: tuple[Finding, ...] = ()
    rows: Count = 0
    stack: str | None = None
    profiler: Activity | None = None
    notes: tuple[str, ...] = ()
    seconds: Seconds | msgspec.UnsetType | None = msgspec.UNSET
    samples: tuple[Seconds, ...] = ()
    wall_seconds: Seconds | None = None
    extrapolated: bool = False
    ceiling_seconds: Seconds | None = None
    round_seconds: tuple[Seconds, ...] = ()
    host_memory: bool = False
    direction: str | None = None
    submission: Submission | None = None
    included: IncludedTiming | None = None

    @property
    def is_timed(self) -> bool:
        return self.verdict is Verdict.PASS and (self.seconds or 0) >= SHORTEST_SECONDS

    def result(self) -> Result:
        fields = msgspec.structs.asdict(self)
        timed = {name: fields.pop(name) for name in Timing.__dataclass_fields__}
        if not self.is_timed:
            return Result(**fields)
        timed["samples"] = self.samples or (timed["seconds"],)
        timed["wall_seconds"] = self.wall_seconds or self.seconds
        return Result(**fields, timing=Timing(**timed))


class Document(msgspec.Struct):
    schema: int
    environment: dict[str, Any]
    results: list[Entry]
    interrupted: bool = False
    soak: SoakRecord | None = None


@dataclass(frozen=True)
class _Heading:
    schema: int


def read_report(file: Path) -> Report:
    document = read_document(file)
    return Report(
        document.environment,
        timed=any(entry.seconds is not msgspec.UNSET for entry in document.results),
        results=[entry.result() for entry in document.results],
        interrupted=document.interrupted,
        soak=document.soak,
    )


def read_document(file: Path) -> Document:
    """Raises InputError, which names the file."""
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
