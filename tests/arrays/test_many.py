"""`copy_many` makes one launch for any number of pairs, on the tests' HIP runtime."""

import numpy as np
import pytest
from libraries import noise

import dmabench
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
