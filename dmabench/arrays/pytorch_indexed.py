"""`copy` and `fill` with indices, for tensors that are more than their bytes.

PyTorch's own operators write them. None has a result whose shape depends on what an index holds, so
they can be traced. Importing this registers one operator.
"""

from typing import Any

import torch

from dmabench.arrays import indexed, pytorch
from dmabench.arrays.indices import as_array, check_entries, check_index
from dmabench.arrays.readers import describe
from dmabench.arrays.rules import check_broadcast, check_indexed_ranks
from dmabench.arrays.tensors import is_plain, is_tracked
from dmabench.arrays.tracing import is_traced
from dmabench.arrays.views import DTYPE, SHAPE


def copy(dst: Any, src: Any, dst_index: Any, src_index: Any, stream: Any) -> None:
    if not pytorch.are_tensors(dst, src):
        if pytorch.are_tensors(dst) and is_tracked(dst):
            raise ValueError(pytorch.NEEDS_A_TENSOR)
        indexed.copy(dst, pytorch.detached(src), dst_index, src_index, stream)
    elif _are_plain(dst, src, dst_index, src_index):
        indexed.copy(dst, src, dst_index, src_index, stream)
    else:
        pytorch.check_memory(dst, src)
        with pytorch.on_stream(stream, dst, src):
            assign(dst, src, _as_tensor("dst_index", dst_index), _as_tensor("src_index", src_index))


def fill(dst: Any, value: Any, index: Any, stream: Any) -> None:
    if not pytorch.are_tensors(dst) or _are_plain(dst, value, index):
        indexed.fill(dst, pytorch.detached(value), index, stream)
        return
    pytorch.check_memory(dst, value)
    with pytorch.on_stream(stream, dst):
        assign(dst, pytorch.converted(value, dst), _as_tensor("index", index), None)


def _are_plain(*arrays: Any) -> bool:
    return not is_traced() and all(is_plain(one) for one in arrays if pytorch.are_tensors(one))


def _as_tensor(name: str, index: Any) -> Any:
    """Any index that the direct route takes, as a tensor. It refuses what that route does."""
    if index is None:
        return None
    index = as_array(index)
    if pytorch.are_tensors(index):
        if pytorch.has_memory(index):
            describe(index)  # PyTorch would crash on a freed storage
        return index
    layout = describe(index)[1]
    type_name = check_index(name, layout[SHAPE], layout[DTYPE], array_rank=1)
    # PyTorch takes neither negative strides nor a foreign byte order.
    return torch.from_dlpack(index.astype(type_name) if hasattr(index, "astype") else index)


def check_tensors(dst: Any, src: Any, dst_index: Any, src_index: Any) -> None:
    """The rules of an indexed `copy` that can be checked on tensors with no memory."""
    shapes = []
    for name, index, array in (("dst_index", dst_index, dst), ("src_index", src_index, src)):
        if index is not None:
            check_index(name, index.shape, index.dtype, array.dim())
        shapes.append(array.shape if index is None else (index.shape[0], *array.shape[1:]))
    if dst_index is not None and src_index is not None:
        check_indexed_ranks(dst.dim(), src.dim())
    check_broadcast("src", shapes[1], shapes[0])
    pytorch.check_pair(dst, src)
    if dst.is_quantized:
        raise TypeError("a quantized tensor cannot be written by index")


def assign(dst: Any, src: Any, dst_index: Any, src_index: Any) -> None:
    """`dst[dst_index] = src[src_index]`, but for the places that are left out."""
    check_tensors(dst, src, dst_index, src_index)
    to = dst_index if dst_index is None else _checked("dst_index", dst_index, dst)
    if src_index is None:
        _scatter(dst, src.to(dst.device), to)
        return
    from_ = _checked("src_index", src_index, src)
    if not src.shape[0]:
        return
    values, is_read = src[from_.clamp(min=0)].to(dst.device), from_.to(dst.device) >= 0
    if to is None:
        is_read = is_read.reshape(-1, *[1] * (src.dim() - 1))
        pytorch.assign(dst, torch.where(is_read, values, dst))
    else:
        _scatter(dst, values, torch.where(is_read, to, -1))


def _scatter(dst: Any, values: Any, index: Any) -> None:
    """The places that are left out, at index -1, land in a spare last row."""
    while values.dim() > dst.dim():
        values = values.squeeze(0)
    spare = torch.cat([dst, dst.new_zeros(1, *dst.shape[1:])])
    dst.copy_(spare.index_put((index,), values)[:-1])


def _checked(name: str, index: Any, array: Any) -> Any:
    """The index on the array's device, with -1 for each place that is left out."""
    limit = array.shape[0]
    if index.is_cpu:
        index = torch.ops.dmabench.checked_index(index, name, limit)
    index = index.to(array.device, torch.int64)
    return torch.where((index >= 0) & (index < limit), index, -1)


def _checked_on_host(index: Any, name: str, limit: int) -> Any:
    if index.is_pinned():  # a non-blocking copy may still be writing it
        torch.cuda.current_stream().synchronize()
    check_entries(name, index.numpy(), limit, may_repeat=name == "src_index")
    return index.clone()


# As an operator, the check is made in each run of a traced program.
torch.library.define("dmabench::checked_index", "(Tensor index, str name, SymInt limit) -> Tensor")
torch.library.impl("dmabench::checked_index", "cpu", _checked_on_host)
torch.library.register_fake("dmabench::checked_index", lambda index, *_: torch.empty_like(index))
