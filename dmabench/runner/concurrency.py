"""The extra run of a case beside other streams or writers, for --ordering and --neighbours."""

from dmabench.faults import Fault
from dmabench.results import Finding
from dmabench.runner.checked_path import CheckedPath
from dmabench.runner.requests import ConcurrencyCheck
from dmabench.verify.neighbour import NeighbourWriter
from dmabench.verify.ordering import Ordering
from dmabench.verify.runs import Run

REASONS = {
    ConcurrencyCheck.ORDERING: "it was right alone, but not between streams joined by events",
    ConcurrencyCheck.NEIGHBOURS: "it was right alone, but not beside another writer",
}


def concurrent_findings(
    checked: CheckedPath, check: ConcurrencyCheck, fault: Fault | None
) -> list[Finding]:
    """Does that run, and gives its findings.

    It may raise Skip. So it must come last, where a skip cannot hide another run's failure.
    """
    workspace, run_path = checked.workspace, checked.path.run
    checked.prepare(Run.FIRST_ADDRESSES, 1)
    if check is ConcurrencyCheck.ORDERING:
        ordering = Ordering(checked.stream, workspace.buffers(), checked.owner)
        checked.run(lambda: ordering.run(run_path, omit_wait=fault is Fault.MISSING_WAIT))
        return checked.memory_findings()

    def run_again() -> None:
        checked.bind()
        checked.run(run_path)

    neighbour = NeighbourWriter(workspace.checker, checked.oracle, workspace.dst, checked.owner)
    return neighbour.findings(run_again) or checked.memory_findings()
