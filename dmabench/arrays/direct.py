"""The route for arrays that are just bytes in memory: reads them, and runs their cached plan.

Each function raises NeedsPyTorch, before it has written anything, for a tensor that is more.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dmabench.arrays.gpus import keep_until_done
from dmabench.arrays.many_plans import ManyPlan, many_plan
from dmabench.arrays.plans import PAGEABLE_IN_A_GRAPH, ArrayPlan, copy_plan, fill_plan
from dmabench.arrays.readers import READERS, known_arrays, read, read_all
from dmabench.arrays.values import value_bytes
from dmabench.arrays.views import DEVICE, DTYPE, HOST, stream_handle
from dmabench.fused.scratch import is_capturing


def copy(dst: Any, src: Any, stream: Any) -> None:
    read_dst, read_src = READERS[type(dst)], READERS[type(src)]
    if not (read_dst and read_src):
        dst, src = known_arrays([dst, src], stream)
        read_dst = read_src = read
    dst_address, dst_layout = read_dst(dst)
    src_address, src_layout = read_src(src)
    plan = copy_plan(dst_layout, src_layout, dst_address & 255, src_address & 255)
    if plan.by_fields:
        copy_fields(dst, src, partial(copy, stream=stream))
        return
    handle = stream_of(plan, stream)
    plan.move(dst_address, src_address, handle)
    if plan.note_writes:
        plan.note_writes((dst,))
    if plan.crosses and plan.gpu:
        # A pool could hand pinned memory out again while the kernel is using it.
        keep_until_done(dst if dst_layout[DEVICE] == HOST else src, plan.gpu, handle)


def fill(dst: Any, value: Any, stream: Any) -> None:
    if not READERS[type(dst)]:
        (dst,) = known_arrays([dst], stream)
    address, layout = read(dst)
    content, shape = value_bytes(value, layout)
    plan = fill_plan(layout, address & 255, shape)
    if plan.by_fields:
        copy_fields(
            dst, np.frombuffer(content, layout[DTYPE]).reshape(shape), partial(copy, stream=stream)
        )
        return
    plan.move(address, content, stream_of(plan, stream))
    if plan.note_writes:
        plan.note_writes((dst,))


def copy_many(pairs: Sequence[tuple[Any, Any]], stream: Any) -> None:
    arrays = [array for dst, src in pairs for array in (dst, src)]
    if not arrays:
        return
    if not all(READERS[kind] for kind in set(map(type, arrays))):
        arrays = known_arrays(arrays, stream)
    plan = many_plan(*read_all(arrays))
    if not plan.can_share_a_launch():
        _copy_in_turn(plan, arrays, stream)
        return
    handle = stream_of(plan, stream)
    for launch in plan.launches:
        launch(handle)
    for note_writes, places in plan.written.items():
        note_writes([arrays[place] for place in places])
    if plan.on_host and plan.gpu:
        keep_until_done([arrays[place] for place in plan.on_host], plan.gpu, handle)


def _copy_in_turn(plan: ManyPlan, arrays: list[Any], stream: Any) -> None:
    awaited = plan.awaited_gpus
    if plan.gpu and (awaited or plan.on_host) and is_capturing(plan.gpu, stream_of(plan, stream)):
        if awaited and plan.has_host_pair:
            raise ValueError(
                "a graph cannot capture copies that must be ordered with one on the host"
            )
        if plan.crosses_to_pageable():
            raise ValueError(PAGEABLE_IN_A_GRAPH)
        awaited = set()
    for dst, src in zip(arrays[::2], arrays[1::2], strict=True):
        copy(dst, src, stream)
        for device in awaited:
            device.synchronize()


def stream_of(plan: ArrayPlan, stream: Any) -> int:
    """The handle of the stream that the work goes on."""
    if stream is None or plan.device == HOST:
        return plan.current_stream(plan.device)
    return stream_handle(stream)


def copy_fields(dst: Any, src: Any, copy_field: Callable[[Any, Any], None]) -> None:
    """Copies a structured array field by field, and so leaves its padding alone."""
    if not (isinstance(dst, np.ndarray) and isinstance(src, np.ndarray)):
        raise TypeError("a structured dtype with padding can only be moved between NumPy arrays")
    if np.may_share_memory(dst, src):
        src = src.copy()
    for name in dst.dtype.names or ():
        copy_field(dst[name], src[name])
