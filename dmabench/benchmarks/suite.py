"""The asv suite. It stores seconds, because asv takes lower for better."""

from typing import Any, ClassVar

from dmabench.backends import default_backend
from dmabench.patterns.catalogue import workloads
from dmabench.results import Result, Verdict
from dmabench.runner.requests import Case, Limits
from dmabench.runner.supervisor import Supervisor

WORKLOADS = ["rows-million", "halo-x-pack", "fill-rgb-pitched", "small-box"]
PATHS = ["naive", "fused"]

Results = dict[tuple[str, str], Result]


class Workloads:
    params: ClassVar = [WORKLOADS, PATHS]
    param_names: ClassVar = ["workload", "path"]
    unit = "seconds"
    version = "1"  # asv's own would change with a comment, and miss a changed workload
    timeout = 600

    def setup_cache(self) -> Results:
        """Measures everything in one worker; each benchmark would start the driver again."""
        patterns = [pattern for pattern in workloads() if pattern.name in WORKLOADS]
        with Supervisor(default_backend(), PATHS, Limits()) as supervisor:
            results = {
                (pattern.name, path): supervisor.run(Case(pattern, path, timed=True))
                for pattern in patterns
                for path in PATHS
            }
            if trouble := supervisor.finish():
                raise RuntimeError(trouble.reason)
        return results

    def setup(self, results: Results, workload: str, path: str) -> None:
        if results[workload, path].verdict is Verdict.SKIPPED:
            raise NotImplementedError(results[workload, path].reason)  # asv's word for a skip

    def track_seconds(self, results: Results, workload: str, path: str) -> dict[str, Any]:
        result = results[workload, path]
        if not result.timing:
            raise RuntimeError("\n".join([result.verdict, *result.explanation()]))
        return {"samples": list(result.timing.samples), "number": 1}
