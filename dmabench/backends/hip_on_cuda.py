"""The HIP backend on an NVIDIA GPU, through the library in native/hip_on_cuda."""

import inspect
import uuid
from contextlib import suppress
from pathlib import Path

from dmabench._native import Driver
from dmabench.backends.cuda_extras import cuda_mismatches, loaded_nvrtc, start_advice
from dmabench.backends.features import Release, cuda_release
from dmabench.backends.hip import HipDevice


class HipOnCudaDevice(HipDevice):
    """An NVIDIA GPU, reached through HIP's calls."""

    backend = "hip-on-cuda"
    recurses_over_graphs = False
    root = Path(inspect.getfile(Driver)).with_name("hip_on_cuda")

    @classmethod
    def remedy(cls) -> str:
        return start_advice(loaded_nvrtc())

    @classmethod
    def load_libraries(cls) -> Path:
        # The forwarder asks for NVRTC by name, which finds a wheel's copy only once it is loaded.
        with suppress(ImportError, RuntimeError):
            from cuda.pathfinder import load_nvidia_dynamic_lib

            load_nvidia_dynamic_lib("nvrtc")
        return super().load_libraries()

    def driver_release(self) -> Release:
        return cuda_release(self.driver_version)

    def _uuid_text(self, raw: bytes) -> str:
        return str(uuid.UUID(bytes=raw))

    def mismatches(self) -> list[str]:
        gpus = [gpu.architecture for gpu in self.describe().devices or ()]
        return cuda_mismatches(self.driver_release().major, self.compiler_version, gpus)
