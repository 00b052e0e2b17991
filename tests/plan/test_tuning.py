from dataclasses import replace

import pytest
from support import BUILT_IN, planned_together

from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.transfer import transfer_of
from dmabench.plan.tuning import H200


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("size-copy-4096", {"element_threads": 64}),
        ("odd-pitch-upload", {"row_copy_threads": 512}),
        ("pack-pitched-37b", {"splice_below_chunk_bytes": 32}),
        ("pack-6b", {"in_flight": 2}),
        ("transpose-aligned-4b", {"transpose_threads": 128}),
        ("split-3x1b-1040", {"max_channels": 2}),
        ("transpose-3d-odd-4b", {"max_strip_bytes": 32}),
        (
            "transpose-3d-odd-4b",
            {
                "tile_weights": replace(
                    H200.tile_weights, src_lines=0, src_stretches=0, dst_stretches=100
                )
            },
        ),
    ],
)
def test_another_tuning_changes_the_plan_and_leaves_no_trace(name, change):
    transfer = transfer_of(BUILT_IN[name])
    usual = plan_kernel(transfer, H200)
    assert plan_kernel(transfer, replace(H200, **change)) != usual
    assert plan_kernel(transfer, H200) == usual


def test_another_tuning_changes_a_launch_of_many_copies():
    transfers = [transfer_of(BUILT_IN["size-copy-4096"])] * 3
    plan = planned_together(transfers, replace(H200, many_threads=32, in_flight=2))
    assert (plan.threads, plan.blocks) == (32, 3 * 4096 // 16 // (32 * 2))


def test_a_copy_too_large_for_a_shared_launch_is_refused():
    huge = replace(transfer_of(BUILT_IN["size-copy-4096"]), chunk_bytes=(1 << 32) + 1)
    with pytest.raises(ValueError, match="its own launch"):
        planned_together([huge])
