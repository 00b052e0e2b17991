"""What a soak does at once about a failure: it reads the memory again, and runs the case again."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from dmabench.errors import Skip
from dmabench.results import Finding
from dmabench.runner.checked_path import CheckedPath


class Recheck:
    """Tells a fault in reading from one in writing, and a passing fault from a lasting one."""

    def __init__(self, checked: CheckedPath) -> None:
        self._checked = checked
        self.reading_again: str | None = None

    def read_again(self, findings: Sequence[Finding]) -> None:
        """Must come before the buffers are prepared for another run."""
        pictured = [finding for finding in findings if finding.picture]
        if pictured and not self.reading_again:
            self.reading_again = _likeness(self._checked.memory_findings(), pictured)

    def running_again(
        self, findings: Sequence[Finding], run_case: Callable[[], list[Finding]]
    ) -> str | None:
        """In the same buffers, with the same data. The profiler is not asked again."""
        first = [finding for finding in findings if finding.evidence != "profiler"]
        with suppress(Skip):  # which must not take the place of the failure
            if first:
                return _likeness(run_case(), first)
        return None


def _likeness(again: list[Finding], first: list[Finding]) -> str:
    return "right" if not again else "the same" if again == first else "wrong in another way"
