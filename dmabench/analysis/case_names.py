"""Names a fleet's cases for its reader, each with the direction in which it moves its bytes."""

from collections.abc import Sequence
from functools import cache

from dmabench.analysis.members import Outcome
from dmabench.patterns.catalogue import catalogue, paged, workloads
from dmabench.plan.rechunking import DEFAULT_SWEEP, coarse_sweep
from dmabench.results import ON_THE_DEVICE, direction_of

_MAX_NAMED = 4


def direction(outcome: Outcome) -> str | None:
    """As its file says; or else that of the built-in pattern of its name, if that can be it."""
    if outcome.direction:
        return outcome.direction
    built_in = _built_in_directions().get(outcome.case.pattern)
    if outcome.host_memory and built_in in (None, ON_THE_DEVICE):
        return "host memory"
    return built_in or (ON_THE_DEVICE if outcome.timed else None)


@cache
def _built_in_directions() -> dict[str, str]:
    built_in = catalogue() + coarse_sweep(DEFAULT_SWEEP) + workloads() + paged()
    return {one.name: direction_of(one) for one in built_in}


def case_name(outcome: Outcome) -> str:
    name, way = f"{outcome.case.pattern} on {outcome.case.path}", direction(outcome)
    return f"{name} ({way})" if way else name


def listed(cases: Sequence[tuple[Outcome, str]]) -> str:
    """The first few cases and the first of each direction, each followed by its own words."""
    named: list[str] = []
    directions = set()
    for outcome, words in cases:
        if len(named) < _MAX_NAMED or direction(outcome) not in directions:
            named.append(case_name(outcome) + words)
            directions.add(direction(outcome))
    rest = len(cases) - len(named)
    return ", ".join(named) + (f" and {rest:,} more" if rest else "")
