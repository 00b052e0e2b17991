"""A GPU backend for tests: the real kernel source, built for the host and run thread by thread."""

import ctypes
import subprocess
import tempfile
import time
import zlib
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from dmabench import _native
from dmabench.backends.cpu import CpuBackend
from dmabench.backends.gpu import GpuBackend

SPEC = "emulator:EmulatedBackend"
PRELUDE, LAUNCHER = (
    (Path(__file__).parent / name).read_text() for name in ("device.h", "launch.h")
)
# A misaligned access faults on a GPU, so it must here too.
FLAGS = "-std=c++17 -O1 -w -shared -fPIC -Wl,-Bsymbolic -fno-strict-aliasing -fno-gnu-unique"
FLAGS += " -fsanitize=alignment -fsanitize-undefined-trap-on-error"


class EmulatedBackend(GpuBackend):
    name = "emulated"
    stream = 0
    compiler = f"g++ {zlib.crc32((PRELUDE + LAUNCHER + FLAGS).encode())}"
    cache_bytes = 4096
    max_blocks = 1 << 24
    max_pitch_bytes = _native.HOST_MAX_PITCH_BYTES

    def __init__(self, device=0):
        super().__init__(device)
        self._host = CpuBackend()
        self._argument_bytes = {}
        self._events = [0, 0]
        self.driver = self._host.driver
        self.launch("gate.cu", {}, 1, 1, 0, bytes(16))
        self.driver = self.driver.with_addresses({"launch": next(iter(self._argument_bytes))})

    def describe(self):
        return {"device": "kernels emulated on the host"}

    def free_bytes(self, on_host):
        return self._host.free_bytes(True)

    def allocate(self, size_bytes, memory="device"):
        return replace(self._host.allocate(size_bytes), on_host=self.is_on_host(memory))

    def mapped(self, allocation):
        return nullcontext(allocation.address)

    def synchronize(self):
        pass

    def capture(self, issue):
        return self._host.capture(issue)

    def compile(self, source):
        with tempfile.NamedTemporaryFile() as library:
            command = ["g++", *FLAGS.split(), "-x", "c++", "-", "-o", library.name]
            subprocess.run(command, input=PRELUDE + source + LAUNCHER, text=True, check=True)
            return Path(library.name).read_bytes()

    def load(self, binary):
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "kernel.so")
            file.write_bytes(binary)
            library = ctypes.CDLL(str(file))
        function = ctypes.cast(library.launch, ctypes.c_void_p).value
        self._argument_bytes[function] = library.argument_bytes()
        return function

    def launch(self, source_name, defines, blocks, threads, shared_bytes, arguments):
        launch = super().launch(source_name, defines, blocks, threads, shared_bytes, arguments)
        function = self._functions[(source_name, *defines.items())]
        assert len(arguments) == self._argument_bytes[function], (source_name, defines)
        return launch

    def record_event(self, number):
        self._events[number] = time.perf_counter()

    def seconds_between_events(self):
        return self._events[1] - self._events[0]
