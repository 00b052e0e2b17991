"""Times cases, each beside the contiguous ceiling for its size."""

from collections.abc import Iterator
from dataclasses import replace

from dmabench.patterns.model import Pattern, Side, payload_bytes, sides
from dmabench.results import Result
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
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._ceilings: dict[Pattern, float | None] = {}

    def run(self, case: Case) -> Iterator[Result]:
        """The case's result; and first the ceiling's, if that went wrong."""
        ceiling = ceiling_of(case.pattern)
        if ceiling not in self._ceilings and payload_bytes(ceiling):
            result = self._supervisor.run(Case(ceiling, "naive", timed=True))
            self._ceilings[ceiling] = result.timing.seconds if result.timing else None
            if result.failed:
                yield result
        result = self._supervisor.run(case)
        if result.timing:
            timing = replace(result.timing, ceiling_seconds=self._ceilings.get(ceiling))
            result = replace(result, timing=timing)
        yield result
