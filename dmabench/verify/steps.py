"""Runs a step of the checker where the memory is: one source, built for the host and the device."""

from dmabench import _native
from dmabench.backends.base import Backend
from dmabench.backends.gpu import GpuBackend
from dmabench.verify.oracle import pack

_THREADS = 256
_MAX_BLOCKS = 1 << 16


def run_step(backend: Backend, on_host: bool, step: str, arguments: bytes, items: int) -> None:
    if on_host:
        getattr(_native, step)(arguments, items)
    elif items:
        assert isinstance(backend, GpuBackend)
        defines = {"STEP": step, "ARGUMENTS": "Audit" if step == "judge_tallies" else "MemoryCheck"}
        blocks = min(-(-items // _THREADS), _MAX_BLOCKS)
        launch = backend.launch(
            "check/check.cu", defines, blocks, _THREADS, 0, pack(items) + arguments
        )
        launch(backend.stream)
