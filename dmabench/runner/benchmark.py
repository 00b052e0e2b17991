"""Times cases, each beside the contiguous ceiling for its size."""

import statistics
from dataclasses import replace

from dmabench.measure.sampling import pooled
from dmabench.patterns.model import Pattern, Side, payload_bytes, sides, uses_host_memory
from dmabench.results import Result, direction_of
from dmabench.runner.requests import Case
from dmabench.runner.supervisor import Supervisor


def ceiling_of(pattern: Pattern) -> Pattern:
    """One driver copy, or memset, of as many bytes between the same kinds of memory."""
    size_bytes, src = payload_bytes(pattern), pattern.src
    memories = " to ".join(side.memory for side in sides(pattern).values())
    return Pattern(
        f"(ceiling: {pattern.op} of {size_bytes} bytes, {memories})",
        pattern.op,
        (size_bytes,),
        1,
        Side((1,), memory=pattern.dst.memory),
        src and Side((1,), memory=src.memory),
        None if src else b"\x5a",
    )


class Benchmark:
    """A case that is run again, in a later round, adds to its samples."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._ceilings: dict[Pattern, float | None] = {}
        self._ceiling_seconds: dict[Case, list[float]] = {}
        self._results: dict[Case | None, Result] = {}  # None is for a worker's exit

    def results(self) -> list[Result]:
        """Before a case's own comes its ceiling's, if that went wrong."""
        return list(self._results.values())

    def begin_round(self) -> None:
        self._ceilings.clear()
        if trouble := self._supervisor.finish():
            self._results[None] = trouble

    def run(self, case: Case) -> None:
        earlier = self._results.get(case)
        if earlier and not earlier.timing:
            return
        ceilings = self._ceiling_seconds.setdefault(case, [])
        ceilings += filter(None, [self._ceiling(case.pattern)])
        result = self._supervisor.run(case)
        if result.timing:
            timing = (
                pooled(earlier.timing, result.timing)
                if earlier and earlier.timing
                else result.timing
            )
            ceiling_seconds = statistics.median(ceilings) if ceilings else None
            host_memory = uses_host_memory(case.pattern)
            timing = replace(timing, ceiling_seconds=ceiling_seconds, host_memory=host_memory)
            timing = replace(timing, direction=direction_of(case.pattern))
            result = replace(result, timing=timing)
        self._results[case] = result

    def _ceiling(self, pattern: Pattern) -> float | None:
        ceiling = ceiling_of(pattern)
        if ceiling not in self._ceilings and payload_bytes(ceiling):
            result = self._supervisor.run(case := Case(ceiling, "naive", timed=True))
            self._ceilings[ceiling] = result.timing.seconds if result.timing else None
            if result.failed:
                self._results[case] = result
        return self._ceilings.get(ceiling)
