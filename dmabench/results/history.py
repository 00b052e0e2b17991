"""Reads asv's results/ as reports, one for each machine, commit and backend."""

import ast
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from dmabench.errors import InputError, one_line
from dmabench.patterns.catalogue import paged, workloads
from dmabench.patterns.model import Pattern, payload_bytes, uses_host_memory
from dmabench.results.case import Result, Verdict
from dmabench.results.environment import Environment
from dmabench.results.report import Report
from dmabench.results.size_limit import TooLargeError, read_limited
from dmabench.results.timing import Submission, Timing

ONE_CALL = "(host cost of one call)"
CALLS_PER_SAMPLE = 200  # of that cost, in the asv suite
COPY_CALL = "dmabench.copy"  # the `path` of that cost, and of a new shape's
# The suite's patterns that are not among the built-in workloads.
SUITE_PATTERNS = (
    *("transpose-f32-middle", "gather-rgba-to-rgb", "splice-rows-37"),
    *("kv-move-4k", "kv-swap-in-layer-first-32k"),
)
_ASV_VERSION = 2
_WORKLOADS, _ONE_CALL = "suite.Workloads.track_seconds", "suite.Workloads.track_one_call"
_NEW_SHAPE = "suite.Workloads.track_new_shape"
_UNNAMED_BACKEND = "default"  # the first release's suite did not say which it had used


@dataclass(frozen=True)
class StoredRun:
    """One backend's results at one commit on one machine, from asv's results."""

    machine: str
    backend: str
    commit: str
    committed_ms: int  # since 1970
    report: Report

    @property
    def label(self) -> str:
        return f"{self.backend} at {self.commit[:8]} on {self.machine}"

    @property
    def ran(self) -> bool:
        return any(result.verdict is not Verdict.SKIPPED for result in self.report.results)


class _Case(msgspec.Struct):
    pattern: str = ""
    path: str = ""
    verdict: Verdict = Verdict.FAIL
    bytes: int | None = None
    rows: int = 0
    extrapolated: bool = False
    ceiling_seconds: float | None = None
    submission: Submission | None = None
    ceiling_submission: Submission | None = None


class _Notes(msgspec.Struct):
    environment: dict[str, Any] = {}
    cases: list[_Case] = []


class _AsvFile(msgspec.Struct):
    commit_hash: str
    date: int
    params: dict[str, str]
    result_columns: list[str]
    results: dict[str, list[Any]]
    dmabench: dict[str, _Notes] = {}


class _Row(msgspec.Struct):
    params: list[list[str]]
    result: list[float | None] | None = None
    samples: list[list[float] | None] | None = None


def is_history(folder: Path) -> bool:
    return folder.is_dir() and any(folder.glob("*/machine.json"))


def read_history(folder: Path) -> list[StoredRun]:
    """Oldest commit first. A backend that a run skipped is there too, with nothing but skips."""
    files = sorted(file for file in folder.glob("*/*.json") if file.name != "machine.json")
    return sorted((run for file in files for run in _read(file)), key=lambda run: run.committed_ms)


def _read(file: Path) -> list[StoredRun]:
    try:
        document = json.loads(read_limited(file))  # which, unlike msgspec, takes asv's bare NaN
        if document["version"] != _ASV_VERSION:
            raise ValueError(f"its format is {document['version']}, not {_ASV_VERSION}")
        return list(_runs(msgspec.convert(document, _AsvFile)))
    except TooLargeError:
        raise
    except (OSError, ValueError, LookupError, TypeError, SyntaxError, RecursionError) as error:
        reason = one_line(error)
        raise InputError(f"{file}: is cut off, or is no asv result file ({reason})") from None


def _runs(stored: _AsvFile) -> Iterator[StoredRun]:
    results: dict[str, list[Result]] = {}
    for name in filter(stored.results.__contains__, (_WORKLOADS, _ONE_CALL, _NEW_SHAPE)):
        cells = dict(zip(stored.result_columns, stored.results[name], strict=False))
        row = msgspec.convert(cells, _Row)
        for number, quoted in enumerate(product(*row.params)):
            params = tuple(str(ast.literal_eval(one)) for one in quoted)
            case, backend = _case_and_backend(name, params)
            seconds, samples = (column and column[number] for column in (row.result, row.samples))
            notes = stored.dmabench.get(backend, _Notes())
            result = _result(case, notes, seconds, samples)
            results.setdefault(backend, []).append(result)
    for backend, found in results.items():
        device = stored.params.get("gpu") or stored.params.get("cpu")
        facts = stored.dmabench.get(backend, _Notes()).environment
        environment = {"backend": backend, "device": device, **facts, "commit": stored.commit_hash}
        report = Report(Environment.from_json(environment), timed=True, results=found)
        yield StoredRun(stored.params["machine"], backend, stored.commit_hash, stored.date, report)


def _case_and_backend(benchmark: str, params: tuple[str, ...]) -> tuple[tuple[str, str], str]:
    if benchmark == _WORKLOADS:
        return (params[0], params[1]), params[2] if len(params) > 2 else _UNNAMED_BACKEND
    pattern = ONE_CALL if benchmark == _ONE_CALL else f"(new shape, {params[0]})"
    return (pattern, COPY_CALL), params[-1]


def _result(case: tuple[str, str], notes: _Notes, seconds: Any, samples: Any) -> Result:
    """asv writes null for a failure, and NaN for a skip."""
    noted = next((one for one in notes.cases if (one.pattern, one.path) == case), _Case())
    workload = _workloads_by_name().get(case[0])
    size_bytes = noted.bytes or (payload_bytes(workload) if workload else 0)
    if seconds is None or seconds <= 0:
        verdict = (
            Verdict.FAIL if noted.verdict in (Verdict.PASS, Verdict.SKIPPED) else noted.verdict
        )
        return Result(*case, verdict, "asv recorded a failure", bytes=size_bytes)
    if not math.isfinite(seconds):
        return Result(*case, Verdict.SKIPPED, "asv recorded a skip", bytes=size_bytes)
    taken = tuple(samples or [seconds])
    # A new shape is planned on the host, so its time is as noisy as one of host memory.
    is_new_shape = case[1] == COPY_CALL and case[0] != ONE_CALL
    host_memory = is_new_shape or bool(workload and uses_host_memory(workload))
    timing = Timing(
        seconds,
        taken,
        seconds,
        noted.extrapolated,
        noted.ceiling_seconds,
        host_memory=host_memory,
        submission=noted.submission,
        ceiling_submission=noted.ceiling_submission,
    )
    return Result(
        *case,
        Verdict.PASS,
        bytes=size_bytes,
        partial=noted.extrapolated,
        rows=CALLS_PER_SAMPLE if case[0] == ONE_CALL else noted.rows,
        timing=timing,
    )


@cache
def _workloads_by_name() -> dict[str, Pattern]:
    return {pattern.name: pattern for pattern in (*workloads(), *paged())}
