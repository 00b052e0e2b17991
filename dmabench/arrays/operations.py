"""The public `copy`, `fill` and `copy_many`, which choose a route for the caller's arrays."""

from collections.abc import Iterable
from types import ModuleType
from typing import Any

from dmabench.arrays import direct
from dmabench.arrays.tracing import is_traced
from dmabench.arrays.views import NeedsPyTorch


def copy(dst: Any, src: Any, *, stream: Any = None) -> None:
    """Gives the bytes that `numpy.copyto(dst, src)` would, broadcasting and overlap included.

    The arrays are NumPy, CuPy, PyTorch or DLPack, of equal dtype. Device work is ordered on
    `stream`, by default the array library's current one, and is not waited for.
    """
    if not is_traced():
        try:
            return direct.copy(dst, src, stream)
        except NeedsPyTorch:
            pass
    _pytorch_route().copy(dst, src, stream)
    return None


def fill(dst: Any, value: Any, *, stream: Any = None) -> None:
    """Gives the bytes that `dst[...] = value` would.

    `value` is a scalar, or nested lists or a host array that broadcast. The rest is as `copy`.
    """
    if not is_traced():
        try:
            return direct.fill(dst, value, stream)
        except NeedsPyTorch:
            pass
    _pytorch_route().fill(dst, value, stream)
    return None


def copy_many(pairs: Iterable[tuple[Any, Any]], *, stream: Any = None) -> None:
    """Gives the bytes that `copy(dst, src)` for each pair in turn would.

    Pairs on one device, none of which writes what another touches, go in one launch for every 32.
    Every pair is checked before any is copied.
    """
    pairs = list(pairs)
    if not is_traced():
        try:
            return direct.copy_many(pairs, stream)
        except NeedsPyTorch:
            pass
    _pytorch_route().copy_many(pairs, stream)
    return None


def _pytorch_route() -> ModuleType:
    import torch

    # torch.compile really runs an import that it traces, and this one registers the operators.
    if torch.compiler.is_dynamo_compiling():
        from dmabench.arrays import compiled

        return compiled
    from dmabench.arrays import pytorch

    return pytorch
