"""The page's first section: what each input came to, at a glance."""

from collections.abc import Iterator

from dmabench.analysis.fleet import Fleet
from dmabench.analysis.folders import Labelled
from dmabench.reporting.fleet import outcome
from dmabench.reporting.page import comparison, history
from dmabench.reporting.page.blocks import Badge, Block, Card, Gallery, Text
from dmabench.reporting.page.inputs import Inputs
from dmabench.reporting.page.node import fitness_badge
from dmabench.reporting.page.wording import hardware
from dmabench.results import Report, Verdict
from dmabench.results.case import verdict_counts
from dmabench.results.known import NOW_PASSES, known_but_passing
from dmabench.units import counted


def summary(inputs: Inputs) -> Iterator[Block]:
    fleets = [_fleet_card(inputs.fleet)] if inputs.fleet else []
    yield Gallery(
        [
            *fleets,
            *comparison.summary_cards(inputs),
            *history.summary_cards(inputs),
            *map(_run_card, inputs.runs),
        ]
    )


def _fleet_card(fleet: Fleet) -> Card:
    badge = Badge("passed", "good") if fleet.passed else Badge("failed", "bad")
    models = ", ".join(dict.fromkeys(member.model for member in fleet.members if member.model))
    return Card("Fleet", [Text(line) for line in (models, outcome(fleet)) if line], badge)


def _run_card(run: Labelled) -> Card:
    report = run.report
    blocks = [Text(hardware(report))]
    if report.results:
        cases = counted(len(report.results), "case")
        blocks.append(Text(f"{cases}: {verdict_counts(report.results)}"))
    return Card(run.label, [*blocks, *_caveats(report)], _outcome(report))


def _outcome(report: Report) -> Badge:
    if report.is_acceptance:
        return fitness_badge(report)
    if report.exit_status() == 1 or (report.soak and report.soak.failure):
        return Badge("failed", "bad")
    if report.environment.error:
        return Badge("error", "bad")
    if report.interrupted:
        return Badge("unfinished", "warning")
    if report.exit_status():
        return Badge("nothing ran", "warning")
    if any(result.known and result.failed for result in report.results):
        return Badge("only known failures", "warning")
    if any(result.verdict is Verdict.SKIPPED for result in report.results):
        return Badge("passed, with skips", "warning")
    return Badge("passed", "good")


def _caveats(report: Report) -> Iterator[Text]:
    if report.environment.error:
        yield Text(f"Error: {report.environment.error}", "bad")
    if report.interrupted and report.soak and not report.results:
        yield Text("This soak was killed, or is still running.", "warning")
    elif report.interrupted:
        yield Text("Interrupted before the end: the other cases did not run.", "warning")
    skips = (one for one in report.results if one.verdict is Verdict.SKIPPED)
    if any(map(report.counts_as_failure, skips)):
        yield Text("A skip is a failure under --no-skips.", "bad")
    if fixed := [one for one in report.results if NOW_PASSES in one.notes]:
        yield Text(known_but_passing(fixed), "good")
    if partial := sum(result.partial for result in report.results):
        yield Text(f"{counted(partial, 'case')} checked only in part.", "quiet")
    if fault := report.environment.injected:
        yield Text(f"A fault was planted on purpose: {fault}.", "warning")
    for warnings in (report.environment.mismatches, report.environment.warnings):
        yield from (Text(warning, "warning") for warning in warnings or ())
    if report.soak:
        yield from (Text(warning, "warning") for warning in report.soak.warnings)
