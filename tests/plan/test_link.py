"""Transfers to and from host memory, which take only a few blocks."""

from dataclasses import replace

import pytest
from support import BUILT_IN, dmabench, pattern, run_here

from dmabench.fused.tuning import MAX_HOST_BLOCKS, current_tuning
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.transfer import transfer_of
from dmabench.plan.tuning import H200
from dmabench.runner.requests import Case

PINNED = {"memory": "pinned"}
# Each has work for more than two large blocks.
BY_SOURCE = {
    "elements.cu": pattern(shape=[200_000], src=PINNED),
    "rows.cu": pattern(shape=[9, 4001], src={"strides": [4099, 1], "offset": 3} | PINNED),
    "gather.cu": pattern(shape=[12_000, 3], src={"strides": [4, 1]} | PINNED),
    "interleave.cu": pattern(shape=[9600, 3], src={"strides": [1, 9600]}, dst=PINNED),
    "tiles.cu": pattern(shape=[130, 101], itemsize=4, src={"strides": [4, 520]}, dst=PINNED),
}


@pytest.mark.parametrize("name", ["upload-contiguous", "download-contiguous", "upload-rows-64"])
def test_a_long_transfer_leaves_most_multiprocessors_free(name):
    plan = plan_kernel(transfer_of(BUILT_IN[name]), H200)
    assert plan.grid_blocks <= 8 < plan.blocks


@pytest.mark.parametrize(("name", "paced"), [("upload-contiguous", 0), ("download-contiguous", 1)])
def test_only_stores_to_the_host_are_paced(name, paced):
    assert plan_kernel(transfer_of(BUILT_IN[name]), H200).defines["PACED"] == paced


def test_the_cap_leaves_transfers_on_the_device_alone():
    transfer = transfer_of(BUILT_IN["rows-4k"])
    assert plan_kernel(transfer, replace(H200, max_link_blocks=1)) == plan_kernel(transfer, H200)


@pytest.mark.parametrize("source", BY_SOURCE)
@pytest.mark.parametrize("backend", [pytest.param("emulated", marks=pytest.mark.slow), "cuda"])
def test_every_kernel_is_right_under_a_cap(monkeypatch, backend, source):
    monkeypatch.setenv(MAX_HOST_BLOCKS, "2")
    plan = plan_kernel(transfer_of(BY_SOURCE[source]), current_tuning())
    assert (plan.source, plan.grid_blocks) == (source, 2) and plan.blocks > 2
    assert run_here(backend, Case(BY_SOURCE[source], "fused")).verdict == "pass"


def test_a_bad_cap_is_refused(monkeypatch):
    monkeypatch.setenv(MAX_HOST_BLOCKS, "0")
    finished = dmabench("check", "--backend", "cpu")
    assert finished.returncode == 2
    assert f"{MAX_HOST_BLOCKS}=0: must be a number of blocks" in finished.stderr
