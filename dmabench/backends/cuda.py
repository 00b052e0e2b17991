"""The cuda backend, for NVIDIA GPUs.

CuPy supplies memory, streams and NVRTC. cuda-bindings supplies the addresses of the driver's
functions, which the native code calls directly.
"""

import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any, Self

from dmabench._native import Driver
from dmabench.backends.allocation import Allocation
from dmabench.backends.cuda_extras import cuda_mismatches, start_advice
from dmabench.backends.device import Event, Work
from dmabench.backends.features import cuda_release, missing_features
from dmabench.backends.gpu import GpuDevice, GpuStream, bus_gbps
from dmabench.backends.kernel_cache import Compiler
from dmabench.backends.virtual_memory import VirtualMemory
from dmabench.errors import BackendError, InputError, one_line
from dmabench.results import DeviceFacts, Environment

try:
    import cupy
    from cuda.bindings import driver as cu
    from cupy.cuda import nvrtc, runtime
except ImportError as error:
    raise BackendError(
        f"the cuda backend needs CuPy and cuda-bindings ({one_line(error)}); {start_advice()}, "
        "or use --backend cpu"
    ) from None

_FUNCTIONS = {
    "error_name": "cuGetErrorName",
    "copy": "cuMemcpyAsync",
    "copy_2d": "cuMemcpy2DAsync",
    "copy_3d": "cuMemcpy3DAsync",
    **{f"set_{bits}": f"cuMemsetD{bits}Async" for bits in (8, 16, 32)},
    **{f"set_2d_{bits}": f"cuMemsetD2D{bits}Async" for bits in (8, 16, 32)},
    "pointer_attributes": "cuPointerGetAttributes",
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
KEPT_SCRATCH_BYTES = 32 << 20  # room for tables, indices and small temporaries


class CudaEvent(Event):
    """A CUDA event, created on the thread's current device."""

    def __init__(self, for_timing: bool) -> None:
        flags = runtime.eventDefault if for_timing else runtime.eventDisableTiming
        self.handle = int(runtime.eventCreateWithFlags(flags))

    def is_done(self) -> bool:
        return bool(runtime.eventQuery(self.handle) == 0)

    def seconds_since(self, earlier: Self) -> float:
        return float(runtime.eventElapsedTime(earlier.handle, self.handle)) / 1e3

    def close(self) -> None:
        runtime.eventDestroy(self.handle)


class CudaStream(GpuStream):
    """A CUDA stream. `own` is the CuPy stream if we created it, and None if it is borrowed."""

    device: "CudaDevice"

    def __init__(self, device: "CudaDevice", handle: int, own: Any = None) -> None:
        super().__init__(device, handle)
        self._own = own

    def make_current(self) -> None:
        super().make_current()
        self._own.use()

    def synchronize(self) -> None:
        runtime.streamSynchronize(self.handle)

    def flush(self) -> None:
        runtime.streamQuery(self.handle)

    def record(self, event: Event) -> None:
        runtime.eventRecord(event.handle, self.handle)

    def wait_for(self, event: Event) -> None:
        runtime.streamWaitEvent(self.handle, event.handle)

    def malloc_in_order(self, size_bytes: int) -> int:
        with _as_memory_error():
            return int(runtime.mallocAsync(size_bytes, self.handle))

    def allocate_scratch(self, size_bytes: int) -> Allocation:
        with _as_memory_error():
            address = runtime.mallocFromPoolAsync(size_bytes, self.device.scratch_pool, self.handle)
        return self._freed_in_order(address, size_bytes)

    def free_in_order(self, address: int) -> None:
        runtime.freeAsync(address, self.handle)

    def is_capturing(self) -> bool:
        return bool(runtime.streamIsCapturing(self.handle))

    @contextmanager
    def capture(self, issue: Callable[[int], None]) -> Iterator[Work]:
        self._own.begin_capture()
        issue(self.handle)
        graph = self._own.end_capture()
        graph.upload(self._own)
        yield partial(graph.launch, self._own)

    def close(self) -> None:
        """CuPy destroys a stream with its last reference, and keeps one to the current stream."""
        if self._own is not None:
            with self.device.current():
                if cupy.cuda.get_current_stream().ptr == self.handle:
                    cupy.cuda.Stream.null.use()
            self._own = None


class CudaDevice(GpuDevice):
    """An NVIDIA GPU. Opening one leaves the thread's device as it was."""

    backend = "cuda"

    def __init__(self, number: int = 0, wraps: bool = False) -> None:
        try:
            self._choose(number, wraps, runtime.getDeviceCount())
            with self.current():
                self._start()
        except InputError:
            raise
        except Exception as error:
            symptoms = [one_line(error)]
            built_for = cuda_release(cupy.cuda.driver.get_build_version())
            with suppress(Exception):
                driver = cuda_release(_checked(cu.cuDriverGetVersion()))
                symptoms.append(f"the driver is for {driver}, and CuPy for {built_for}")
            raise BackendError(
                f"the cuda backend cannot start ({'; '.join(symptoms)}); "
                f"{start_advice(built_for.major)}, or use --backend cpu"
            ) from None

    def _start(self) -> None:
        driver_version = runtime.driverGetVersion()
        self._driver_release = cuda_release(driver_version)
        self._modules: list[Any] = []
        architecture = f"sm_{self.current().compute_capability}"
        name = "nvrtc {}.{} {}".format(*nvrtc.getVersion(), architecture)
        self._use_compiler(Compiler(name, partial(compile_for, architecture=architecture)))
        self.cache_bytes = self._attribute("L2CacheSize")
        self.max_pitch_bytes = self._attribute("MaxPitch")
        self.missing = missing_features(self._driver_release, self._attribute)

        addresses = {key: _address(name, _FUNCTIONS_VERSION) for key, name in _FUNCTIONS.items()}
        for key, version in _BATCH_VERSIONS.items():
            if driver_version >= version:
                addresses[key] = _address("cuMemcpyBatchAsync", version)
        addresses["context"] = int(_checked(cu.cuDevicePrimaryCtxRetain(self.number)))
        self.driver = Driver().with_addresses(addresses)

    def _attribute(self, name: str) -> int:
        return _attribute_of(self.number, name)

    @cached_property
    def scratch_pool(self) -> int:
        """The handle of a memory pool that stays mapped between calls.

        The default pool unmaps what is free at every synchronisation, and its settings are the
        program's.
        """
        properties = runtime.MemPoolProps(
            runtime.cudaMemAllocationTypePinned,
            runtime.cudaMemHandleTypeNone,
            runtime.cudaMemLocationTypeDevice,
            self.number,
        )
        with self.relaxed_capture():
            pool = int(runtime.memPoolCreate(properties))
            threshold = runtime.cudaMemPoolAttrReleaseThreshold
            runtime.memPoolSetAttribute(pool, threshold, KEPT_SCRATCH_BYTES)
        return pool

    def current(self) -> Any:
        return cupy.cuda.Device(self.number)

    def make_current(self) -> None:
        self.current().use()

    def new_stream(self) -> CudaStream:
        with self.current():
            own = cupy.cuda.Stream(non_blocking=True)
        return CudaStream(self, own.ptr, own)

    def borrow_stream(self, handle: int) -> CudaStream:
        return CudaStream(self, handle)

    def new_event(self, for_timing: bool = False) -> CudaEvent:
        with self.current():
            return CudaEvent(for_timing)

    def synchronize(self) -> None:
        self.current().synchronize()

    @contextmanager
    def relaxed_capture(self) -> Iterator[None]:
        relaxed = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        before = _checked(cu.cuThreadExchangeStreamCaptureMode(relaxed))
        try:
            yield
        finally:
            _checked(cu.cuThreadExchangeStreamCaptureMode(before))

    def describe(self) -> Environment:
        devices = [_describe_device(number) for number in range(runtime.getDeviceCount())]
        return Environment(
            device=devices[self.number].name,
            bus_id=devices[self.number].bus_id,
            uuid=devices[self.number].uuid,
            devices=devices,
            driver=str(self._driver_release),
            runtime=str(cuda_release(runtime.runtimeGetVersion())),
            compiler=self.kernels.compiler.name,
            cupy=cupy.__version__,
        )

    def mismatches(self) -> list[str]:
        # A runtime that is too new for the driver has already refused to start.
        gpus = [_describe_device(number).architecture for number in range(runtime.getDeviceCount())]
        return cuda_mismatches(self._driver_release.major, nvrtc.getVersion(), gpus)

    def unpin_cache_lines(self) -> None:
        if self._attribute("MaxPersistingL2CacheSize"):
            with self.current():
                _checked(cu.cuCtxResetPersistingL2Cache())

    def free_device_bytes(self) -> int:
        return int(runtime.memGetInfo()[0])

    def malloc(self, size_bytes: int, memory: str) -> tuple[int, Callable[[int], object]]:
        with _as_memory_error():
            if memory == "pinned":
                return runtime.hostAlloc(size_bytes, 0), runtime.freeHost
            if memory == "managed":
                return runtime.mallocManaged(size_bytes, _ATTACH_GLOBAL), runtime.free
            return runtime.malloc(size_bytes), runtime.free

    def virtual_memory(self) -> VirtualMemory:
        def call(name: str, *arguments: object) -> Any:
            return _checked(getattr(cu, f"cuMem{name}")(*arguments))

        properties, access = cu.CUmemAllocationProp(), cu.CUmemAccessDesc()
        properties.type = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        access.flags = cu.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        for location in (properties.location, access.location):
            location.type = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
            location.id = self.number
        smallest = cu.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
        granule_bytes = call("GetAllocationGranularity", properties, smallest)
        return VirtualMemory(call, properties, [access], granule_bytes)

    @contextmanager
    def registered(self, pages: Allocation) -> Iterator[int]:
        runtime.hostRegister(pages.address, pages.size_bytes, _REGISTER_MAPPED)
        try:
            yield int(_checked(cu.cuMemHostGetDevicePointer(pages.address, 0)))
        finally:
            runtime.hostUnregister(pages.address)

    def memory_kind(self, address: int) -> str:
        kinds = ("pageable", "pinned", "device", "managed")
        return kinds[int(runtime.pointerGetAttributes(address).type)]

    def byte_array(self, address: int, size_bytes: int) -> Any:
        memory = cupy.cuda.UnownedMemory(address, size_bytes, None, self.number)
        return cupy.ndarray(size_bytes, cupy.uint8, cupy.cuda.MemoryPointer(memory, 0))

    def can_reach(self, number: int) -> bool:
        return bool(runtime.deviceCanAccessPeer(self.number, number))

    def set_peer_access(self, number: int, enabled: bool) -> None:
        (runtime.deviceEnablePeerAccess if enabled else runtime.deviceDisablePeerAccess)(number)

    def load(self, binary: bytes) -> int:
        with self.current():
            module = cupy.cuda.Module()
            module.load(binary)
            self._modules.append(module)
            return int(module.get_function("kernel").ptr)

    def close(self) -> None:
        self._modules.clear()
        if pool := vars(self).pop("scratch_pool", None):
            runtime.memPoolDestroy(pool)
        _checked(cu.cuDevicePrimaryCtxRelease(self.number))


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


def _attribute_of(number: int, name: str) -> int:
    """Reads a device's attribute. `name` is as HIP spells it, such as MaxPitch."""
    key = "CU_DEVICE_ATTRIBUTE" + re.sub("(?=[A-Z])", "_", name).upper()
    return int(_checked(cu.cuDeviceGetAttribute(getattr(cu.CUdevice_attribute, key), number)))


def _describe_device(number: int) -> DeviceFacts:
    properties = runtime.getDeviceProperties(number)
    # In CUDA 12 only the second version tells the slices of a GPU apart. 13 has only that one.
    read_uuid = getattr(cu, "cuDeviceGetUuid_v2", cu.cuDeviceGetUuid)
    return DeviceFacts(
        name=properties["name"].decode(),
        architecture=f"sm_{properties['major']}{properties['minor']}",
        memory_bytes=properties["totalGlobalMem"],
        bus_id=runtime.deviceGetPCIBusId(number).lower(),
        uuid=str(uuid.UUID(bytes=bytes(_checked(read_uuid(number)).bytes))),
        memory_gbps=bus_gbps(
            *(_attribute_of(number, name) for name in ("MemoryClockRate", "GlobalMemoryBusWidth"))
        ),
    )
