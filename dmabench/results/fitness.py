"""What the result file of `accept` adds: a verdict, and a result for each step on each device."""

from enum import StrEnum

from dmabench.results.case import Result, Verdict

STEP_PATH = "accept"
_ON_DEVICE = " on device "


class Fitness(StrEnum):
    """A node's verdict."""

    FIT = "fit"
    UNFIT = "unfit"
    UNFINISHED = "unfinished"  # with no failure so far


def step_result(name: str, device: int | None = None) -> Result:
    """A step's result, as it stands before the step has run."""
    pattern = name if device is None else f"{name}{_ON_DEVICE}{device}"
    return Result(pattern, STEP_PATH, Verdict.SKIPPED)


def step_name(result: Result) -> str:
    return result.pattern.partition(_ON_DEVICE)[0]
