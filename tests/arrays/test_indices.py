"""The rules of `copy` and `fill` with indices, and their route on the tests' HIP runtime."""

import numpy as np
import pytest
from libraries import noise

import dmabench
from dmabench.arrays import indexed_plans
from dmabench.fused import launcher
from dmabench.runner.requests import Case


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        ({"dst_index": [0, 4, 1]}, IndexError, r"dst_index\[1\] is 4, but axis 0 has length 4"),
        ({"dst_index": [0, 1, -2]}, ValueError, r"dst_index\[2\] is -2"),
        ({"dst_index": [2, 1, 2]}, ValueError, r"dst_index\[2\] is 2, as is dst_index\[0\]"),
        ({"src_index": [0, 1, 2, 3]}, IndexError, r"src_index\[3\] is 3"),
        ({"src_index": np.array([2**64 - 1], "u8")}, IndexError, "is 18446744073709551615"),
        ({"dst_index": [0, 1], "src_index": [0, 1, 2]}, ValueError, "does not broadcast"),
        ({"dst_index": [[0, 1, 2]]}, ValueError, "must have one axis"),
        ({"dst_index": np.ones(3, bool)}, TypeError, "32 or 64-bit integers"),
        ({"dst_index": np.arange(3, dtype="i2")}, TypeError, "32 or 64-bit integers"),
        ({"src_index": 1}, TypeError, "int is not a"),
    ],
)
def test_a_bad_index_is_refused_before_anything_is_written(given, error, words):
    dst = np.zeros((4, 2))
    with pytest.raises(error, match=words):
        dmabench.copy(dst, np.ones((3, 2)), **given)
    assert not dst.any()


def test_an_index_needs_its_axis():
    with pytest.raises(ValueError, match="has no axes"):
        dmabench.fill(np.zeros(()), 1, index=[0])
    with pytest.raises(ValueError, match="equally many axes"):
        dmabench.copy(np.zeros((2, 2)), np.ones(2), dst_index=[0, 1], src_index=[0, 1])


@pytest.mark.parametrize(
    ("dst_shape", "src_shape", "to", "from_"),
    [
        ((5, 3), (3,), [4, 0], None),
        ((5, 3), (1, 2, 1), [4, 0], None),
        ((5, 3), (4, 1), [4, 0], [2]),
        ((5, 3), (4, 3), None, [2]),
        ((2, 3, 4), (9, 4), None, [8, 0, 8]),
        ((3,), (4, 1, 3), None, [2]),
        ((), (4,), None, [2]),
        ((5, 3), (4, 3), [], [1]),
        ((5, 0), (4, 0), [1], [1]),
    ],
)
def test_broadcasting(dst_shape, src_shape, to, from_):
    src, expected, actual = noise(src_shape, "i2"), *np.zeros((2, 1, *dst_shape), "i2")
    expected[0, ...][... if to is None else to] = src[... if from_ is None else from_]
    dmabench.copy(actual[0, ...], src, dst_index=to, src_index=from_)
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize(
    ("shape", "value"), [((5,), [1, 2, 3]), ((5, 2), [1, 2]), ((5, 2), [[1], [2], [3]])]
)
def test_a_fills_value_broadcasts_to_the_selected_places(shape, value):
    expected, actual = np.zeros((2, *shape))
    expected[[3, 4, 0]], expected[4] = value, 0
    dmabench.fill(actual, value, index=np.array([3, -1, 0], ">i4"))
    assert np.array_equal(actual, expected)


def test_an_index_may_lie_in_the_destination():
    array = np.array([2, 0, 3, 1])
    dmabench.copy(array, array, dst_index=array)
    assert array.tolist() == [0, 1, 2, 3]


def test_fields_outside_a_view_are_left_alone():
    records, src = np.zeros(3, "i4,i4,i4"), np.array([(1, 2, 3), (4, 5, 6)], "i4,i4,i4")
    dmabench.copy(records[["f0", "f2"]], src[["f0", "f2"]], src_index=[1, -1, 0])
    dmabench.fill(records[["f0", "f2"]], (7, 8), index=[1])
    assert records.tolist() == [(4, 0, 6), (7, 0, 8), (1, 0, 3)]


