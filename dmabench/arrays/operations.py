"""The public `copy`, `fill` and `copy_many`, which run the fused kernels on the caller's arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from dmabench.arrays.gpus import gpu, keep_until_done
from dmabench.arrays.plans import ArrayPlan, FillPlan, copy_plan, fill_plan, many_plan
from dmabench.arrays.values import value_bytes
from dmabench.arrays.views import (
    DEVICE,
    HOST,
    READERS,
    known_array,
    read,
    stream_handle,
)
from dmabench.patterns.model import MAX_ITEMSIZE


def copy(dst: Any, src: Any, *, stream: Any = None) -> None:
    """Gives the bytes that `numpy.copyto(dst, src)` would, overlap included.

    The arrays are NumPy, CuPy, PyTorch or DLPack, of equal shape and dtype. Device work is ordered
    on `stream`, by default the array library's current one, and is not waited for.
    """
    read_dst, read_src = READERS[type(dst)], READERS[type(src)]
    if not (read_dst and read_src):
        return copy(known_array(dst, stream), known_array(src, stream), stream=stream)
    dst_address, dst_layout = read_dst(dst)
    src_address, src_layout = read_src(src)
    plan = copy_plan(dst_layout, src_layout, dst_address & 255, src_address & 255)
    if plan.by_fields:
        return _copy_fields(dst, src, stream)
    handle = _stream(plan, stream)
    plan.move(dst_address, src_address, handle)
    if plan.crosses:  # a pool could hand pinned memory out again while the kernel is using it
        keep_until_done(dst if dst_layout[DEVICE] == HOST else src, plan.device, handle)
    return None


def fill(dst: Any, value: Any, *, stream: Any = None) -> None:
    """Gives the bytes that `dst[...] = value` would.

    `value` is a scalar, or a host array that matches the last axis of `dst`. The rest is as `copy`.
    """
    dst = known_array(dst, stream)
    address, layout = read(dst)
    content = value_bytes(value, layout)
    # A plan holds its value, so one with a long value is not cached.
    plan = (fill_plan if len(content) <= MAX_ITEMSIZE else FillPlan)(layout, address & 255, content)
    if plan.by_fields:
        _copy_fields(
            dst, np.broadcast_to(np.frombuffer(content, dst.dtype).squeeze(), dst.shape), stream
        )
    else:
        plan.move(address, 0, _stream(plan, stream))


def copy_many(pairs: Iterable[tuple[Any, Any]], *, stream: Any = None) -> None:
    """Gives the bytes that `copy(dst, src)` for each pair in turn would.

    Pairs on one device, none of which writes what another touches, go in one launch for every 32.
    Every pair is checked before any is copied.
    """
    arrays = [array for dst, src in pairs for array in (dst, src)]
    if not arrays:
        return
    if not all(READERS[kind] for kind in set(map(type, arrays))):
        arrays = [known_array(array, stream) for array in arrays]
    plan = many_plan(tuple([READERS[type(array)](array) for array in arrays]))  # type: ignore[misc]
    if plan.launches is None:
        for dst, src in zip(arrays[::2], arrays[1::2], strict=True):
            copy(dst, src, stream=stream)
            for device in plan.awaited_devices:
                gpu(device).synchronize()
        return
    handle = _stream(plan, stream)
    for launch in plan.launches:
        launch(handle)


def _stream(plan: ArrayPlan, stream: Any) -> int:
    if stream is None or plan.device == HOST:
        return plan.current_stream(plan.device)
    return stream_handle(stream)


def _copy_fields(dst: Any, src: Any, stream: Any) -> None:
    if not (isinstance(dst, np.ndarray) and isinstance(src, np.ndarray)):
        raise TypeError("a structured dtype with padding can only be moved between NumPy arrays")
    if np.may_share_memory(dst, src):
        src = src.copy()
    for name in dst.dtype.names or ():
        copy(dst[name], src[name], stream=stream)
