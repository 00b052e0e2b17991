"""Turns a group of failed cases into a saved pattern file, for `check --shrink` and `fuzz`."""

import re
import zlib
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from dmabench.analysis.causes import Cause
from dmabench.patterns.files import as_toml, save
from dmabench.patterns.shrink import complexity
from dmabench.results import Result, Verdict
from dmabench.runner.reduction import Reducer, Reduction, Target
from dmabench.runner.requests import Case
from dmabench.runner.supervisor import Supervisor

_MAX_SPARE_TWINS = 2000


def reduce(
    supervisor: Supervisor, cause: Cause, ran: Sequence[tuple[Case, Result]]
) -> Reduction | None:
    """None if the cause has no new failure of a pattern. `ran` has the run's cases, in order."""
    new = [place for place in cause.members if place < len(ran) and not ran[place][1].known]
    if not new:
        return None

    @cache  # a reducer remembers whether its case has passed alone
    def reducer(case: Case) -> Reducer:
        params = dict(case.params)
        target = Target(
            cause.shows_in,
            partial(cause.may_explain, params=params, start=case.pattern),
            partial(cause.is_typical, params=params),
        )
        return Reducer(supervisor, case, target)

    first = new[0]  # which has the fewest cases before it
    smallest = min(new, key=lambda place: complexity(ran[place][0].pattern))
    for case, failure in (ran[place] for place in dict.fromkeys((smallest, first))):
        passed = [
            other.pattern
            for other, result in ran
            if result.verdict is Verdict.PASS and result.variant == failure.variant
        ]
        if reduction := reducer(case).alone(passed[:_MAX_SPARE_TWINS]):
            return reduction
    return reducer(case).after(_history(ran[:first], failure.path))


def _history(ran: Sequence[tuple[Case, Result]], path: str) -> list[tuple[Case, Result]]:
    """The cases of a path since the last one that is sure to have cost its worker."""
    history: list[tuple[Case, Result]] = []
    for case, result in ran:
        if result.verdict in (Verdict.CRASHED, Verdict.TIMEOUT):
            history.clear()
        elif result.path == path:
            history.append((case, result))
    return history


def save_reduction(reduction: Reduction, folder: Path) -> Path:
    """Saves its patterns in the folder. A checksum in the file's name keeps it unique."""
    assert reduction.failure
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", reduction.failure.pattern)[:80]
    checksum = zlib.crc32("".join(map(as_toml, reduction.patterns)).encode())
    file = folder / f"{stem}-{checksum:08x}.toml"
    save(file, reduction.patterns)
    return file
