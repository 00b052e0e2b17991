"""Turns the two words that `compare` is given into the pairs of reports that they mean."""

import re
import subprocess
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

from dmabench.analysis.folders import Labelled, Pair, paired, runs_at
from dmabench.errors import InputError
from dmabench.results import Report
from dmabench.results.files import read_report
from dmabench.results.history import COPY_CALL, SUITE_PATTERNS, StoredRun, is_history, read_history

_GIT_SECONDS = 10


def pairs_named(
    first: str, second: str, folder: Path, backends: Collection[str] = ()
) -> list[Pair]:
    """A word in `backends` is never taken for a git branch, even if `folder` has no run of it."""
    ours, theirs = (_runs_named(word, folder, backends) for word in (first, second))
    if ours and theirs:
        if not ours[0].in_folder and not theirs[0].in_folder:
            return [(ours[0], theirs[0])]
        return paired(ours, theirs, whole=bool(theirs[0].in_folder))
    history = read_history(folder)
    if runs := ours or theirs:
        timed = max(runs, key=lambda run: run.report.timed and not run.report.soak)
        candidates = _matching(second if ours else first, history, folder, backends)
        stored = _beside(timed.report, candidates)
        if not timed.in_folder:
            return [(timed, stored) if ours else (stored, timed)]
        return paired(runs, [stored], whole=False) if ours else paired([stored], runs, whole=True)
    sides = (_matching(word, history, folder, backends) for word in (first, second))
    pairs = [(a, b) for a, b in product(*sides) if _can_pair(a, b)]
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


def _runs_named(word: str, folder: Path, backends: Collection[str]) -> list[Labelled]:
    """Those of a file or a folder; none, if the word is to be looked up in asv's results."""
    place = Path(word)
    if not word or not place.is_dir():
        is_file = word.lower().endswith(".json") or (bool(word) and place.exists())
        if not is_file and _is_path(word):
            raise InputError(f"{word}: there is no such file or folder")
        return [Labelled(word, read_report(place))] if is_file else []
    if not _is_path(word) and _is_stored_name(word, folder, backends):
        return []
    if is_history(place):
        raise InputError(f"{word}: is asv's results; give it as --results, and name runs in it")
    return runs_at(place)


def _is_path(word: str) -> bool:
    """Whether it is spelt as no backend, machine or commit can be."""
    return word.startswith(("/", "./", "../")) or word.endswith("/") or word in (".", "..")


def _is_stored_name(word: str, folder: Path, backends: Collection[str]) -> bool:
    try:
        history = read_history(folder)
    except InputError:
        if is_history(folder):
            raise
        history = []  # results/ is also a likely name for folders of result files

    def is_known(part: str) -> bool:
        if part in backends or any(part in (run.backend, run.machine) for run in history):
            return True
        commit = _commit(part, folder) if history else None
        # A date such as 20260131 has only the digits of a commit; git knows a branch for sure.
        return bool(commit and (commit != part or any(r.commit.startswith(part) for r in history)))

    return all(map(is_known, word.split(",")))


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
    hint = f"; for the folder, write ./{word}" if word and Path(word).is_dir() else ""
    if not history:
        raise InputError(
            f"{word}: is no file, and {folder} holds no asv results; see --results{hint}"
        )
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
        raise InputError(
            f"{word}: is no file, and names nothing in {folder}, which has {holds}{hint}"
        )
    return runs


def _commit(name: str, folder: Path) -> str | None:
    if re.fullmatch("[0-9a-f]{4,}", name):
        return name
    command = ["git", "rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}"]
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        answer = subprocess.run(command, cwd=folder, capture_output=True, timeout=_GIT_SECONDS)
        return answer.stdout.decode().strip()
    return None
