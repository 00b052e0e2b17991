"""The backends (cpu, cuda, hip and hip-on-cuda), each with a device, streams and events.

This module holds the table of them. Only `open_device` touches a driver.
"""

import pkgutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dmabench.backends.device import Device


@dataclass(frozen=True)
class Backend:
    """All that the rest of dmabench knows of a backend without opening it."""

    name: str
    device_class: str  # as module:Class, imported only to open a device
    is_gpu: bool = True
    libraries: tuple[str, ...] = ()  # whose loaded files a result records
    own_libraries: tuple[str, ...] = ()  # of those, dmabench's own, which shadow others on purpose
    sensors: Literal["host", "nvml", "amdgpu"] = "host"
    tracer: Literal["cupti"] | None = None
    device_files: tuple[str, ...] = ()  # globs that show its GPU, and so make it the default
    pci_vendor: str | None = None  # shows the GPU even where its driver is not loaded
    compared_with: str | None = None  # the backend that a report compares it with
    caption: str = ""  # shown in reports, where its name alone could mislead
    caveat: str = ""  # a warning shown with that comparison


_TABLE = (
    Backend("cpu", "dmabench.backends.cpu:CpuDevice", is_gpu=False),
    Backend(
        "cuda",
        "dmabench.backends.cuda:CudaDevice",
        libraries=("libcuda", "libcudart", "libnvrtc"),
        sensors="nvml",
        tracer="cupti",
        device_files=(
            "dev/nvidia[0-9]*",
            "proc/driver/nvidia/gpus/*",
            "usr/lib/wsl/lib/libcuda.so*",
        ),
        pci_vendor="0x10de",
    ),
    Backend(
        "hip",
        "dmabench.backends.hip:HipDevice",
        libraries=("libamdhip64", "libhiprtc", "libhsa-runtime64", "libamd_comgr"),
        sensors="amdgpu",
        device_files=("dev/kfd",),
        compared_with="cuda",
    ),
    Backend(
        "hip-on-cuda",
        "dmabench.backends.hip_on_cuda:HipOnCudaDevice",
        libraries=("libamdhip64", "libhiprtc", "libcuda", "libnvrtc"),
        own_libraries=("libamdhip64", "libhiprtc"),
        sensors="nvml",
        tracer="cupti",
        compared_with="cuda",
        caption="HIP's interface on an NVIDIA GPU",
        caveat="Both ran on NVIDIA hardware. This says nothing about an AMD GPU.",
    ),
)
BACKENDS = {backend.name: backend for backend in _TABLE}
NAMES = tuple(BACKENDS)
_PCI_DISPLAY_CLASS = "0x03"


def backend_named(name: str) -> Backend:
    """The table's entry. Any other name is taken as the module:Class of a GPU's device."""
    return BACKENDS.get(name) or Backend(name, name)


def is_on_cpu(backend: str | None) -> bool:
    return backend is not None and not backend_named(backend).is_gpu


def is_gpu(backend: str | None) -> bool:
    """Whether the backend runs on a GPU. False for None: a result file may name no backend."""
    return backend is not None and backend_named(backend).is_gpu


def import_backend(backend: str) -> Callable[[int, bool], Device]:
    """Imports a backend's libraries, and gives the class of its devices."""
    device_class: Callable[[int, bool], Device] = pkgutil.resolve_name(
        backend_named(backend).device_class
    )
    return device_class


def open_device(backend: str, number: int = 0, wraps: bool = False) -> Device:
    """Opens a device. With `wraps`, a number past the last one starts again from the first."""
    return import_backend(backend)(number, wraps)


def default_backend(root: Path = Path("/")) -> str:
    """The backend of the machine's GPU, or cpu if it has none.

    A GPU counts even if its driver is broken, since a pass on the CPU would hide that.
    """
    present = (backend for backend in _TABLE if _has_a_gpu(backend, root))
    return next(present, _TABLE[0]).name


def _has_a_gpu(backend: Backend, root: Path) -> bool:
    if any(any(root.glob(pattern)) for pattern in backend.device_files):
        return True
    for card in root.glob("sys/bus/pci/devices/*") if backend.pci_vendor else ():
        with suppress(OSError):
            is_of_vendor = (card / "vendor").read_text().strip() == backend.pci_vendor
            if is_of_vendor and (card / "class").read_text().startswith(_PCI_DISPLAY_CLASS):
                return True
    return False
