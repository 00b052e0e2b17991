"""`copy`, `fill` and `copy_many` inside torch.compile."""

import subprocess
import sys

import numpy as np
import pytest
from libraries import Library

import dmabench

torch = pytest.importorskip("torch")
BACKENDS = ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)]


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    Library("torch-cuda" if request.param == "cuda" else "torch")
    return request.param


def program(out, x, level):
    turned = torch.empty_like(out)
    dmabench.copy(turned, (x + 1).T)
    dmabench.copy(turned[1:], turned[:-1])
    dmabench.copy_many([(out, turned), (out[0], out[-1]), (out[:, 0], x[0, :1])])
    dmabench.fill(out[1, 1:], level)
    dmabench.fill(turned[:2], [[1], [2]])
    rows = torch.arange(3, device=x.device) - 1
    dmabench.copy(turned, out, dst_index=rows, src_index=rows.int() + 2)
    dmabench.copy(turned[:2, 2], out[:, 1], src_index=range(2))
    dmabench.fill(turned[:, :2], 3, index=[2, -1, 0])
    dmabench.fill(turned[:, 3:], [4, 5], index=rows)
    return turned * 2


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_whole_graph_gives_what_eager_does(device, backend):
    compiled = torch.compile(lambda *given: program(*given), fullgraph=True, backend=backend)
    for rows, level in ((4, 0.5), (6, 1.5)):  # the second has dynamic sizes
        x = torch.rand(5, rows, device=device)
        actual, expected = (torch.zeros(rows, 5, device=device) for _ in range(2))
        assert torch.equal(compiled(actual, x, level), program(expected, x, level))
        assert torch.equal(actual, expected) and actual[1, 1] == level


def test_tracing_does_not_read_the_table_of_modules():
    """Any import during the trace would change it."""
    tensors = torch.zeros(4, 5), torch.rand(5, 4)
    guards = torch._dynamo.explain(program)(*tensors, 0.5).out_guards
    assert guards and not [guard.name for guard in guards if "sys.modules" in guard.name]


def test_gradients_by_index():
    def loss(x, index):
        out = torch.zeros(3)
        dmabench.copy(out, x, src_index=index)
        dmabench.fill(out, 0, index=index[:2])
        return (out**2).sum()

    x = torch.tensor([1.0, 2, 3], requires_grad=True)
    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    compiled(x, torch.tensor([2, -1, 1])).backward()
    assert x.grad.tolist() == [0, 0, 6]
    with pytest.raises(ValueError, match="has length 3"):
        compiled(x, torch.tensor([2, 3, 1]))


def test_gradients():
    def loss(x):
        out = torch.zeros(3, 3)
        first, second = out[0], out[1]  # these come to require a gradient only through their base
        dmabench.copy(out[:2], x)
        dmabench.copy(out[2], first)
        dmabench.fill(second[:1], 0)
        return (out**2).sum()

    x = torch.tensor([1.0, 2, 3], requires_grad=True)
    torch.compile(loss, fullgraph=True, backend="aot_eager")(x).backward()
    assert x.grad.tolist() == [4, 12, 18]


@pytest.mark.slow
def test_what_fits_no_graph_runs_beside_it():
    def upload(dst, array):
        dmabench.copy(dst[0], array)
        dmabench.copy(dst[1], dst[0] + 1, stream=0)
        dmabench.fill(array, 9)

    dst, array = torch.zeros(2, 3), np.ones(3, "f4")
    torch.compile(upload, backend="eager")(dst, array)
    assert dst.tolist() == [[1] * 3, [2] * 3] and array.tolist() == [9] * 3


def test_unequal_dtypes_are_refused_as_in_eager():
    with pytest.raises(RuntimeError, match="dst has dtype"):
        copy = torch.compile(dmabench.copy, fullgraph=True, backend="eager")
        copy(torch.ones(3), torch.ones(3).double())


def test_the_operators_keep_their_schemas():
    from dmabench.arrays import operators

    checks = ("test_schema", "test_faketensor")
    for operator, source in ((operators.copy, torch.ones(3)), (operators.fill, 1)):
        for index in ((), (torch.tensor([1]),)):
            given = (torch.zeros(2, 3), source, *index)
            verdicts = torch.library.opcheck(operator, given, test_utils=checks)
            assert set(verdicts.values()) == {"SUCCESS"}


FIRST_USE = """
import dmabench, torch

def backend(graph, _):
    print(*(node.target for node in graph.graph.nodes if "dmabench" in str(node.target)))
    return graph

@torch.compile(fullgraph=True, backend=backend)
def first(dst, src):
    dmabench.fill(src, 2)
    dmabench.copy(dst, src)

for _ in range(2):
    first(dst := torch.zeros(2), torch.ones(2))
print(dst.tolist())
"""


@pytest.mark.slow
def test_the_first_call_of_a_process_registers_the_operators():
    printed = subprocess.check_output([sys.executable, "-P", "-c", FIRST_USE], text=True)
    assert printed == "dmabench.fill dmabench.copy\n[2.0, 2.0]\n"
