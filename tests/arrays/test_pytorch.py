"""Tensors that are more than their bytes get what `Tensor.copy_` gives, or a clear refusal."""

import numpy as np
import pytest

import dmabench

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

WRITES = {
    "copy": lambda dst: dmabench.copy(dst, torch.ones(3)),
    "from NumPy": lambda dst: dmabench.copy(dst, np.ones(3, "f4")),
    "fill": lambda dst: dmabench.fill(dst, 1),
    "by index": lambda dst: dmabench.copy(dst, torch.ones(1), src_index=torch.tensor([0, 0, 0])),
    "fill by index": lambda dst: dmabench.fill(dst, 1, index=np.arange(3)),
    "copy_many": lambda dst: dmabench.copy_many([(np.ones(1), np.ones(1)), (dst, torch.ones(3))]),
}
each_write = pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)


@each_write
def test_autograd_notices_that_a_saved_tensor_was_written(write):
    weight, saved = torch.ones(2, 3, requires_grad=True), torch.zeros(2, 3)
    loss = (weight * saved).sum()
    write(saved[1])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@each_write
def test_a_leaf_is_written_only_without_gradients(write):
    leaf = torch.nn.Parameter(torch.zeros(3))
    for dst in (leaf, leaf[:]):
        with pytest.raises(ValueError, match="no_grad"):
            write(dst)
    assert not leaf.any()
    with torch.no_grad():
        write(leaf)
    assert leaf.all()


@each_write
def test_inference_tensors(write):
    with torch.inference_mode():
        inside, outside = torch.zeros(2, 3)
        write(inside)
    write(outside)
    assert inside.all() and outside.all()


def ours(dst, src):
    if torch.is_tensor(src):
        dmabench.copy(dst, src)
    else:
        dmabench.fill(dst, src)


def theirs(dst, src):
    dst.copy_(src.clone() if torch.is_tensor(src) else torch.tensor(src))


def program(write, x):
    grid = torch.zeros(3, 4)
    write(grid, x[None, None])
    write(grid[1:, 1:], grid[:-1, :-1] * 2)
    write(grid[:, 1:], grid[:, :-1])
    write(grid[0, :2], 5.0)
    write(grid[1:, :1], [[6.0], [7.0]])
    return (grid**2 * torch.arange(12).reshape(3, 4)).sum()


def backward(function, x):
    return torch.autograd.grad(function(x.requires_grad_()), x)[0]


def forward(function, x):
    from torch.autograd import forward_ad

    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, x + 1))).tangent


def by_make_fx(function, x):
    from torch.fx.experimental.proxy_tensor import make_fx

    return make_fx(lambda x: function(x))(x * 0)(x)


each_transform = pytest.mark.parametrize(
    "transform",
    [
        backward,
        forward,
        by_make_fx,
        lambda function, x: torch.func.grad(function)(x),
        lambda function, x: torch.func.functionalize(function)(x),
        lambda function, x: torch.jit.trace(function, x * 0, check_trace=False)(x),
    ],
    ids=["backward", "forward", "make_fx", "func.grad", "functionalize", "jit.trace"],
)


@each_transform
def test_transforms_see_every_write(transform):
    def expected(x):
        return program(lambda dst, src: theirs(dst, src[0, 0] if np.ndim(src) == 3 else src), x)

    actual = transform(lambda x: program(ours, x), torch.arange(4.0))
    assert actual.any() and torch.equal(actual, transform(expected, torch.arange(4.0)))


