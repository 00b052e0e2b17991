"""Gathers the cases for the terminal summary and the result file.

They travel on pytest's reports, as text, because that is what xdist forwards.
"""

import json
from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import pytest

from dmabench.patterns.files import as_toml, parse
from dmabench.patterns.model import Pattern
from dmabench.results import Environment, Report, Result
from dmabench.results.entries import Entry, entry_of
from dmabench.results.known import NOW_PASSES, known_but_passing
from dmabench.storage import write_atomically

if TYPE_CHECKING:
    from _pytest.terminal import TerminalReporter


@dataclass
class Checks:
    """What one test's calls of `check` came to."""

    outcomes: list[str] = field(default_factory=list)  # verified, skipped, known or failed
    results: list[Result] = field(default_factory=list)
    pattern: Pattern | None = None


CHECKS = pytest.StashKey[Checks]()


class Summary:
    """The pytest hooks that count and group the cases, and that mark known failures."""

    def __init__(self, environment: Environment, result_file: Path | None) -> None:
        self._report = Report(environment, no_skips=bool(environment.no_skips))
        self._result_file = result_file
        self._patterns: list[str] = []  # of each result, as TOML
        self._cases: Counter[str] = Counter()
        self._tests = self._idle_tests = 0

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if "dmabench_case" not in getattr(item, "fixturenames", ()):
            return report
        checks = item.stash.get(CHECKS, Checks())
        if report.when == "call" and report.passed and "known" in checks.outcomes:
            # Only now, since pytest.xfail would have kept the test's other checks from running.
            report.outcome, report.wasxfail = "skipped", "a known failure"
        if report.when == "teardown":
            vars(report)["dmabench_checks"] = {
                "outcomes": checks.outcomes,
                "results": [json.dumps(entry_of(one, False)) for one in checks.results],
                "pattern": checks.pattern and as_toml(checks.pattern),
            }
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (checks := getattr(report, "dmabench_checks", None)) is not None:
            self._cases.update(checks["outcomes"])
            self._tests += 1
            if not checks["outcomes"]:
                self._idle_tests += 1
            for entry in checks["results"]:
                self._report.results.append(msgspec.convert(json.loads(entry), Entry).result())
                self._patterns.append(checks["pattern"])

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if hasattr(session.config, "workerinput"):  # under xdist, the controller has them all
            return
        report = self._report
        report.groups, report.interrupted = [], exitstatus == pytest.ExitCode.INTERRUPTED
        if any(result.failed for result in report.results):
            from dmabench.analysis.causes import causes_of

            patterns = [parse(text.encode())[0] for text in self._patterns]
            report.groups = [
                one.group(report.results) for one in causes_of(report.results, patterns)
            ]
        if self._result_file:
            try:
                write_atomically(
                    self._result_file, json.dumps(report.document(), indent=1).encode()
                )
            except OSError as error:
                message = f"{self._result_file}: cannot be written: {error.strerror}"
                pytest.exit(message, pytest.ExitCode.USAGE_ERROR)

    def pytest_terminal_summary(self, terminalreporter: "TerminalReporter") -> None:
        if not self._tests:
            return
        for line in self._triage():
            terminalreporter.write_line(line)
        verified, skipped, failed = (self._cases[key] for key in ("verified", "skipped", "failed"))
        line = f"dmabench: {_count(verified, 'case')} verified, {skipped} skipped, {failed} failed"
        if known := self._cases["known"]:
            line += f", {known} known"
        if self._idle_tests:
            line += (
                f"; {_count(self._idle_tests, 'test')} took dmabench_case but never called check"
            )
        if not verified:
            line += "; nothing was verified"
        terminalreporter.write_line(line, yellow=not verified or self._idle_tests > 0)

    def _triage(self) -> list[str]:
        from dmabench.reporting.groups import shown_groups

        lines = []
        for group in shown_groups(self._report):
            lines.append(f"dmabench {group.title}")
            lines += [f"  {name}: {text}" for name, text in group.facts()]
        if fixed := [one for one in self._report.results if NOW_PASSES in one.notes]:
            lines.append(f"dmabench: {known_but_passing(fixed)}")
        return lines


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
