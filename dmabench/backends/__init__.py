"""Chooses and opens a backend. Only opening one touches a driver."""

import pkgutil
from contextlib import suppress
from pathlib import Path

from dmabench.backends.base import Backend

_CLASSES = {
    "cpu": "dmabench.backends.cpu:CpuBackend",
    "cuda": "dmabench.backends.cuda:CudaBackend",
    "hip": "dmabench.backends.hip:HipBackend",
    "hip-on-cuda": "dmabench.backends.hip_on_cuda:HipOnCudaBackend",
}
NAMES = tuple(_CLASSES)


def open_backend(name: str, device: int = 0, wraps: bool = False) -> Backend:
    """`name` may also be `module:Class`, for a backend that is not shipped."""
    backend: Backend = pkgutil.resolve_name(_CLASSES.get(name, name))(device, wraps)
    return backend


def default_backend(root: Path = Path("/")) -> str:
    """The GPU's backend even where its driver is broken: a pass on the CPU would hide that."""
    signs = ("dev/nvidia[0-9]*", "proc/driver/nvidia/gpus/*", "usr/lib/wsl/lib/libcuda.so*")
    if any(any(root.glob(sign)) for sign in signs):
        return "cuda"
    for card in root.glob("sys/bus/pci/devices/*"):
        with suppress(OSError):
            is_nvidia = (card / "vendor").read_text().strip() == "0x10de"
            if is_nvidia and (card / "class").read_text().startswith("0x03"):
                return "cuda"
    return "hip" if (root / "dev/kfd").exists() else "cpu"
