"""NVIDIA GPUs: CuPy for memory, streams and compiling, and cuda-bindings for the driver's table."""

import re
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from dmabench._native import Driver
from dmabench.backends.base import Allocation, Work
from dmabench.backends.features import Release, cuda_release, missing_features, version_mismatches
from dmabench.backends.gpu import GpuBackend
from dmabench.backends.virtual_memory import VirtualMemory
from dmabench.errors import BackendError, InputError, one_line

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
_OUT_OF_MEMORY = 2
_ATTACH_GLOBAL = 1
_REGISTER_MAPPED = 2


class CudaBackend(GpuBackend):
    name = "cuda"

    def __init__(self, device: int = 0, wraps: bool = False) -> None:
        super().__init__(device, wraps)
        try:
            self._settle_device(runtime.getDeviceCount())
            with self.current():
                self._start()
        except InputError:
            raise
        except Exception as error:
            symptoms = [one_line(error)]
            with suppress(Exception):
                built_for = cuda_release(cupy.cuda.driver.get_build_version())
                driver = cuda_release(_checked(cu.cuDriverGetVersion()))
                symptoms.append(f"the driver is for {driver}, and CuPy for {built_for}")
            raise BackendError(
                f"the cuda backend cannot start ({'; '.join(symptoms)}); see that nvidia-smi works "
                "and that the extra matches its CUDA version, or use --backend cpu"
            ) from None

    def _start(self) -> None:
        driver_version = runtime.driverGetVersion()
        self._driver_release = cuda_release(driver_version)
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
        self.missing = missing_features(self._driver_release, self._attribute)

        addresses = {key: _address(name, _FUNCTIONS_VERSION) for key, name in _FUNCTIONS.items()}
        for key, version in _BATCH_VERSIONS.items():
            if driver_version >= version:
                addresses[key] = _address("cuMemcpyBatchAsync", version)
        addresses["context"] = int(_checked(cu.cuCtxGetCurrent()))
        self.driver = Driver().with_addresses(addresses)

    def _attribute(self, name: str) -> int:
        """`name` is as HIP spells it, such as MaxPitch."""
        key = "CU_DEVICE_ATTRIBUTE" + re.sub("(?=[A-Z])", "_", name).upper()
        attribute = getattr(cu.CUdevice_attribute, key)
        return int(_checked(cu.cuDeviceGetAttribute(attribute, self.device)))

    def current(self) -> Any:
        """A context in which this is the thread's device."""
        return cupy.cuda.Device(self.device)

    def adopt_thread(self) -> None:
        self.current().use()
        self._stream.use()

    def describe(self) -> dict[str, Any]:
        devices = [_describe_device(number) for number in range(runtime.getDeviceCount())]
        return {
            "device": devices[self.device]["name"],
            "bus_id": devices[self.device]["bus_id"],
            "devices": devices,
            "driver": str(self._driver_release),
            "runtime": str(cuda_release(runtime.runtimeGetVersion())),
            "compiler": self.compiler,
            "cupy": cupy.__version__,
        }

    def mismatches(self) -> list[str]:
        return version_mismatches(
            self._driver_release,
            runtime=cuda_release(runtime.runtimeGetVersion()),
            compiler=Release("CUDA", *nvrtc.getVersion()),
        )

    def free_device_bytes(self) -> int:
        return int(runtime.memGetInfo()[0])

    def malloc(self, size_bytes: int, memory: str) -> tuple[int, Callable[[int], object]]:
        with _as_memory_error():
            if memory == "pinned":
                return runtime.hostAlloc(size_bytes, 0), runtime.freeHost
            if memory == "managed":
                return runtime.mallocManaged(size_bytes, _ATTACH_GLOBAL), runtime.free
            return runtime.malloc(size_bytes), runtime.free

    def malloc_in_order(self, size_bytes: int, stream: int) -> int:
        with _as_memory_error():
            return int(runtime.mallocAsync(size_bytes, stream))

    def free_in_order(self, address: int, stream: int) -> None:
        runtime.freeAsync(address, stream)

    def virtual_memory(self) -> VirtualMemory:
        def call(name: str, *arguments: object) -> Any:
            return _checked(getattr(cu, f"cuMem{name}")(*arguments))

        properties, access = cu.CUmemAllocationProp(), cu.CUmemAccessDesc()
        properties.type = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        access.flags = cu.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        for location in (properties.location, access.location):
            location.type = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
            location.id = self.device
        smallest = cu.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
        granule_bytes = call("GetAllocationGranularity", properties, smallest)
        return VirtualMemory(call, properties, [access], granule_bytes)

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

    def flush(self, stream: int) -> None:
        runtime.streamQuery(stream)

    def new_stream(self) -> int:
        return int(runtime.streamCreateWithFlags(runtime.streamNonBlocking))

    def can_reach(self, device: int) -> bool:
        return bool(runtime.deviceCanAccessPeer(self.device, device))

    def set_peer_access(self, device: int, enabled: bool) -> None:
        (runtime.deviceEnablePeerAccess if enabled else runtime.deviceDisablePeerAccess)(device)

    def order_after(self, stream: int, earlier: int) -> None:
        event = cupy.cuda.Event(disable_timing=True)
        runtime.eventRecord(event.ptr, earlier)
        runtime.streamWaitEvent(stream, event.ptr)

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
    return answer[1] if len(answer) > 1 else None


def _address(name: str, version: int) -> int:
    address = int(_checked(cu.cuGetProcAddress(name.encode(), version, 0)))
    if not address:
        raise RuntimeError(f"the driver has no {name}")
    return address


def _describe_device(number: int) -> dict[str, Any]:
    properties = runtime.getDeviceProperties(number)
    return {
        "name": properties["name"].decode(),
        "architecture": f"sm_{properties['major']}{properties['minor']}",
        "memory_bytes": properties["totalGlobalMem"],
        "bus_id": runtime.deviceGetPCIBusId(number).lower(),
    }
