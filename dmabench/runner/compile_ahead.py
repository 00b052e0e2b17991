"""Plans and compiles the kernels that a run will need on the other cores, while the run goes on.

It uses processes: planning holds the GIL, and NVRTC takes locks that let few threads work at once.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from dmabench.backends.device import Closable
from dmabench.backends.kernel_cache import KernelCache
from dmabench.fused.launcher import PLANNED_AHEAD, kernel_of
from dmabench.fused.tuning import current_tuning
from dmabench.patterns.model import Pattern
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.launch import Build, KernelPlan
from dmabench.plan.legs import kernel_transfers, request_of
from dmabench.plan.transfer import Transfer
from dmabench.verify.checker import step_kernel
from dmabench.verify.structs import Audit, MemoryCheck

FEWEST_PATTERNS = 20  # for fewer, starting the processes costs more than it saves
MOST_PATTERNS = (
    3000  # so that the first case starts soon; the others get their kernels as they come
)
_MOST_PROCESSES = 16
_PATTERNS_PER_TASK = 4
_CHECKER_KERNELS = (
    step_kernel("write_noise", MemoryCheck),
    step_kernel("compare_memory", MemoryCheck),
    step_kernel("judge_tallies", Audit),
)


class CompileAhead(Closable):
    """A pool of processes, which begins to plan the patterns as soon as it is made.

    Making one forks. So do that before the GPU's driver is opened, which does not survive a fork.
    """

    def __init__(self, patterns: Sequence[Pattern]) -> None:
        # The worker and its parent each need a core at once whenever they wake the other.
        spare_cores = max(len(os.sched_getaffinity(0)) - 2, 1)
        self._pool = ProcessPoolExecutor(min(spare_cores, _MOST_PROCESSES), get_context("fork"))
        self._plans = self._pool.map(_plans_of, patterns, chunksize=_PATTERNS_PER_TASK)

    def start_compiling(self, kernels: KernelCache) -> None:
        """Waits for the plans, and queues their kernels in the order of their first use."""
        needed = list(_CHECKER_KERNELS)
        for plans in self._plans:
            for transfer, plan in plans.items():
                PLANNED_AHEAD[transfer, current_tuning()] = plan
                needed += [kernel_of(plan, Build.TIMED), kernel_of(plan, Build.AUDIT)]
        for kernel in dict.fromkeys(needed):
            kernels.compile_in(self._pool, kernel)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _plans_of(pattern: Pattern) -> dict[Transfer, KernelPlan]:
    transfers = kernel_transfers(request_of(pattern))
    return {transfer: plan_kernel(transfer, current_tuning()) for transfer in transfers}
