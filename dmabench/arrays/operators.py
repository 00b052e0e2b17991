"""Registers the PyTorch operators `torch.ops.dmabench.copy` and `fill`, when it is imported.

Each takes the direct route, unless autograd tracks a tensor. Only the dispatcher can tell that: the
tracer of torch.compile does not notice when a view comes to require a gradient through its base.
"""

from typing import Any

import torch

from dmabench.arrays import direct, pytorch
from dmabench.arrays.tensors import is_tracked


def _copy_for_autograd(dst: Any, src: Any) -> None:
    if is_tracked(dst) or is_tracked(src):
        pytorch.check_not_a_leaf(dst)
        pytorch.assign(dst, src.clone())  # in case they overlap
        return
    with torch._C._AutoDispatchBelowAutograd():
        torch.ops.dmabench.copy(dst, src)


def _fill_for_autograd(dst: Any, value: Any) -> None:
    if is_tracked(dst):
        pytorch.check_not_a_leaf(dst)
        dst.fill_(value)
        return
    with torch._C._AutoDispatchBelowAutograd():
        torch.ops.dmabench.fill(dst, value)


torch.library.define("dmabench::copy", "(Tensor(a!) dst, Tensor src) -> ()")
torch.library.impl("dmabench::copy", "default", lambda dst, src: direct.copy(dst, src, None))
torch.library.impl("dmabench::copy", "Autograd", _copy_for_autograd)
torch.library.register_fake("dmabench::copy", lambda dst, src: None)

torch.library.define("dmabench::fill", "(Tensor(a!) dst, Scalar value) -> ()")
torch.library.impl("dmabench::fill", "default", lambda dst, value: direct.fill(dst, value, None))
torch.library.impl("dmabench::fill", "Autograd", _fill_for_autograd)
torch.library.register_fake("dmabench::fill", lambda dst, value: None)

copy, fill = torch.ops.dmabench.copy, torch.ops.dmabench.fill
