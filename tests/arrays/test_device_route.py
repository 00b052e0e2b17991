"""`copy` and `fill` on device memory with no GPU: the tests' HIP runtime stands in for one."""

from contextlib import ExitStack

import numpy as np
import pytest
from libraries import noise
from support import BUILT_IN, device_of, run_here

import dmabench
from dmabench.arrays import gpus, plans, views
from dmabench.backends.allocation import host_bytes
from dmabench.backends.features import Feature
from dmabench.fused import launcher
from dmabench.runner.requests import Case


class OnDevice(np.ndarray):
    """That runtime's device memory is host memory, so NumPy can make the views."""


def read_on_device(array):
    return array.ctypes.data, (array.shape, array.strides, array.dtype, 0, True)


@pytest.fixture
def gpu(monkeypatch):
    """The stream, with `array` to place an array in some kind of memory."""

    def forget_plans():
        for cached in (plans.copy_plan, plans.fill_plan, plans.many_plan, gpus.gpu):
            cached.cache_clear()

    with ExitStack() as owner:
        device = owner.enter_context(device_of("emulated"))
        stream = owner.enter_context(device.new_stream())
        monkeypatch.setattr(gpus, "open_device", lambda *_: device)
        monkeypatch.setattr(gpus, "_kept", {})
        monkeypatch.setattr(views, "_cupy_stream", lambda _: stream.handle)
        monkeypatch.setitem(views.READERS, OnDevice, read_on_device)
        forget_plans()
        owner.callback(forget_plans)

        def array(content, memory="device"):
            block = owner.enter_context(device.allocate(content.nbytes, memory))
            placed = host_bytes(block.address, content.nbytes).view(content.dtype)
            placed = placed.reshape(content.shape)
            placed[...] = content
            return placed.view(OnDevice) if memory == "device" else placed

        stream.array = array
        yield stream


@pytest.mark.parametrize("has_pool", [True, False])
@pytest.mark.parametrize("memory", ["device", "pinned", "pageable"])
def test_a_transpose_to_the_device_and_back(gpu, memory, has_pool):
    if not has_pool:
        gpu.device.missing[Feature.POOL] = "it is too old"
    start = noise((50, 70), "i4")
    there, back = gpu.array(np.zeros((70, 50), "i4")), gpu.array(np.zeros((50, 140), "i4"), memory)
    dmabench.copy(there, gpu.array(start, memory)[::-1].T)
    dmabench.copy(back[:, 1::2], there.T[::-1])
    gpu.synchronize()
    assert np.array_equal(there, start[::-1].T)
    assert np.array_equal(back[:, 1::2], start) and not back[:, ::2].any()


def test_work_is_only_queued(gpu):
    dst = gpu.array(np.zeros(99, "i8"))
    dmabench.copy(dst, gpu.array(np.arange(99))[::-1])
    assert not dst.any()
    gpu.synchronize()
    assert dst.tolist() == list(range(98, -1, -1))


def test_overlapping_arrays_go_through_a_temporary(gpu):
    array = gpu.array(start := noise((40, 40), "u2"))
    dmabench.copy(array[1:, 1:], array[:-1, :-1].T)
    gpu.synchronize()
    assert np.array_equal(array[1:, 1:], start[:-1, :-1].T)


@pytest.mark.parametrize("length", [3, 300, 5000])
def test_a_fill_with_a_row_of_any_length(gpu, length):
    array, row = gpu.array(np.zeros((5, length + 2), "u1")), noise((length,), "u1")
    dmabench.fill(array[:, 1:-1], row)
    gpu.synchronize()
    assert (array[:, 1:-1] == row).all() and not array[:, [0, -1]].any()


def test_many_copies(gpu):
    grid = gpu.array(noise((12, 12, 12), "i8"))
    faces = [grid[0], grid[:, -1], grid[:, :, 3]]
    packed = [gpu.array(np.zeros(face.shape, "i8")) for face in faces]
    dmabench.copy_many(zip(packed, faces, strict=True))
    gpu.synchronize()
    assert all(map(np.array_equal, packed, faces))


@pytest.mark.parametrize("memory", ["pinned", "pageable"])
def test_the_fused_path_plans_just_what_copy_does(gpu, monkeypatch, memory):
    planned = []
    for name in ("plan_host", "plan_kernel"):
        real = getattr(launcher, name)

        def noting(transfer, *rest, name=name, real=real):
            planned.append((name, transfer.axes, transfer.chunk_bytes))
            return real(transfer, *rest)

        monkeypatch.setattr(launcher, name, noting)
    assert (
        run_here("emulated", Case(BUILT_IN[f"upload-{memory}-transpose"], "fused")).verdict
        == "pass"
    )
    by_the_path = planned.copy()
    dmabench.copy(gpu.array(np.zeros((40, 36), "i4")), gpu.array(noise((36, 40), "i4"), memory).T)
    gpu.synchronize()
    assert planned[-len(by_the_path) :] == by_the_path
    assert len(by_the_path) == (2 if memory == "pageable" else 1)
