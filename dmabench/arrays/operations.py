"""The public `copy`, `fill` and `copy_many`, which choose a route for the caller's arrays."""

from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from dmabench.arrays import direct, indexed
from dmabench.arrays.tracing import is_traced
from dmabench.arrays.views import NeedsPyTorch


def copy(
    dst: Any, src: Any, *, dst_index: Any = None, src_index: Any = None, stream: Any = None
) -> None:
    """Gives the bytes that `numpy.copyto(dst, src)` would, broadcasting and overlap included.

    The arrays are NumPy, CuPy, PyTorch or DLPack, of equal dtype. Device work is ordered on
    `stream`, by default the array library's current one, and is not waited for.

    With an index for axis 0 of either array, it gives those of `dst[dst_index] = src[src_index]`.
    An index is a 1-D array of 32 or 64-bit integers, in which -1 leaves its place out. One on the
    host is checked. One on the device is read by the kernel, which leaves out what is out of range.
    """
    if dst_index is not None or src_index is not None:
        return _by_index(indexed.copy, dst, src, dst_index, src_index, stream)
    if not is_traced():
        try:
            return direct.copy(dst, src, stream)
        except NeedsPyTorch:
            pass
    _pytorch_route().copy(dst, src, stream)
    return None


def fill(dst: Any, value: Any, *, index: Any = None, stream: Any = None) -> None:
    """Gives the bytes that `dst[...] = value` would, or with an index `dst[index] = value`.

    `value` is a scalar, or nested lists or a host array that broadcast. The rest is as `copy`.
    """
    if index is not None:
        return _by_index(indexed.fill, dst, value, index, stream)
    if not is_traced():
        try:
            return direct.fill(dst, value, stream)
        except NeedsPyTorch:
            pass
    _pytorch_route().fill(dst, value, stream)
    return None


def copy_many(pairs: Iterable[tuple[Any, Any]], *, stream: Any = None) -> None:
    """Gives the bytes that `copy(dst, src)` for each pair in turn would.

    Pairs in one device's memory or pinned memory go in one launch, unless one writes what another
    touches. Every pair is checked before any is copied.
    """
    pairs = list(pairs)
    if not is_traced():
        try:
            return direct.copy_many(pairs, stream)
        except NeedsPyTorch:
            pass
    _pytorch_route().copy_many(pairs, stream)
    return None


def _by_index(operation: Callable[..., None], *arguments: Any) -> None:
    """Runs `indexed.copy` or `indexed.fill`, or what stands for it on another route."""
    if not is_traced():
        try:
            return operation(*arguments)
        except NeedsPyTorch:
            pass
    import torch

    is_copy = operation is indexed.copy
    if torch.compiler.is_dynamo_compiling():
        from dmabench.arrays import compiled

        return (compiled.indexed_copy if is_copy else compiled.indexed_fill)(*arguments)
    from dmabench.arrays import pytorch_indexed

    return (pytorch_indexed.copy if is_copy else pytorch_indexed.fill)(*arguments)


def _pytorch_route() -> ModuleType:
    import torch

    # torch.compile really runs an import that it traces, and this one registers the operators.
    if torch.compiler.is_dynamo_compiling():
        from dmabench.arrays import compiled

        return compiled
    from dmabench.arrays import pytorch

    return pytorch
