"""The hip backend, for AMD GPUs and any other HIP runtime, through hip-python. See docs/hip.md."""

import ctypes
import os
import re
import resource
import sys
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from dmabench._native import Driver
from dmabench.backends.allocation import Allocation
from dmabench.backends.device import Event, Work
from dmabench.backends.features import (
    Feature,
    Release,
    hip_release,
    missing_features,
    version_mismatches,
)
from dmabench.backends.gpu import GpuDevice, GpuStream, bus_gbps
from dmabench.backends.kernel_cache import Compiler
from dmabench.backends.virtual_memory import VirtualMemory
from dmabench.errors import BackendError, InputError, one_line
from dmabench.results import DeviceFacts, Environment

try:
    from rocm.bindings import hip, hiprtc
    from rocm.bindings.util.paths import get_library_path
except ImportError as error:
    raise BackendError(
        f"HIP needs hip-python 10 or later ({one_line(error)}); install dmabench with its hip "
        "extra, and ROCm 6 or later for an AMD GPU, or use --backend cpu"
    ) from None

_FUNCTIONS = {
    "error_name": "hipGetErrorName",
    "copy": "hipMemcpyAsync",
    "copy_2d": "hipMemcpy2DAsync",
    "copy_3d": "hipMemcpy3DAsync",
    **{f"set_{bits}": f"hipMemsetD{bits}Async" for bits in (8, 16, 32)},
    "set_2d_8": "hipMemset2DAsync",
    "pointer_attributes": "hipPointerGetAttributes",
    "launch": "hipModuleLaunchKernel",
    "current_context": "hipGetDevice",
    "push_context": "hipSetDevice",
}
_NEWER_FUNCTIONS = {
    Feature.BATCH: {"batch": "hipMemcpyBatchAsync"},
    Feature.WIDE_2D_MEMSETS: {f"set_2d_{bits}": f"hipMemsetD2D{bits}Async" for bits in (16, 32)},
}
_BUS_ID_BYTES = 32
_EVENT_DISABLE_SYSTEM_FENCE = 0x20000000  # hip-python has no name for it
_PROBED_WIDTH = 100
_STACK_BYTES_PER_NODE = 512  # HIP 6.3.3 takes 176; the rest is for other builds and for callers
_WHEEL_REMEDY = "upgrade or uninstall the rocm_sdk wheel (hip-python prefers it to ROCM_PATH)"
_OLDEST = Release("HIP", 6, 0)
_INFINITY_CACHE_BYTES = 256 << 20  # lies behind L2, and HIP does not report it


class HipEvent(Event):
    """A HIP event, created on the thread's current device."""

    def __init__(self, for_timing: bool) -> None:
        # By default an event flushes the caches, and a sample would include that time.
        flags = _EVENT_DISABLE_SYSTEM_FENCE if for_timing else hip.hipEventDisableTiming
        self.handle = int(_call(hip.hipEventCreateWithFlags, flags))

    def is_done(self) -> bool:
        return not hip.hipEventQuery(self.handle)[0]

    def seconds_since(self, earlier: Self) -> float:
        return float(_call(hip.hipEventElapsedTime, earlier.handle, self.handle)) / 1e3

    def close(self) -> None:
        _call(hip.hipEventDestroy, self.handle)


class HipStream(GpuStream):
    """A HIP stream. Closing it destroys it, unless it is borrowed."""

    def __init__(self, device: "HipDevice", handle: int, is_own: bool) -> None:
        super().__init__(device, handle)
        self._is_own = is_own

    def synchronize(self) -> None:
        _call(hip.hipStreamSynchronize, self.handle)

    def flush(self) -> None:
        hip.hipStreamQuery(self.handle)  # a real error is reported again by the next call

    def record(self, event: Event) -> None:
        _call(hip.hipEventRecord, event.handle, self.handle)

    def wait_for(self, event: Event) -> None:
        _call(hip.hipStreamWaitEvent, self.handle, event.handle, 0)

    def malloc_in_order(self, size_bytes: int) -> int:
        return int(_call(hip.hipMallocAsync, size_bytes, self.handle))

    def free_in_order(self, address: int) -> None:
        _call(hip.hipFreeAsync, address, self.handle)

    def is_capturing(self) -> bool:
        return bool(_call(hip.hipStreamIsCapturing, self.handle))

    @contextmanager
    def capture(self, issue: Callable[[int], None]) -> Iterator[Work]:
        mode = hip.hipStreamCaptureMode.hipStreamCaptureModeRelaxed
        _call(hip.hipStreamBeginCapture, self.handle, mode)
        issue(self.handle)
        graph = _call(hip.hipStreamEndCapture, self.handle)
        runnable = _call(hip.hipGraphInstantiateWithFlags, graph, 0)
        yield partial(_call, hip.hipGraphLaunch, runnable, self.handle)
        self.synchronize()
        _call(hip.hipGraphExecDestroy, runnable)
        _call(hip.hipGraphDestroy, graph)

    def close(self) -> None:
        if self._is_own:
            _call(hip.hipStreamDestroy, self.handle)


