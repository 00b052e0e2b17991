"""The route for tensors that are more than their bytes: PyTorch's own operators write them.

So autograd, DTensor, vmap and tracers each see the copy, and treat it as they do `Tensor.copy_`.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch

from dmabench.arrays import direct
from dmabench.arrays.gpus import gpu_of
from dmabench.arrays.readers import describe
from dmabench.arrays.rules import check_broadcast, checked_views, destination_view, overlap
from dmabench.arrays.tensors import is_opaque, is_plain, is_tracked
from dmabench.arrays.tracing import is_traced
from dmabench.arrays.views import stream_handle
from dmabench.backends.gpu import GpuDevice

NEEDS_A_TENSOR = "dst requires a gradient, so it needs a tensor as src, or torch.no_grad()"


def copy(dst: Any, src: Any, stream: Any) -> None:
    may_overlap = _check_copy(dst, src)
    if _is_direct(dst, src):
        direct.copy(dst, detached(src), stream)
        return
    with on_stream(stream, dst, src):
        assign(dst, src.clone() if may_overlap else src)


def copy_many(pairs: Sequence[tuple[Any, Any]], stream: Any) -> None:
    for dst, src in pairs:
        _check_copy(dst, src)
    if all(_is_direct(dst, src) for dst, src in pairs):
        direct.copy_many([(dst, detached(src)) for dst, src in pairs], stream)
        return
    gpus = [_gpus_of(pair) for pair in pairs]
    # The host does its pairs at once, so where it has any, it must wait for the others.
    awaited = set() if all(gpus) else set().union(*gpus)
    for dst, src in pairs:
        copy(dst, src, stream)
        for device in awaited:
            device.synchronize()


def _gpus_of(arrays: Sequence[Any]) -> set[GpuDevice]:
    real = [array for array in arrays if not are_tensors(array) or has_memory(array)]
    return {device for array in real if (device := gpu_of(describe(array)[1]))}


def _is_direct(dst: Any, src: Any) -> bool:
    return not are_tensors(dst, src) or (is_plain(dst) and is_plain(src) and not is_traced())


def fill(dst: Any, value: Any, stream: Any) -> None:
    if not are_tensors(dst):
        direct.fill(dst, detached(value), stream)
        return
    if is_plain(dst) and not is_traced() and (not are_tensors(value) or is_plain(value)):
        direct.fill(dst, value, stream)
        return
    check_not_a_leaf(dst)
    check_memory(dst, value)
    with on_stream(stream, dst):
        if isinstance(value, int | float | complex):
            dst.fill_(value)
        else:
            assign(dst, as_tensor(value, dst))


def are_tensors(*arrays: Any) -> bool:
    return all(isinstance(array, torch.Tensor) for array in arrays)


def assign(dst: Any, src: Any) -> None:
    """`Tensor.copy_`, with NumPy's rule for leading axes. An upload is not waited for."""
    while src.dim() > dst.dim():
        src = src.squeeze(0)
    dst.copy_(src, non_blocking=dst.is_cuda)


def as_tensor(value: Any, dst: Any) -> Any:
    """A fill's value as a tensor that broadcasts to `dst`."""
    tensor = converted(value, dst)
    check_broadcast("value", tensor.shape, dst.shape)
    return tensor


def converted(value: Any, dst: Any) -> Any:
    """A fill's value, in new memory on the device of `dst`."""
    if are_tensors(value) and not value.is_cpu:
        raise TypeError("value must be a scalar, or an array in host memory")
    dtype = torch.float32 if dst.is_quantized else dst.dtype
    if are_tensors(value):
        return value.to(dst.device, dtype, copy=True)
    if isinstance(value, np.ndarray):
        value = value.copy()  # PyTorch takes no negative strides
    return torch.as_tensor(value, dtype=dtype, device=dst.device)


def check_tensors(dst: Any, src: Any) -> None:
    """The rules of `copy` that can be checked on tensors with no memory."""
    check_broadcast("src", src.shape, dst.shape)
    check_pair(dst, src)


def check_pair(dst: Any, src: Any) -> None:
    if dst.dtype != src.dtype:
        raise TypeError(f"dst has dtype {dst.dtype}, but src has {src.dtype}")
    if dst.device != src.device and dst.is_cuda and src.is_cuda:
        raise ValueError(f"dst is on device {dst.device}, but src is on device {src.device}")
    check_not_a_leaf(dst)


def check_memory(dst: Any, source: Any) -> None:
    """Raises if either's memory may not be used. PyTorch would crash on a freed storage."""
    if has_memory(dst):
        destination_view(*describe(dst))
    if are_tensors(source) and has_memory(source):
        describe(source.resolve_conj().resolve_neg())


def check_not_a_leaf(dst: Any) -> None:
    if not (dst.requires_grad and torch.is_grad_enabled()):
        return
    # Asking also updates a view whose base has since been written, which copy_ takes for a leaf.
    if dst.is_leaf or (dst._base is not None and dst._base.is_leaf):
        raise ValueError("dst is a leaf that requires a gradient, so it needs torch.no_grad()")


def _check_copy(dst: Any, src: Any) -> bool:
    """Raises if the copy is not allowed. Otherwise tells whether its sides may share bytes."""
    if are_tensors(dst, src) and not (has_memory(dst) and has_memory(src)):
        check_tensors(dst, src)
        return True
    views = checked_views(describe(dst), describe(src))
    if are_tensors(dst, src):
        check_not_a_leaf(dst)
        if dst.is_quantized and _quantization(dst) != _quantization(src):
            raise ValueError("dst and src are quantized with unequal scales or zero points")
    elif are_tensors(dst) and is_tracked(dst):
        raise ValueError(NEEDS_A_TENSOR)
    return overlap(*views)


def has_memory(tensor: Any) -> bool:
    """Whether its address and strides can be read. Under torch.jit.trace, sizes are tensors."""
    return not (is_opaque(tensor) or torch.jit.is_tracing())


def _quantization(tensor: Any) -> tuple[Any, ...]:
    if tensor.qscheme() == torch.per_tensor_affine:
        return tensor.q_scale(), tensor.q_zero_point()
    scales, zero_points = tensor.q_per_channel_scales(), tensor.q_per_channel_zero_points()
    return tensor.dim(), tensor.q_per_channel_axis(), scales.tolist(), zero_points.tolist()


def detached(array: Any) -> Any:
    """The source for another library's array, through which no gradient can flow anyway."""
    return array.detach() if are_tensors(array) else array


def on_stream(stream: Any, *tensors: Any) -> AbstractContextManager[object]:
    """Makes `stream` PyTorch's current one for the length of a `with` block."""
    device = next((tensor.device for tensor in tensors if tensor.is_cuda), None)
    if stream is None or device is None:
        return nullcontext()
    if handle := stream_handle(stream):
        own = torch.cuda.ExternalStream(handle, device)
    else:
        own = torch.cuda.default_stream(device)
    return torch.cuda.stream(own)  # type: ignore[no-any-return]
