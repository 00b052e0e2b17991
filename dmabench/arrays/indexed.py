"""The direct route of `copy` and `fill` with indices: reads the arrays, and runs their cached plan.

Each function raises NeedsPyTorch, before it has written anything, for a tensor that is more than
its bytes.
"""

from functools import partial
from typing import Any

import numpy as np

from dmabench.arrays.direct import copy_fields, stream_of
from dmabench.arrays.gpus import keep_until_done
from dmabench.arrays.indexed_plans import Given, indexed_copy_plan, indexed_fill_plan
from dmabench.arrays.indices import as_array, check_aligned, check_index
from dmabench.arrays.readers import READERS, known_arrays, read
from dmabench.arrays.values import value_bytes
from dmabench.arrays.views import DEVICE, DTYPE, HOST, SHAPE, ArrayLayout


def copy(dst: Any, src: Any, dst_index: Any, src_index: Any, stream: Any) -> None:
    dst, src, dst_index, src_index = known([dst, src, dst_index, src_index], stream)
    (dst_address, dst_layout), (src_address, src_layout) = read(dst), read(src)
    (to_address, to), (from_address, from_) = read_index(dst_index), read_index(src_index)
    plan = indexed_copy_plan(
        dst_layout, src_layout, dst_address & 255, src_address & 255, to, from_
    )
    if plan.by_fields:
        copy_fields(dst, src, partial(copy, **_copies(dst_index, src_index), stream=stream))
        return
    handle = stream_of(plan, stream)
    given = Given((dst_index, src_index), (to_address, from_address))
    plan.move(dst_address, src_address, given, handle, stream)
    if plan.note_writes:
        plan.note_writes((dst,))
    if plan.crosses and plan.gpu:
        keep_until_done(dst if dst_layout[DEVICE] == HOST else src, plan.gpu, handle)


def fill(dst: Any, value: Any, index: Any, stream: Any) -> None:
    dst, index = known([dst, index], stream)
    (address, layout), (index_address, index_layout) = read(dst), read(index)
    check_aligned(index_address, index_layout)
    content, shape = value_bytes(value, selected(layout, index_layout))
    plan = indexed_fill_plan(layout, address & 255, shape, index_layout)
    if plan.by_fields:
        values = np.frombuffer(content, layout[DTYPE]).reshape(shape)
        copy_fields(dst, values, partial(copy, **_copies(index, None), stream=stream))
        return
    given = Given((index, None), (index_address, 0))
    plan.move(address, content, given, stream_of(plan, stream), stream)
    if plan.note_writes:
        plan.note_writes((dst,))


def known(arrays: list[Any], stream: Any) -> list[Any]:
    """As `known_arrays`, for the arrays of a call and then its indices, which may be None."""
    count = len(arrays) // 2
    if all(READERS[type(one)] or (one is None and k >= count) for k, one in enumerate(arrays)):
        return arrays
    indices = [as_array(index) for index in arrays[count:] if index is not None]
    imported = iter(known_arrays(arrays[:count] + indices, stream))
    return [None if k >= count and one is None else next(imported) for k, one in enumerate(arrays)]


def read_index(index: Any) -> tuple[int, ArrayLayout | None]:
    if index is None:
        return 0, None
    address, layout = read(index)
    check_aligned(address, layout)
    return address, layout


def selected(array: ArrayLayout, index: ArrayLayout) -> ArrayLayout:
    """A layout with the shape and the dtype of `array[index]`."""
    check_index("index", index[SHAPE], index[DTYPE], len(array[SHAPE]))
    return ((index[SHAPE][0], *array[SHAPE][1:]), *array[1:])


def _copies(dst_index: Any, src_index: Any) -> dict[str, Any]:
    """The indices as keywords, safe from a write to one field, which may be where they lie."""
    both = {"dst_index": dst_index, "src_index": src_index}
    return {key: one.copy() if isinstance(one, np.ndarray) else one for key, one in both.items()}