class HipDevice(GpuDevice):
    """A GPU of HIP's runtime. Opening one leaves the thread's device as it was."""

    backend = "hip"
    max_grid_threads = (1 << 32) - 1
    recurses_over_graphs = True
    root: Path | None = None  # whose lib/ holds the runtime, where that is not the machine's ROCm

    def __init__(self, number: int = 0, wraps: bool = False) -> None:
        try:
            self._file = self.load_libraries()
            self._library = ctypes.CDLL(str(self._file), os.RTLD_NOLOAD)
            self._runtime_version: int = _call(hip.hipRuntimeGetVersion)
            if (runtime := hip_release(self._runtime_version)) < _OLDEST:
                raise RuntimeError(f"the runtime is {runtime}, and {_OLDEST} is needed")
            self._choose(number, wraps, _call(hip.hipGetDeviceCount))
            with self.current():
                self._start()
        except InputError:
            raise
        except Exception as error:
            raise BackendError(
                f"the {self.backend} backend cannot start ({one_line(error)}); {self.remedy()}, "
                "or use --backend cpu"
            ) from None

    @classmethod
    def remedy(cls) -> str:
        """What to do if the backend cannot start."""
        choose = _WHEEL_REMEDY if find_spec("rocm_sdk") else "set ROCM_PATH to it"
        return f"install ROCm 6 or later, {choose}, and see that rocminfo lists the GPU"

    @classmethod
    def load_libraries(cls) -> Path:
        """Loads the runtime and the compiler, and gives the runtime's file."""
        return _load_libraries(cls.root)

    @classmethod
    def _compile(cls, source: str, architecture: str) -> bytes:
        cls.load_libraries()  # in a process that only compiles, no device has done so
        return compile_for(source, architecture)

    def _start(self) -> None:
        self._device = self._facts_of(self.number)
        # Each with its binary, which a module may still read at its first launch.
        self._modules: list[tuple[Any, bytes]] = []
        self.driver_version: int = _call(hip.hipDriverGetVersion)
        self.compiler_version: list[int] = _call(hiprtc.hiprtcVersion)
        architecture = self._device.architecture
        name = "hiprtc {}.{} of HIP {} {}".format(
            *self.compiler_version, self._runtime_version, architecture
        )
        self._use_compiler(Compiler(name, partial(self._compile, architecture=architecture)))
        self.cache_bytes = self._attribute("L2CacheSize")
        if self._device.architecture.startswith("gfx"):
            self.cache_bytes += _INFINITY_CACHE_BYTES
        self.max_pitch_bytes = self._attribute("MaxPitch") - 1  # the limit itself may be refused
        self.missing = missing_features(self.driver_release(), self._attribute)
        if self.recurses_over_graphs:
            self.graph_calls_in_stack = _thread_stack_bytes() // _STACK_BYTES_PER_NODE
        self._bind_driver()

    def driver_release(self) -> Release:
        return hip_release(min(self.driver_version, self._runtime_version))

    def mismatches(self) -> list[str]:
        runtime = hip_release(self._runtime_version)
        messages = version_mismatches(self.driver_release(), runtime=runtime)
        if not self.root and (folder := os.environ.get("ROCM_PATH")):
            named = Path(folder, "lib/libamdhip64.so")
            if named.exists() and not named.samefile(self._file):
                messages.append(f"{self._file} is loaded, and not {named}; {_WHEEL_REMEDY}")
        return messages

    def _bind_driver(self) -> None:
        names = dict(_FUNCTIONS)
        for feature, newer in _NEWER_FUNCTIONS.items():
            absent = [name for name in newer.values() if not hasattr(self._library, name)]
            if absent and feature not in self.missing:
                self.missing[feature] = f"this runtime has no {absent[0]}; upgrade ROCm"
            if feature not in self.missing:
                names |= newer
        addresses = {
            key: ctypes.cast(getattr(self._library, name), ctypes.c_void_p).value or 0
            for key, name in names.items()
        }
        addresses["context"] = self.number + 1  # as native/hip_driver.cpp counts them
        self.driver = Driver.hip(addresses, False)
        if Feature.WIDE_2D_MEMSETS in self.missing:
            return
        unit = self._unit_of_widths()
        if unit == "bytes":
            self.driver = Driver.hip(addresses, True)
        elif unit is None:
            self.missing[Feature.WIDE_2D_MEMSETS] = (
                f"given a width of {_PROBED_WIDTH}, this runtime sets neither that many elements "
                "nor that many bytes of each row; pitched uses 8-bit memsets and copies instead"
            )

    def _unit_of_widths(self) -> str | None:
        """Whether wide 2-D memsets count their width in "elements" or "bytes"; None if in neither.

        AMD documents elements. Its source starts threads for bytes, 16 at a time, and bounds them
        by elements, so a row of up to 16 elements would not show the difference.
        """
        pitch, rows = 512, 2
        with self.new_stream() as stream, self.allocate(2 * rows * pitch) as probe:
            stream.zero(probe.address, probe.size_bytes)
            # A refusal leaves the zeros, and so costs only the feature.
            shorts, words = probe.address, probe.address + rows * pitch
            hip.hipMemsetD2D16Async(shorts, pitch, 0x0101, _PROBED_WIDTH, rows, stream.handle)
            hip.hipMemsetD2D32Async(words, pitch, 0x01010101, _PROBED_WIDTH, rows, stream.handle)
            written = stream.read(probe.address, probe.size_bytes)
        for unit, sizes in (("elements", (2, 4)), ("bytes", (1, 1))):
            planes = ((b"\1" * _PROBED_WIDTH * size).ljust(pitch, b"\0") * rows for size in sizes)
            if written == b"".join(planes):
                return unit
        return None

    def _attribute(self, name: str) -> int:
        attribute = getattr(hip.hipDeviceAttribute_t, f"hipDeviceAttribute{name}")
        return int(_call(hip.hipDeviceGetAttribute, attribute, self.number))

    def make_current(self) -> None:
        _call(hip.hipSetDevice, self.number)

    @contextmanager
    def current(self) -> Iterator[None]:
        before = _call(hip.hipGetDevice)
        self.make_current()
        try:
            yield
        finally:
            if before != self.number:
                _call(hip.hipSetDevice, before)

    def new_stream(self) -> HipStream:
        with self.current():
            handle = _call(hip.hipStreamCreateWithFlags, hip.hipStreamNonBlocking)
        return HipStream(self, int(handle), is_own=True)

    def borrow_stream(self, handle: int) -> HipStream:
        return HipStream(self, handle, is_own=False)

    def new_event(self, for_timing: bool = False) -> HipEvent:
        with self.current():
            return HipEvent(for_timing)

    def synchronize(self) -> None:
        with self.current():
            _call(hip.hipDeviceSynchronize)

    @contextmanager
    def relaxed_capture(self) -> Iterator[None]:
        exchange = self._library.hipThreadExchangeStreamCaptureMode  # hip-python's takes no mode
        mode = ctypes.c_int(hip.hipStreamCaptureMode.hipStreamCaptureModeRelaxed)
        exchange(ctypes.byref(mode))
        try:
            yield
        finally:
            exchange(ctypes.byref(mode))

    def describe(self) -> Environment:
        return Environment(
            device=self._device.name,
            bus_id=self._device.bus_id,
            uuid=self._device.uuid,
            devices=[self._facts_of(number) for number in range(_call(hip.hipGetDeviceCount))],
            wavefront=self._attribute("WarpSize"),
            driver=str(self.driver_release()),
            runtime=str(hip_release(self._runtime_version)),
            compiler=self.kernels.compiler.name,
            hip_python=metadata.version("rocm-bindings-hip"),
        )

    def _facts_of(self, number: int) -> DeviceFacts:
        properties = _call(hip.hipGetDeviceProperties, number)
        return DeviceFacts(
            name=_text(properties.name),
            architecture=_text(properties.gcnArchName),
            memory_bytes=properties.totalGlobalMem,
            bus_id=str(_call(hip.hipDeviceGetPCIBusId, _BUS_ID_BYTES, number)).lower(),
            uuid=self._uuid_text(_call(hip.hipDeviceGetUuid, number).bytes),
            memory_gbps=bus_gbps(properties.memoryClockRate, properties.memoryBusWidth),
        )

    def _uuid_text(self, raw: bytes) -> str | None:
        """The UUID as rocminfo shows it. AMD's 16 bytes are hex digits, or "XX" if it has none."""
        return f"GPU-{raw.decode()}" if re.fullmatch(b"[0-9a-f]{16}", raw) else None

    def free_device_bytes(self) -> int:
        return int(_call(hip.hipMemGetInfo)[0])

    def malloc(self, size_bytes: int, memory: str) -> tuple[int, Callable[[int], object]]:
        if memory == "pinned":
            return int(_call(hip.hipHostMalloc, size_bytes, 0)), partial(_call, hip.hipHostFree)
        if memory == "managed":
            pointer = _call(hip.hipMallocManaged, size_bytes, hip.hipMemAttachGlobal)
        else:
            pointer = _call(hip.hipMalloc, size_bytes)
        return int(pointer), partial(_call, hip.hipFree)

    def virtual_memory(self) -> VirtualMemory:
        def call(name: str, *arguments: object) -> Any:
            return _call(getattr(hip, f"hipMem{name}"), *arguments)

        properties, access = hip.hipMemAllocationProp(), hip.hipMemAccessDesc()
        properties.type = hip.hipMemAllocationType.hipMemAllocationTypePinned
        access.flags = hip.hipMemAccessFlags.hipMemAccessFlagsProtReadWrite
        for location in (properties.location, access.location):
            location.type = hip.hipMemLocationType.hipMemLocationTypeDevice
            location.id = self.number
        smallest = hip.hipMemAllocationGranularity_flags.hipMemAllocationGranularityMinimum
        granule_bytes = call("GetAllocationGranularity", properties, smallest)
        return VirtualMemory(call, properties, access, granule_bytes)

    @contextmanager
    def registered(self, pages: Allocation) -> Iterator[int]:
        _call(hip.hipHostRegister, pages.address, pages.size_bytes, hip.hipHostRegisterMapped)
        try:
            yield int(_call(hip.hipHostGetDevicePointer, pages.address, 0))
        finally:
            _call(hip.hipHostUnregister, pages.address)

    def memory_kind(self, address: int) -> str:
        attributes = _call(hip.hipPointerGetAttributes, address)
        return ("pageable", "pinned", "device", "managed")[int(attributes.type)]

    def can_reach(self, number: int) -> bool:
        return bool(_call(hip.hipDeviceCanAccessPeer, self.number, number))

    def set_peer_access(self, number: int, enabled: bool) -> None:
        if enabled:
            _call(hip.hipDeviceEnablePeerAccess, number, 0)
        else:
            _call(hip.hipDeviceDisablePeerAccess, number)

    def load(self, binary: bytes) -> int:
        with self.current():
            module = _call(hip.hipModuleLoadData, binary)
            self._modules.append((module, binary))
            return int(_call(hip.hipModuleGetFunction, module, b"kernel"))

    def close(self) -> None:
        while self._modules:
            _call(hip.hipModuleUnload, self._modules.pop()[0])


