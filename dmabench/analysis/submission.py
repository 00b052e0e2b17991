"""Chooses times that were taken in the same way, and tells when two were not."""

from collections.abc import Iterable
from dataclasses import replace

from dmabench.results import Result, Submission
from dmabench.results.timing import SHORTEST_SECONDS

# The paths that were built in while files had no `submission`. They are timed now as they were
# then. Every other path in such a file is a user's engine, whose submission was always included.
EARLY_BUILT_IN_PATHS = frozenset(
    {"naive", "fused", "pitched", "batch", "graph", "pool-relay"}
    | {"numpy", "cupy", "torch", "torch-compile"}
)


def submission_of(path: str, recorded: Submission | None) -> Submission | None:
    """How a time was taken. None is for a built-in path in an older file, and matches either."""
    if recorded or path in EARLY_BUILT_IN_PATHS:
        return recorded
    return Submission.INCLUDED


def are_mixed(submissions: Iterable[Submission | None]) -> bool:
    """Whether some of these times hide their submission, and others include it."""
    return set(submissions) >= set(Submission)


def timed_differently(*results: Result) -> bool:
    return are_mixed(
        submission_of(one.path, one.timing.submission) for one in results if one.timing
    )


def with_submission_included(result: Result) -> Result:
    """The result with its `included` times in place of its own, or as it is if it has none."""
    timing = result.timing
    if not timing or not timing.included or timing.included.seconds < SHORTEST_SECONDS:
        return result
    included = timing.included
    timing = replace(
        timing,
        seconds=included.seconds,
        samples=included.samples or (included.seconds,),
        round_seconds=included.round_seconds,
        submission=Submission.INCLUDED,
        included=None,
    )
    return replace(result, timing=timing)


def like_with_like(a: Result, b: Result) -> tuple[Result, Result]:
    """Two results of one case, with times that were taken in the same way if they have such."""
    if timed_differently(a, b):
        return with_submission_included(a), with_submission_included(b)
    return a, b
