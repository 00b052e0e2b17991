import threading

import pytest
from support import BUILT_IN, device_of

from dmabench._native import SharedProgress
from dmabench.backends.kernel_cache import Compiler, Kernel, KernelCache
from dmabench.runner.compile_ahead import compile_ahead
from dmabench.runner.requests import Case
from dmabench.runner.worker_thread import WorkerThread


@pytest.mark.parametrize("name", ["size-copy-4096", "upload-pageable-transpose"])
def test_it_asks_for_just_the_kernels_that_the_case_uses(name):
    (progress := SharedProgress()).clear_ledger()
    with (
        device_of("emulated") as device,
        WorkerThread(lambda _: device, [progress], None) as thread,
    ):
        compile_ahead(device.kernels, [BUILT_IN[name]])
        assert thread.run([Case(BUILT_IN[name], "fused")])[0].result.verdict == "pass"
        assert device.kernels._background.keys() == device.kernels._functions.keys()


def test_each_kernel_is_compiled_once_in_another_thread_and_its_error_comes_at_its_use(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("DMABENCH_CACHE", str(tmp_path))
    threads = []

    def compile_source(source):
        threads.append(threading.current_thread())
        if "BAD" in source:
            raise RuntimeError("refused")
        return b"binary"

    good, bad = Kernel("gate.cu"), Kernel("gate.cu", (("BAD", 1),))
    cache = KernelCache(Compiler("test", compile_source), load=len)
    for kernel in (good, bad, good):
        cache.compile_in_background(kernel)
    assert cache.function(good) == len(b"binary")
    with pytest.raises(RuntimeError, match="refused"):
        cache.function(bad)
    cache.close()
    assert len(threads) == 2 and threading.current_thread() not in threads
