"""The asv suite. It stores seconds, because asv takes lower for better."""

from collections.abc import Callable
from typing import Any

# Relative, because asv imports this folder by itself, beside whichever commit it has installed.
from .measuring import (
    ARRAY_BACKENDS,
    BACKENDS,
    LAYOUTS,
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


def _tracked(samples: list[float] | str) -> Any:
    if isinstance(samples, str):
        raise RuntimeError(samples)
    return {"samples": samples, "number": 1}


class Workloads:
    """asv's benchmarks: each workload's time, and `dmabench.copy` on a known and a new shape."""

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
        if (entry := found[backend].entries.get(case)) and entry["verdict"] == "skipped":
            raise NotImplementedError(entry["reason"])

    @_benchmark(workload=WORKLOADS, path=PATHS, backend=BACKENDS)
    def track_seconds(self, found: Measurements, workload: str, path: str, backend: str) -> Any:
        entry = found[backend].entries[workload, path]
        if entry["verdict"] != "pass":
            raise RuntimeError(explanation(entry))
        return _tracked(entry["samples"])

    @_benchmark(backend=ARRAY_BACKENDS)
    def track_one_call(self, found: Measurements, backend: str) -> Any:
        return _tracked(found[backend].call_samples)

    @_benchmark(layout=LAYOUTS, backend=ARRAY_BACKENDS)
    def track_new_shape(self, found: Measurements, layout: str, backend: str) -> Any:
        return _tracked(found[backend].new_shape_samples[layout])
