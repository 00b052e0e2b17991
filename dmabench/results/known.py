"""Known failures: those of an earlier result file, which `--known` keeps from failing a run."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from dmabench.results.case import Result, Verdict
from dmabench.units import counted

NOW_PASSES = "it was known to fail, and now passes"
_MAX_NAMED_CASES = 20


def known_but_passing(cases: Sequence[Result]) -> str:
    """The line that points out known failures which now pass."""
    named = ", ".join(f"{one.pattern} on {one.variant}" for one in cases[:_MAX_NAMED_CASES])
    if (more := len(cases) - _MAX_NAMED_CASES) > 0:
        named += f" and {more:,} more"
    verb = "passes" if len(cases) == 1 else "pass"
    return f"{counted(len(cases), 'known failure')} now {verb}: {named}"


class Known:
    """The verdicts of the cases that did not pass in an earlier run."""

    def __init__(self, earlier: Iterable[Result] = (), no_skips: bool = False) -> None:
        """With `no_skips` a skip is a failure, and so it can be a known one."""
        self._verdicts: dict[tuple[str, str], set[Verdict]] = {}
        for result in earlier:
            if result.failed or (no_skips and result.verdict is Verdict.SKIPPED):
                key = result.pattern, result.variant
                self._verdicts.setdefault(key, set()).add(result.verdict)

    def marked(self, result: Result) -> Result:
        """The result, as `known` if it fails as it did, and with a note if it no longer does."""
        verdicts = self._verdicts.get((result.pattern, result.variant))
        if not verdicts:
            return result
        if result.verdict in verdicts:
            return replace(result, known=True)
        note = f"its known verdict is {' or '.join(sorted(verdicts))}"
        return replace(
            result, notes=(*result.notes, NOW_PASSES if result.verdict is Verdict.PASS else note)
        )
