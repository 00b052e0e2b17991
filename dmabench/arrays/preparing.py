"""The public `prepare`, which plans and compiles ahead of a `copy` or a `fill`."""

from typing import Any

from dmabench.arrays.as_pattern import check_operands
from dmabench.arrays.gpus import gpu_of
from dmabench.arrays.indexed import selected
from dmabench.arrays.indexed_plans import indexed_copy_plan, indexed_fill_plan
from dmabench.arrays.indices import as_array
from dmabench.arrays.movers import request_between
from dmabench.arrays.plans import fill_operands
from dmabench.arrays.readers import describe
from dmabench.arrays.rules import checked_views, destination_view
from dmabench.arrays.values import value_bytes
from dmabench.arrays.views import DEVICE, HOST, ArrayLayout
from dmabench.backends.gpu import GpuDevice
from dmabench.fused.refining import plan_ahead
from dmabench.fused.scratch import ALIGNMENT
from dmabench.fused.tuning import current_tuning
from dmabench.patterns.model import default_value
from dmabench.plan.legs import Request

Described = tuple[int, ArrayLayout]  # an array's address and layout


def prepare(
    dst: Any, src: Any = None, *, value: Any = None, dst_index: Any = None, src_index: Any = None
) -> None:
    """Does the slow work of a first `copy(dst, src)`, or with no `src` of `fill(dst, value)`.

    It opens the GPU, plans in full and compiles. It neither reads nor writes the arrays, nor the
    indices. A fill's `index` is `dst_index` here.
    """
    check_operands(src, value, src_index)
    to, from_ = (
        None if index is None else describe(as_array(index))[1] for index in (dst_index, src_index)
    )
    written = describe(dst)
    if src is None:
        gpu, requests = gpu_of(written[1]), [_fill_request(written, value, to)]
    else:
        loaded = describe(src)
        gpu = gpu_of(written[1]) or gpu_of(loaded[1])
        memories = _host_memories(gpu, written, loaded)
        requests = [_copy_request(written, loaded, to, from_, memory) for memory in memories]
    if gpu:
        for request in requests:
            plan_ahead(request, gpu, current_tuning())


def _host_memories(gpu: GpuDevice | None, *arrays: Described) -> list[str]:
    """The kinds of host memory to plan for. `copy` plans for pinned memory before it looks."""
    on_host = [address for address, layout in arrays if layout[DEVICE] == HOST]
    if gpu and on_host and gpu.memory_kind(on_host[0]) == "pageable":
        return ["pinned", "pageable"]
    return ["pinned"]


def _copy_request(
    dst: Described,
    src: Described,
    dst_index: ArrayLayout | None,
    src_index: ArrayLayout | None,
    host_memory: str,
) -> Request:
    if dst_index is None and src_index is None:
        return request_between(*checked_views(dst, src), host_memory)
    leads = dst[0] % ALIGNMENT, src[0] % ALIGNMENT
    return indexed_copy_plan(dst[1], src[1], *leads, dst_index, src_index).request_for(host_memory)


def _fill_request(dst: Described, value: Any, index: ArrayLayout | None) -> Request:
    address, layout = dst
    view = destination_view(address, layout)
    filled = selected(layout, index) if index else layout
    content, shape = (
        (default_value(view.itemsize), ()) if value is None else value_bytes(value, filled)
    )
    if index:
        return indexed_fill_plan(layout, address % ALIGNMENT, shape, index).request_for(content)
    view, values = fill_operands(view, shape)
    return request_between(view, values or content)
