"""The asv suite. It stores seconds, because asv takes lower for better."""

from collections.abc import Callable
from typing import Any

# Relative, because asv imports this folder by itself, beside whichever commit it has installed.
from .measuring import (
    ARRAY_BACKENDS,
    BACKENDS,
    PATHS,
    WORKLOADS,
    Measurement,
    explanation,
    leave_notes,
    measure_backends,
)

Measurements = dict[str, Measurement]
Method = Callable[..., Any]


def _benchmark(**params: tuple[str, ...]) -> Callable[[Method], Method]:
    def describe(function: Method) -> Method:
        vars(function).update(params=list(map(list, params.values())), param_names=list(params))
        return function

    return describe


class Workloads:
    """asv's benchmarks: the time of each workload, and the host's cost of one `dmabench.copy`."""

    unit = "seconds"
    version = "1"  # asv's own would change with a comment, and miss a changed workload
    timeout = 1200

    def setup_cache(self) -> Measurements:
        """Measures everything at once; each benchmark would start the driver again."""
        found = measure_backends()
        leave_notes(found)
        return found

    def setup(self, found: Measurements, *params: str) -> None:
        """NotImplementedError is asv's word for a skip."""
        case, backend = params[:-1], params[-1]
        if backend not in found:
            raise NotImplementedError(f"{backend} is not among the backends of this run")
        if found[backend].trouble:
            raise RuntimeError(found[backend].trouble)
        if case and (entry := found[backend].entries[case])["verdict"] == "skipped":
            raise NotImplementedError(entry["reason"])

    @_benchmark(workload=WORKLOADS, path=PATHS, backend=BACKENDS)
    def track_seconds(self, found: Measurements, workload: str, path: str, backend: str) -> Any:
        entry = found[backend].entries[workload, path]
        if entry["verdict"] != "pass":
            raise RuntimeError(explanation(entry))
        return {"samples": entry["samples"], "number": 1}

    @_benchmark(backend=ARRAY_BACKENDS)
    def track_one_call(self, found: Measurements, backend: str) -> Any:
        if isinstance(samples := found[backend].call_samples, str):
            raise RuntimeError(samples)
        return {"samples": samples, "number": 1}