@each_transform
def test_transforms_see_every_write_by_index(transform):
    def by_index(x):
        grid, index = x * torch.ones(4, 4), torch.tensor([2, -1, 0, 3], dtype=torch.int32)
        dmabench.copy(grid, x[:, None] ** 2, dst_index=index, src_index=[1, 1, 3, -1])
        dmabench.copy(grid, grid, src_index=index)
        dmabench.fill(grid[:, 1:], 5.0, index=index[1:3])
        return (grid**2 * torch.arange(16).reshape(4, 4)).sum()

    def expected(x):
        first = torch.cat([x[1:2] ** 2, torch.full((3,), 5.0)])
        grid = torch.stack([first, x, x[3] ** 2 * torch.ones(4), x])
        return (grid**2 * torch.arange(16).reshape(4, 4)).sum()

    actual = transform(by_index, torch.arange(1.0, 5))
    assert actual.any() and torch.equal(actual, transform(expected, torch.arange(1.0, 5)))


def test_a_tracked_tensor_has_its_host_index_checked_too():
    dst, src = torch.zeros(3), torch.ones(2, requires_grad=True)
    for index, words in (([0, 3], "has length 3"), ([1, 1], "may not repeat")):
        with pytest.raises(ValueError, match=words):
            dmabench.copy(dst, src, dst_index=torch.tensor(index))
    assert not dst.any()


def test_gradients_pass_through_copy_many_and_a_fills_value():
    x, out = torch.ones(3, requires_grad=True), torch.zeros(4, 3)
    dmabench.copy_many([(out[0], x), (out[1], out[0])])
    dmabench.fill(out[2:], x * 10)
    out.sum().backward()
    assert x.grad.tolist() == [22] * 3


def test_a_tracked_tensor_can_be_read_into_another_library():
    weight, array = torch.ones(3, requires_grad=True), np.zeros((3, 3), "f4")
    dmabench.copy(array[0], weight)
    dmabench.fill(array[1], weight)
    dmabench.copy_many([(array[2], weight)])
    assert array.all()
    assert dmabench.Pattern.from_arrays(array, weight).src.strides == (0, 4)


def test_vmap():
    dst, src = torch.zeros(2, 3), torch.arange(2.0)
    torch.vmap(lambda dst, src: dmabench.copy(dst, src) or dst)(dst, src)
    assert dst.tolist() == [[0] * 3, [1] * 3]


@pytest.mark.parametrize("kind", ["fake", "meta"])
def test_tensors_with_no_memory_are_checked_but_not_touched(kind):
    from torch._subclasses import FakeTensorMode

    with FakeTensorMode() if kind == "fake" else torch.device("meta"):
        dst, src, wrong = torch.zeros(2, 3), torch.ones(3), torch.ones(2)
        dmabench.fill(dst, [1, 2, 3])
    before = dst._version
    dmabench.copy(dst, src)
    dmabench.fill(dst, 1)
    assert dst._version == before + 2
    with pytest.raises(ValueError, match="broadcast"):
        dmabench.copy(dst, wrong)
    with pytest.raises(TypeError, match="no memory of its own"):
        dmabench.copy(np.zeros(3, "f4"), src)


def test_dtensors():
    from torch import distributed
    from torch.distributed.tensor import DeviceMesh, DTensor, Shard
    from torch.testing._internal.distributed.fake_pg import FakeStore

    distributed.init_process_group("fake", rank=0, world_size=1, store=FakeStore())
    try:
        mesh = DeviceMesh("cpu", [0])
        dst, src = (DTensor.from_local(torch.full((4,), k), mesh, [Shard(0)]) for k in (0, 1))
        dmabench.copy(dst, src)
        dmabench.fill(src, 2)
        assert (dst.to_local().tolist(), src.to_local().tolist()) == ([1] * 4, [2] * 4)
    finally:
        distributed.destroy_process_group()


def test_subclasses_with_memory_of_their_own_are_copied():
    class Tagged(torch.Tensor):
        pass

    dst = torch.zeros(3).as_subclass(Tagged)
    dmabench.copy(dst, np.ones(3, "f4"))
    assert dst.all()


