"""The times of one case, and how they were taken."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated

import msgspec

from dmabench.patterns.model import HOST_MEMORIES, Pattern, uses_host_memory

ON_THE_DEVICE = "on the device"
SHORTEST_SECONDS = 1e-15  # so that every ratio of two times is a number
_SIGMA_PER_DEVIATION = 1.4826  # the median absolute one, of a normal distribution

Seconds = Annotated[float, msgspec.Meta(ge=0, le=1 / SHORTEST_SECONDS)]  # checked on reading


class Submission(StrEnum):
    """Whether a time counts the host's work of issuing a path's calls."""

    HIDDEN = "hidden"
    INCLUDED = "included"


@dataclass(frozen=True)
class IncludedTiming:
    """Further samples of an engine whose submission was hidden, taken with it included."""

    seconds: Seconds
    samples: tuple[Seconds, ...]
    round_seconds: tuple[Seconds, ...] = ()


class Load(StrEnum):
    """Work that runs beside a transfer, named for what limits its speed."""

    COMPUTE = "compute"
    MEMORY = "memory"


@dataclass(frozen=True)
class Beside:
    """How much a transfer and a load slow each other. The times are medians, never scaled up."""

    load: Load
    slowdown: float  # seconds over alone_seconds
    load_slowdown: float  # load_seconds over load_alone_seconds
    seconds: Seconds
    alone_seconds: Seconds
    load_seconds: Seconds
    load_alone_seconds: Seconds
    poor_overlap: bool  # the transfer outlasted the load


@dataclass(frozen=True)
class Timing:
    """How long one run of a case takes. A new field needs a default, for older files."""

    seconds: Seconds  # the median of the samples
    samples: tuple[Seconds, ...]
    wall_seconds: Seconds  # on the host's clock, from the first call until the work is done
    extrapolated: bool  # scaled up from a run of only the first and last chunks
    ceiling_seconds: Seconds | None = None  # of a contiguous copy or memset of as many bytes
    round_seconds: tuple[Seconds, ...] = ()  # the median of each round, where there were several
    host_memory: bool = False  # on either side; other work on the host competes for it
    direction: str | None = None  # from direction_of; older files have none
    submission: Submission | None = None  # older files have none
    included: IncludedTiming | None = None  # to compare with those files
    ceiling_submission: Submission | None = None
    beside: tuple[Beside, ...] = ()  # one for each load, with --beside


def direction_of(pattern: Pattern) -> str:
    """Which way a pattern's bytes go between the host and the device."""
    from_host, to_host = (
        side.memory in HOST_MEMORIES for side in (pattern.src or pattern.dst, pattern.dst)
    )
    if from_host == to_host:
        return "on the host" if to_host else ON_THE_DEVICE
    return "upload" if from_host else "download"


def with_direction(timing: Timing, pattern: Pattern) -> Timing:
    return replace(timing, host_memory=uses_host_memory(pattern), direction=direction_of(pattern))


def spread(values: Sequence[float]) -> float:
    """A standard deviation that outliers do not move, as a share of the median."""
    median = statistics.median(values)
    deviation = statistics.median(abs(value - median) for value in values)
    return _SIGMA_PER_DEVIATION * deviation / median if median else 0
