"""The page's section on what each run ran on."""

from collections.abc import Iterator

from dmabench.analysis.facts import flat_facts
from dmabench.reporting.page.blocks import Block, Card, Facts
from dmabench.reporting.page.inputs import Inputs
from dmabench.reporting.page.wording import heading


def environment(inputs: Inputs) -> Iterator[Block]:
    for run in (*inputs.runs, *inputs.failed_ranks):
        started_first = {"started": ""} | flat_facts(run.report.environment)
        if rows := [(name, value) for name, value in started_first.items() if value]:
            yield Card(heading(run), [Facts(rows)], folded=True)
