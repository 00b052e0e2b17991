// libamdhip64 for NVIDIA GPUs: the HIP calls that dmabench makes, passed on to the CUDA driver.
#include <dlfcn.h>

#include <atomic>
#include <cstdio>

#include "../driver.h"
#include "../hip_api.h"

namespace {

constexpr int HIP_VERSION = 70100000;
constexpr int MAX_DEVICES = 64;
constexpr int MISALIGNED_ADDRESS = 716, STUB_LIBRARY = 34, DRIVER_MISMATCH = 803;
constexpr int CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76;

thread_local int current_device = 0;

void* driver_symbol(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return library ? dlsym(library, name) : nullptr;
}

// The codes that both have are the same numbers.
int hip_error(int code) {
  if (!code || hip::error_name(code)) return code;
  if (code == MISALIGNED_ADDRESS) return hip::ILLEGAL_ADDRESS;
  if (code == STUB_LIBRARY || code == DRIVER_MISMATCH) return hip::INSUFFICIENT_DRIVER;
  std::fprintf(stderr, "hip-on-cuda: the CUDA driver answered %d\n", code);
  return hip::UNKNOWN;
}

template <class... Arguments>
int call(void* function, Arguments... arguments) {
  if (!function) return hip::INSUFFICIENT_DRIVER;
  return hip_error(reinterpret_cast<int (*)(Arguments...)>(function)(arguments...));
}

// Each use looks its function up once. Its arguments must have the driver's exact widths.
#define CUDA(name, ...)                                  \
  call(                                                  \
      [] {                                               \
        static void* const found = driver_symbol(#name); \
        return found;                                    \
      }(),                                               \
      __VA_ARGS__)

int initialise() {
  static const int status = CUDA(cuInit, 0u);
  return status;
}

int context_of(int device, void*& context) {
  static std::atomic<void*> contexts[MAX_DEVICES];
  if (const int error = initialise()) return error;
  if (device < 0 || device >= MAX_DEVICES) return hip::INVALID_DEVICE;
  if ((context = contexts[device])) return hip::SUCCESS;
  if (const int error = CUDA(cuDevicePrimaryCtxRetain, &context, device)) return error;
  contexts[device] = context;
  return hip::SUCCESS;
}

int cuda_attribute(int attribute) {
  switch (attribute) {
    case hip::L2_CACHE_SIZE: return 38;
    case hip::MANAGED_MEMORY: return 83;
    case hip::MAX_PITCH: return 11;
    case hip::WARP_SIZE: return 10;
    case hip::MEMORY_POOLS_SUPPORTED: return 115;
    case hip::VIRTUAL_MEMORY_SUPPORTED: return 102;
    default: return -1;
  }
}

}  // namespace

extern "C" {

const char* hipGetErrorName(int code) { return hip::error_name(code); }

int hipRuntimeGetVersion(int* version) {
  *version = HIP_VERSION;
  return hip::SUCCESS;
}

int hipDriverGetVersion(int* version) { return CUDA(cuDriverGetVersion, version); }

int hipGetDeviceCount(int* count) {
  if (const int error = initialise()) return error;
  return CUDA(cuDeviceGetCount, count);
}

int hipSetDevice(int device) {
  void* context = nullptr;
  if (const int error = context_of(device, context)) return error;
  current_device = device;
  return CUDA(cuCtxSetCurrent, context);
}

int hipGetDevice(int* device) {
  *device = current_device;
  return hip::SUCCESS;
}

int hipDeviceSynchronize() {
  static void* const function = driver_symbol("cuCtxSynchronize");
  return call(function);
}

int hipPointerGetAttributes(hip::PointerAttributes* attributes, u64 address) {
  constexpr int MEMORY_TYPE = 2, IS_MANAGED = 8;  // CUDA numbers host and device memory as HIP does
  int asked[] = {MEMORY_TYPE, IS_MANAGED};
  unsigned type = 0, is_managed = 0;
  void* answers[] = {&type, &is_managed};
  const int error = CUDA(cuPointerGetAttributes, 2u, &asked[0], &answers[0], address);
  using Attributes = hip::PointerAttributes;
  *attributes = {is_managed ? Attributes::MANAGED : Attributes::Type(type), {}};
  return error;
}

int hipDeviceGetPCIBusId(char* text, int bytes, int device) {
  return CUDA(cuDeviceGetPCIBusId, text, bytes, device);
}

// Only the second version tells the slices of a GPU apart.
int hipDeviceGetUuid(void* uuid, int device) { return CUDA(cuDeviceGetUuid_v2, uuid, device); }

int hipDeviceCanAccessPeer(int* can, int device, int peer) {
  return CUDA(cuDeviceCanAccessPeer, can, device, peer);
}

int hipDeviceEnablePeerAccess(int peer, unsigned flags) {
  void* context = nullptr;
  if (const int error = context_of(peer, context)) return error;
  return CUDA(cuCtxEnablePeerAccess, context, flags);
}

int hipDeviceDisablePeerAccess(int peer) {
  void* context = nullptr;
  if (const int error = context_of(peer, context)) return error;
  return CUDA(cuCtxDisablePeerAccess, context);
}

int hipDeviceGetAttribute(int* value, int attribute, int device) {
  return CUDA(cuDeviceGetAttribute, value, cuda_attribute(attribute), device);
}

int hipGetDevicePropertiesR0600(hip::Properties* properties, int device) {
  *properties = {};
  int major = 0, minor = 0;
  for (const int error :
       {CUDA(cuDeviceGetName, &properties->name[0], int(sizeof properties->name), device),
        CUDA(cuDeviceTotalMem_v2, &properties->memory_bytes, device),
        CUDA(cuDeviceGetAttribute, &major, CAPABILITY_MAJOR, device),
        CUDA(cuDeviceGetAttribute, &minor, CAPABILITY_MINOR, device)}) {
    if (error) return error;
  }
  std::snprintf(properties->architecture, sizeof properties->architecture, "sm_%d%d", major, minor);
  return hip::SUCCESS;
}

int hipMemGetInfo(size_t* free, size_t* total) { return CUDA(cuMemGetInfo_v2, free, total); }
int hipMalloc(void** address, size_t bytes) { return CUDA(cuMemAlloc_v2, address, bytes); }
int hipFree(void* address) { return CUDA(cuMemFree_v2, address); }
int hipHostFree(void* address) { return CUDA(cuMemFreeHost, address); }
int hipHostUnregister(void* address) { return CUDA(cuMemHostUnregister, address); }
int hipFreeAsync(void* address, Stream stream) { return CUDA(cuMemFreeAsync, address, stream); }

int hipHostMalloc(void** address, size_t bytes, unsigned flags) {
  return CUDA(cuMemHostAlloc, address, bytes, flags);
}

int hipMallocManaged(void** address, size_t bytes, unsigned flags) {
  return CUDA(cuMemAllocManaged, address, bytes, flags);
}

int hipMallocAsync(void** address, size_t bytes, Stream stream) {
  return CUDA(cuMemAllocAsync, address, bytes, stream);
}

int hipHostRegister(void* address, size_t bytes, unsigned flags) {
  return CUDA(cuMemHostRegister_v2, address, bytes, flags);
}

int hipHostGetDevicePointer(void** on_device, void* on_host, unsigned flags) {
  return CUDA(cuMemHostGetDevicePointer_v2, on_device, on_host, flags);
}

// The structs and enums of the virtual memory calls are laid out alike in HIP and CUDA.
int hipMemGetAllocationGranularity(size_t* bytes, const void* properties, int option) {
  return CUDA(cuMemGetAllocationGranularity, bytes, properties, option);
}

int hipMemAddressReserve(u64* address, size_t bytes, size_t alignment, u64 wanted, u64 flags) {
  return CUDA(cuMemAddressReserve, address, bytes, alignment, wanted, flags);
}

int hipMemCreate(u64* handle, size_t bytes, const void* properties, u64 flags) {
  return CUDA(cuMemCreate, handle, bytes, properties, flags);
}

int hipMemMap(u64 address, size_t bytes, size_t offset, u64 handle, u64 flags) {
  return CUDA(cuMemMap, address, bytes, offset, handle, flags);
}

int hipMemSetAccess(u64 address, size_t bytes, const void* access, size_t count) {
  return CUDA(cuMemSetAccess, address, bytes, access, count);
}

int hipMemUnmap(u64 address, size_t bytes) { return CUDA(cuMemUnmap, address, bytes); }
int hipMemRelease(u64 handle) { return CUDA(cuMemRelease, handle); }
int hipMemAddressFree(u64 address, size_t bytes) { return CUDA(cuMemAddressFree, address, bytes); }

// With unified addresses, the direction adds nothing.
int hipMemcpyAsync(u64 dst, u64 src, size_t bytes, int, Stream stream) {
  return CUDA(cuMemcpyAsync, dst, src, bytes, stream);
}

int hipMemcpy2DAsync(u64 dst, size_t dst_pitch, u64 src, size_t src_pitch, size_t width_bytes,
                     size_t rows, int, Stream stream) {
  const Copy2d plane{Copy2d::at(src, src_pitch), Copy2d::at(dst, dst_pitch), width_bytes, rows};
  return CUDA(cuMemcpy2DAsync_v2, &plane, stream);
}

int hipMemcpy3DAsync(const hip::Box* given, Stream stream) {
  if (given->src.array || given->dst.array) return hip::NOT_SUPPORTED;
  const auto side = [](const hip::Box::Side& side) {
    auto placed = Copy3d::at(u64(side.address), side.pitch_bytes, side.rows_per_plane);
    placed.x_bytes = side.position[0], placed.y = side.position[1], placed.z = side.position[2];
    return placed;
  };
  const Copy3d box{side(given->src), side(given->dst), given->width_bytes, given->rows,
                   given->planes};
  return CUDA(cuMemcpy3DAsync_v2, &box, stream);
}

int hipMemcpyBatchAsync(u64* dsts, u64* srcs, size_t* sizes, size_t count, void*, size_t*, size_t,
                        size_t* failed, Stream stream) {
  BatchAttributes attributes;
  size_t start = 0;
  return CUDA(cuMemcpyBatchAsync, dsts, srcs, sizes, count, &attributes, &start, size_t(1), failed,
              stream);
}

int hipMemsetD8Async(u64 dst, u8 value, size_t count, Stream stream) {
  return CUDA(cuMemsetD8Async, dst, value, count, stream);
}

int hipMemsetD16Async(u64 dst, u16 value, size_t count, Stream stream) {
  return CUDA(cuMemsetD16Async, dst, value, count, stream);
}

int hipMemsetD32Async(u64 dst, int value, size_t count, Stream stream) {
  return CUDA(cuMemsetD32Async, dst, value, count, stream);
}

int hipMemset2DAsync(u64 dst, size_t pitch, int value, size_t count, size_t rows, Stream stream) {
  return CUDA(cuMemsetD2D8Async, dst, pitch, u8(value), count, rows, stream);
}

// These two take their widths in bytes, so that the backend's conversion runs on a GPU too.
int hipMemsetD2D16Async(u64 dst, size_t pitch, u16 value, size_t bytes, size_t rows,
                        Stream stream) {
  return CUDA(cuMemsetD2D16Async, dst, pitch, value, bytes / sizeof value, rows, stream);
}

int hipMemsetD2D32Async(u64 dst, size_t pitch, u32 value, size_t bytes, size_t rows,
                        Stream stream) {
  return CUDA(cuMemsetD2D32Async, dst, pitch, value, bytes / sizeof value, rows, stream);
}

int hipStreamCreateWithFlags(Stream* stream, unsigned flags) {
  return CUDA(cuStreamCreate, stream, flags);
}

int hipStreamWaitEvent(Stream stream, void* event, unsigned flags) {
  return CUDA(cuStreamWaitEvent, stream, event, flags);
}

int hipStreamSynchronize(Stream stream) { return CUDA(cuStreamSynchronize, stream); }
int hipStreamQuery(Stream stream) { return CUDA(cuStreamQuery, stream); }
int hipStreamDestroy(Stream stream) { return CUDA(cuStreamDestroy_v2, stream); }
int hipEventQuery(void* event) { return CUDA(cuEventQuery, event); }
int hipEventDestroy(void* event) { return CUDA(cuEventDestroy_v2, event); }
int hipEventRecord(void* event, Stream stream) { return CUDA(cuEventRecord, event, stream); }

// CUDA has no choice of fence. The other flags are the same numbers.
int hipEventCreateWithFlags(void** event, unsigned flags) {
  return CUDA(cuEventCreate, event, unsigned(flags & ~hip::EVENT_DISABLE_SYSTEM_FENCE));
}

int hipEventElapsedTime(float* milliseconds, void* start, void* end) {
  return CUDA(cuEventElapsedTime, milliseconds, start, end);
}

int hipStreamBeginCapture(Stream stream, int mode) {
  return CUDA(cuStreamBeginCapture_v2, stream, mode);
}

int hipStreamIsCapturing(Stream stream, int* status) {
  return CUDA(cuStreamIsCapturing, stream, status);
}

int hipThreadExchangeStreamCaptureMode(int* mode) {
  return CUDA(cuThreadExchangeStreamCaptureMode, mode);
}

int hipStreamEndCapture(Stream stream, void** graph) {
  return CUDA(cuStreamEndCapture, stream, graph);
}

int hipGraphInstantiateWithFlags(void** runnable, void* graph, u64 flags) {
  return CUDA(cuGraphInstantiateWithFlags, runnable, graph, flags);
}

int hipGraphLaunch(void* runnable, Stream stream) { return CUDA(cuGraphLaunch, runnable, stream); }
int hipGraphExecDestroy(void* runnable) { return CUDA(cuGraphExecDestroy, runnable); }
int hipGraphDestroy(void* graph) { return CUDA(cuGraphDestroy, graph); }

int hipModuleLoadData(void** module, const void* image) {
  return CUDA(cuModuleLoadData, module, image);
}

int hipModuleUnload(void* module) { return CUDA(cuModuleUnload, module); }

int hipModuleGetFunction(void** function, void* module, const char* name) {
  return CUDA(cuModuleGetFunction, function, module, name);
}

int hipModuleLaunchKernel(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z,
                          unsigned shared_bytes, Stream stream, void** arguments, void** extra) {
  if (extra) return hip::NOT_SUPPORTED;  // the two end that list differently
  return CUDA(cuLaunchKernel, function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
              shared_bytes, stream, arguments, extra);
}

}  // extern "C"
