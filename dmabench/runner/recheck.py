"""A soak's first response to a failure: it reads the memory again, and runs the case again."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from dmabench.errors import Skip
from dmabench.results import Finding
from dmabench.runner.checked_path import CheckedPath


class Recheck:
    """Repeats a failed check, to tell a bad read from a bad write, and whether it recurs."""

    def __init__(self, checked: CheckedPath) -> None:
        self._checked = checked
        self.reading_again: str | None = None

    def read_again(self, findings: Sequence[Finding]) -> None:
        """Compares the memory a second time. Call it before the next run is prepared."""
        pictured = [finding for finding in findings if finding.picture]
        if pictured and not self.reading_again:
            self.reading_again = _likeness(self._checked.memory_findings(), pictured)

    def running_again(
        self, findings: Sequence[Finding], run_case: Callable[[], list[Finding]]
    ) -> str | None:
        """Runs the case again, and says how that compares with the first findings.

        The buffers and the data are the same. The profiler is not asked again.
        """
        first = [finding for finding in findings if finding.evidence != "profiler"]
        with suppress(Skip):  # which must not take the place of the failure
            if first:
                return _likeness(run_case(), first)
        return None


def _likeness(again: list[Finding], first: list[Finding]) -> str:
    return "right" if not again else "the same" if again == first else "wrong in another way"
