"""Plans and runs one leg of a fused transfer: a kernel launch, or a pass on the host.

A leg has a timed build, which only moves the bytes, and an audit build, which also counts every
store for the checker.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import addressof, sizeof
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from dmabench._native import HostPlan as NativeHostPlan
from dmabench._native import Launch
from dmabench.backends.device import Stream
from dmabench.backends.gpu import GpuDevice
from dmabench.backends.kernel_cache import Kernel
from dmabench.fused.scratch import uploaded
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.launch import MAX_SHARED_BYTES, Build, KernelPlan
from dmabench.plan.host import plan_host
from dmabench.plan.legs import Leg, Request
from dmabench.plan.transfer import Transfer
from dmabench.plan.tuning import Tuning
from dmabench.verify.structs import Audit

AUDIT_BLOCKS = 512  # each needs memory for the origins of its shared bytes
_ORIGIN_BYTES = 8
# Plans that were made before they were needed, by runner/compile_ahead.py or `dmabench.prepare`.
PLANNED_AHEAD: dict[tuple[Transfer, Tuning], KernelPlan] = {}

# Takes the addresses of element [0, 0, ...] in the destination and the source, and a stream's
# handle. Any addresses will do that are aligned as those of the plan, modulo 256.
Move = Callable[[int, int, int], None]
# The same in an audit build, with the Audit that it is to write to.
AuditedMove = Callable[[int, int, int, Audit], None]
# How far element [0, 0, ...] lies from where a Transfer's origins count: destination, then source.
Offsets = tuple[int, int]


class ListAddresses(NamedTuple):
    """Where the host, and a kernel, read the index lists: the destination's, then the source's."""

    on_host: tuple[int, int] = (0, 0)
    on_device: tuple[int, int] = (0, 0)


NO_LISTS = ListAddresses()


def kernel_of(plan: KernelPlan, build: Build = Build.TIMED) -> Kernel:
    """What must be compiled for a plan."""
    return Kernel(f"fused/{plan.source}", (*plan.defines.items(), ("BUILD", int(build))))


def launch_of(
    plan: KernelPlan, device: GpuDevice, build: Build = Build.TIMED, audit_address: int = 0
) -> Launch:
    """A launch of the plan's kernel, which is compiled now unless it has been already."""
    blocks = plan.grid_blocks if build is Build.TIMED else min(plan.grid_blocks, AUDIT_BLOCKS)
    arguments = plan.arguments(audit_address)
    return device.launch(kernel_of(plan, build), blocks, plan.threads, plan.shared_bytes, arguments)


def kernel_plan(transfer: Transfer, tuning: Tuning) -> KernelPlan:
    """The plan that was made ahead for a transfer, or else a new one."""
    plan = PLANNED_AHEAD.get((transfer, tuning)) if PLANNED_AHEAD else None
    return plan or plan_kernel(transfer, tuning)


def offsets_of(request: Request) -> Offsets:
    return request.dst.offset, request.src.offset if request.src else 0


def kernel_move(plan: KernelPlan, offsets: Offsets, device: GpuDevice) -> Move:
    """The timed build of a plan that has no index lists."""
    launch = launch_of(_from_first_elements(plan, offsets), device)
    return _move_of(launch, plan.table, device, NO_LISTS)


def _from_first_elements(plan: KernelPlan, offsets: Offsets) -> KernelPlan:
    """`plan`, with its origins counted from the addresses that a Move takes."""
    if offsets == (0, 0):
        return plan
    return plan._replace(
        dst_origin=plan.dst_origin - offsets[0], src_origin=plan.src_origin - offsets[1]
    )


def _move_of(launch: Launch, table: bytes, device: GpuDevice, lists: ListAddresses) -> Move:
    move: Move = launch.on_buffers
    dst_list, src_list = lists.on_device
    if dst_list or src_list:  # the kernel reads both addresses
        move = partial(launch.with_lists, dst_list or src_list, src_list or dst_list)
    if not table:
        return move

    def launch_with_table(dst: int, _: int, stream: int) -> None:
        with uploaded(table, device, stream) as address:
            move(dst, address, stream)

    return launch_with_table


class Launcher(ABC):
    """A transfer that is not empty, planned for one kernel or one pass on the host."""

    leg: Leg
    uploaded_bytes = 0  # of a fill's value that is too long for a kernel's arguments

    @abstractmethod
    def timed(self, lists: ListAddresses) -> Move:
        """The move in the timed build, which is what `dmabench.copy` runs.

        Only the first call is slow, so it may be made again for each pair of lists.
        """

    @abstractmethod
    def audited(
        self, build: Build, stream: Stream, owner: ExitStack, lists: ListAddresses
    ) -> AuditedMove:
        """The move in an audit build, to run on `stream`. `owner` releases its memory."""


def launcher_for(
    leg: Leg, transfer: Transfer, device: GpuDevice | None, tuning: Tuning
) -> Launcher:
    """Plans a leg. `transfer` is its request's own, unless a fault has been planted in that."""
    offsets = offsets_of(leg.request)
    if leg.on_host:
        return _HostPass(leg, transfer, *offsets)
    assert device
    return _KernelLaunch(leg, _from_first_elements(kernel_plan(transfer, tuning), offsets), device)


class _HostPass(Launcher):
    def __init__(self, leg: Leg, transfer: Transfer, dst_offset: int, src_offset: int) -> None:
        self.leg, plan = leg, plan_host(transfer)
        dst_origin, src_origin = plan.dst_origin - dst_offset, plan.src_origin - src_offset
        self._run = NativeHostPlan(replace(plan, dst_origin=dst_origin, src_origin=src_origin)).run

    def timed(self, lists: ListAddresses) -> Move:
        run, (dst_list, src_list) = self._run, lists.on_host
        return lambda dst, src, _: run(dst, src, dst_list, src_list, 0)

    def audited(
        self, build: Build, stream: Stream, owner: ExitStack, lists: ListAddresses
    ) -> AuditedMove:
        return lambda dst, src, _, audit: self._run(dst, src, *lists.on_host, addressof(audit))


class _KernelLaunch(Launcher):
    def __init__(self, leg: Leg, plan: KernelPlan, device: GpuDevice) -> None:
        self.leg, self._plan, self._device = leg, plan, device
        self.uploaded_bytes = len(plan.table)
        self._launch: Launch | None = None

    def timed(self, lists: ListAddresses) -> Move:
        if self._launch is None:
            self._launch = launch_of(self._plan, self._device)
        return _move_of(self._launch, self._plan.table, self._device, lists)

    def audited(
        self, build: Build, stream: Stream, owner: ExitStack, lists: ListAddresses
    ) -> AuditedMove:
        plan, device, shared_origins = self._plan, self._device, 0
        on_device = owner.enter_context(device.allocate(sizeof(Audit))).address
        if plan.shared_bytes:
            size_bytes = min(plan.grid_blocks, AUDIT_BLOCKS) * MAX_SHARED_BYTES * _ORIGIN_BYTES
            shared_origins = owner.enter_context(device.allocate(size_bytes)).address
        move = _move_of(launch_of(plan, device, build, on_device), plan.table, device, lists)

        def move_audited(dst: int, src: int, handle: int, audit: Audit) -> None:
            audit.shared_origins = shared_origins
            stream.write(on_device, bytes(audit))
            move(dst, src, handle)

        return move_audited
