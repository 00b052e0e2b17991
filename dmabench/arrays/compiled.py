"""The route under torch.compile, which traces these functions and records our two operators."""

from collections.abc import Sequence
from typing import Any

import torch

from dmabench.arrays import operators, pytorch, pytorch_indexed

# A graph has no place for a stream or for another library's array. These break it, and run eagerly.
_copy_outside_the_graph = torch.compiler.disable(pytorch.copy_many)
_fill_outside_the_graph = torch.compiler.disable(pytorch.fill)
_indexed_copy_outside_the_graph = torch.compiler.disable(pytorch_indexed.copy)
_indexed_fill_outside_the_graph = torch.compiler.disable(pytorch_indexed.fill)


def copy(dst: Any, src: Any, stream: Any) -> None:
    copy_many([(dst, src)], stream)


def copy_many(pairs: Sequence[tuple[Any, Any]], stream: Any) -> None:
    if stream is not None or not _fit_a_graph(pairs):
        _copy_outside_the_graph(pairs, stream)
        return
    for dst, src in pairs:
        pytorch.check_tensors(dst, src)
    for dst, src in pairs:
        _copy_tensor(dst, src)


def fill(dst: Any, value: Any, stream: Any) -> None:
    if stream is not None or not pytorch.are_tensors(dst):
        _fill_outside_the_graph(dst, value, stream)
        return
    pytorch.check_not_a_leaf(dst)
    if not isinstance(value, int | float | complex):
        _copy_tensor(dst, pytorch.as_tensor(value, dst))
    elif _suits_the_operators(dst):
        operators.fill(dst, value)
    else:
        dst.fill_(value)


def indexed_copy(dst: Any, src: Any, dst_index: Any, src_index: Any, stream: Any) -> None:
    dst_index, src_index = _from_list(dst_index), _from_list(src_index)
    indices = [index for index in (dst_index, src_index) if index is not None]
    if stream is not None or not pytorch.are_tensors(dst, src, *indices):
        _indexed_copy_outside_the_graph(dst, src, dst_index, src_index, stream)
    elif all(_suits_the_operators(tensor) for tensor in (dst, src, *indices)):
        pytorch_indexed.check_tensors(dst, src, dst_index, src_index)
        operators.copy(dst, src, dst_index, src_index)
    else:
        pytorch_indexed.assign(dst, src, dst_index, src_index)


def indexed_fill(dst: Any, value: Any, index: Any, stream: Any) -> None:
    index = _from_list(index)
    if stream is not None or not pytorch.are_tensors(dst, index):
        _indexed_fill_outside_the_graph(dst, value, index, stream)
    elif not isinstance(value, int | float | complex):
        indexed_copy(dst, pytorch.converted(value, dst), index, None, None)
    elif _suits_the_operators(dst) and _suits_the_operators(index):
        pytorch.check_not_a_leaf(dst)
        operators.fill(dst, value, index)
    else:
        pytorch_indexed.assign(dst, dst.new_full((), value), index, None)


def _from_list(index: Any) -> Any:
    """The index as given, or as a tensor on the host if it is a list or a range."""
    if not isinstance(index, list | range):
        return index
    return torch.tensor(list(index), dtype=None if len(index) else torch.int64, device="cpu")


def _fit_a_graph(pairs: Sequence[tuple[Any, Any]]) -> bool:
    """Whether all are tensors, and no pair on the host may have to wait for one on a device."""
    if not all(pytorch.are_tensors(dst, src) for dst, src in pairs):
        return False
    on_host = [dst.is_cpu and src.is_cpu for dst, src in pairs]
    return all(on_host) or not any(on_host)


def _copy_tensor(dst: Any, src: Any) -> None:
    if _suits_the_operators(dst) and _suits_the_operators(src):
        operators.copy(dst, src)
    else:
        pytorch.assign(dst, src.clone())  # in case they overlap


def _suits_the_operators(tensor: Any) -> bool:
    """The operators have no rule for a subclass such as DTensor, nor for vmap and its like."""
    is_ordinary = type(tensor) in (torch.Tensor, torch.nn.Parameter)
    return is_ordinary and not torch._C._are_functorch_transforms_active()
