"""The results of one command, as its `--json` file holds them."""

from dataclasses import asdict, dataclass, field
from typing import Any

from dmabench.results.case import Result, Verdict
from dmabench.results.entries import entry_of
from dmabench.results.environment import Environment
from dmabench.results.fitness import Fitness
from dmabench.results.group import Group
from dmabench.results.soak import SoakRecord

SCHEMA = 1


@dataclass
class Report:
    """All the cases of one command, and what they ran on.

    The environment may also be given in its JSON form.
    """

    environment: Environment
    timed: bool = False
    no_skips: bool = False
    results: list[Result] = field(default_factory=list)
    interrupted: bool = False
    soak: SoakRecord | None = None
    groups: list[Group] | None = None  # None until the failures have been grouped
    is_acceptance: bool = False  # it is of `accept`

    def __post_init__(self) -> None:
        if isinstance(self.environment, dict):
            self.environment = Environment.from_json(self.environment)

    def counts_as_failure(self, result: Result) -> bool:
        is_unwanted_skip = self.no_skips and result.verdict is Verdict.SKIPPED
        return (result.failed or is_unwanted_skip) and not result.known

    def exit_status(self) -> int:
        if any(map(self.counts_as_failure, self.results)):
            return 1
        return 0 if any(result.verdict is not Verdict.SKIPPED for result in self.results) else 2

    def fitness(self) -> Fitness:
        if self.exit_status() == 1 or self.environment.error:
            return Fitness.UNFIT
        return Fitness.UNFINISHED if self.interrupted or self.exit_status() else Fitness.FIT

    def document(self) -> dict[str, Any]:
        """The content of its result file, ready for `json.dumps`."""
        document = {
            "schema": SCHEMA,
            "environment": self.environment.as_json(),
            "interrupted": self.interrupted,
            "results": [entry_of(result, self.timed) for result in self.results],
        }
        if self.is_acceptance:
            document["fitness"] = self.fitness()
        if self.groups is not None:
            document["groups"] = [vars(group) for group in self.groups]
        if self.soak:
            document["soak"] = asdict(self.soak)
        return document
