"""The public `prepare`, which plans and compiles ahead of a `copy` or a `fill`."""

from dataclasses import replace
from typing import Any

from dmabench.arrays.as_pattern import check_operands, pattern_of
from dmabench.arrays.gpus import gpu_of
from dmabench.arrays.indexed import selected
from dmabench.arrays.indexed_plans import indexed_copy_plan, indexed_fill_plan
from dmabench.arrays.indices import as_array
from dmabench.arrays.readers import describe
from dmabench.arrays.values import value_bytes
from dmabench.arrays.views import DTYPE
from dmabench.fused.refining import plan_ahead
from dmabench.fused.scratch import ALIGNMENT
from dmabench.fused.tuning import current_tuning
from dmabench.patterns.model import default_value, sides
from dmabench.plan.legs import request_of


def prepare(
    dst: Any, src: Any = None, *, value: Any = None, dst_index: Any = None, src_index: Any = None
) -> None:
    """Does the slow work of a first `copy(dst, src)`, or with no `src` of `fill(dst, value)`.

    It opens the GPU, plans in full and compiles. It neither reads nor writes the arrays, nor the
    indices. A fill's `index` is `dst_index` here.
    """
    check_operands(src, value, src_index)
    if dst_index is not None or src_index is not None:
        _prepare_indexed(dst, src, value, dst_index, src_index)
        return
    pattern = pattern_of("prepared", dst, src, value)
    gpus = (gpu_of(describe(array)[1]) for array in (dst, src) if array is not None)
    if gpu := next(filter(None, gpus), None):
        # `copy` plans from each address modulo the alignment, and so must this.
        placed: dict[str, Any] = {
            key: replace(side, offset=side.offset % ALIGNMENT)
            for key, side in sides(pattern).items()
        }
        plan_ahead(request_of(pattern)._replace(**placed), gpu, current_tuning())


def _prepare_indexed(dst: Any, src: Any, value: Any, dst_index: Any, src_index: Any) -> None:
    address, layout = describe(dst)
    to, from_ = (None if i is None else describe(as_array(i))[1] for i in (dst_index, src_index))
    if src is None:
        assert to
        content, shape = (
            (default_value(layout[DTYPE].itemsize), ())
            if value is None
            else value_bytes(value, selected(layout, to))
        )
        fill = indexed_fill_plan(layout, address % ALIGNMENT, shape, to)
        gpu, request = fill.gpu, fill.request_for(content)
    else:
        src_address, src_layout = describe(src)
        leads = address % ALIGNMENT, src_address % ALIGNMENT
        copy = indexed_copy_plan(layout, src_layout, *leads, to, from_)
        gpu, request = copy.gpu, copy.request
    if gpu:
        plan_ahead(request, gpu, current_tuning())
