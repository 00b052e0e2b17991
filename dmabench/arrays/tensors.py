"""Reads the address and layout of a PyTorch tensor, and tells which are more than their bytes."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch.autograd import forward_ad

from dmabench._native import fingerprint, look_up_all
from dmabench.arrays.views import ArrayLayout, Library, ListReader, NeedsPyTorch, Reader
from dmabench.patterns.model import reach

_MAX_LAYOUTS = 4096
_PACKED_DTYPES = (torch.quint4x2, torch.quint2x4)
# A fingerprint does not show a complex tensor's conj bit, and gives int1 to int7 as int8.
_AMBIGUOUS_DTYPES = frozenset(
    dtype
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype) and re.search(r"complex|\.u?int[1-7]$", str(dtype))
)


class _Remembered(tuple[Any, ...]):
    """A layout that is hashed by its identity, which is quicker."""

    __hash__ = object.__hash__


def readers_for(kind: type) -> tuple[Reader, ListReader | None]:
    """The readers of one tensor of a class, and of a list of them.

    The first raises NeedsPyTorch for a tensor that is not plain.
    """
    exchange = getattr(kind, "__dlpack_c_exchange_api__", None)
    if type(exchange).__name__ != "PyCapsule" or _intercepts_operators(kind):
        return _read_plain, None
    known: dict[bytes, ArrayLayout] = {}

    def remember(tensor: Any, key: bytes) -> ArrayLayout | None:
        if tensor.dtype in _AMBIGUOUS_DTYPES or not (tensor.is_cuda or tensor.is_cpu):
            return None
        if len(known) >= _MAX_LAYOUTS:
            known.clear()
        known[key] = layout = _Remembered(_layout_of(tensor))
        return layout

    def read_quickly(tensor: Any) -> tuple[int, ArrayLayout]:
        # A tensor that is quantized, sparse, nested or has no storage has no fingerprint.
        found = forward_ad._current_level < 0 and fingerprint(exchange, tensor)
        if found and (layout := known.get(found[1]) or remember(tensor, found[1])):
            return found[0], layout
        return _read_plain(tensor)

    def read_list(tensors: list[Any]) -> tuple[tuple[int, ...], tuple[ArrayLayout, ...]] | None:
        return look_up_all(exchange, known, tensors) if forward_ad._current_level < 0 else None

    return read_quickly, read_list


def _read_plain(tensor: Any) -> tuple[int, ArrayLayout]:
    found = describe(tensor)
    if tensor.is_quantized or is_tracked(tensor):
        raise NeedsPyTorch("a quantized tensor, or one that autograd tracks, needs another tensor")
    return found


def describe(tensor: Any) -> tuple[int, ArrayLayout]:
    """The address and layout of any tensor whose elements lie in memory, at strides."""
    if is_opaque(tensor):
        name = "meta tensor" if tensor.is_meta else type(tensor).__name__
        raise NeedsPyTorch(f"this {name} has no memory of its own, so only PyTorch can copy it")
    if tensor.layout != torch.strided or tensor.is_nested or tensor.dtype in _PACKED_DTYPES:
        raise TypeError("a tensor must be strided: not sparse, nested or packed into part-bytes")
    if not (tensor.is_cuda or tensor.is_cpu) or tensor.is_conj() or tensor.is_neg():
        raise TypeError("a tensor must be on the CPU, CUDA or HIP, with conj and neg resolved")
    if not _is_stored(tensor):
        shape = tuple(tensor.shape)
        raise ValueError(f"the storage of a tensor of shape {shape} is freed, or too small")
    return tensor.data_ptr(), _layout_of(tensor)


def _layout_of(tensor: Any) -> ArrayLayout:
    library = _library(torch.version.hip)
    return tuple(tensor.shape), tensor.stride(), tensor.dtype, tensor.get_device(), True, library


def is_plain(tensor: Any) -> bool:
    """Whether to move a tensor's bytes is to do all that `Tensor.copy_` would."""
    return not (is_opaque(tensor) or tensor.is_quantized or is_tracked(tensor))


def is_opaque(tensor: Any) -> bool:
    """Whether a tensor stands for others or for none, as a DTensor, or one inside vmap, does."""
    return bool(
        _intercepts_operators(type(tensor))
        or tensor.is_meta
        or torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    )


def is_tracked(tensor: Any) -> bool:
    """Whether autograd, in reverse or forward mode, must record a copy to or from a tensor."""
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None


def _intercepts_operators(kind: Any) -> bool:
    return kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def _is_stored(tensor: Any) -> bool:
    """Whether the storage holds every element. It can be resized under a tensor, as FSDP does."""
    span, first = reach(tensor.shape, tensor.stride(), 1)[1], tensor.storage_offset()
    return not span or (
        tensor.data_ptr() > first * tensor.itemsize
        and (first + span) * tensor.itemsize <= tensor.untyped_storage().nbytes()
    )


@cache
def _library(hip_version: str | None) -> Library:
    # The public ways cost more: a Stream object takes longer to build than a launch.
    raw: Callable[[int], int] | None = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    return Library(
        "hip" if hip_version else "cuda",
        raw or (lambda device: int(torch.cuda.current_stream(device).cuda_stream)),
        has_byte_strides=False,
        note_writes=torch._C._increment_version if torch.__version__ >= "2.5" else _note_each,
    )


def _note_each(tensors: Sequence[Any]) -> None:
    for tensor in tensors:
        torch.autograd.graph.increment_version(tensor)
