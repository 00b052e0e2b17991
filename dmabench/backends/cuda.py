"""NVIDIA GPUs: CuPy for memory, streams and compiling, and cuda-bindings for the driver's table."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from dmabench._native import Driver
from dmabench.backends import host
from dmabench.backends.base import Allocation, Work
from dmabench.backends.gpu import GpuBackend
from dmabench.errors import BackendError, Skip, one_line

try:
    import cupy
    from cuda.bindings import driver as cu
    from cupy.cuda import nvrtc, runtime
except ImportError as error:
    raise BackendError(
        f"the cuda backend needs CuPy and cuda-bindings ({one_line(error)}); install dmabench "
        "with its cuda12 or cuda13 extra, or use --backend cpu"
    ) from None

_FUNCTIONS = {
    "error_name": "cuGetErrorName",
    "copy": "cuMemcpyAsync",
    "copy_2d": "cuMemcpy2DAsync",
    "copy_3d": "cuMemcpy3DAsync",
    **{f"set_{bits}": f"cuMemsetD{bits}Async" for bits in (8, 16, 32)},
    **{f"set_2d_{bits}": f"cuMemsetD2D{bits}Async" for bits in (8, 16, 32)},
    "launch": "cuLaunchKernel",
    "current_context": "cuCtxGetCurrent",
    "push_context": "cuCtxPushCurrent",
    "pop_context": "cuCtxPopCurrent",
}
_FUNCTIONS_VERSION = 12000
_BATCH_VERSIONS = {"batch": 13000, "batch_with_fail_index": 12080}
_POOLS_VERSION = 11020
_OUT_OF_MEMORY = 2
_ATTACH_GLOBAL = 1
_REGISTER_MAPPED = 2
_UNMAPPED_ADDRESS = 0x1000


class CudaBackend(GpuBackend):
    name = "cuda"
    max_blocks = (1 << 31) - 1

    def __init__(self, device: int = 0) -> None:
        super().__init__(device)
        try:
            with self.current():
                self._start()
        except Exception as error:
            raise BackendError(
                f"the cuda backend cannot start ({one_line(error)}); see that nvidia-smi works and "
                "that the extra matches its CUDA version, or use --backend cpu"
            ) from None

    def _start(self) -> None:
        self._driver_version: int = runtime.driverGetVersion()
        self._stream = cupy.cuda.Stream(non_blocking=True)
        self._events = cupy.cuda.Event(), cupy.cuda.Event()
        self._modules: list[Any] = []
        self._kept: deque[tuple[Any, object]] = deque()
        self._kept_lock = threading.Lock()
        self._architecture = f"sm_{self.current().compute_capability}"
        self.stream = self._stream.ptr
        self.compiler = "nvrtc {}.{} {}".format(*nvrtc.getVersion(), self._architecture)
        self.cache_bytes = self._attribute("L2CacheSize")
        self.max_pitch_bytes = self._attribute("MaxPitch")
        self.batch_remedy = f"the driver is for CUDA {_dotted(self._driver_version)}; 12.8 has them"

        addresses = {key: _address(name, _FUNCTIONS_VERSION) for key, name in _FUNCTIONS.items()}
        for key, version in _BATCH_VERSIONS.items():
            if self._driver_version >= version:
                addresses[key] = _address("cuMemcpyBatchAsync", version)
        addresses["context"] = int(_checked(cu.cuCtxGetCurrent()))
        self.driver = Driver().with_addresses(addresses)
        self.launch("gate.cu", {}, 1, 1, 0, b"")  # proves that the compiler suits the device

    def _attribute(self, name: str) -> int:
        return int(runtime.deviceGetAttribute(getattr(runtime, f"cudaDevAttr{name}"), self.device))

    def current(self) -> Any:
        """A context in which this is the thread's device."""
        return cupy.cuda.Device(self.device)

    def adopt_thread(self) -> None:
        self.current().use()
        self._stream.use()

    def describe(self) -> dict[str, Any]:
        return {
            "device": runtime.getDeviceProperties(self.device)["name"].decode(),
            "driver": _dotted(self._driver_version),
            "runtime": _dotted(runtime.runtimeGetVersion()),
            "compiler": self.compiler,
            "cupy": cupy.__version__,
        }

    def free_bytes(self, on_host: bool) -> int:
        return host.free_host_bytes() if on_host else int(runtime.memGetInfo()[0])

    def allocate(self, size_bytes: int, memory: str = "device") -> Allocation:
        if memory == "pageable":
            return host.allocate_fenced(size_bytes)
        if memory == "pool":
            return self.allocate_in_order(size_bytes, self.stream)
        if memory == "managed" and not self._attribute("ManagedMemory"):
            raise Skip("this device has no managed memory")
        with _as_memory_error():
            if memory == "pinned":
                address, free = runtime.hostAlloc(size_bytes, 0), runtime.freeHost
            elif memory == "managed":
                address, free = runtime.mallocManaged(size_bytes, _ATTACH_GLOBAL), runtime.free
            else:
                address, free = runtime.malloc(size_bytes), runtime.free
        on_host = self.is_on_host(memory)
        return Allocation(address, size_bytes, on_host, _UNMAPPED_ADDRESS, partial(free, address))

    def allocate_in_order(self, size_bytes: int, stream: int) -> Allocation:
        # The version comes first: an older driver fails the question about the attribute.
        if self._driver_version < _POOLS_VERSION:
            found = _dotted(self._driver_version)
            raise Skip(f"pool memory needs a driver for CUDA 11.2, and this is {found}; upgrade it")
        if not self._attribute("MemoryPoolsSupported"):
            raise Skip("this device has no stream-ordered allocator; use device memory")
        with _as_memory_error():
            address = runtime.mallocAsync(size_bytes, stream)
        release = partial(runtime.freeAsync, address, stream)
        return Allocation(address, size_bytes, False, _UNMAPPED_ADDRESS, release)

    @contextmanager
    def mapped(self, allocation: Allocation) -> Iterator[int]:
        runtime.hostRegister(allocation.address, allocation.size_bytes, _REGISTER_MAPPED)
        yield int(_checked(cu.cuMemHostGetDevicePointer(allocation.address, 0)))
        self.synchronize()
        runtime.hostUnregister(allocation.address)

    def memory_kind(self, address: int) -> str:
        kinds = ("pageable", "pinned", "device", "managed")
        return kinds[int(runtime.pointerGetAttributes(address).type)]

    def keep_until_done(self, owner: object, stream: int) -> None:
        """Keeps `owner` alive until the work that is now on the stream has finished."""
        with self.current(), self._kept_lock:
            while self._kept and self._kept[0][0].done:
                self._kept.popleft()
            event = cupy.cuda.Event(disable_timing=True)
            runtime.eventRecord(event.ptr, stream)
            self._kept.append((event, owner))

    def device_bytes(self, address: int, size_bytes: int) -> Any:
        memory = cupy.cuda.UnownedMemory(address, size_bytes, None, self.device)
        return cupy.ndarray(size_bytes, cupy.uint8, cupy.cuda.MemoryPointer(memory, 0))

    def synchronize(self, stream: int | None = None) -> None:
        runtime.streamSynchronize(self.stream if stream is None else stream)

    @contextmanager
    def capture(self, issue: Callable[[int], None]) -> Iterator[Work]:
        self._stream.begin_capture()
        issue(self.stream)
        graph = self._stream.end_capture()
        graph.upload(self._stream)
        yield partial(graph.launch, self._stream)

    def compile(self, source: str) -> bytes:
        return compile_for(source, self._architecture)

    def load(self, binary: bytes) -> int:
        with self.current():
            module = cupy.cuda.Module()
            module.load(binary)
            self._modules.append(module)
            return int(module.get_function("kernel").ptr)

    def record_event(self, number: int) -> None:
        self._events[number].record(self._stream)

    def seconds_between_events(self) -> float:
        return float(cupy.cuda.get_elapsed_time(*self._events)) / 1e3


def compile_for(source: str, architecture: str) -> bytes:
    program = nvrtc.createProgram(source, "kernel.cu", (), ())
    try:
        nvrtc.compileProgram(program, ("-std=c++17", f"-arch={architecture}"))
        return bytes(nvrtc.getCUBIN(program)) + b"\0"  # CuPy takes the last byte for a terminator
    except nvrtc.NVRTCError:
        raise RuntimeError(f"NVRTC refused a kernel: {nvrtc.getProgramLog(program)}") from None
    finally:
        nvrtc.destroyProgram(program)


@contextmanager
def _as_memory_error() -> Iterator[None]:
    try:
        yield
    except runtime.CUDARuntimeError as error:
        if error.status == _OUT_OF_MEMORY:
            raise MemoryError(str(error)) from None
        raise


def _checked(answer: tuple[Any, ...]) -> Any:
    if answer[0] != cu.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"the driver answered {answer[0].name}")
    return answer[1]


def _address(name: str, version: int) -> int:
    address = int(_checked(cu.cuGetProcAddress(name.encode(), version, 0)))
    if not address:
        raise RuntimeError(f"the driver has no {name}")
    return address


def _dotted(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"
