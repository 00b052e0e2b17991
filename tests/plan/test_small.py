"""Small transfers get the kernels with the least set-up. The choices here were each measured."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import dmabench, pattern

from dmabench import Pattern
from dmabench.fused.tuning import TILE_SEARCH, without_search
from dmabench.plan.device import transpose
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.launch import MAX_SHARED_BYTES
from dmabench.plan.device.walk import NARROW, WIDE
from dmabench.plan.transfer import plan_transfer, transfer_of
from dmabench.plan.tuning import H200


def packing(shape, order, itemsize):
    src = np.empty(shape, f"u{itemsize}").transpose(order)
    one = Pattern.from_arrays(np.empty(src.shape, src.dtype), src)
    return plan_transfer(one.shape, itemsize, (0, one.dst.strides), (0, one.src.strides))


@pytest.mark.parametrize(
    ("shape", "order", "itemsize", "while_small"),
    [
        ((1771, 2299), (1, 0), 1, "transpose.cu"),
        ((10_830, 27), (1, 0), 8, "transpose.cu"),
        ((1215, 8, 80), (1, 0, 2), 2, "elements.cu"),
        ((510 * 781, 3), (1, 0), 1, "gather.cu"),
    ],
)
def test_only_a_large_transfer_repays_tiles(shape, order, itemsize, while_small):
    small, large = (packing((shape[0] * k, *shape[1:]), order, itemsize) for k in (1, 101))
    assert plan_kernel(small, H200).source == while_small
    assert plan_kernel(small, without_search(H200)) == plan_kernel(small, H200)
    assert plan_kernel(large, H200).source == "tiles.cu"
    provisional = plan_kernel(large, without_search(H200))
    assert provisional.is_provisional and provisional.source == while_small


@pytest.mark.parametrize(("pitch", "expected"), [(512, 1), (40, 0)])
def test_only_a_line_that_no_other_load_needs_is_left_out_of_the_cache(pitch, expected):
    one = pattern(shape=[100_000], itemsize=8, src={"strides": [pitch]})
    assert plan_kernel(transfer_of(one), H200).defines["READ_ONCE"] == expected


@settings(derandomize=True, database=None, max_examples=300)
@given(
    itemsize=st.sampled_from((1, 2, 4, 8, 16)),
    lengths=st.tuples(*[st.integers(2, 300) | st.integers(2, 70_000)] * 2),
    lead=st.integers(0, 15),
    padding=st.integers(0, 15),
)
def test_a_block_has_the_threads_and_memory_for_any_transposes_tile(
    itemsize, lengths, lead, padding
):
    width, height = lengths
    src = lead * itemsize, (itemsize, (width + padding) * itemsize)
    transfer = plan_transfer(lengths, itemsize, (0, (height * itemsize, itemsize)), src)
    if matrices := transpose.matrices_of(transfer, H200):
        launch = transpose.plan_transpose(transfer, matrices, H200)
        indices = WIDE if launch.defines["WIDE"] else NARROW
        plan = transpose.plan_type(indices).from_buffer_copy(launch.fields)
        assert plan.tile_rows.value <= plan.rows_at_once * launch.defines["IN_FLIGHT"]
        assert plan.columns_at_once >= 1 and launch.shared_bytes <= MAX_SHARED_BYTES
        assert plan.tiles_across.value == 1 or plan.tile_columns * itemsize % 16 == 0


def test_a_bad_setting_of_the_search_is_refused(monkeypatch):
    monkeypatch.setenv(TILE_SEARCH, "no")
    finished = dmabench("explain", "--only", "empty", "--only", "gather-1b")
    assert finished.returncode == 2 and f"{TILE_SEARCH}=no: must be 0 or 1" in finished.stderr
