"""Compiles the kernels that a run will need on the other cores, while the run goes on."""

import time
from collections.abc import Iterator, Sequence

from dmabench.backends.kernel_cache import Kernel, KernelCache
from dmabench.fused.launcher import kernel_of
from dmabench.patterns.model import Pattern
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.launch import Build
from dmabench.plan.legs import legs_of, request_of
from dmabench.plan.transfer import transfer_of
from dmabench.plan.tuning import H200
from dmabench.verify.checker import step_kernel
from dmabench.verify.structs import Audit, MemoryCheck

_LONGEST_PLANNING_SECONDS = 8  # the patterns that are left get their kernels as they come


def compile_ahead(kernels: KernelCache, patterns: Sequence[Pattern]) -> None:
    """Returns once the patterns are planned. The planner keeps its slow answers for their cases.

    Planning is not left to a thread, which would hold the GIL against the one that runs cases.
    """
    deadline = time.monotonic() + _LONGEST_PLANNING_SECONDS
    for kernel in kernels_for(patterns):
        kernels.compile_in_background(kernel)
        if time.monotonic() > deadline:
            return


def kernels_for(patterns: Sequence[Pattern]) -> Iterator[Kernel]:
    """The checker's and the fused path's, in the order of their first use."""
    yield from (step_kernel(step, MemoryCheck) for step in ("write_noise", "compare_memory"))
    yield step_kernel("judge_tallies", Audit)
    for pattern in patterns:
        for leg in legs_of(request_of(pattern), has_gpu=True):
            if not leg.on_host:
                plan = plan_kernel(transfer_of(leg.request), H200)
                yield from (kernel_of(plan, build) for build in (Build.TIMED, Build.AUDIT))
