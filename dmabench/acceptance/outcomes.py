"""Sums a step's job up as one result, which holds the first finding of each group of failures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from dmabench.acceptance.processes import log_file, result_file
from dmabench.acceptance.steps import LINKS, Job
from dmabench.analysis.causes import groups_of
from dmabench.analysis.links import largest_cases
from dmabench.backends import is_gpu
from dmabench.errors import InputError
from dmabench.results import Finding, Report, Result, Verdict
from dmabench.results.case import verdict_counts
from dmabench.results.files import read_report
from dmabench.results.fitness import step_result
from dmabench.results.link import NOT_MEASURED
from dmabench.units import counted

_MAX_GROUPS = 10
_NOTHING_RAN = 2  # an exit status


def outcome_of(
    job: Job, status: int | None, folder: Path, allows_vendor_faults: bool = False
) -> list[Result]:
    """The job's own result; and for the link tests, their cases too."""
    step, log = step_result(job.step.name, job.device), log_file(job, folder)
    try:
        report = read_report(result_file(job, folder))
    except InputError:
        return [_unfinished(step, status, log)]
    own, *cases = _results_of(job, report, allows_vendor_faults)
    has_ended = not report.interrupted and status == report.exit_status() != _NOTHING_RAN
    return [own if has_ended else _unfinished(own, status, log), *cases]


def failures_so_far(job: Job, folder: Path, allows_vendor_faults: bool) -> list[Result]:
    """Of a job that was stopped from outside."""
    try:
        report = read_report(result_file(job, folder))
    except InputError:
        return []
    return [one for one in _results_of(job, report, allows_vendor_faults) if one.failed]


def _results_of(job: Job, report: Report, allows_vendor_faults: bool) -> list[Result]:
    step = step_result(job.step.name, job.device)
    if job.step.name == LINKS:
        return [_of_links(step, report), *_worth_keeping(report.results)]
    return [summed_up(step, report, allows_vendor_faults)]


def summed_up(step: Result, report: Report, allows_vendor_faults: bool) -> Result:
    notes = list(report.soak.warnings if report.soak else ())
    reason = verdict_counts(report.results)
    faults = Counter(one.vendor_fault for one in report.results if one.vendor_fault)
    if allows_vendor_faults and faults:
        notes += [
            f"{counted(n, 'case')} of the vendor's known fault {name}" for name, n in faults.items()
        ]
        others = [one for one in report.results if not one.vendor_fault]
        report = replace(report, results=others, groups=None)
    findings = tuple(_first_findings(report))
    verdict = Verdict.FAIL if findings else Verdict.PASS
    return replace(step, verdict=verdict, reason=reason, findings=findings, notes=tuple(notes))


def _first_findings(report: Report) -> Iterator[Finding]:
    groups = groups_of(report.results) if report.groups is None else report.groups
    for group in groups[:_MAX_GROUPS]:
        case, more = report.results[group.cases[0]], len(group.cases) - 1
        first = next(iter(case.findings), Finding(case.verdict, "", "worker"))
        name = f"{case.pattern} on {case.variant}"
        if more:
            name += f" (and {counted(more, 'case')} like it)"
        message = "; ".join(filter(None, (first.message, case.reason)))
        if case.vendor_fault:
            message += f"; it is the vendor's known fault {case.vendor_fault}"
        yield replace(first, message=f"{name}: {message}")


def _of_links(step: Result, report: Report) -> Result:
    """Its failed cases speak for themselves. But a GPU must not be fit with its links untimed."""
    findings = tuple(_untimed(report.results)) if is_gpu(report.environment.backend) else ()
    has_failed = findings or any(result.failed for result in report.results)
    verdict = Verdict.FAIL if has_failed else Verdict.PASS
    return replace(step, verdict=verdict, reason=verdict_counts(report.results), findings=findings)


def _worth_keeping(results: Sequence[Result]) -> list[Result]:
    """Less the smaller patterns that did not fail."""
    largest = set(map(id, largest_cases(results)))
    return [one for one in results if one.failed or not one.link or id(one) in largest]


def _untimed(results: Sequence[Result]) -> Iterator[Finding]:
    for case in largest_cases(results):
        if (
            case.link
            and case.link.test.is_one_way_on_one_device
            and case.verdict is Verdict.SKIPPED
        ):
            message = f"{case.pattern} on {case.variant} was skipped: {case.reason}"
            yield Finding(NOT_MEASURED, message, "timer")


def _unfinished(step: Result, status: int | None, log: Path) -> Result:
    if status is None:
        verdict, message = Verdict.TIMEOUT, "it was stopped, because it took too long"
    else:
        lines = log.read_text(errors="replace").strip().splitlines()
        last = next((line for line in reversed(lines) if line.startswith("dmabench: ")), lines[-1])
        verdict, message = Verdict.CRASHED, f"it ended with exit status {status}: {last}"
    return replace(step.failing(Finding("unfinished", message, "worker")), verdict=verdict)