def test_arrays_become_patterns_with_lists_and_one_buffer(cpu, tmp_path):
    grid, of = np.zeros((6, 8)), dmabench.Pattern.from_arrays
    cases = [
        of(np.zeros((3, 8)), grid[::-1], src_index=[5, -1, 0], name="gather"),
        of(grid, grid, dst_index=[0, 1], src_index=[4], name="move"),
        of(grid, value=np.arange(8), dst_index=[5, 2], name="fill"),
        of(grid[:, 0], grid[:, -2], name="column"),
        of(grid[-1], grid[1], name="row"),
        of(grid[1:], grid[:-1], name="overlapping"),
    ]
    gather, move, fill, column, row, overlapping = cases
    assert (list(gather.src.indices), gather.src.strides) == ([5, -1, 0], (-64, 8))
    assert (list(move.src.indices), fill.shape, list(fill.dst.indices)) == ([4, 4], (2,), [5, 2])
    assert [one.src.buffer for one in (gather, overlapping)] == [None, None]
    for one, distance in ((move, 0), (column, 48), (row, -256)):
        assert (one.src.buffer, one.src.offset - one.dst.offset) == ("dst", distance)
    dmabench.save(tmp_path / "mine.toml", cases)
    assert dmabench.load(tmp_path / "mine.toml") == cases
    assert {cpu.run(Case(one, "fused")).verdict for one in cases} == {"pass"}


@pytest.mark.parametrize("index_memory", ["device", "pageable"])
@pytest.mark.parametrize("memory", ["device", "pinned", "pageable"])
def test_blocks_go_to_the_device_and_back(gpu, memory, index_memory):
    start = noise((9, 64), "i4")
    there, back = gpu.array(np.zeros((6, 64), "i4")), gpu.array(np.zeros_like(start), memory)
    slots = gpu.array(np.array([5, 0, -1, 2], "i4"), index_memory)
    blocks = gpu.array(np.array([[1, 7], [3, -1], [0, 4], [0, 8]]), index_memory)[:, 1]
    dmabench.copy(there, gpu.array(start, memory), dst_index=slots, src_index=blocks)
    dmabench.copy(back, there, dst_index=blocks, src_index=slots)
    gpu.synchronize()
    assert np.array_equal(there[[5, 2]], start[7:]) and not there[[0, 1, 3, 4]].any()
    assert np.array_equal(back[7:], start[7:]) and not back[:7].any()


@pytest.mark.parametrize("dtype", ["i4", "i8", "u4", "u8"])
@pytest.mark.parametrize("memory", ["device", "pageable"])
def test_a_device_index_out_of_range_is_left_out(gpu, memory, dtype):
    limits = np.iinfo(dtype)
    wild = [4, limits.max, limits.min or 9, *([2**32 + 1] if limits.bits == 64 else [5])]
    index, src = gpu.array(np.array([*wild, 2], dtype)), gpu.array(noise((5, 64), "i4"), memory)
    scattered, gathered, filled = gpu.array(np.zeros((3, 5, 64), "i4"))
    dmabench.copy(scattered[:4], src, dst_index=index)
    dmabench.copy(gathered, src[:4], src_index=index)
    dmabench.fill(filled[:4], 1, index=index)
    gpu.synchronize()
    assert np.array_equal(scattered[2], src[4]) and np.array_equal(gathered[4], src[2])
    written = [np.flatnonzero(one.any(axis=1)).tolist() for one in (scattered, gathered, filled)]
    assert written == [[2], [4], [2]]


def test_a_negative_32_bit_index_is_no_large_one(gpu):
    row, dst = gpu.array(np.ones((1, 64), "i4")), gpu.array(np.zeros((2, 64), "i4"))
    rows = np.lib.stride_tricks.as_strided(row, (1 << 33, 64), (0, 4), subok=True)
    dmabench.copy(dst, rows, src_index=gpu.array(np.array([-1, 2**31 - 1], "i4")))
    gpu.synchronize()
    assert dst[:, 0].tolist() == [0, 1]


