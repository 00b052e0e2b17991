"""The HIP backend on the host's runtime, whatever ROCm the machine has."""

import ctypes
import os

from dmabench.backends.hip import HipDevice
from host_hip import root


class Wave64(HipDevice):
    wavefront = 64

    @classmethod
    def load_libraries(cls):
        os.environ["HOST_HIP_WAVEFRONT"] = str(cls.wavefront)
        cls.root = root()
        return super().load_libraries()

    def open_handles(self):
        return self._library.open_handles()

    def launch(self, kernel, blocks, threads, shared_bytes, arguments):
        function = ctypes.c_void_p(self.kernels.function(kernel))
        assert len(arguments) == self._library.argument_bytes(function), kernel
        return super().launch(kernel, blocks, threads, shared_bytes, arguments)


class Wave32(Wave64):
    wavefront = 32
