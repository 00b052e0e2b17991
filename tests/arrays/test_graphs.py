"""CUDA graph capture with PyTorch and CuPy. test_device_route.py has the same with no GPU."""

import os
import subprocess
import sys

import numpy as np
import pytest
from libraries import Library, noise

import dmabench


def test_a_pytorch_graph_with_pinned_memory():
    torch = Library("torch-cuda").module
    host, pageable = torch.zeros(3, 50, 70).pin_memory(), torch.zeros(50, 70)
    there, rows = torch.zeros(70, 50, device="cuda"), torch.zeros(3, 5000, device="cuda")
    dmabench.copy(there, host[0].T)  # leaves an event that a capture must not query
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        dmabench.copy(there, host[0].T)
        dmabench.copy(host[1], there.T)
        dmabench.copy_many([(there, host[1].T), (host[2], there.T)])
        dmabench.fill(rows, np.arange(5000))
        dmabench.copy(rows[:, 1:], rows[:, :-1])
        for dst, src in ((there, pageable.T), (pageable.T, there)):
            with pytest.raises(ValueError, match="pageable memory; pin it"):
                dmabench.copy(dst, src)
    assert not rows.any()
    for _ in range(2):
        host[0] = sent = torch.rand(50, 70)
        rows.zero_()
        graph.replay()
        torch.cuda.synchronize()
        assert (host == sent).all() and rows.tolist() == [[0, *range(4999)]] * 3


def test_a_cupy_graph_with_pinned_memory():
    cupy = Library("cupy").module
    import cupyx

    host, there = cupyx.zeros_pinned((2, 50, 70), "i4"), cupy.zeros((70, 50), "i4")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture(cupy.cuda.runtime.streamCaptureModeGlobal)
        dmabench.copy(there, host[0].T)
        dmabench.fill(there[:2], [[1], [2]])
        dmabench.copy(host[1], there.T)
        graph = stream.end_capture()
    for seed in (1, 2):
        host[0] = expected = noise((50, 70), "i4", seed)
        expected[:, :2] = 1, 2
        graph.launch(stream)
        stream.synchronize()
        assert np.array_equal(host[1], expected)


FIRST_CALL = """
import dmabench, torch

src, dst = torch.rand(50, 70, device="cuda"), torch.zeros(70, 50, device="cuda")
with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
    dmabench.copy(dst, src.T)
assert not dst.any()
graph.replay()
assert torch.equal(dst, src.T)
"""


def test_the_first_call_of_a_process_may_compile_during_a_capture(tmp_path):
    Library("torch-cuda")
    environment = os.environ | {"DMABENCH_CACHE": str(tmp_path)}
    subprocess.run([sys.executable, "-P", "-c", FIRST_CALL], env=environment, check=True)
    assert any(tmp_path.iterdir())


@pytest.mark.slow
def test_the_graphs_of_torch_compile():
    torch = Library("torch-cuda").module

    @torch.compile(fullgraph=True, mode="reduce-overhead")
    def turned(x):
        out = x.new_empty(70, 50)
        dmabench.copy(out, x.T)
        return out + 1

    for _ in range(4):  # it warms up, records, and then replays
        x = torch.rand(50, 70, device="cuda")
        assert torch.equal(turned(x), x.T + 1)
