"""Streams, threads, and copies between libraries and between host and device."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from libraries import Library, noise

import dmabench
from dmabench.arrays.gpus import gpu


@pytest.fixture
def cupy():
    return Library("cupy").module


@pytest.fixture
def torch():
    return Library("torch-cuda").module


@pytest.mark.parametrize("given", [False, True])
def test_work_is_ordered_on_the_stream_and_not_waited_for(torch, given):
    stream = torch.cuda.Stream()
    src, dst = torch.zeros(2, 64, 64, device="cuda"), torch.zeros(2, 64, 64, device="cuda")

    def all_three(**where):
        dmabench.copy(dst[0], src[0].T, **where)
        dmabench.copy(dst[0, 1:], dst[0, :-1], **where)
        dmabench.copy_many([(dst[1], src[1])], **where)

    all_three()  # loading a kernel may wait for the device
    src.fill_(0)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(500_000_000)
        src.fill_(5)
        if not given:
            all_three()
    if given:
        all_three(stream=stream)
    assert not stream.query()
    stream.synchronize()
    assert (dst == 5).all()


def test_cupys_current_stream_is_used(cupy):
    dst = cupy.zeros(100)
    dmabench.fill(dst, 1)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        dmabench.fill(dst, 2)
        graph = stream.end_capture()
    assert (dst == 1).all()
    graph.launch()
    assert (dst == 2).all()


@pytest.mark.parametrize("pinned", [False, True])
def test_upload_and_download(cupy, pinned):
    import cupyx

    host = (cupyx.zeros_pinned if pinned else np.zeros)((2, 50, 70), "i4")
    host[0] = noise((50, 70), "i4")
    device = cupy.zeros((70, 50), "i4")
    dmabench.copy(device, host[0, ::-1].T)
    dmabench.copy(host[1], device.T[::-1])
    cupy.cuda.Device().synchronize()
    assert np.array_equal(device.get(), host[0, ::-1].T)
    assert np.array_equal(host[1], host[0])
    pattern = dmabench.Pattern.from_arrays(device, host[0].T)
    assert (pattern.dst.memory, pattern.src.memory) == (
        "device",
        "pinned" if pinned else "pageable",
    )


def test_pinned_memory_is_neither_reused_nor_read_too_early(torch):
    device, landed = torch.zeros(1000, device="cuda"), torch.zeros(1000)
    relay = torch.zeros(1000).pin_memory()
    dmabench.copy(device, relay)
    torch.cuda._sleep(200_000_000)
    dmabench.copy(device, torch.full((1000,), 3.0).pin_memory())
    torch.full((1000,), 4.0).pin_memory()
    dmabench.copy_many([(relay, device), (landed, relay)])
    assert (landed == 3).all()


def test_between_libraries_and_through_dlpack(cupy, torch):
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    start = noise((30, 40), "i4")
    tensor, back = torch.zeros(40, 30, dtype=torch.int32, device="cuda"), cupy.zeros((40, 30), "i4")
    dmabench.copy(tensor, cupy.array(start).T)
    dmabench.copy(Foreign(back), Foreign(tensor))
    assert np.array_equal(back.get(), start.T)


def test_a_read_only_dlpack_array_is_only_read(cupy):
    class ReadOnly:
        """NumPy sets DLPack's flag, which CuPy never does, and does not touch the memory."""

        def __init__(self, array):
            interface = {"version": 3, "data": (array.data.ptr, True), "typestr": "<i8"}
            self.__array_interface__ = interface | {"shape": array.shape}
            self.__dlpack_device__ = array.__dlpack_device__

        def __dlpack__(self, *, stream, max_version):
            return np.asarray(self).__dlpack__(max_version=max_version)

    constant, other = cupy.arange(5), cupy.zeros(5, "i8")
    with pytest.raises(ValueError, match="read-only"):
        dmabench.copy(ReadOnly(constant), other)
    dmabench.copy(other, ReadOnly(constant))
    assert constant.tolist() == other.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("stream", [0, "new"])
def test_a_copy_that_autograd_tracks_is_on_the_given_stream(torch, stream):
    stream = torch.cuda.Stream() if stream else torch.cuda.default_stream()
    weight = torch.zeros(3, device="cuda", requires_grad=True)
    dst, filled = torch.zeros(2, 3, device="cuda"), torch.zeros(3, device="cuda") + weight
    torch.cuda.synchronize()
    with torch.cuda.stream(stream), torch.no_grad():
        torch.cuda._sleep(200_000_000)
        weight.fill_(5)
    with torch.cuda.stream(torch.cuda.Stream()):
        dmabench.copy(dst, weight, stream=stream)
        dmabench.fill(filled, [1, 2, 3], stream=stream)
    torch.cuda.synchronize()
    (dst * filled).sum().backward()
    assert (dst == 5).all() and weight.grad.tolist() == [2, 4, 6]


def test_from_a_thread_that_has_never_used_the_device(cupy):
    dst, src = cupy.zeros(99, "i8"), cupy.arange(99)[::-1]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(dmabench.copy, dst, src).result()
    assert dst.tolist() == list(range(98, -1, -1))


def test_a_new_shape_of_a_known_kind_compiles_nothing(cupy, monkeypatch):
    def transposed(rows, columns):
        src = cupy.array(noise((rows, columns), "i4"))
        dmabench.copy(dst := cupy.empty((columns, rows), "i4"), src.T)
        return np.array_equal(dst.get(), src.get().T)

    assert transposed(256, 512)
    monkeypatch.setattr(gpu("cuda", 0).kernels, "_load", pytest.fail)
    assert transposed(1000, 2400)


def test_a_little_scratch_memory_stays_mapped_and_no_more(cupy):
    from dmabench.backends.cuda import KEPT_SCRATCH_BYTES

    runtime = cupy.cuda.runtime
    array = cupy.arange(KEPT_SCRATCH_BYTES, dtype=cupy.int32)

    def mapped_after_shifting(length):
        dmabench.copy(array[1:length], array[: length - 1])
        runtime.deviceSynchronize()
        pool = gpu("cuda", 0).scratch_pool
        return runtime.memPoolGetAttribute(pool, runtime.cudaMemPoolAttrReservedMemCurrent)

    assert mapped_after_shifting(len(array)) <= KEPT_SCRATCH_BYTES
    assert 0 < mapped_after_shifting(1000) <= KEPT_SCRATCH_BYTES
    assert array[:4].tolist() == [0, 0, 0, 1]
    assert array[-1] == len(array) - 2
