"""The paths, by the names that `--path` takes. A path is one way to do a pattern's copy or fill.

It may be driver calls (`calls`), our own kernel (`fused`), another library (`libraries`), or a
user's code, which is called an engine (`engine`).
"""

import difflib
from collections.abc import Callable

from dmabench.backends import is_gpu
from dmabench.errors import InputError
from dmabench.faults import Fault
from dmabench.paths import calls, libraries, planting
from dmabench.paths.base import Path, Task
from dmabench.paths.engine.loading import load_engine
from dmabench.paths.engine.path import EnginePath
from dmabench.paths.fused import Fused
from dmabench.paths.relay import PoolRelay

DEFAULT_PATHS = ("naive", "fused")
ALL_PATHS = "all"
_OWN: dict[str, Callable[[Task], Path]] = {
    "naive": calls.Naive,
    "fused": Fused,
    "pitched": calls.Pitched,
    "batch": calls.Batch,
    "graph": calls.Graph,
    "pool-relay": PoolRelay,
}
_GPU_ONLY = ("pool-relay",)
BUILT_IN: dict[str, Callable[[Task], Path]] = {
    **_OWN,
    "numpy": libraries.Numpy,
    "cupy": libraries.Cupy,
    "torch": libraries.Torch,
    "torch-compile": libraries.TorchCompile,
}


def paths_on(backend: str) -> list[str]:
    """What `--path all` stands for: the paths that a backend has, without other libraries'."""
    return [name for name in _OWN if is_gpu(backend) or name not in _GPU_ONLY]


def make_path(name: str, task: Task) -> Path:
    if name in BUILT_IN:
        return BUILT_IN[name](planting.in_task(task))
    return EnginePath(task, load_engine(name))


def check_path(name: str, fault: Fault | None) -> None:
    """Raises InputError for an unknown path, or for a fault that cannot be planted in it."""
    if name not in BUILT_IN and ":" not in name:
        names = [*BUILT_IN, ALL_PATHS]
        nearest = difflib.get_close_matches(name, names, 1)
        hint = f"did you mean {nearest[0]}? " if nearest else ""
        raise InputError(
            f"--path {name}: unknown; {hint}Give one of {', '.join(names)}, "
            "file.py:function or library.so:symbol"
        )
    if fault and name not in fault.paths:
        raise InputError(
            f"--inject {fault}: the {name} path has no such fault; "
            f"it can be planted in {', '.join(fault.paths)}"
        )
