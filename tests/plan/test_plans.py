import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BUILT_IN, pattern

from dmabench._native import HOST_MAX_PITCH_BYTES
from dmabench.patterns.catalogue import catalogue
from dmabench.patterns.randomised import random_pattern
from dmabench.plan.calls import STAGING_BYTES, plan_naive
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.launch import wants_prefetch
from dmabench.plan.device.walk import reciprocal
from dmabench.plan.pitched import Rules, plan_pitched
from dmabench.plan.sectors import touched_bytes
from dmabench.plan.transfer import transfer_of
from dmabench.plan.tuning import H200

FAMILIES = {
    *("rows-aligned", "rows-shifted", "tiles", "interleave", "sparse", "reverse", "broadcast"),
    *("fill-aligned", "fill-shifted", "transpose"),
}


def pitched(one):
    return plan_pitched(transfer_of(one), Rules(one.dst.memory != "pageable", HOST_MAX_PITCH_BYTES))


def families(patterns):
    return {plan_kernel(t, H200).family for t in map(transfer_of, patterns) if t.chunks}


def test_the_catalogue_reaches_every_pitched_branch_alone_and_in_a_loop():
    programs = [pitched(one) for one in catalogue()]
    branches = {call.branch for program in programs for call in program.calls}
    looped = {call.branch for program in programs if program.axes for call in program.calls}
    assert branches == {
        *("copy-1d", "copy-2d", "copy-3d", "staged"),
        *(f"memset{bits}-{rank}d" for bits in (8, 16, 32) for rank in (1, 2)),
        *("seed8", "seed16", "seed32", "double-row", "double-rows", "double-planes"),
        "plane-by-plane",
    }
    assert looped >= {"copy-1d", "copy-2d", "copy-3d", "memset8-2d", "double-planes"}


def test_only_an_uneven_plane_stride_takes_the_fall_back():
    assert pitched(BUILT_IN["padded-planes"]).calls[-1].branch == "plane-by-plane"
    assert pitched(BUILT_IN["padded-planes-control"]).calls[-1].branch == "double-planes"


@pytest.mark.slow
def test_the_catalogue_and_the_fuzzer_reach_every_kernel_family():
    assert families(catalogue()) == FAMILIES
    assert families(random_pattern(1, number) for number in range(1000)) == FAMILIES


@pytest.mark.slow
def test_the_catalogue_reaches_each_way_that_a_family_has():
    plans = (plan_kernel(t, H200) for t in map(transfer_of, catalogue()) if t.chunks)
    summaries = "\n".join(plan.summary for plan in plans)
    for way in ("spliced", "each 4-byte store", "each 8-byte store", "rounds", "in bulk"):
        assert way in summaries
    for size in (1, 2, 4):
        assert re.search(f"^{size}-byte elements.* as one, overlapping", summaries, re.MULTILINE)


@pytest.mark.parametrize(
    ("chunks", "chunk_bytes", "pitch_bytes", "expected"),
    [
        (1 << 20, 400, 512, True),
        (1 << 20, 384, 512, False),  # whole sectors
        (1 << 20, 400, 400, False),
        (1 << 16, 80, 10400, False),  # all of it stays in L2
    ],
)
def test_partial_sectors_are_prefetched_where_l2_cannot_keep_them(
    chunks, chunk_bytes, pitch_bytes, expected
):
    one = pattern(shape=[chunks, chunk_bytes], dst={"strides": [pitch_bytes, 1]})
    assert wants_prefetch(transfer_of(one), H200) is expected


def test_naive_makes_one_call_for_each_chunk_unless_it_must_stage():
    assert plan_naive(transfer_of(BUILT_IN["rows-million"]), True).call_count == 1 << 20
    staged = plan_naive(transfer_of(BUILT_IN["fill-several-staging-blocks"]), True)
    assert staged.call_count == 2 * 3
    assert STAGING_BYTES - 24 < staged.staging_bytes <= STAGING_BYTES


@pytest.mark.parametrize("itemsize", [1, 4, 8])
def test_transposes_have_one_kind_of_kernel_while_small_and_one_when_large(itemsize):
    def kind(rows, columns):
        strides = {"strides": [itemsize, rows * itemsize]}
        one = pattern(shape=[rows, columns], itemsize=itemsize, src=strides)
        return plan_kernel(transfer_of(one), H200).defines

    assert kind(256, 512) == kind(1001, 33) == kind(1008, 1100)
    assert kind(8192, 4096) == kind(4096, 32768) == kind(10_080, 24_000)


@settings(derandomize=True, database=None, max_examples=500)
@given(bits=st.sampled_from((32, 64)), data=st.data())
def test_reciprocals_divide_exactly(bits, data):
    top = (1 << bits - 1) - 1
    divisor = data.draw(st.integers(1, top))
    magic, shift = reciprocal(divisor, bits)
    for number in (data.draw(st.integers(0, top)), top, top // divisor * divisor - 1, divisor):
        assert magic < 1 << bits
        assert ((number * magic >> bits) + number) >> shift == number // divisor


@pytest.mark.parametrize(("width", "pitch", "lead"), [(400, 512, 0), (16, 4128, 16), (8, 40, 16)])
def test_sectors_are_counted_as_by_enumeration(width, pitch, lead):
    fill = pattern(op="fill", shape=[640, width], dst={"strides": [pitch, 1], "offset": lead})
    offsets = lead + np.arange(640)[:, None] * pitch + np.arange(width)
    counts = np.unique(offsets // 32, return_counts=True)[1]
    assert touched_bytes(transfer_of(fill)) == ((counts < 32).sum() * 32, len(counts) * 32)
