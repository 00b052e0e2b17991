"""The planner's choices among tiles. Each wrong one here was measured to be much slower."""

import numpy as np
import pytest

from dmabench import Pattern
from dmabench.plan.device.tile_banks import shared_layout
from dmabench.plan.device.tile_costs import best_tile
from dmabench.plan.device.tile_lattice import lattice_of
from dmabench.plan.device.tile_order import grid_order
from dmabench.plan.transfer import plan_transfer
from dmabench.plan.tuning import H200


def tile_for(shape, order, itemsize):
    src = np.empty(shape, f"u{itemsize}").transpose(order)
    one = Pattern.from_arrays(np.empty(src.shape, src.dtype), src)
    transfer = plan_transfer(one.shape, itemsize, (0, one.dst.strides), (0, one.src.strides))
    return best_tile(lattice_of(transfer, H200))


def test_strips_are_narrow_where_wide_ones_would_meet_in_one_bank():
    passes, _ = shared_layout(tile_for((55, 40, 31, 35, 82), (3, 0, 2, 4, 1), 1))
    assert passes <= 2


def test_runs_of_one_sector_are_not_stored_in_bulk():
    tile = tile_for((16, 224, 128, 176), (2, 1, 3, 0), 2)
    assert not tile.in_bulk or tile.bytes_of(tile.dst_run) > 32


def test_short_misaligned_rows_are_folded_into_long_runs():
    tile = tile_for((353, 786, 722), (2, 1, 0), 1)
    assert [axis.length for axis in tile.lattice.folded] == [353, 786]


@pytest.mark.parametrize(("shape", "first"), [((8192, 8192), 0), ((1 << 20, 512), 1)])
def test_the_destination_goes_first_unless_the_source_would_leave_the_cache(shape, first):
    order = grid_order(tile_for(shape, (1, 0), 4))
    assert next(iter(order)) == first
    assert order[1] <= H200.l2_window_bytes
