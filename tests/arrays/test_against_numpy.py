"""copy, fill and copy_many leave the very bytes that NumPy does, in and around the destination."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libraries import NAMES, Library, noise

import dmabench

DTYPES = ("u1", "i2", "f4", "f8", "c16")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.fixture(scope="module", params=NAMES)
def library(request):
    return Library(request.param)


@st.composite
def windows(draw, shape, backwards):
    """The shape of a larger array, and how to get a view of `shape` from it."""
    order = draw(st.permutations(range(len(shape))))
    parent, slices = [], []
    for axis in np.argsort(order):
        start, step = draw(st.integers(0, 3)), draw(st.sampled_from((1, 1, 1, 2, 3)))
        parent.append(start + shape[axis] * step + draw(st.integers(0, 2)))
        slices.append(slice(start, start + shape[axis] * step, step))
    flips = [slice(None, None, -1 if backwards and draw(st.booleans()) else 1) for _ in shape]

    def view(library, flat):
        whole = flat[: int(np.prod(parent))].reshape(parent)
        return library.permuted(whole[(*slices, ...)], order)[(*flips, ...)]

    return int(np.prod(parent)), view


shapes = st.lists(st.sampled_from((1, 2, 3, 5, 16, 17, 40)), max_size=3)


@seeded
@given(shape=shapes, dtype=st.sampled_from(DTYPES), overlapping=st.booleans(), data=st.data())
def test_copy(library, shape, dtype, overlapping, data):
    (dst_size, dst), (src_size, src) = (
        data.draw(windows(shape, not library.is_torch)) for _ in range(2)
    )
    expected = noise(max(dst_size, src_size) + src_size, dtype)
    actual, start = library.own(expected), 0 if overlapping else dst_size
    numpy = Library("numpy")
    np.copyto(dst(numpy, expected), src(numpy, expected[start:]).copy())
    dmabench.copy(dst(library, actual), src(library, actual[start:]))
    assert library.host(actual).tobytes() == expected.tobytes()


@seeded
@given(shape=shapes, dtype=st.sampled_from(DTYPES), by_row=st.booleans(), data=st.data())
def test_fill(library, shape, dtype, by_row, data):
    size, dst = data.draw(windows(shape, not library.is_torch))
    value = np.arange(1, shape[-1] + 1).astype(dtype) if by_row and shape else 7
    expected = noise(size, dtype)
    actual = library.own(expected)
    dst(Library("numpy"), expected)[...] = value
    dmabench.fill(dst(library, actual), value)
    assert library.host(actual).tobytes() == expected.tobytes()


@settings(seeded, max_examples=50)
@given(shape=shapes, extra_axes=st.integers(0, 1), data=st.data())
def test_sources_and_nested_lists_broadcast(library, shape, extra_axes, data):
    size, dst = data.draw(windows(shape, not library.is_torch))
    kept = shape[data.draw(st.integers(0, len(shape))) :]
    small = [1] * extra_axes + [data.draw(st.sampled_from((1, length))) for length in kept]
    src, expected = noise(small, "i2", seed=1), noise(size, "i2")
    copied, batched, filled = (library.own(expected) for _ in range(3))
    np.copyto(dst(Library("numpy"), expected), src)
    dmabench.copy(dst(library, copied), library.own(src))
    dmabench.copy_many([(dst(library, batched), library.own(src))])
    dmabench.fill(dst(library, filled), src.tolist())
    for actual in (copied, batched, filled):
        assert library.host(actual).tobytes() == expected.tobytes()


@seeded
@given(
    shape=shapes.filter(bool),
    dtype=st.sampled_from(DTYPES),
    listed=st.sampled_from(("dst", "src", "dst src", "fill")),
    overlapping=st.booleans(),
    data=st.data(),
)
def test_indices(library, shape, dtype, listed, overlapping, data):
    (dst_size, dst), (src_size, src) = (
        data.draw(windows(shape, not library.is_torch)) for _ in range(2)
    )
    places = data.draw(st.integers(0, shape[0])) if listed in ("dst src", "fill") else shape[0]
    indices = {"dst": np.arange(places), "src": np.arange(places)}
    if listed != "src":
        indices["dst"] = np.array(data.draw(st.permutations(range(-1, shape[0]))))[:places]
    if "src" in listed:
        chosen = st.lists(st.integers(-1, shape[0] - 1), min_size=places, max_size=places)
        indices["src"] = np.array(data.draw(chosen), int)
    to, from_ = (one[(indices["dst"] >= 0) & (indices["src"] >= 0)] for one in indices.values())
    indices = {
        key: one.astype(data.draw(st.sampled_from(("i4", "i8")))) for key, one in indices.items()
    }
    if not overlapping:  # a device's index makes no temporary copy
        indices = {key: library.own(one) for key, one in indices.items()}

    expected, numpy = noise(max(dst_size, src_size) + src_size, dtype), Library("numpy")
    actual, start = library.own(expected), 0 if overlapping else dst_size
    if listed == "fill":
        dst(numpy, expected)[to] = 7
        dmabench.fill(dst(library, actual), 7, index=indices["dst"])
    else:
        dst(numpy, expected)[to] = src(numpy, expected[start:])[from_]
        given = {f"{key}_index": indices[key] for key in listed.split()}
        dmabench.copy(dst(library, actual), src(library, actual[start:]), **given)
    assert library.host(actual).tobytes() == expected.tobytes()


def test_a_broadcast_source_may_lie_in_the_destination(library):
    start = noise((40, 40), "i4")
    actual = library.own(start)
    dmabench.copy(actual, actual[:, 3])
    assert library.host(actual).tolist() == [start[:, 3].tolist()] * 40


@pytest.mark.parametrize("length", [3, 100, 1024, 1025])
def test_fill_with_a_long_row(library, length):
    row, actual = noise(length, "i4"), library.own(np.zeros((5, length + 1), "i4"))
    dmabench.fill(actual[:, 1:], row)
    assert library.host(actual).tolist() == [[0, *row.tolist()]] * 5


def test_fill_keeps_the_sign_of_zero(library):
    actual = library.own(np.ones(9))
    dmabench.fill(actual, 0.0)
    dmabench.fill(actual, -0.0)
    assert np.signbit(library.host(actual)).all()


def test_a_large_transpose(library):
    src = noise((1500, 1111), "i2")
    dst = library.own(np.zeros((1111, 1500), "i2"))
    dmabench.copy(dst, library.own(src).T)
    assert np.array_equal(library.host(dst), src.T)


def test_no_thread_writes_after_the_call_has_returned():
    """Helper threads outlive a call, most of all when callers compete for the cores."""

    def stale_rounds(_):
        dst, stale = np.zeros((1024, 1024), "i4"), 0
        for value in range(1, 40):
            dmabench.fill(dst, value)
            stale += int(dst.min() != value)
        return stale

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(stale_rounds, range(4))) == [0] * 4


def test_one_layout_with_and_without_overlap(library):
    """The cached plan must not remember that its first arrays were apart."""
    expected = noise(100_000, "i4")
    actual = library.own(expected)
    for distance in (51_200, 64, -64, 0):
        there = slice(1024 + distance, 41_024 + distance)
        expected[there] = expected[1024:41_024].copy()
        dmabench.copy(actual[there], actual[1024:41_024])
        assert np.array_equal(library.host(actual), expected)


def periodic_halo(grid):
    ghost = (slice(0, 2), slice(2, -2), slice(-2, None))
    inner = (slice(-4, -2), slice(2, -2), slice(2, 4))
    return [
        (grid[tuple(ghost[k] for k in where)], grid[tuple(inner[k] for k in where)])
        for where in product(range(3), repeat=3)
        if where != (1, 1, 1)
    ]


@pytest.mark.parametrize("dtype", ["u1", "i4", "i8"])
def test_copy_many_exchanges_a_halo_within_one_grid(library, dtype):
    start = noise((20, 37, 45), dtype)
    grid = library.own(start)
    dmabench.copy_many(periodic_halo(grid))
    assert np.array_equal(library.host(grid), np.pad(start[2:-2, 2:-2, 2:-2], 2, "wrap"))


def test_copy_many_with_more_pairs_than_a_kernels_arguments_hold(library):
    start = noise((70, 33), "i2")
    dst, src = library.own(np.zeros((33, 70), "i2")), library.own(start)
    dmabench.copy_many((dst[:, k], src[k]) for k in range(70))
    assert np.array_equal(library.host(dst), start.T)


def test_copy_many_keeps_the_order_of_pairs_that_depend_on_each_other(library):
    rows = library.own(np.arange(4)[:, None] + np.zeros((4, 5000), "i8"))
    dmabench.copy_many([(rows[1], rows[0]), (rows[2], rows[1]), (rows[1], rows[3])])
    assert library.host(rows).tolist() == [[k] * 5000 for k in (0, 3, 0, 3)]
