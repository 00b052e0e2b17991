"""A HIP device on the runtime that the caller's arrays come from.

PyTorch's wheels for ROCm bring a runtime of their own. A second one, from the machine's ROCm, would
know neither their memory nor their streams.
"""

import os
from pathlib import Path

from dmabench.backends.hip import HipDevice
from dmabench.diagnostics.libraries import mapped_files

_RUNTIME = "libamdhip64.so"


class SharedHipDevice(HipDevice):
    """A GPU of the HIP runtime that this process has loaded already, if it has one."""

    @classmethod
    def load_libraries(cls) -> Path:
        roots = [file.parent.parent for file in _loaded_runtimes()]
        cls.root = next((root for root in roots if (root / "lib" / _RUNTIME).exists()), None)
        runtime = super().load_libraries()
        if len(loaded := _loaded_runtimes()) > 1:
            raise RuntimeError(f"HIP is loaded from both {loaded[0]} and {loaded[1]}")
        return runtime


def _loaded_runtimes() -> list[Path]:
    return sorted(file for file in mapped_files(os.getpid()) if file.name.startswith(_RUNTIME))
