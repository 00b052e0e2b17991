"""Runs a step of the checker where the memory is: one source, built for the host and the device."""

from dmabench import _native
from dmabench.backends.base import Backend, host_bytes
from dmabench.backends.gpu import GpuBackend
from dmabench.verify.oracle import pack

_THREADS = 256
_MAX_BLOCKS = 1 << 16
_ARGUMENTS = {"judge_tallies": "Audit", "be_neighbour": "Neighbour"}


def step_launch(backend: GpuBackend, step: str, arguments: bytes, items: int) -> _native.Launch:
    defines = {"STEP": step, "ARGUMENTS": _ARGUMENTS.get(step, "MemoryCheck")}
    blocks = min(-(-items // _THREADS), _MAX_BLOCKS)
    head = pack(items, backend.receipt_address)
    return backend.launch("check/check.cu", defines, blocks, _THREADS, 0, head + arguments)


def run_step(backend: Backend, on_host: bool, step: str, arguments: bytes, items: int) -> None:
    if on_host:
        getattr(_native, step)(arguments, items)
    elif items:
        assert isinstance(backend, GpuBackend)
        receipt = host_bytes(backend.receipt_address, 8)
        receipt[:] = 0
        step_launch(backend, step, arguments, items)(backend.stream)
        backend.synchronize()
        if receipt.tobytes() != pack(items):
            raise RuntimeError(f"the driver gave no error, but the checker's {step} did not run")