def resized(size_bytes, offset=0):
    tensor = torch.ones(offset + 3)
    view = tensor[offset:]
    tensor.untyped_storage().resize_(size_bytes)
    return view


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: resized(0), ValueError, "freed"),
        (lambda: resized(0, offset=64), ValueError, "freed"),
        (lambda: resized(15, offset=1), ValueError, "too small"),
        (lambda: resized(0).requires_grad_(), ValueError, r"freed|no_grad"),
        (lambda: torch._efficientzerotensor(3), ValueError, "freed"),
        (lambda: torch.ones(3).to_sparse(), TypeError, "sparse"),
        (lambda: torch.ones(3).to_mkldnn(), TypeError, "strided"),
        (lambda: torch.nested.nested_tensor([[1.0]] * 3), TypeError, "nested"),
        (lambda: torch.ones(3, dtype=torch.cfloat).conj(), TypeError, "conj"),
        (lambda: torch._neg_view(torch.ones(3)), TypeError, "neg"),
        (lambda: torch.quantize_per_tensor(torch.ones(3), 1, 0, torch.quint4x2), TypeError, "part"),
    ],
)
def test_tensors_whose_memory_is_not_their_values_are_refused(make, error, words):
    plain, first = torch.zeros(3), torch.zeros(3)
    dmabench.copy(plain, first)  # so that this layout is remembered
    for dst, src in ((plain, make()), (make(), plain)):
        with pytest.raises(error, match=words):
            dmabench.copy(dst, src)
        with pytest.raises(error, match=words):
            dmabench.copy_many([(first, torch.ones(3)), (dst, src)])
    with pytest.raises(error, match=words):
        dmabench.fill(make(), 1)
    assert not first.any() and not plain.any()


def test_a_freed_value_is_refused():
    for dst in (torch.zeros(3), np.zeros(3), torch.zeros(3, requires_grad=True) + 0):
        with pytest.raises(ValueError, match="freed"):
            dmabench.fill(dst, resized(0))


@pytest.mark.parametrize("per_channel", [False, True])
def test_quantized_tensors_need_equal_scales(per_channel):
    def quantized(value, scale):
        values = torch.full((2, 2), value)
        if not per_channel:
            return torch.quantize_per_tensor(values, scale, 0, torch.qint8)
        scales, zero_points = torch.tensor([1, scale]), torch.zeros(2, dtype=torch.long)
        return torch.quantize_per_channel(values, scales, zero_points, 0, torch.qint8)

    dst = quantized(0.0, 0.5)
    with pytest.raises(ValueError, match="unequal scales"):
        dmabench.copy(dst, quantized(3.0, 0.25))
    dmabench.copy(dst, quantized(3.0, 0.5))
    assert (dst.dequantize() == 3).all()
    if not per_channel:
        dmabench.fill(dst[0], 2)
        dmabench.fill(dst[1], [4, 5])
        assert dst.dequantize().tolist() == [[2, 2], [4, 5]]


def test_a_tracked_tensor_takes_and_refuses_the_same_indices():
    dst, src = torch.zeros(4), torch.ones(2, requires_grad=True)
    freed = torch.tensor([0, 1])
    freed.untyped_storage().resize_(0)
    for index, error, words in (
        (freed, ValueError, "freed"),
        (torch.tensor([0, 1]).to_sparse(), TypeError, "sparse"),
        ((0, 1), TypeError, "tuple is not a"),
        (np.array(["0", "1"]), TypeError, "32 or 64-bit integers"),
    ):
        for source in (src, src.detach()):
            with pytest.raises(error, match=words):
                dmabench.copy(dst, source, dst_index=index)
    dmabench.copy(dst, src, dst_index=np.array([3, 0, 1], ">i4")[::-2])
    assert dst.tolist() == [0, 1, 0, 1]


def test_a_tensor_of_4_bit_integers_does_not_lend_its_dtype_to_others():
    """DLPack describes it as it does one of bytes."""
    narrow = torch.zeros(2, 23, dtype=torch.uint8).view(torch.uint4)
    dmabench.copy(narrow[0], narrow[1])
    dmabench.copy(dst := torch.zeros(23, dtype=torch.uint8), np.ones(23, "u1"))
    assert dst.all()
