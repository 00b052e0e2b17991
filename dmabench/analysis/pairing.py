"""Turns the two words that `compare` is given into the pairs of reports that they mean."""

import re
import subprocess
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from dmabench.errors import InputError
from dmabench.results import Report
from dmabench.results.files import read_report
from dmabench.results.history import COPY_CALL, SUITE_PATTERNS, StoredRun, read_history

_GIT_SECONDS = 10


@dataclass(frozen=True)
class Labelled:
    """A report, and the name under which it is shown."""

    label: str
    report: Report


def pairs_named(
    first: str, second: str, folder: Path, backends: Collection[str] = ()
) -> list[tuple[Labelled, Labelled]]:
    """A word in `backends` is never taken for a git branch, even if `folder` has no run of it."""
    files = [_file(word) for word in (first, second)]
    if files[0] and files[1]:
        return [(files[0], files[1])]
    history = read_history(folder)
    if file := files[0] or files[1]:
        stored = _beside(
            file.report, _matching(second if files[0] else first, history, folder, backends)
        )
        return [(file, stored) if files[0] else (stored, file)]
    candidates = (_matching(word, history, folder, backends) for word in (first, second))
    pairs = [(a, b) for a, b in product(*candidates) if _can_pair(a, b)]
    if not pairs:
        raise InputError(f"{first} and {second} do not name two different runs in {folder}")
    # What the words leave open is kept alike; of each machine and backend, the newest is taken.
    most_alike = max(map(_likeness, pairs))
    newest = {
        (a.machine, a.backend, b.machine, b.backend): (a, b)
        for a, b in pairs
        if _likeness((a, b)) == most_alike
    }
    return [
        (_labelled(a, a.backend == b.backend), _labelled(b, a.backend == b.backend))
        for a, b in newest.values()
    ]


def _file(word: str) -> Labelled | None:
    file = Path(word)
    is_file = word.lower().endswith(".json") or (file.exists() and not file.is_dir())
    return Labelled(word, read_report(file)) if is_file else None


def _beside(report: Report, runs: Sequence[StoredRun]) -> Labelled:
    def likeness(run: StoredRun) -> tuple[bool, ...]:
        theirs, ours = run.report.environment, report.environment
        return run.ran, theirs.backend == ours.backend, theirs.device == ours.device

    # A plain `bench` does not run the asv suite's own patterns, and has not lost them.
    absent = set(SUITE_PATTERNS) - {one.pattern for one in report.results}
    return _labelled(max(reversed(runs), key=likeness), with_call_cost=False, without=absent)


def _labelled(run: StoredRun, with_call_cost: bool, without: Collection[str] = ()) -> Labelled:
    """Only the asv suite measures that cost, and only on some backends."""
    results = [one for one in run.report.results if with_call_cost or one.path != COPY_CALL]
    results = [one for one in results if one.pattern not in without]
    return Labelled(run.label, replace(run.report, results=results))


def _can_pair(a: StoredRun, b: StoredRun) -> bool:
    """A backend that ran at one commit and not at the other is a loss to be shown."""
    same_series = (a.machine, a.backend) == (b.machine, b.backend)
    return a.label != b.label and a.ran and (b.ran or same_series)


def _likeness(pair: tuple[StoredRun, StoredRun]) -> tuple[bool, ...]:
    a, b = pair
    return a.machine == b.machine, a.backend == b.backend, a.commit == b.commit


def _matching(
    word: str, history: Sequence[StoredRun], folder: Path, backends: Collection[str]
) -> list[StoredRun]:
    if not history:
        raise InputError(f"{word}: is no file, and {folder} holds no asv results; see --results")
    runs = list(history)
    for part in word.split(","):
        if part in backends or any(run.backend == part for run in history):
            runs = [run for run in runs if run.backend == part]
        elif any(run.machine == part for run in history):
            runs = [run for run in runs if run.machine == part]
        else:
            commit = _commit(part, folder)
            runs = [run for run in runs if commit and run.commit.startswith(commit)]
            if len({run.commit for run in runs}) > 1:
                raise InputError(f"{part}: is the start of several commits in {folder}")
    if not runs:
        columns = zip(
            *((r.backend, r.machine, r.commit[:8]) for r in history if r.ran), strict=True
        )
        known = [", ".join(dict.fromkeys(column)) for column in columns] or ["(none)"] * 3
        holds = "backends {}; machines {}; commits {}".format(*known)
        raise InputError(f"{word}: is no file, and names nothing in {folder}, which has {holds}")
    return runs


def _commit(name: str, folder: Path) -> str | None:
    if re.fullmatch("[0-9a-f]{4,}", name):
        return name
    command = ["git", "rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}"]
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        answer = subprocess.run(command, cwd=folder, capture_output=True, timeout=_GIT_SECONDS)
        return answer.stdout.decode().strip()
    return None
