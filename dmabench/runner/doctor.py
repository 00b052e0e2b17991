"""Starts a backend in a worker, and tries a tiny real copy with each thing that it offers."""

from dataclasses import dataclass
from typing import Any

from dmabench.backends import is_gpu
from dmabench.errors import InputError
from dmabench.patterns.catalogue import catalogue
from dmabench.results import SCHEMA, Environment, Report, Verdict
from dmabench.runner.requests import Case, Limits, Setup
from dmabench.runner.supervisor import StartError, Supervisor
from dmabench.runner.vendor_faults import vendor_faults_in

_CASES = (
    *(("unequal-pitches", path) for path in ("naive", "pitched", "fused", "batch", "graph")),
    *((name, "pitched") for name in ("odd-pitch-upload", "fill-rows-1b", "fill-rows-4b")),
    ("upload-pinned-rows", "fused"),
    ("download-pageable-rows", "fused"),
    ("within-managed", "fused"),
    ("within-pool", "fused"),
)
_GPU_CASES = (("from-pool-flat", "pool-relay"),)


@dataclass(frozen=True)
class Diagnosis:
    """What `doctor` found out about one backend."""

    backend: str
    reason: str | None  # why it cannot run
    report: Report

    @property
    def vendor_faults(self) -> list[str]:
        return [str(fault) for fault in vendor_faults_in(self.report.environment)]

    def document(self) -> dict[str, Any]:
        report = self.report.document()
        failures = sum(result.failed for result in self.report.results)
        reason = self.reason or (f"{failures} of its tiny copies failed" if failures else None)
        return {
            "backend": self.backend,
            "usable": reason is None,
            "reason": reason,
            "vendor_faults": self.vendor_faults,
            "environment": report["environment"],
            "results": report["results"],
        }


def diagnose(backend: str, limits: Limits, setup: Setup) -> Diagnosis:
    by_name = {pattern.name: pattern for pattern in catalogue()}
    report = Report(Environment())
    try:
        with Supervisor(backend, [], limits, setup) as supervisor:
            report.environment = supervisor.environment
            cases = _CASES + _GPU_CASES if is_gpu(backend) else _CASES
            for name, path in cases:
                report.results.append(result := supervisor.run(Case(by_name[name], path)))
                if result.verdict in (Verdict.STALLED, Verdict.TIMEOUT):
                    break  # each further case might wait as long
            report.results += filter(None, [supervisor.finish()])
    except StartError as error:
        if report.environment.backend is None:
            report.environment = error.environment
        return Diagnosis(backend, str(error), report)
    except InputError as error:  # it has no such device
        return Diagnosis(backend, str(error), report)
    return Diagnosis(backend, None, report)


def document_of(default: str, diagnoses: list[Diagnosis]) -> dict[str, Any]:
    backends = [diagnosis.document() for diagnosis in diagnoses]
    return {"schema": SCHEMA, "default_backend": default, "backends": backends}