def test_a_graph_replays_with_new_indices_and_no_temporary(gpu, monkeypatch):
    start = noise((8, 64), "i4")
    pool, host = gpu.array(start), gpu.array(np.zeros((2, 64), "i4"), "pinned")
    to, from_ = gpu.array(np.zeros((2, 2), "i8"))
    for name in ("scratch", "uploaded"):
        monkeypatch.setattr(indexed_plans, name, None)
    with gpu.capture() as stream:
        dmabench.copy(pool, pool, dst_index=to, src_index=from_, stream=stream)
        dmabench.fill(pool, 0, index=from_, stream=stream)
        dmabench.copy(host, pool, src_index=to, stream=stream)
    for to[:], from_[:] in (([1, 2], [7, 0]), ([6, 0], [3, 4])):
        pool[...], expected = start, start.copy()
        expected[to], expected[from_] = start[from_], 0
        gpu.replay()
        assert np.array_equal(pool, expected) and np.array_equal(host, start[from_])


def test_a_host_index_is_read_at_the_call_and_may_permute_in_place(gpu):
    pool, index = gpu.array(start := noise((4, 64), "i4")), np.array([1, 2, 3, 0])
    with gpu.capture() as stream:
        dmabench.copy(pool, pool, dst_index=index, src_index=range(4), stream=stream)
    index[:] = 0
    gpu.replay()
    assert np.array_equal(pool, np.roll(start, 1, axis=0))


def test_after_prepare_an_indexed_call_neither_plans_nor_compiles(gpu, monkeypatch):
    dst, src = gpu.array(np.zeros((4, 64), "i4")), gpu.array(np.ones((1, 64), "i4"))
    index = gpu.array(np.array([3, 1]))
    dmabench.prepare(dst, src, dst_index=index[:1])
    dmabench.prepare(dst, value=7, dst_index=index[1:])
    monkeypatch.setattr(launcher, "plan_kernel", None)
    monkeypatch.setattr(gpu.device.kernels, "compiler", None)
    dmabench.copy(dst, src, dst_index=index[:1])
    dmabench.fill(dst, 7, index=index[1:])
    gpu.synchronize()
    assert dst[:, 0].tolist() == [0, 7, 0, 1]


def test_prepare_plans_for_pageable_memory_too(gpu, monkeypatch):
    dst, src = gpu.array(np.zeros((4, 64), "i4")), np.ones((1, 64), "i4")
    dmabench.prepare(dst, src, dst_index=[3])
    dmabench.prepare(dst[:1], src)
    monkeypatch.setattr(launcher, "plan_kernel", None)
    dmabench.copy(dst, src, dst_index=[3])
    dmabench.copy(dst[:1], src)
    gpu.synchronize()
    assert dst[:, 0].tolist() == [1, 0, 0, 1]


def test_a_pinned_index_is_read_in_stream_order(gpu):
    dst, src = gpu.array(np.zeros((4, 64), "i4")), gpu.array(np.ones((1, 64), "i4"))
    index, chosen = gpu.array(np.array([0]), "pinned"), gpu.array(np.array([3, 1]))
    stream = gpu.stream.handle
    dmabench.copy(index, chosen[:1], stream=stream)
    dmabench.copy(dst, src, dst_index=index, stream=stream)
    dmabench.copy(index, chosen[1:], stream=stream)
    dmabench.fill(dst, 7, index=index, stream=stream)
    dmabench.fill(dst, 9, index=[2], stream=stream)
    assert not dst[2].any()  # an index in pageable memory causes no wait
    with gpu.capture(), pytest.raises(ValueError, match="pinned index"):
        dmabench.fill(dst, 5, index=index, stream=stream)
    gpu.synchronize()
    assert dst[:, 0].tolist() == [0, 7, 9, 1]


def test_a_misaligned_device_index_is_refused(gpu):
    dst, content = gpu.array(np.zeros((4, 64), "i4")), gpu.array(np.zeros(9, "u1"))
    with pytest.raises(ValueError, match="aligned to 4 bytes"):
        dmabench.fill(dst, 1, index=content[1:].view("i4"))
    with pytest.raises(ValueError, match="aligned to 4 bytes"):
        dmabench.copy(dst, dst, src_index=content[1:].view("i8"))
    with pytest.raises(TypeError, match="32 or 64-bit integers"):
        dmabench.fill(dst, 1, index=content[1:])
