"""`copy` and `fill` on HIP arrays with no GPU: the tests' runtime stands in for one."""

import subprocess
import sys
from pathlib import Path

import host_hip
import numpy as np
import pytest
from emulated import OnDevice
from libraries import noise
from support import BUILT_IN, require_backend, run_here

import dmabench
from dmabench.arrays import gpus, readers
from dmabench.backends.features import Feature
from dmabench.backends.gpu import GpuStream
from dmabench.fused import launcher, refining
from dmabench.fused.tuning import TILE_SEARCH
from dmabench.plan.device import choice
from dmabench.plan.device.tile_costs import best_tile
from dmabench.runner.requests import Case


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


def test_a_temporary_holds_the_last_vector_that_a_kernel_loads(gpu, monkeypatch):
    dst, sizes, real = gpu.array(np.zeros(1001, "u1")), [], GpuStream.allocate
    monkeypatch.setattr(
        GpuStream, "allocate", lambda *given: sizes.append(given[1]) or real(*given)
    )
    dmabench.copy(dst, np.ones(1001, "u1"))
    gpu.synchronize()
    assert sizes == [1008] and dst.all()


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


@pytest.fixture
def searches(monkeypatch):
    """The searches among tiles that have been made."""
    made = []
    monkeypatch.setattr(choice, "best_tile", lambda one: made.append(one) or best_tile(one))
    return made


def permutation(gpu):
    """A pair whose best plan has tiles, and a function that copies and checks it."""
    src = gpu.array(noise((13, 5, 41), "i4"))[::-1].T
    dst = gpu.array(np.zeros(src.shape, "i4"))

    def copy_and_check():
        dst[...] = 0
        dmabench.copy(dst, src)
        gpu.synchronize()
        assert np.array_equal(dst, src)

    return dst, src, copy_and_check


@pytest.mark.parametrize(("limit", "value"), [("CALLS", 3), ("BYTES", 30_000)])
def test_only_a_layout_that_is_used_again_is_searched(gpu, searches, monkeypatch, limit, value):
    monkeypatch.setattr(refining, f"PROVISIONAL_{limit}", value)
    *_, copy_and_check = permutation(gpu)
    for expected in (0, 0, 0, 1, 1):
        copy_and_check()
        assert len(searches) == expected


def test_a_captured_copy_gets_the_final_plan(gpu, searches):
    dst, src, _ = permutation(gpu)
    with gpu.capture() as stream:
        dmabench.copy(dst, src, stream=stream)
    gpu.replay()
    assert len(searches) == 1 and np.array_equal(dst, src)


def test_the_search_can_be_turned_off(gpu, searches, monkeypatch):
    monkeypatch.setattr(refining, "PROVISIONAL_CALLS", 1)
    monkeypatch.setenv(TILE_SEARCH, "0")
    *_, copy_and_check = permutation(gpu)
    copy_and_check()
    copy_and_check()
    assert not searches


def test_after_prepare_nothing_is_planned_or_compiled(gpu, searches, monkeypatch):
    dst, src, copy_and_check = permutation(gpu)
    dmabench.prepare(dst, src)
    dmabench.prepare(dst[1:], value=7)
    gpu.synchronize()
    assert len(searches) == 1 and not dst.any()
    monkeypatch.setattr(launcher, "plan_kernel", None)
    monkeypatch.setattr(gpu.device.kernels, "compiler", None)
    copy_and_check()
    dmabench.fill(dst[1:], 7)
    gpu.synchronize()
    assert (dst[1:] == 7).all()


def test_prepare_takes_any_value_that_fill_does(gpu, monkeypatch):
    dst = gpu.array(np.zeros((2, 3), "i4"))
    dmabench.prepare(dst, value=[[3], [4]])
    monkeypatch.setattr(launcher, "plan_kernel", None)
    dmabench.fill(dst, [[3], [4]])
    gpu.synchronize()
    assert dst.tolist() == [[3] * 3, [4] * 3]


def test_new_lengths_neither_search_nor_compile(gpu, searches, monkeypatch):
    pool = gpu.array(noise((2 * 90 * 512,), "u2"))
    for length in (20, 33, 64, 90):
        for axes in ((0, 2, 1, 3), (0, 2, 3, 1)):
            src = pool[: 2 * length * 512].reshape(2, length, 8, 64).transpose(axes)
            dmabench.copy(dst := gpu.array(np.zeros(src.shape, "u2")), src)
            gpu.synchronize()
            assert np.array_equal(dst, src)
        monkeypatch.setattr(gpu.device.kernels, "compiler", None)
    assert not searches


def test_broadcasts_from_pageable_memory_and_from_nested_lists(gpu):
    uploaded, filled = gpu.array(np.zeros((2, 2, 3), "i4"))
    dmabench.copy(uploaded, np.array([[1], [2]], "i4"))
    dmabench.fill(filled, [[3], [4]])
    gpu.synchronize()
    assert (uploaded.tolist(), filled.tolist()) == ([[1] * 3, [2] * 3], [[3] * 3, [4] * 3])


def test_the_producer_is_told_the_stream_that_the_work_is_on(gpu):
    dst = gpu.array(np.zeros(64, "i4"))
    dmabench.fill(dst, 1, stream=gpu.stream.handle)
    assert dst.told_stream == gpu.stream.handle
    gpu.stream.synchronize()
    assert (dst == 1).all()
    dmabench.fill(dst, 2)
    assert dst.told_stream == 0


