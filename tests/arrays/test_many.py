"""`copy_many` makes one launch for any number of pairs, on the tests' HIP runtime."""

import numpy as np
import pytest
from libraries import noise

import dmabench
from dmabench.arrays import many_plans
from dmabench.fused.tuning import MAX_HOST_BLOCKS


@pytest.mark.parametrize("count", [5, 700])
@pytest.mark.parametrize("max_blocks", ["", "3"])
def test_pinned_and_device_pairs_of_any_layout_share_a_launch(gpu, monkeypatch, count, max_blocks):
    monkeypatch.setenv(MAX_HOST_BLOCKS, max_blocks)
    start = noise((3, count, 2, 2600), "u1")

    def pairs(there, host):
        for k in range(count):
            dst, src = ((there[0], host[1]), (host[0], there[1]), (there[2], there[1]))[k % 3]
            length, lead = 2048 + k % 50 * (k % 4), k % 7 * (k % 2)
            yield (
                dst[k, :, lead : lead + length * bool(k % 99)],
                src[-k, ::-1, : length * bool(k % 99)],
            )

    actual, expected = (gpu.array(start), gpu.array(~start, "pinned")), (start.copy(), ~start)
    for dst, src in pairs(*expected):
        dst[...] = src
    launches = gpu.count_launches(monkeypatch)
    dmabench.copy_many(pairs(*actual))
    gpu.synchronize()
    assert all(map(np.array_equal, actual, expected))
    ((_, blocks),) = launches
    assert not max_blocks or blocks <= 3


def test_a_graph_holds_the_table_of_many_pairs(gpu):
    there, host = gpu.array(np.zeros((99, 16), "i4")), gpu.array(np.zeros((99, 16), "i4"), "pinned")
    with gpu.capture() as stream:
        dmabench.copy_many(zip(there, host[::-1], strict=True), stream=stream)
    for seed in (1, 2):
        host[...] = noise(host.shape, "i4", seed)
        gpu.replay()
        assert np.array_equal(there, host[::-1])


def test_one_pageable_pair_is_noticed_among_pinned_ones(gpu):
    there, host = gpu.array(noise((40, 16), "i4")), [*gpu.array(np.zeros((40, 16), "i4"), "pinned")]
    host[17] = np.zeros(16, "i4")
    dmabench.copy_many(zip(host, there, strict=True))
    assert np.array_equal(host[17], there[17])  # with no wait of ours
    gpu.synchronize()
    assert np.array_equal(host, there)


@pytest.mark.parametrize(("last_source", "shares"), [(99, True), (0, False)])
def test_blocks_that_interleave_in_one_pool(gpu, monkeypatch, last_source, shares):
    """Layer-first: every block's span meets every other's, whether or not they share a byte."""
    pool = gpu.array(expected := noise((3, 100, 16), "i4"))
    moves = [*zip(range(49), range(50, 99), strict=True), (49, last_source)]
    for to, from_ in moves:
        expected[:, to] = expected[:, from_]
    launches = gpu.count_launches(monkeypatch)
    dmabench.copy_many((pool[:, to], pool[:, from_]) for to, from_ in moves)
    gpu.synchronize()
    assert np.array_equal(pool, expected)
    assert (launches[-1][0].file == "fused/many.cu") == shares


def test_large_device_pairs_are_not_held_to_the_few_blocks_of_pinned_ones(gpu, monkeypatch):
    monkeypatch.setenv(MAX_HOST_BLOCKS, "3")
    src = gpu.array(noise((3, 1 << 18), "i8"))
    dst, host = gpu.array(np.zeros(src.shape, "i8")), gpu.array(np.zeros(512, "i8"), "pinned")
    launches = gpu.count_launches(monkeypatch)
    dmabench.copy_many([(dst[0], src[0]), (host, src[2, :512]), (dst[1], src[1])])
    gpu.synchronize()
    assert np.array_equal(dst[:2], src[:2]) and np.array_equal(host, src[2, :512])
    (_, within), (_, across) = launches
    assert across <= 3 < within


def test_a_capture_refuses_a_pageable_pair_before_it_records_any(gpu):
    dst, src = gpu.array(np.zeros(64, "i4")), gpu.array(np.ones(64, "i4"))
    with gpu.capture() as stream, pytest.raises(ValueError, match="pageable memory; pin it"):
        dmabench.copy_many([(dst, src), (np.zeros(64, "i4"), src)], stream=stream)
    gpu.replay()
    assert not dst.any()


def test_pairs_that_are_too_many_to_compare_are_copied_in_turn(gpu, monkeypatch):
    compared = []
    monkeypatch.setattr(many_plans, "_MAX_SORTED_CHUNKS", 0)
    monkeypatch.setattr(many_plans, "overlap", lambda *two: compared.append(two))
    monkeypatch.setattr(many_plans, "plan_many", None)
    pool = gpu.array(start := noise((3, 120, 64), "i4"))
    dmabench.copy_many((pool[:, k], pool[:, k + 60]) for k in range(60))
    gpu.synchronize()
    assert np.array_equal(pool[:, :60], start[:, 60:])
    assert len(compared) <= many_plans._MAX_COMPARISONS
