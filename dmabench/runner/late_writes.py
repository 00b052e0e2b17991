"""Finds writes that land after an engine has said that it is done.

Such a write comes from a thread of the engine, or from another of the GPU's streams. An engine that
has neither is not waited for.
"""

from dataclasses import replace

from dmabench.backends.gpu import GpuDevice
from dmabench.results import Finding
from dmabench.runner.engine_threads import AFTER_FAILURE_SECONDS, ENGINE_THREADS
from dmabench.verify.memory import Workspace
from dmabench.verify.oracle import Omitted

LATE_WRITE = "late-write"
AFTER_CASE_SECONDS = 0.005  # for background threads
_WHOLE = Omitted()  # an engine's run is never partial


class LateWrites:
    """Watches one case's buffers after the runs of an engine."""

    def __init__(self, workspace: Workspace, may_wait_for_device: bool) -> None:
        """A soak may not wait for the whole device, since other cases are running on it."""
        self._workspace = workspace
        device = workspace.checker.stream.device
        self._gpu = device if may_wait_for_device and isinstance(device, GpuDevice) else None

    def can_come(self) -> bool:
        return bool(self._gpu or ENGINE_THREADS.awake())

    def findings_after_run(self, is_recorded: bool) -> list[Finding]:
        """What is wrong in memory. A right run is watched further only if it `is_recorded`."""
        awake = ENGINE_THREADS.awake()  # first, while a thread that is about to write still exists
        findings = self._workspace.findings(_WHOLE)
        if findings and (awake or self._gpu):
            return self._once_settled(findings)
        if not findings and is_recorded and ENGINE_THREADS.worth_waiting_for(awake):
            return self.further_writes(0)
        return findings

    def further_writes(self, background_seconds: float) -> list[Finding]:
        """Overwrites the destination, so that even right bytes show, and watches both buffers."""
        workspace = self._workspace
        workspace.reset(_WHOLE)
        self._wait_for_device()
        if not ENGINE_THREADS.watch(
            lambda: bool(workspace.written_sides(_WHOLE)), background_seconds
        ):
            return []
        what = "the data was right when the engine said that it was done, but then it wrote"
        if (offset := workspace.first_destination_change(_WHOLE)) is None:
            written = "index lists" if workspace.index_tables.findings() else "source"
            return [Finding(LATE_WRITE, f"{what} to the {written}", "memory")]
        oracle = workspace.oracle
        if workspace.src is workspace.dst and oracle.is_read(offset):
            message = f"{what} to the source, at offset {offset}"
            return [Finding(LATE_WRITE, message, "memory", offset=offset)]
        chunk = oracle.chunk_near(offset)
        index = None if chunk is None else oracle.index(chunk)
        message = f"{what} to the destination, at offset {offset}"
        return [Finding(LATE_WRITE, message, "memory", chunk, index, offset=offset)]

    def _once_settled(self, at_first: list[Finding]) -> list[Finding]:
        """The findings of a wrong run, after its threads and streams have had time to finish."""
        workspace = self._workspace
        self._wait_for_device()
        if not ENGINE_THREADS.watch(
            lambda: workspace.findings(_WHOLE) != at_first, AFTER_FAILURE_SECONDS
        ):
            return at_first
        first = at_first[0]
        message = (
            f"the engine went on writing after it said that it was done; then: {first.message}"
        )
        late = replace(first, kind=LATE_WRITE, message=message, picture=None)
        return [late, *workspace.findings(_WHOLE)]

    def _wait_for_device(self) -> None:
        if self._gpu:
            self._gpu.synchronize()
