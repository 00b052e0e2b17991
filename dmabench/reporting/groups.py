"""The words for a run's groups of failed cases, which the terminal, JUnit and the page share."""

from collections.abc import Sequence
from dataclasses import dataclass

from dmabench.analysis.causes import groups_of
from dmabench.results import Group, Report, Result, Verdict
from dmabench.units import counted

_NAMED_PATTERNS = 4


@dataclass(frozen=True)
class ShownGroup:
    """A group with its number and its cases, of which the new ones come first."""

    number: int
    group: Group
    cases: Sequence[Result]
    no_common: str  # what to say if the group has no property

    @property
    def is_known(self) -> bool:
        return all(case.known for case in self.cases)

    @property
    def title(self) -> str:
        count, known = counted(len(self.cases), "case"), sum(case.known for case in self.cases)
        if known:
            count += " (known)" if self.is_known else f" ({known:,} known)"
        return f"group {self.number}: {count} on {self.group.path}"

    def facts(self, named_patterns: int = _NAMED_PATTERNS) -> list[tuple[str, str]]:
        names = list(dict.fromkeys(case.pattern for case in self.cases))
        listed = ", ".join(names[:named_patterns])
        if len(names) > named_patterns:
            listed += f" and {len(names) - named_patterns:,} more"
        common = self.group.common or self.no_common
        return [("symptom", self.group.symptom), ("in common", common), ("patterns", listed)]

    def saved(self) -> list[tuple[str, str]]:
        """What shrinking came to, if it was done."""
        group = self.group
        facts = {"saved as": group.file, "shrinking": " ".join(group.remarks)}
        facts["to repeat it"] = group.command
        return [(name, text) for name, text in facts.items() if text]


def shown_groups(report: Report) -> list[ShownGroup]:
    """A file from before there were groups gets them by symptom alone."""
    results = report.results
    groups = report.groups if report.groups is not None else groups_of(results)
    passing = {result.path for result in results if result.verdict is Verdict.PASS}
    shown = []
    for number, group in enumerate(groups, 1):
        cases = [results[place] for place in group.cases if place < len(results)]
        cases.sort(key=lambda case: case.known)
        no_common = "nothing was found that sets them apart from the cases that passed"
        if report.groups is None:
            no_common = "this file does not say"
        elif group.path not in passing:
            no_common = "no case passed on this path, so there is nothing to compare with"
        elif len(cases) <= 2:
            no_common = "nothing stands out in so few cases"
        if cases:
            shown.append(ShownGroup(number, group, cases, no_common))
    return shown
