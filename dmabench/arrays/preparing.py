"""The public `prepare`, which plans and compiles ahead of a `copy` or a `fill`."""

from dataclasses import replace
from typing import Any

from dmabench.arrays.as_pattern import pattern_of
from dmabench.arrays.gpus import gpu_of
from dmabench.arrays.readers import describe
from dmabench.fused.refining import plan_ahead
from dmabench.fused.scratch import ALIGNMENT
from dmabench.fused.tuning import current_tuning
from dmabench.patterns.model import sides
from dmabench.plan.legs import request_of


def prepare(dst: Any, src: Any = None, *, value: Any = None) -> None:
    """Does the slow work of a first `copy(dst, src)`, or with no `src` of `fill(dst, value)`.

    It opens the GPU, plans in full and compiles. It neither reads nor writes the arrays.
    """
    pattern = pattern_of("prepared", dst, src, value)
    gpus = (gpu_of(describe(array)[1]) for array in (dst, src) if array is not None)
    if gpu := next(filter(None, gpus), None):
        # `copy` plans from each address modulo the alignment, and so must this.
        placed: dict[str, Any] = {
            key: replace(side, offset=side.offset % ALIGNMENT)
            for key, side in sides(pattern).items()
        }
        plan_ahead(request_of(pattern)._replace(**placed), gpu, current_tuning())
