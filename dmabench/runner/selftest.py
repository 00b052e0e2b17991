"""Plants each fault on a pattern that it affects, and says whether the checks caught it."""

from dataclasses import replace

from dmabench.faults import Fault
from dmabench.patterns.catalogue import catalogue
from dmabench.results import Result, Verdict
from dmabench.runner.requests import Case
from dmabench.runner.supervisor import Supervisor

_COPY, _FILL = "align-drifting-rows", "fill-planes-8b"
_WITNESSES = {
    Fault.STALLED_CURSOR: "padded-planes",
    Fault.LOW_BYTE_ONLY: _FILL,
    Fault.VALUE_OUT_OF_PHASE: _FILL,
    Fault.WRAP_32: "dst-span-past-4g",
}
_VERDICTS = {
    Fault.STALLED_CURSOR: Verdict.STALLED,
    Fault.HANG: Verdict.STALLED,
    Fault.CRASH: Verdict.CRASHED,
}


def selftest_cases(paths: list[str]) -> list[Case]:
    by_name = {pattern.name: pattern for pattern in catalogue()}
    return [
        Case(by_name[_WITNESSES.get(fault, _COPY)], path, fault)
        for fault in Fault
        for path in fault.paths
        if path in paths
    ]


def try_fault(supervisor: Supervisor, case: Case) -> Result:
    """A pass means that the fault got its right verdict, on a case that passes without it."""
    assert case.fault
    control = supervisor.run(replace(case, fault=None))
    if control.verdict is not Verdict.PASS:
        reason = f"with nothing planted, {control.pattern} is {control.verdict}"
        reason += f": {control.reason}" if control.reason else ""
        return replace(control, pattern=case.fault.value, reason=reason)

    planted = supervisor.run(case)
    wanted = _VERDICTS.get(case.fault, Verdict.FAIL)
    if planted.verdict is wanted:
        verdict, reason = Verdict.PASS, f"{wanted}, caught by {_catchers(planted)}"
    else:
        verdict, reason = Verdict.FAIL, f"survived: its verdict was {planted.verdict}, not {wanted}"
    return replace(planted, pattern=case.fault.value, verdict=verdict, reason=reason)


def _catchers(result: Result) -> str:
    if result.reason:
        return "the watchdog"
    kinds: dict[str, dict[str, None]] = {}
    for finding in result.findings:
        kinds.setdefault(finding.evidence, {})[finding.kind] = None
    return " and ".join(f"{evidence} ({', '.join(found)})" for evidence, found in kinds.items())