def compile_for(source: str, architecture: str) -> bytes:
    program = _call(hiprtc.hiprtcCreateProgram, source.encode(), b"kernel.cu", 0, [], [])
    options = [b"-std=c++17", f"--gpu-architecture={architecture}".encode()]
    try:
        if hiprtc.hiprtcCompileProgram(program, len(options), options)[0]:
            log = bytearray(_call(hiprtc.hiprtcGetProgramLogSize, program) + 1)
            _call(hiprtc.hiprtcGetProgramLog, program, log)
            text = log.rstrip(b"\0").decode(errors="replace")
            raise RuntimeError(f"hipRTC refused a kernel for {architecture}: {text}")
        binary = bytearray(_call(hiprtc.hiprtcGetCodeSize, program))
        _call(hiprtc.hiprtcGetCode, program, binary)
        return bytes(binary)
    finally:
        _call(hiprtc.hiprtcDestroyProgram, program.createRef())


@cache
def _load_libraries(root: Path | None) -> Path:
    """hip-python opens each library at its first call, once for the whole process."""
    with ExitStack() as undo:
        if root:
            undo.enter_context(_replaced(os.environ, "ROCM_PATH", str(root)))
            if not _runtime_file().is_relative_to(root):
                undo.enter_context(_replaced(sys.modules, "rocm_sdk", None))  # bars its import
        file = _runtime_file()
        if root and not file.is_relative_to(root):
            raise RuntimeError(f"hip-python would load {file}, not the library in {root}")
        hip.hipRuntimeGetVersion()
        hiprtc.hiprtcVersion()
    return file


def _runtime_file() -> Path:
    """What hip-python would load: a rocm_sdk wheel's runtime if there is one, then ROCM_PATH's."""
    return Path(os.fsdecode(get_library_path("amdhip64")))


@contextmanager
def _replaced(mapping: MutableMapping[str, Any], key: str, value: object) -> Iterator[None]:
    before = {key: mapping[key]} if key in mapping else {}
    mapping[key] = value
    try:
        yield
    finally:
        del mapping[key]
        mapping.update(before)


def _thread_stack_bytes() -> int:
    """The stack of a new thread. glibc gives it only 2 MiB if the limit is "unlimited"."""
    limit_bytes = resource.getrlimit(resource.RLIMIT_STACK)[0]
    return 2 << 20 if limit_bytes == resource.RLIM_INFINITY else limit_bytes


def _text(characters: bytes | str) -> str:
    return os.fsdecode(characters).partition("\0")[0]


def _call(function: Any, *arguments: object) -> Any:
    status, *results = function(*arguments)
    if status:
        kind = MemoryError if status is hip.hipError_t.hipErrorOutOfMemory else RuntimeError
        raise kind(f"{function.__name__} answered {status.name} ({int(status)})")
    return results[0] if len(results) == 1 else results
