"""CUPTI's activity tracing: what the driver says that it did."""

import os
from contextlib import suppress

from dmabench._native import activity_so_far, start_activity
from dmabench.backends import backend_named
from dmabench.errors import BackendError, one_line
from dmabench.results import Activity

_VARIABLE = "DMABENCH_CUPTI"


class Tracer:
    """Counts the copies, memsets and launches that the driver has seen.

    Its records carry no addresses, so work can be told apart only while one case runs `alone`.
    """

    def __init__(self, backend: str, alone: bool) -> None:
        self.alone = alone
        entry = backend_named(backend)
        if not (entry.tracer or (entry.is_gpu and _VARIABLE in os.environ)):
            raise BackendError(
                f"--profiler needs an NVIDIA GPU, and the backend is {backend}; "
                "--wrap runs the worker under another tool, such as rocprofv3"
            )
        try:
            start_activity(os.environ.get(_VARIABLE) or _library())
        except RuntimeError as error:
            raise BackendError(
                f"--profiler cannot start CUPTI ({one_line(error)}); install the cuda12 or cuda13 "
                f"extra, or set {_VARIABLE} to libcupti.so, and see that no other profiler is on"
            ) from None

    def so_far(self) -> Activity:
        return Activity(**activity_so_far(self.alone))


def _library() -> str:
    with suppress(ImportError, RuntimeError, ValueError):
        from cuda.pathfinder import load_nvidia_dynamic_lib

        return str(load_nvidia_dynamic_lib("cupti").abs_path)
    return "libcupti.so"
