"""The fused path: one kernel launch, or one native pass on the host."""

from abc import abstractmethod
from contextlib import ExitStack

import numpy as np

from dmabench import _native
from dmabench.backends.gpu import AUDIT_BLOCKS, Build, GpuBackend
from dmabench.faults import Fault
from dmabench.paths import planting
from dmabench.paths.base import AuditedPath, Task
from dmabench.paths.planted_reads import PlantedRead
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.launch import MAX_SHARED_BYTES
from dmabench.plan.host import plan_host
from dmabench.plan.transfer import transfer_of
from dmabench.verify.audit import Window, blind_window
from dmabench.verify.buffers import Buffer
from dmabench.verify.oracle import pack


def make_fused(task: Task) -> AuditedPath:
    return DeviceFused(task) if isinstance(task.backend, GpuBackend) else HostFused(task)


class _Fused(AuditedPath):
    def __init__(self, task: Task) -> None:
        self._task = task
        self._transfer = planting.in_transfer(transfer_of(task.pattern), task.fault)
        self._payload_bytes = self._transfer.payload_bytes
        sabotage = planting.in_stores(self._transfer, task.fault)
        self._sabotage = pack(*(sabotage or (0, 0, 0)), task.dst.allocation.unmapped_address)
        self._unaudited = blind_window() if sabotage else None
        self._hangs = task.fault is Fault.HANG
        self._planted_read = PlantedRead(task)

    def bind(self, dst: Buffer, src: Buffer | None) -> None:
        self._dst, self._src = dst, self._planted_read.source_in_place_of(src)

    def run(self) -> None:
        if self._payload_bytes:
            self._task.board.announce(self._payload_bytes, 1)
            if self._hangs:
                planting.hang()
            self._move(self._unaudited)

    def run_audited(self, window: Window) -> None:
        self._task.board.announce(self._payload_bytes, len(window.chunks))
        self._move(window)

    @abstractmethod
    def _move(self, window: Window | None) -> None: ...


class HostFused(_Fused):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        if self._payload_bytes:
            self._plan = _native.HostPlan(plan_host(self._transfer))

    def prepare_audit(self) -> None:
        """The audit build is part of the extension module."""

    def _move(self, window: Window | None) -> None:
        dst, src = self._dst.address, self._src.address if self._src else 0
        if window is None:
            self._plan.run(dst, src, 0)
        else:
            audit = window.packed(dst, src, sabotage=self._sabotage)
            self._plan.run(dst, src, np.frombuffer(audit, np.uint8).ctypes.data)


class DeviceFused(_Fused):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        assert isinstance(task.backend, GpuBackend)
        self._backend = task.backend
        self.submits_briefly = not task.touches_pageable
        self._audited: _native.Launch | None = None
        if not self._payload_bytes:
            return
        self._plan = plan_kernel(self._transfer)
        self._table = 0
        if self._plan.table:
            self._table = self._allocate(len(self._plan.table))
            self._backend.write(self._table, self._plan.table)
        if self._unaudited:
            self.staged = 1, len(self._unaudited.packed(0, 0))
            self.prepare_audit()
        else:
            self._timed = self._backend.launch_plan(self._plan)

    def prepare_audit(self) -> None:
        if self._audited or not self._payload_bytes:
            return
        self._audit = self._allocate(len(blind_window().packed(0, 0)))
        self._shared_origins = 0
        if self._plan.shared_bytes:
            blocks = min(self._plan.blocks, AUDIT_BLOCKS)
            self._shared_origins = self._allocate(blocks * MAX_SHARED_BYTES * 8)
        build = Build.SABOTAGED if self._unaudited else Build.AUDIT
        self._audited = self._backend.launch_plan(self._plan, build, self._audit)

    def _allocate(self, size_bytes: int) -> int:
        return self._task.owner.enter_context(self._backend.allocate(size_bytes)).address

    def _move(self, window: Window | None) -> None:
        with ExitStack() as mappings:
            dst, src = (self._reach(buffer, mappings) for buffer in (self._dst, self._src))
            if window:
                audit = window.packed(dst, src, self._shared_origins, self._sabotage)
                self._backend.write(self._audit, audit)
            launch = self._audited if window else self._timed
            assert launch
            launch.on_buffers(dst, src or self._table, self._backend.stream)

    def _reach(self, buffer: Buffer | None, mappings: ExitStack) -> int:
        """Pageable memory is mapped for each run, and that is part of its cost."""
        if buffer is None:
            return 0
        if buffer.memory != "pageable":
            return buffer.address
        start = mappings.enter_context(self._backend.mapped(buffer.allocation))
        return start + buffer.lead_bytes
