"""The HIP backend on the host's runtime, whatever ROCm the machine has."""

import ctypes
import os

from dmabench.backends.hip import HipBackend
from host_hip import root


class Wave64(HipBackend):
    wavefront = 64

    def __init__(self, device=0, wraps=False):
        os.environ["HOST_HIP_WAVEFRONT"] = str(self.wavefront)
        self.root = root()
        super().__init__(device, wraps)

    def launch(self, source_name, defines, blocks, threads, shared_bytes, arguments):
        launch = super().launch(source_name, defines, blocks, threads, shared_bytes, arguments)
        function = ctypes.c_void_p(self._functions[(source_name, *defines.items())])
        assert len(arguments) == self._library.argument_bytes(function), (source_name, defines)
        return launch


class Wave32(Wave64):
    wavefront = 32
