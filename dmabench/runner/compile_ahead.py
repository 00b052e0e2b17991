"""Compiles the fused kernels that a run will need on the other cores, while it goes on.

The worker starts this when it first finds a kernel missing from the disk cache, and then finds the
rest there. It is a process of its own, since a thread that plans would hold the GIL.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing import get_context

from dmabench.backends.device import Closable
from dmabench.backends.kernel_cache import Compiler, Kernel
from dmabench.fused.launcher import kernel_of
from dmabench.patterns.model import Pattern
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.launch import Build
from dmabench.plan.legs import legs_of, request_of
from dmabench.plan.transfer import transfer_of
from dmabench.plan.tuning import H200

_FEWEST_PATTERNS = 50  # for fewer, starting the processes would take longer
_MOST_PROCESSES = 16
_PATTERNS_PER_TASK = 16
_NICENESS = 10


class CompileAhead(Closable):
    """The worker's handle on the background compiler.

    If that process fails, the worker just compiles for itself.
    """

    def __init__(self, compiler: Compiler, patterns: Sequence[Pattern]) -> None:
        self._compiler, self._patterns = compiler, patterns
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if self._process or len(self._patterns) < _FEWEST_PATTERNS or not _spare_cores():
            return
        with suppress(OSError), tempfile.TemporaryFile() as job:
            pickle.dump((self._compiler, self._patterns), job)
            job.seek(0)
            command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
            self._process = subprocess.Popen(command, stdin=job, stdout=quiet, stderr=quiet)

    def close(self) -> None:
        """What it has started in turn ends with the worker's process group."""
        if self._process:
            self._process.kill()
            self._process.wait()


def _spare_cores() -> int:
    return min(len(os.sched_getaffinity(0)) - 1, _MOST_PROCESSES)


def kernels_for(pattern: Pattern) -> list[Kernel]:
    legs = legs_of(request_of(pattern), has_gpu=True)
    plans = [plan_kernel(transfer_of(leg.request), H200) for leg in legs if not leg.on_host]
    return [kernel_of(plan, build) for plan in plans for build in (Build.TIMED, Build.AUDIT)]


def compile_all(compiler: Compiler, patterns: Sequence[Pattern]) -> None:
    """Compiles the patterns' kernels into the disk cache, in the order of their first use.

    No device is open in this process, so forking is safe.
    """
    context, started = get_context("fork"), set[Kernel]()
    with context.Pool(_spare_cores()) as planners, context.Pool(_spare_cores()) as compilers:
        for kernels in planners.imap(kernels_for, patterns, _PATTERNS_PER_TASK):
            for kernel in kernels:
                if kernel not in started:
                    started.add(kernel)
                    compilers.apply_async(compiler.binary, (kernel,))
        compilers.close()
        compilers.join()


if __name__ == "__main__":
    os.nice(_NICENESS)
    compile_all(*pickle.load(sys.stdin.buffer))
