"""What in a worker's environment can change its results: libraries, variables and profilers."""

import os
import platform
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from dmabench.diagnostics.libraries import libraries_of, library_warnings, mapped_files
from dmabench.results import Environment, LibraryFiles

_MODULES = Path("/sys/module")
# These choose the device, the library or the engine that copies, or put work in order.
_VARIABLES = (
    *("LD_PRELOAD", "LD_LIBRARY_PATH", "ROCM_PATH", "ROCM_HOME"),
    *("CUDA_VISIBLE_DEVICES", "CUDA_LAUNCH_BLOCKING", "CUDA_MANAGED_FORCE_DEVICE_ALLOC"),
    *("CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_DEVICE_MAX_COPY_CONNECTIONS"),
    *("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION", "HSA_XNACK"),
    *("HSA_ENABLE_SDMA", "HSA_ENABLE_PEER_SDMA", "GPU_FORCE_BLIT_COPY_SIZE", "GPU_MAX_HW_QUEUES"),
    *("HIP_LAUNCH_BLOCKING", "AMD_SERIALIZE_KERNEL", "AMD_SERIALIZE_COPY", "HIP_HOST_COHERENT"),
    *("DMABENCH_MAX_HOST_BLOCKS", "DMABENCH_NUMA", "DMABENCH_SYSFS"),
)
_PROFILER_VARIABLES = (
    *("CUDA_INJECTION64_PATH", "NV_COMPUTE_PROFILER_PERFWORKS_DIR"),
    *("HSA_TOOLS_LIB", "ROCP_TOOL_LIB", "ROCP_TOOL_LIBRARIES"),
)
_PROFILER_LIBRARIES = (
    *("libcupti", "libToolsInjection", "libcuda-injection", "libsanitizer-collection"),
    *("librocprofiler-sdk", "librocprofiler64", "libroctracer64"),
)


def surroundings(backend: str, pid: int) -> Environment:
    """The facts that can be read from outside the worker with this process id."""
    mapped = mapped_files(pid)
    libraries = libraries_of(backend, mapped) if mapped else {}  # a dead process tells nothing
    return Environment(
        host=platform.node(),
        system=_system(),
        libraries={name: LibraryFiles(**files) for name, files in libraries.items()},
        variables={name: os.environ[name] for name in _VARIABLES if name in os.environ},
        profiler=list(_signs_of_a_profiler(pid, mapped)),
        warnings=list(library_warnings(backend, libraries)),
    )


def _system() -> str:
    """The versions of the OS kernel and its GPU modules. HIP misreports the driver's."""
    parts = [f"{platform.system()} {platform.release()}"]
    for module in ("amdgpu", "nvidia"):
        with suppress(OSError):
            parts.append(f"{module} {(_MODULES / module / 'version').read_text().strip()}")
    return ", ".join(parts)


def _signs_of_a_profiler(pid: int, mapped: Collection[Path]) -> Iterator[str]:
    yield from (f"{name} is set" for name in _PROFILER_VARIABLES if os.environ.get(name))
    names = sorted({file.name for file in mapped})
    yield from (f"{name} is loaded" for name in names if name.startswith(_PROFILER_LIBRARIES))
    with suppress(OSError):
        if re.search(rb"^TracerPid:\s*[1-9]", Path(f"/proc/{pid}/status").read_bytes(), re.M):
            yield "a debugger or tracer is attached"
