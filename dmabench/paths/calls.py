"""The paths made of separate driver calls: naive, pitched, batch and graph."""

from contextlib import ExitStack

import numpy as np

from dmabench._native import Ledger
from dmabench._native import Program as NativeProgram
from dmabench.backends.allocation import host_bytes
from dmabench.backends.device import Work
from dmabench.backends.features import Feature
from dmabench.errors import Skip
from dmabench.faults import Fault
from dmabench.paths import planting
from dmabench.paths.base import Path, Staged, Task
from dmabench.paths.planted_reads import OVER_READ_BYTES, PlantedRead
from dmabench.plan.calls import Program, plan_naive, transfer_for_calls
from dmabench.plan.pitched import Rules, plan_pitched
from dmabench.plan.transfer import Transfer
from dmabench.results import Submission
from dmabench.verify.buffers import Buffer
from dmabench.verify.oracle import Omitted

_BRIEF_CALLS = 32  # many more may fill the driver's queue while the stream is held


class Naive(Path):
    """One driver copy or memset for each chunk."""

    keeps_ledger = True
    batched = False

    def __init__(self, task: Task) -> None:
        self._task = task
        lists = {key: table.host_array() for key, table in task.tables.items()}
        self._transfer = planting.in_transfer(transfer_for_calls(task.pattern, lists), task.fault)
        self._memsets = task.dst.memory != "pageable"  # drivers set only memory that they know
        self._whole = self._plan()
        self._staging = self._host_staging = 0
        if size_bytes := self._whole.staging_bytes:
            self._staging, self._host_staging = (
                task.owner.enter_context(task.device.allocate(size_bytes, memory)).address
                for memory in ("device", "pinned")
            )
            self.staged = Staged(operations=1, size_bytes=size_bytes)
        self._planted_read = PlantedRead(task)
        if task.fault is Fault.OVER_READ and task.src:
            self.staged = Staged(operations=1, size_bytes=OVER_READ_BYTES)
        self.positions = self._positions_within(task.max_calls)
        self.limit(self.positions)

    def _plan(self) -> Program:
        return plan_naive(self._transfer, self._memsets)

    def _positions_within(self, max_calls: int | None) -> int:
        return min(self._whole.positions, max_calls or self._whole.positions)

    def bind(self, dst: Buffer, src: Buffer | None) -> None:
        self._dst, self._src = dst, self._planted_read.source_in_place_of(src)

    def limit(self, max_positions: int) -> None:
        program = self._whole.limited(max_positions)
        self.omitted = Omitted()
        if len(program.segments) == 2:
            chunks_per_position = self._transfer.chunks // program.positions
            gap = program.segments[0][1], program.segments[1][0]
            self.omitted = Omitted(*(position * chunks_per_position for position in gap))
        self._call_count = program.call_count
        host_to_host = (
            self._task.dst.on_host and self._task.src is not None and self._task.src.on_host
        )
        # The driver waits inside a copy of pageable memory, or of host memory to host memory.
        may_wait = self._task.touches_pageable or host_to_host
        is_brief = self._call_count <= _BRIEF_CALLS and not may_wait
        self.submission = Submission.HIDDEN if is_brief else Submission.INCLUDED
        self._program = NativeProgram(
            planting.in_program(program, self._transfer, self._task.fault)
        )

    def run(self) -> None:
        self.run_recorded(None)

    def run_recorded(self, ledger: Ledger | None) -> None:
        self._stage()
        self._issue(self._task.stream.handle, ledger)
        self._planted_read.read_past(self._src)
        if self._task.fault is Fault.HANG and self._call_count:
            planting.hang()

    def _stage(self) -> None:
        if self._staging:
            value, size_bytes = self._transfer.value, self._whole.staging_bytes
            block = value * (size_bytes // len(value))
            host_bytes(self._host_staging, size_bytes)[:] = np.frombuffer(block, np.uint8)
            self._task.stream.copy(self._staging, self._host_staging, size_bytes)

    def _issue(self, stream: int, ledger: Ledger | None) -> None:
        task = self._task
        self._program.issue(
            task.device.driver,
            dst=self._dst.address,
            src=self._src.address if self._src else 0,
            staging=self._staging,
            unmapped=self._dst.allocation.unmapped_address,
            stream=stream,
            batched=self.batched,
            progress=task.progress,
            ledger=ledger,
        )


class Pitched(Naive):
    """The driver's 2-D and 3-D calls, where its rules allow them."""

    @property
    def planned(self) -> tuple[Transfer, Program]:
        return self._transfer, self._whole

    def _plan(self) -> Program:
        device = self._task.device
        widest_bytes = 1 if Feature.WIDE_2D_MEMSETS in device.missing else 4
        rules = Rules(self._memsets, device.max_pitch_bytes, widest_bytes)
        return plan_pitched(self._transfer, rules, self._task.max_calls)

    def _positions_within(self, max_calls: int | None) -> int:
        if not max_calls or not self._whole.calls:
            return self._whole.positions
        return min(self._whole.positions, max_calls // self._whole.calls_per_position)


class Batch(Naive):
    """The naive copies, through the driver's batched call.

    A batch holds only copies, so every fill goes through the staging block.
    """

    batched = merges_entries = True

    def _plan(self) -> Program:
        self._task.device.require(Feature.BATCH)
        return plan_naive(self._transfer, memsets=False)


class Graph(Naive):
    """The naive calls, captured as a graph and replayed.

    The ledger is that of the capture; the memory is that of the replay.
    """

    def __init__(self, task: Task) -> None:
        if task.touches_pageable:
            raise Skip("a graph cannot capture copies of pageable memory")
        super().__init__(task)
        if (most := task.device.graph_calls_in_stack) and self._call_count > most:
            raise Skip(
                f"a graph of {self._call_count:,} calls may overflow the stack inside this driver, "
                f"where {most:,} are safe; set ulimit -s to a larger number"
            )
        self._graph_owner = task.owner.enter_context(ExitStack())
        self._replay: Work | None = None

    def _positions_within(self, max_calls: int | None) -> int:
        positions, device = super()._positions_within(max_calls), self._task.device
        if max_calls and positions:
            for limit in filter(None, (device.max_graph_calls, device.graph_calls_in_stack)):
                positions = min(positions, max(limit // self._whole.calls_per_position, 1))
        return positions

    def run_recorded(self, ledger: Ledger | None) -> None:
        self._graph_owner.close()
        # Building a graph, and replaying it, are each one long operation.
        self._task.progress.announce(0, 2 * self._call_count)
        capture = self._task.stream.capture(lambda stream: self._issue(stream, ledger))
        self._replay = self._graph_owner.enter_context(capture)
        self.run()

    def run(self) -> None:
        assert self._replay, "a recorded run makes the graph, for its buffers and its limit"
        self._task.progress.announce(self._transfer.payload_bytes, self._call_count)
        self._stage()
        self._replay()
