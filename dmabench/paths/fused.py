"""The fused path: what `dmabench.copy` and `dmabench.fill` do, with an audit of each leg."""

from ctypes import sizeof
from dataclasses import replace
from functools import partial

import numpy as np

from dmabench.backends.gpu import GpuDevice
from dmabench.faults import Fault
from dmabench.fused.launcher import AuditedMove, Move, launcher_for
from dmabench.fused.route import joined
from dmabench.fused.tuning import current_tuning
from dmabench.paths import planting
from dmabench.paths.base import AuditedLeg, Path, Staged, Task
from dmabench.paths.planted_reads import PlantedRead
from dmabench.patterns.indices import LEFT_OUT, Indices
from dmabench.patterns.model import Pattern, Side, moving_places, payload_bytes
from dmabench.plan.device.launch import Build
from dmabench.plan.indexed import entry_of
from dmabench.plan.legs import Leg, Request, legs_of, payload_bytes_of, request_of, transfer_for
from dmabench.plan.transfer import Transfer
from dmabench.results import Submission
from dmabench.verify.audit import empty_window
from dmabench.verify.buffers import Buffer, require_free
from dmabench.verify.structs import Audit, StoreFault

# Of two legs, the first gets these. Any other fault is planted in the last.
_SOURCE_FAULTS = (Fault.WRONG_SRC_PITCH, Fault.MODIFIED_SOURCE, Fault.OVER_READ)


class Fused(Path):
    """One kernel launch, or one pass on the host; for pageable memory on a GPU, one of each."""

    def __init__(self, task: Task) -> None:
        self._task, self._planted_read = task, PlantedRead(task)
        self._payload_bytes = payload_bytes(task.pattern)
        device = task.device if isinstance(task.device, GpuDevice) else None
        request = request_of(task.pattern)
        legs = legs_of(request, has_gpu=device is not None) if self._payload_bytes else []
        faulty = legs[:1] if task.fault in _SOURCE_FAULTS else legs[-1:]
        self._legs = {
            leg: _LegMove(task, device, leg, task.fault if leg in faulty else None) for leg in legs
        }
        self._move = joined(list(self._legs.items()), device)

        copies = [size for leg in self._legs.values() for size in leg.uploads]
        if len(legs) > 1:
            for on_host in (True, False):
                require_free(task.device, on_host, payload_bytes_of(request))
            copies.append(payload_bytes_of(request))
        self.staged = Staged(len(copies), sum(copies))
        self.launches = sum(not leg.on_host for leg in legs)
        if self.launches and not copies:
            self.submission = Submission.HIDDEN

    def bind(self, dst: Buffer, src: Buffer | None) -> None:
        pattern, src = self._task.pattern, self._planted_read.source_in_place_of(src)
        self._dst_address = dst.address + pattern.dst.offset
        self._src_address = src.address + pattern.src.offset if src and pattern.src else 0

    def run(self) -> None:
        self._run(runs=1)

    def _run(self, runs: int) -> None:
        if self._payload_bytes:
            self._task.progress.announce(self._payload_bytes * len(self._legs), runs)
            if self._task.fault is Fault.HANG:
                planting.hang()
            self._move(self._dst_address, self._src_address, self._task.stream.handle)

    def audited_legs(self) -> list[AuditedLeg]:
        legs = self._legs.values()
        for leg in legs:
            leg.prepare_audit()
        return [AuditedLeg(leg.pattern, leg.on_host, partial(self._audit, leg)) for leg in legs]

    def _audit(self, leg: "_LegMove", window: Audit) -> None:
        leg.window = window
        self._run(runs=window.chunks)
        leg.window = None


class _LegMove:
    """One leg's `Move`: the timed build, or the audit build if it has a window or a fault."""

    def __init__(self, task: Task, device: GpuDevice | None, leg: Leg, fault: Fault | None) -> None:
        dst, src = leg.request.dst, leg.request.src
        self.pattern, self.on_host = _pattern_of(leg.request, task.pattern), leg.on_host
        self.window: Audit | None = None
        self._task, self._lists = task, task.list_addresses
        self._dst_offset, self._src_offset = dst.offset, src.offset if src else 0
        transfer = planting.in_transfer(transfer_for(leg.request), fault)
        self._launcher = launcher_for(leg, transfer, device, current_tuning())
        self._fault = StoreFault()
        if planted := planting.in_stores(_last_entry(transfer, self.pattern), fault):
            unmapped = task.dst.allocation.unmapped_address
            self._fault = StoreFault(**planted._asdict(), unmapped=unmapped)
        self._timed: Move | None = None if planted else self._launcher.timed(self._lists)
        self._audited: AuditedMove | None = None

        self.uploads = [self._launcher.uploaded_bytes] if self._launcher.uploaded_bytes else []
        if planted:
            self.prepare_audit()
            if not self.on_host:
                self.uploads.append(sizeof(Audit))

    def prepare_audit(self) -> None:
        """Compiles the audit build, or the one that has the planted fault."""
        if not self._audited:
            build = Build.AUDIT if self._timed else Build.FAULTY
            task = self._task
            self._audited = self._launcher.audited(build, task.stream, task.owner, self._lists)

    def __call__(self, dst: int, src: int, stream: int) -> None:
        if self._timed and not self.window:
            return self._timed(dst, src, stream)
        assert self._audited
        audit = self.window or empty_window()
        audit.dst, audit.src = dst - self._dst_offset, src - self._src_offset
        audit.fault = self._fault
        return self._audited(dst, src, stream, audit)


def _pattern_of(leg: Request, whole: Pattern) -> Pattern:
    """What one leg must do. A packed side has a gap wherever its own list leaves a place out."""

    def side_for(side: Side, own: Side) -> Side:
        if side is own or own.indices is None:
            return side
        places = np.arange(len(own.indices))
        indices = np.where(own.indices.array == LEFT_OUT, LEFT_OUT, places)
        return replace(side, indices=Indices(indices))

    if leg.dst is whole.dst and leg.src is whole.src:
        return whole
    assert leg.src and whole.src
    return replace(whole, dst=side_for(leg.dst, whole.dst), src=side_for(leg.src, whole.src))


def _last_entry(transfer: Transfer, pattern: Pattern) -> Transfer:
    """The part of a transfer that has the destination's last byte: all of it, with no lists."""
    if not transfer.lists:
        return transfer
    indices = moving_places(pattern)
    if pattern.dst.indices is not None:
        indices = pattern.dst.indices.array[indices]
    shift = int((indices * transfer.axes[transfer.listed_axis].dst_stride).max())
    return replace(entry_of(transfer), dst_origin=transfer.dst_origin + shift)