class Copied(OnDevice):
    def __dlpack__(self, *, stream, max_version):
        return np.asarray(self).__dlpack__(max_version=max_version, copy=True)


class BeforeVersions(OnDevice):
    def __dlpack__(self, *, stream):
        return np.asarray(self).__dlpack__()


def test_only_what_dlpack_shows_as_writable_is_written(gpu, monkeypatch):
    for kind in (Copied, BeforeVersions):
        monkeypatch.setitem(readers.READERS, kind, None)
    constant, other = gpu.array(np.arange(128).reshape(2, 64))
    constant.flags.writeable = False
    for dst in (constant, other.view(Copied)):
        with pytest.raises(ValueError, match="read-only"):
            dmabench.copy(dst, other)
        with pytest.raises(ValueError, match="read-only"):
            dmabench.fill(dst, 0)
    dmabench.copy(other.view(BeforeVersions), constant)
    gpu.synchronize()
    assert constant.tolist() == other.tolist() == list(range(64))


def test_tensors_of_pytorch_for_rocm(gpu, monkeypatch):
    torch = pytest.importorskip("torch")
    from dmabench.arrays import tensors

    class OnHip(torch.Tensor):
        is_cuda, is_cpu = True, False

        def get_device(self):
            return 0

    monkeypatch.setattr(torch.version, "hip", "6.3.0")
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: gpu.stream.handle, False)
    tensors._library.cache_clear()
    start = noise((50, 70), "i4")
    src, memory, back = map(gpu.array, (start, np.zeros((70, 50), "i4"), np.zeros_like(start)))
    tensor = torch.from_numpy(memory).as_subclass(OnHip)
    dmabench.copy(tensor, src.T)
    dmabench.copy(back, tensor.T)
    assert back.told_stream == gpu.stream.handle and not back.any()
    gpu.stream.synchronize()
    assert np.array_equal(back, start)
    assert gpus.gpu_of(readers.read(tensor)[1]) is gpus.gpu("hip", 0)


ON_A_LOADED_RUNTIME = """
import ctypes, sys, numpy as np, dmabench

hip, address = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
hip.hipSetDevice(1), hip.hipMalloc(ctypes.byref(address), 256)
stream = ctypes.c_void_p()
hip.hipStreamCreateWithFlags(ctypes.byref(stream), 0), hip.hipSetDevice(0)
memory = np.ctypeslib.as_array((ctypes.c_int32 * 64).from_address(address.value))

class Array:
    __dlpack_device__ = lambda _: (10, 1)

    def __dlpack__(self, stream):
        hip.hipGetDevice(ctypes.byref(device := ctypes.c_int(-1)))
        assert device.value == 1
        return memory.__dlpack__()

dmabench.fill(Array(), 7, stream=stream.value)
hip.hipDeviceSynchronize(), hip.hipGetDevice(ctypes.byref(device := ctypes.c_int(-1)))
print(set(memory.tolist()), device.value)
"""


def test_the_arrays_own_runtime_and_device_are_used(tmp_path):
    require_backend("emulated")
    environment = host_hip.environment(devices=2) | {"ROCM_PATH": str(tmp_path)}
    runtime = Path(host_hip.root(), "lib/libamdhip64.so")
    command = [sys.executable, "-P", "-c", ON_A_LOADED_RUNTIME, runtime]
    assert subprocess.check_output(command, env=environment, text=True) == "{7} 0\n"


def test_a_graph_replays_first_calls_of_every_sort(gpu):
    host = gpu.array(np.zeros((3, 50, 70), "i4"), "pinned")
    there, rows = gpu.array(np.zeros((70, 50), "i4")), gpu.array(np.zeros((5, 5000), "u1"))
    square = gpu.array(start := noise((40, 40), "u2"))
    dmabench.copy(there, host[0].T)  # leaves an event that a capture must not query
    gpu.synchronize()
    with gpu.capture() as stream:
        dmabench.copy(there, host[0].T, stream=stream)
        dmabench.copy(host[1], there.T, stream=stream)
        dmabench.copy_many([(there, host[1].T), (host[2], there.T)], stream=stream)
        dmabench.copy(square[1:, 1:], square[:-1, :-1].T, stream=stream)
        dmabench.fill(rows[:, :300], noise(300, "u1"), stream=stream)
        dmabench.fill(rows[:, 300:], noise(4700, "u1"), stream=stream)
    for seed in (1, 2):
        host[0], square[...], rows[...] = noise((50, 70), "i4", seed), start, 0
        gpu.replay()
        assert (host == noise((50, 70), "i4", seed)).all()
        assert np.array_equal(square[1:, 1:], start[:-1, :-1].T)
        assert (rows == np.concatenate([noise(300, "u1"), noise(4700, "u1")])).all()


def test_what_a_graph_cannot_hold_is_refused(gpu):
    there, pageable = gpu.array(np.zeros(64, "i4")), np.zeros(64, "i4")
    pinned = gpu.array(pageable, "pinned")
    with gpu.capture() as stream:
        for dst, src in ((there, pageable), (pageable, there)):
            with pytest.raises(ValueError, match="pageable memory; pin it"):
                dmabench.copy(dst, src, stream=stream)
        with pytest.raises(ValueError, match="one on the host"):
            dmabench.copy_many([(pinned, there), (pageable, pinned)], stream=stream)
