"""What each run ran on."""

from collections.abc import Iterator

from dmabench.analysis.comparison import compare
from dmabench.reporting.page.blocks import Block, Card, Facts
from dmabench.reporting.page.inputs import Inputs
from dmabench.reporting.page.wording import fact, heading
from dmabench.results import Report


def environment(inputs: Inputs) -> Iterator[Block]:
    for run in (*inputs.runs, *inputs.failed_ranks):
        # Every fact differs from an empty environment, so they are named as `compare` names them.
        differences = compare(Report(run.report.environment), Report({})).differences()
        rows = [("started", fact(run.report, "started")), *(row[:2] for row in differences)]
        if rows := [(name, value) for name, value in rows if value]:
            yield Card(heading(run), [Facts(rows)], folded=True)
