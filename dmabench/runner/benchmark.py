"""Times cases, each beside its ceiling: one contiguous driver call that moves as many bytes."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from dmabench.measure.sampling import pooled
from dmabench.patterns.model import Pattern, Side, payload_bytes, sides
from dmabench.results import Result, Timing
from dmabench.results.timing import with_direction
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
    """Times cases and their ceilings. A case that is run in a later round adds to its samples."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._ceilings: dict[Pattern, Result] = {}  # of this round
        self._ceiling_timings: dict[Case, list[Timing]] = {}  # one from each round
        self._results: dict[Case | None, Result] = {}  # None is for a worker's exit

    def results(self) -> list[Result]:
        """The results so far. A ceiling that failed comes just before its case."""
        held = self._results.items()
        return [result.held_to(case.pattern.min_gbps) if case else result for case, result in held]

    def begin_round(self) -> None:
        self._ceilings.clear()
        if trouble := self._supervisor.finish():
            self._results[None] = trouble

    def run(self, case: Case) -> None:
        earlier = self._results.get(case)
        if earlier and not earlier.timing:
            return
        ceiling, ceilings = self._ceiling(case.pattern), self._ceiling_timings.setdefault(case, [])
        if ceiling and ceiling.timing:
            ceilings.append(ceiling.timing)
        # Each round would size its loads anew, so their samples could not be pooled.
        result = self._supervisor.run(replace(case, beside=False) if earlier else case)
        if timing := result.timing:
            if earlier and earlier.timing:
                timing = replace(pooled(earlier.timing, timing), beside=earlier.timing.beside)
            timing = with_direction(_with_ceiling(timing, ceilings), case.pattern)
            result = replace(result, timing=timing, notes=_notes(earlier, result, ceiling))
        self._results[case] = result

    def _ceiling(self, pattern: Pattern) -> Result | None:
        ceiling = ceiling_of(pattern)
        if ceiling not in self._ceilings and payload_bytes(ceiling):
            result = self._supervisor.run(case := Case(ceiling, "naive", timed=True))
            self._ceilings[ceiling] = result
            if result.failed:
                self._results[case] = result
        return self._ceilings.get(ceiling)


def _with_ceiling(timing: Timing, ceilings: Sequence[Timing]) -> Timing:
    """With the median of the rounds' ceilings, and the submission of the round at that median."""
    if not ceilings:
        return timing
    middle = sorted(ceilings, key=lambda one: one.seconds)[len(ceilings) // 2]
    seconds = statistics.median(one.seconds for one in ceilings)
    return replace(timing, ceiling_seconds=seconds, ceiling_submission=middle.submission)


def _notes(earlier: Result | None, result: Result, ceiling: Result | None) -> tuple[str, ...]:
    """A case's notes, with those of earlier rounds and of its ceiling, which affect it too."""
    notes = [*(earlier.notes if earlier else ()), *result.notes]
    if ceiling and ceiling.timing:
        notes += [f"in its ceiling: {note}" for note in ceiling.notes if note not in notes]
    return tuple(dict.fromkeys(notes))
