import os
import signal
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import pytest
from support import BUILT_IN, device_of, pattern

from dmabench._native import SharedProgress
from dmabench.backends.kernel_cache import Compiler, Kernel, KernelCache
from dmabench.fused import launcher
from dmabench.runner.compile_ahead import CompileAhead
from dmabench.runner.requests import Case, Limits, Setup
from dmabench.runner.supervisor import StartError, Supervisor
from dmabench.runner.worker_thread import WorkerThread

# pytest's own threads take no part in what the forked processes do.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@pytest.mark.parametrize("name", ["size-copy-4096", "upload-pageable-transpose"])
def test_it_makes_just_the_plans_and_kernels_that_the_case_uses(name, monkeypatch):
    (progress := SharedProgress()).clear_ledger()
    with (
        CompileAhead([BUILT_IN[name]]) as ahead,
        device_of("emulated") as device,
        WorkerThread(lambda _: device, [progress], None) as thread,
    ):
        ahead.start_compiling(device.kernels)
        monkeypatch.setattr(launcher, "plan_kernel", None)
        assert thread.run([Case(BUILT_IN[name], "fused")])[0].result.verdict == "pass"
        assert device.kernels._background.keys() == device.kernels._functions.keys()
        assert not any(one.exception() for one in device.kernels._background.values())
    launcher.PLANNED_AHEAD.clear()


def process_id_as_binary(test_process, source):
    if "BAD" in source:
        raise RuntimeError("refused")
    if "FATAL" in source and os.getpid() != test_process:
        signal.raise_signal(signal.SIGKILL)
    return str(os.getpid()).encode()


def test_a_kernel_comes_from_another_process_unless_that_fails(tmp_path, monkeypatch):
    monkeypatch.setenv("DMABENCH_CACHE", str(tmp_path))
    good, bad, fatal = (Kernel("gate.cu", ((name, 1),)) for name in ("GOOD", "BAD", "FATAL"))
    cache = KernelCache(Compiler("test", partial(process_id_as_binary, os.getpid())), load=int)
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        for kernel in (good, bad, fatal):
            cache.compile_in(pool, kernel)
        assert cache.function(good) != os.getpid()
        with pytest.raises(RuntimeError, match="refused"):
            cache.function(bad)
        assert cache.function(fatal) == os.getpid()


def test_more_patterns_than_a_socket_holds_block_neither_the_start_nor_the_watchdog():
    patterns = tuple(pattern(op="fill", shape=[n], itemsize=4096) for n in range(300))
    with Supervisor("cpu", ["naive"], Limits(), Setup(compile_ahead=patterns)) as supervisor:
        assert supervisor.run(Case(patterns[1], "naive")).verdict == "pass"
    never_reads = Setup(compile_ahead=patterns, wrap=("sh", "-c", "sleep 60"))
    with pytest.raises(StartError, match="did not start"):
        Supervisor("cpu", ["naive"], Limits(timeout_seconds=0.2, own_work_seconds=0.2), never_reads)
