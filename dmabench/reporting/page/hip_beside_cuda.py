"""The page's section that compares the same cases through HIP and through CUDA."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dmabench.analysis.comparison import Comparison, compare
from dmabench.analysis.folders import Labelled, Pair
from dmabench.backends import BACKENDS
from dmabench.reporting.comparison import case_table, conclusions
from dmabench.reporting.page.blocks import Block, Card, Facts, Table, Text
from dmabench.reporting.page.comparison import ratio_chart
from dmabench.reporting.page.inputs import Inputs
from dmabench.reporting.page.speed import ceiling_chart
from dmabench.reporting.page.wording import hardware, heading
from dmabench.reporting.speed import by_path
from dmabench.results import Report
from dmabench.results.history import StoredRun
from dmabench.units import counted

# For each backend that is drawn beside another, that other.
_REFERENCES = {name: one.compared_with for name, one in BACKENDS.items() if one.compared_with}


def hip_beside_cuda(inputs: Inputs) -> Iterator[Block]:
    for cuda, hip in list(_given_pairs(inputs.runs)) or _stored_pairs(inputs.history):
        title = f"{hardware(hip.report)} beside {hardware(cuda.report)}"
        yield Card(title, list(_blocks(cuda, hip)))


def _shared_cases(a: Report, b: Report) -> set[tuple[str, str]]:
    ours, theirs = ({(one.pattern, one.variant) for one in side.results} for side in (a, b))
    return ours & theirs


def _given_pairs(runs: Sequence[Labelled]) -> Iterator[Pair]:
    def likeness(pair: Pair) -> tuple[int, ...]:
        a, b = (run.report for run in pair)
        ours, theirs = a.environment, b.environment
        same = ours.commit == theirs.commit, ours.device == theirs.device
        return a.timed == b.timed, *same, len(_shared_cases(a, b))

    for hip in runs:
        if not (reference := _REFERENCES.get(hip.report.environment.backend or "")):
            continue
        on_cuda = (run for run in runs if run.report.environment.backend == reference)
        if pairs := [(cuda, hip) for cuda in on_cuda if _shared_cases(cuda.report, hip.report)]:
            yield max(pairs, key=likeness)


def _stored_pairs(history: Sequence[StoredRun]) -> list[Pair]:
    newest = {run.backend: run for run in history if run.backend in _REFERENCES}
    references = [run for run in reversed(history) if run.backend in _REFERENCES.values()]
    candidates = [*references, *newest.values()]
    return list(_given_pairs([Labelled(run.label, run.report) for run in candidates]))


def _blocks(cuda: Labelled, hip: Labelled) -> Iterator[Block]:
    shared = _shared_cases(cuda.report, hip.report)
    a, b = (
        replace(side, results=[one for one in side.results if (one.pattern, one.variant) in shared])
        for side in (cuda.report, hip.report)
    )
    comparison, backend = compare(a, b), b.environment.backend or ""
    if caveat := BACKENDS[backend].caveat:
        yield Text(caveat, "warning")
    yield Facts([("A", heading(cuda)), ("B", heading(hip))])
    for case in comparison.cases:
        if case.a and case.b and case.a.verdict is not case.b.verdict:
            verdicts = f"{case.a.verdict} on {_REFERENCES[backend]}, {case.b.verdict} on {backend}"
            yield Text(f"{case.pattern} on {case.path}: {verdicts}", "bad")
    if timed := [case for case in comparison.cases if case.ratio]:
        yield ratio_chart(timed, f"on {_REFERENCES[backend]}", f"on {backend}", backend)
    yield from (Text(line, "quiet") for line in conclusions(comparison))
    if alone := len(cuda.report.results + hip.report.results) - len(a.results + b.results):
        yield Text(f"left out: {counted(alone, 'case')} that only one side has", "quiet")
    yield from _details(comparison, backend)


def _details(comparison: Comparison, backend: str) -> Iterator[Block]:
    ours, theirs = (by_path(side.results).get("fused") for side in (comparison.a, comparison.b))
    if ours and theirs:
        chart = ceiling_chart({_REFERENCES[backend]: ours, backend: theirs})
        alike = comparison.a.environment.device == comparison.b.environment.device
        yield Card("Fused against each device's own ceiling", [chart], folded=alike)
    headings, rows = case_table(comparison)
    if rows:
        yield Card("The figures", [Table(headings, rows, searchable=True)], folded=True)
    differences = Table(("differs", "A", "B"), comparison.differences())
    yield Card("What differs between them", [differences], folded=True)
