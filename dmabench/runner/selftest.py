"""Plants each fault on a pattern that it affects, and says whether the checks caught it."""

from dataclasses import replace
from functools import cache

from dmabench.backends import is_gpu
from dmabench.faults import Fault
from dmabench.patterns.catalogue import catalogue
from dmabench.patterns.indices import Indices
from dmabench.patterns.model import Pattern, Side
from dmabench.results import Result, Verdict
from dmabench.runner.requests import Case, ConcurrencyCheck
from dmabench.runner.supervisor import Supervisor

_COPY, _FILL = "align-drifting-rows", "fill-planes-8b"
_BLOCKS = Pattern(
    "selftest-blocks",
    "copy",
    (5, 12),
    4,
    dst=Side((64, 4)),
    src=Side((48, 4), indices=Indices([0, 2, 1, 3, -1])),
)
_GHOSTS = Pattern("selftest-ghosts", "copy", (9,), 8, Side((80,)), Side((80,), 64, buffer="dst"))
_PATTERNS = {
    Fault.STALLED_CURSOR: "padded-planes",
    Fault.LOW_BYTE_ONLY: _FILL,
    Fault.VALUE_OUT_OF_PHASE: _FILL,
    Fault.WRAP_32: "dst-span-past-4g",
    Fault.OVER_READ: "fence-rows-4b",
    Fault.LOST_VALUE: "fence-rows-4b",
    Fault.UNPERMUTED_RUN: _BLOCKS.name,
    Fault.PADDING_WRITTEN: _BLOCKS.name,
    Fault.IN_PLACE_SKIPPED: _GHOSTS.name,
}
_VERDICTS = {
    Fault.STALLED_CURSOR: Verdict.STALLED,
    Fault.HANG: Verdict.STALLED,
    Fault.CRASH: Verdict.CRASHED,
    Fault.OVER_READ: Verdict.CRASHED,
}
CONCURRENCY_CHECKS = {
    Fault.MISSING_WAIT: ConcurrencyCheck.ORDERING,
    Fault.GAP_REWRITE: ConcurrencyCheck.NEIGHBOURS,
}


def pattern_for(fault: Fault) -> Pattern:
    return _patterns_by_name()[_PATTERNS.get(fault, _COPY)]


@cache
def _patterns_by_name() -> dict[str, Pattern]:
    return {pattern.name: pattern for pattern in (*catalogue(), _BLOCKS, _GHOSTS)}


def selftest_cases(paths: list[str]) -> list[Case]:
    return [
        Case(pattern_for(fault), path, fault, concurrency=CONCURRENCY_CHECKS.get(fault))
        for fault in Fault
        for path in fault.paths
        if path in paths
    ]


def can_exist(fault: Fault, backend: str, profiler: bool) -> bool:
    """Whether the fault can show: missing-wait needs a GPU, and phantom-row needs --profiler."""
    needs = {Fault.MISSING_WAIT: is_gpu(backend), Fault.PHANTOM_ROW: profiler}
    return needs.get(fault, True)


def try_fault(supervisor: Supervisor, case: Case) -> Result:
    """Runs the case without its fault and with it. A pass means that the fault was caught."""
    assert case.fault
    control = supervisor.run(replace(case, fault=None))
    if control.verdict is not Verdict.PASS:
        reason = f"with nothing planted, {control.pattern} is {control.verdict}"
        reason += f": {control.reason}" if control.reason else ""
        return replace(control, pattern=case.fault.value, path=case.path, reason=reason)

    planted = supervisor.run(case)
    wanted = _VERDICTS.get(case.fault, Verdict.FAIL)
    if planted.verdict is wanted:
        verdict, reason = Verdict.PASS, f"{wanted}, caught by {_catchers(case.fault, planted)}"
    elif planted.verdict is Verdict.SKIPPED:
        # Not a skip: the case ran without the fault, so the fault may be what hid it.
        verdict, reason = Verdict.FAIL, f"not caught, as its case was skipped: {planted.reason}"
    else:
        verdict, reason = Verdict.FAIL, f"survived: its verdict was {planted.verdict}, not {wanted}"
    return replace(
        planted, pattern=case.fault.value, path=case.path, verdict=verdict, reason=reason
    )


def _catchers(fault: Fault, result: Result) -> str:
    if fault is Fault.OVER_READ:
        return "the fence after the source"
    if result.verdict is not Verdict.FAIL and result.reason:
        return "the watchdog"
    kinds: dict[str, dict[str, None]] = {}
    for finding in result.findings:
        kinds.setdefault(finding.evidence, {})[finding.kind] = None
    return " and ".join(f"{evidence} ({', '.join(found)})" for evidence, found in kinds.items())
