"""Indices and many pairs on a real GPU. These are small, so that compute-sanitizer can run them.

With PYTORCH_NO_CUDA_MEMORY_CACHING=1 each tensor has its own allocation, so memcheck sees its ends.
That does not suit the graph, which `-k "not graph"` leaves out.
"""

import pytest
from libraries import Library

import dmabench


@pytest.fixture
def torch():
    return Library("torch-cuda").module


def blocks(torch, count, block_bytes):
    """The allocation ends with the aligned 16 bytes that hold the last, as a kernel may load."""
    size = count * block_bytes
    flat = torch.randint(1, 256, (size + -size % 16,), dtype=torch.uint8, device="cuda")
    return flat[:size].view(count, block_bytes)


def test_a_graph_replays_with_new_indices(torch):
    start = blocks(torch, 64, 1152)
    pool, host = start.clone(), torch.zeros(8, 1152, dtype=torch.uint8).pin_memory()
    to, from_ = torch.zeros(8, dtype=torch.int32).cuda(), torch.zeros(8, dtype=torch.int64).cuda()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        dmabench.copy(pool, pool, dst_index=to, src_index=from_)
        dmabench.fill(pool, 0, index=from_)
        dmabench.copy(host, pool, src_index=to)
    for _ in range(3):
        to[:], from_[:] = torch.randperm(64)[:16].cuda().reshape(2, 8)
        pool[:], expected = start, start.clone()
        expected[to], expected[from_] = start[from_], 0
        graph.replay()
        torch.cuda.synchronize()
        assert torch.equal(pool, expected) and torch.equal(host, start[from_].cpu())


@pytest.mark.parametrize("block_bytes", [256, 333])
@pytest.mark.parametrize("bits", [32, 64])
def test_a_device_index_out_of_range_is_left_out(torch, bits, block_bytes):
    wild = [-1, -2, 4, 5, 2 ** (bits - 1) - 1, -(2 ** (bits - 1)), 2**32 + 1 if bits == 64 else 99]
    index = torch.tensor([*wild, 2], dtype=getattr(torch, f"int{bits}"), device="cuda")
    many, few = blocks(torch, 8, block_bytes), blocks(torch, 4, block_bytes)
    scattered, gathered, filled = map(torch.zeros_like, (few, many, few))
    dmabench.copy(scattered, many, dst_index=index)
    dmabench.copy(gathered, few, src_index=index)
    dmabench.fill(filled, 1, index=index)
    assert torch.equal(scattered[2], many[7]) and torch.equal(gathered[7], few[2])
    written = [one.any(dim=1).nonzero().ravel().tolist() for one in (scattered, gathered, filled)]
    assert written == [[2], [7], [2]]


@pytest.mark.parametrize("memory", ["pinned", "pageable"])
def test_host_indices_swap_blocks_out_and_in(torch, memory):
    pool, back = blocks(torch, 9, 4096), torch.zeros(9, 4096, dtype=torch.uint8, device="cuda")
    host = torch.zeros(4, 4096, dtype=torch.uint8, pin_memory=memory == "pinned")
    dmabench.copy(host, pool, dst_index=[3, -1, 0], src_index=[8, 1, 7])
    dmabench.copy(back, host, dst_index=torch.tensor([8, 7]).cuda(), src_index=[3, 0])
    assert torch.equal(back[7:], pool[7:]) and not back[:7].any() and not host[1:3].any()


@pytest.mark.parametrize("count", [20, 600])
def test_many_pinned_pairs_and_one_pageable(torch, count):
    pool = blocks(torch, count, 4096)
    host, back = torch.zeros_like(pool, device="cpu").pin_memory(), torch.zeros_like(pool)
    pageable = torch.zeros(4096, dtype=torch.uint8)
    dmabench.copy_many([(host[k], pool[count - 1 - k]) for k in range(count)])
    dmabench.copy_many([*zip(back, host, strict=True)])
    dmabench.copy_many([(pageable, back[0]), (host[0], back[1])])
    torch.cuda.synchronize()
    assert torch.equal(back, pool.flip(0)) and torch.equal(pageable, pool[-1].cpu())


@pytest.mark.parametrize("is_tracked", [False, True])
def test_a_pinned_index_is_read_in_stream_order(torch, is_tracked):
    src = torch.arange(4.0, device="cuda", requires_grad=is_tracked)
    dst, chosen = torch.zeros(2, device="cuda"), torch.tensor([3, 1], device="cuda")
    index = torch.zeros(2, dtype=torch.int64).pin_memory()
    dmabench.copy(dst, src, src_index=index)  # so that the next call is quick
    torch.cuda._sleep(100_000_000)
    index.copy_(chosen, non_blocking=True)
    dmabench.copy(dst, src, src_index=index)
    assert dst.tolist() == [3, 1]
