"""Registers the PyTorch operators `torch.ops.dmabench.copy` and `fill`, when it is imported.

Each takes the direct route, unless autograd tracks a tensor. Only the dispatcher can tell that: the
tracer of torch.compile does not notice when a view comes to require a gradient through its base.
"""

from typing import Any

import torch

from dmabench.arrays import direct, indexed, pytorch, pytorch_indexed
from dmabench.arrays.tensors import is_tracked


def _copy(dst: Any, src: Any, dst_index: Any = None, src_index: Any = None) -> None:
    if dst_index is None and src_index is None:
        direct.copy(dst, src, None)
    else:
        indexed.copy(dst, src, dst_index, src_index, None)


def _fill(dst: Any, value: Any, index: Any = None) -> None:
    if index is None:
        direct.fill(dst, value, None)
    else:
        indexed.fill(dst, value, index, None)


def _copy_for_autograd(dst: Any, src: Any, dst_index: Any = None, src_index: Any = None) -> None:
    if not (is_tracked(dst) or is_tracked(src)):
        with torch._C._AutoDispatchBelowAutograd():
            torch.ops.dmabench.copy(dst, src, dst_index, src_index)
    elif dst_index is None and src_index is None:
        pytorch.check_not_a_leaf(dst)
        pytorch.assign(dst, src.clone())  # in case they overlap
    else:
        pytorch_indexed.assign(dst, src, dst_index, src_index)


def _fill_for_autograd(dst: Any, value: Any, index: Any = None) -> None:
    if not is_tracked(dst):
        with torch._C._AutoDispatchBelowAutograd():
            torch.ops.dmabench.fill(dst, value, index)
    elif index is None:
        pytorch.check_not_a_leaf(dst)
        dst.fill_(value)
    else:
        pytorch_indexed.assign(dst, dst.new_full((), value), index, None)


torch.library.define(
    "dmabench::copy",
    "(Tensor(a!) dst, Tensor src, Tensor? dst_index=None, Tensor? src_index=None) -> ()",
)
torch.library.impl("dmabench::copy", "default", _copy)
torch.library.impl("dmabench::copy", "Autograd", _copy_for_autograd)
torch.library.register_fake("dmabench::copy", lambda *_: None)

torch.library.define("dmabench::fill", "(Tensor(a!) dst, Scalar value, Tensor? index=None) -> ()")
torch.library.impl("dmabench::fill", "default", _fill)
torch.library.impl("dmabench::fill", "Autograd", _fill_for_autograd)
torch.library.register_fake("dmabench::fill", lambda *_: None)

copy, fill = torch.ops.dmabench.copy, torch.ops.dmabench.fill
