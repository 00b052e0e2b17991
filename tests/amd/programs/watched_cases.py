"""Runs dmabench in this process, and notes the kernels and the driver calls that it issues."""

from dataclasses import replace

from array_calls import random_call
from plain_hip import checked, hip

from dmabench._native import SharedProgress
from dmabench.backends import open_device
from dmabench.backends.gpu import GpuDevice
from dmabench.paths import calls
from dmabench.paths.engine.python import python_engine
from dmabench.runner.worker_thread import WorkerThread


def _watch():
    """The sets that get each kernel launched, and each branch of the call planners, from now on."""
    kernels, branches = set(), set()
    launch, native_program = GpuDevice.launch, calls.NativeProgram

    def watched_launch(device, kernel, *rest):
        kernels.add(kernel)
        return launch(device, kernel, *rest)

    def watched_program(program):
        branches.update(call.branch for call in program.calls)
        return native_program(program)

    GpuDevice.launch, calls.NativeProgram = watched_launch, watched_program
    return kernels, branches


def _write_and_skip(job):
    checked(hip.hipMemsetAsync, job.dst_ptr + job.pattern.dst.offset, 0, 1, job.stream)
    job.skip("it gave up")


def run_cases(cases):
    """For each case: its result, its kernels and its branches. `writes-and-skips` is an engine."""
    (kernels, branches), progress, runs = _watch(), SharedProgress(), []
    with open_device("hip") as device, WorkerThread(lambda _: device, [progress], None) as thread:
        for case in cases:
            if case.path == "writes-and-skips":
                case = replace(case, engine_loader=lambda: python_engine(_write_and_skip))
            progress.clear_ledger()
            runs.append((thread.run([case])[0].result, set(kernels), set(branches)))
            kernels.clear()
            branches.clear()
    return runs


def make_array_calls(numbers):
    """The entries of those calls, and the files of their kernels."""
    kernels, _ = _watch()
    return list(map(random_call, numbers)), {kernel.file for kernel in kernels}
