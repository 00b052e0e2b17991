"""Shrinks a failed case, and saves it as a pattern file."""

import re
import time
import zlib
from dataclasses import replace
from pathlib import Path

from dmabench.patterns.files import as_toml, save
from dmabench.patterns.model import Pattern
from dmabench.patterns.shrink import shrink
from dmabench.results import Result
from dmabench.runner.requests import Case
from dmabench.runner.supervisor import Supervisor

SHRINK_SECONDS = 30


def smallest_failure(supervisor: Supervisor, case: Case, failure: Result) -> tuple[Pattern, Result]:
    """The smallest pattern found with the same verdict, and its result."""
    results = {case.pattern: failure}

    def still_fails(pattern: Pattern) -> bool:
        results[pattern] = supervisor.run(replace(case, pattern=pattern))
        return results[pattern].verdict is failure.verdict

    smallest, deadline = case.pattern, time.monotonic() + SHRINK_SECONDS
    for smallest in shrink(case.pattern, still_fails):  # noqa: B007
        if time.monotonic() > deadline:
            break
    return smallest, results[smallest]


def save_failure(pattern: Pattern, folder: Path) -> Path:
    """Saves the pattern in the folder. A checksum in the file's name keeps it unique."""
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", pattern.name)[:80]
    file = folder / f"{stem}-{zlib.crc32(as_toml(pattern).encode()):08x}.toml"
    save(file, [pattern])
    return file
