"""Counts the cases for the terminal summary. They travel on reports, which xdist forwards."""

from collections import Counter
from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from _pytest.terminal import TerminalReporter

# Of one test's checks: "verified", "skipped" or "failed".
OUTCOMES = pytest.StashKey[list[str]]()


class Summary:
    """The pytest hooks that print how many cases were verified, skipped and failed."""

    def __init__(self) -> None:
        self._cases: Counter[str] = Counter()
        self._tests = self._idle_tests = 0

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "teardown" and "dmabench_case" in getattr(item, "fixturenames", ()):
            vars(report)["dmabench_outcomes"] = item.stash.get(OUTCOMES, [])
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (outcomes := getattr(report, "dmabench_outcomes", None)) is not None:
            self._cases.update(outcomes)
            self._tests += 1
            if not outcomes:
                self._idle_tests += 1

    def pytest_terminal_summary(self, terminalreporter: "TerminalReporter") -> None:
        if not self._tests:
            return
        verified, skipped, failed = (self._cases[key] for key in ("verified", "skipped", "failed"))
        line = f"dmabench: {_count(verified, 'case')} verified, {skipped} skipped, {failed} failed"
        if self._idle_tests:
            line += (
                f"; {_count(self._idle_tests, 'test')} took dmabench_case but never called check"
            )
        if not verified:
            line += "; nothing was verified"
        terminalreporter.write_line(line, yellow=not verified or self._idle_tests > 0)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
