from contextlib import ExitStack

import pytest
from emulated import Gpu, OnDevice

from dmabench.arrays import gpus, indexed_plans, many_plans, plans, readers
from dmabench.fused import launcher

CACHES = (
    *(plans.copy_plan, plans.fill_plan, many_plans.many_plan, gpus.gpu),
    *(indexed_plans.indexed_copy_plan, indexed_plans.indexed_fill_plan),
)


@pytest.fixture
def gpu(monkeypatch):
    def forget_plans():
        for cached in CACHES:
            cached.cache_clear()
        launcher.PLANNED_AHEAD.clear()

    with ExitStack() as owner:
        gpu = Gpu(owner)
        monkeypatch.setattr(gpus, "open_device", lambda *_: gpu.device)
        monkeypatch.setattr(gpus, "_kept", {})
        monkeypatch.setitem(readers.READERS, OnDevice, None)
        forget_plans()
        owner.callback(forget_plans)
        yield gpu
        gpu.synchronize()
