import subprocess
import sys

import numpy as np
import pytest
from libraries import noise
from numpy.lib.stride_tricks import as_strided

import dmabench
from dmabench.arrays.plans import MAX_PLANS, copy_plan
from dmabench.runner.requests import Case

READ_ONLY = np.broadcast_to(np.zeros(3), 3)


@pytest.mark.parametrize(
    ("dst", "src", "error", "words"),
    [
        (np.zeros((2, 3)), np.ones(2), ValueError, r"shape \(2, 3\), but src has \(2,\)"),
        (np.zeros(3), np.ones((2, 3)), ValueError, "does not broadcast"),
        (np.zeros((1, 3)), np.ones((0, 3)), ValueError, "does not broadcast"),
        (np.zeros(3, "f4"), np.ones(3, "i4"), TypeError, "float32, but src has int32"),
        (np.zeros(3, "<i4"), np.ones(3, ">i4"), TypeError, "dtype"),
        (READ_ONLY, np.ones(3), ValueError, "read-only"),
        (as_strided(np.zeros(9), (3, 3), (8, 8)), np.ones((3, 3)), ValueError, "overlaps itself"),
        (np.zeros(3, object), np.ones(3, object), TypeError, "Python objects"),
        (np.zeros(3), [1.0, 2.0, 3.0], TypeError, "list is not"),
    ],
)
def test_bad_pairs_are_refused_before_anything_is_copied(dst, src, error, words):
    first = np.zeros(2)
    with pytest.raises(error, match=words):
        dmabench.copy(dst, src)
    with pytest.raises(error, match=words):
        dmabench.copy_many([(first, np.ones(2)), (dst, src)])
    assert not dst.any() and not first.any()


@pytest.mark.parametrize(
    ("dst", "value", "error"),
    [
        (np.zeros((4, 3)), [1, 2], ValueError),
        (np.zeros((4, 3)), np.ones((2, 3)), ValueError),
        (np.zeros((2, 2)), [[1, 2], [3]], ValueError),
        (np.zeros((2, 1), "u1"), [[1], [256]], OverflowError),
        (np.zeros(4, "u1"), 256, OverflowError),
        (np.zeros(4, object), 1, TypeError),
        (READ_ONLY, 1, ValueError),
    ],
)
def test_bad_fills_are_refused(dst, value, error):
    with pytest.raises(error):
        dmabench.fill(dst, value)
    assert not dst.any()


@pytest.mark.parametrize("dtype", ["M8[s]", "S5", "U3", ">f8", "V5000", "u1,f8", "?"])
def test_any_plain_dtype(dtype):
    src, dst = noise((7, 9), dtype), np.zeros((9, 7), dtype)
    dmabench.copy(dst, src.T)
    assert dst.tobytes() == src.T.tobytes()


def test_fields_outside_a_view_are_left_alone():
    records = np.array([(1, 2, 3)] * 4, "i4,i4,i4")
    dmabench.copy(records[["f0", "f2"]][:2], np.array([(7, 8, 9)] * 2, "i4,i4,i4")[["f0", "f2"]])
    dmabench.fill(records[["f0", "f2"]][2:], (5, 6))
    assert records.tolist() == [(7, 2, 9)] * 2 + [(5, 2, 6)] * 2
    dmabench.fill(records[["f0", "f2"]].reshape(2, 2), [[(3, 4)], [(0, 1)]])
    assert records.tolist() == [(3, 2, 4)] * 2 + [(0, 2, 1)] * 2
    with pytest.raises(TypeError, match="padding"):
        dmabench.Pattern.from_arrays(records[["f0", "f2"]])


def test_fill_with_a_row_of_records():
    records = np.zeros((2, 2), "u1,f4")
    dmabench.fill(records, [(1, 2), (3, 4)])
    assert records.tolist() == [[(1, 2), (3, 4)]] * 2


def test_empty_arrays():
    around = np.zeros((4, 3))
    dmabench.copy(around[:0], np.ones((0, 3)))
    dmabench.fill(around[:, :0], 1)
    dmabench.copy_many([])
    assert not around.any()


def test_host_arrays_through_dlpack():
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    dst = np.zeros(4, "i8")
    dmabench.copy(dst, Foreign(np.arange(8)[::2]))
    assert dst.tolist() == [0, 2, 4, 6]


def test_fill_converts_as_the_tensor_would():
    torch = pytest.importorskip("torch")
    dst = torch.zeros(4, 3, dtype=torch.bfloat16)
    dmabench.fill(dst, np.array([-3, 2, 0.1])[::-1])
    assert torch.equal(dst, torch.tensor([(0.1, 2, -3)] * 4, dtype=torch.bfloat16))


def test_the_plan_cache_is_bounded():
    dst, src = np.zeros(2 * MAX_PLANS, "u1"), np.ones(2 * MAX_PLANS, "u1")
    for length in range(1, 2 * MAX_PLANS):
        dmabench.copy(dst[:length], src[:length])
    assert copy_plan.cache_info().currsize == MAX_PLANS


def test_real_arrays_become_a_case(cpu, tmp_path):
    grid, image = np.zeros((6, 7, 8)), np.zeros((5, 9, 3), "u1")
    face = grid[1:-1, ::-1, 2:4]
    copy = dmabench.Pattern.from_arrays(np.zeros(face.shape), face, name="face")
    fill = dmabench.Pattern.from_arrays(image[:, :8], value=(1, 2, 3), name="rgb")
    assert (copy.shape, copy.itemsize, copy.src.strides) == ((4, 7, 2), 8, (448, -64, 8))
    assert (copy.src.offset - face.ctypes.data) % 256 == 0
    assert (fill.shape, fill.value, fill.dst.strides) == ((5, 8), b"\1\2\3", (27, 3))
    dmabench.save(tmp_path / "mine.toml", [copy, fill])
    assert dmabench.load(tmp_path / "mine.toml") == [copy, fill]
    assert [cpu.run(Case(one, "fused")).verdict for one in (copy, fill)] == ["pass", "pass"]


def test_a_broadcast_becomes_a_pattern_with_zero_strides():
    dst, column = np.zeros((4, 3)), np.ones((4, 1))
    assert dmabench.Pattern.from_arrays(dst, column).src.strides == (8, 0)
    with pytest.raises(ValueError, match="only along the last axis"):
        dmabench.Pattern.from_arrays(dst, value=column)


def test_importing_touches_no_driver():
    code = "import dmabench, dmabench.cli, sys; print(*sys.modules, open('/proc/self/maps').read())"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", code], text=True)
    assert "dmabench._native" in loaded
    assert not {"cupy", "cuda", "torch"} & set(loaded.split()) and "libcuda" not in loaded


def test_elements_of_no_bytes_are_no_work():
    array = np.zeros(4, "V0")
    assert dmabench.copy(array, array.copy()) is None
