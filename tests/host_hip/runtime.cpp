// HIP's runtime calls on host memory, with their documented rules. One runs at a time.
//
//   HOST_HIP_VERSION         as hipRuntimeGetVersion gives it; a call that is newer aborts
//   HOST_HIP_DRIVER_VERSION  the same, by default
//   HOST_HIP_WAVEFRONT       64 or 32
//   HOST_HIP_WITHOUT         the number of an attribute that the device lacks
//   HOST_HIP_WIDTHS          "elements", for 2-D memsets as documented; else bytes, as implemented
//   HOST_HIP_DEVICES         how many there are; 1 by default
//   HOST_HIP_NO_PEER         a device that no other can reach
//   HOST_HIP_BAD_LINK        "FROM TO": with peer access on, such a copy has a bit flipped
//   HOST_HIP_TRACING         what CUPTI does wrong: "drop" a record, "hang", or "abort" at exit
//   HOST_HIP_FAULT           "FUNCTION ACTION [N]", for every call or only the Nth. The action is
//                            hang, abort, a code to return in place of doing anything, or
//                            early, by which hipFreeAsync ignores its stream
#include <dlfcn.h>

#include <chrono>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>
#include <utility>

#include "hip_api.h"
#include "memory.h"
#include "state.h"
#include "tracing.h"
#include "transfers.h"
#include "virtual_memory.h"

using namespace hip;

namespace {

constexpr size_t MAX_SHARED_BYTES = 64 << 10;

size_t open_events = 0;

template <class Value>
int answer(Value* landing, Value value) {
  *landing = value;
  return SUCCESS;
}

size_t meminfo_bytes(const std::string& label) {
  std::ifstream meminfo("/proc/meminfo");
  size_t kibibytes = 0;
  for (std::string word; meminfo >> word && word != label;) {
  }
  meminfo >> kibibytes;
  return kibibytes << 10;
}

int allocate(char** address, size_t bytes, Kind kind) {
  return (*address = memory.allocate(bytes, kind, current_device)) ? SUCCESS : OUT_OF_MEMORY;
}

int release(char* address, Kind kind) {
  const std::lock_guard lock(mutex);
  if (!memory.starting_at(address, kind)) return INVALID_VALUE;
  for (Stream* stream : streams) stream->finish();
  memory.release(address);
  return SUCCESS;
}

struct Kernel {
  void (*run)(unsigned blocks, unsigned threads, unsigned shared_bytes, unsigned wavefront,
              const void* arguments);
  size_t argument_bytes;
  int device;
};

}  // namespace

extern "C" {

size_t argument_bytes(const Kernel* kernel) { return kernel->argument_bytes; }

// Streams, events and allocations, for a test that all are given back.
size_t open_handles() { return streams.size() + open_events + memory.blocks.size(); }

const char* hipGetErrorName(int code) { return error_name(code); }
int hipRuntimeGetVersion(int* version) { return answer(version, runtime_version()); }
int hipDriverGetVersion(int* version) { return answer(version, driver_version()); }

int hipSetDevice(int device) {
  return device < number("DEVICES", 1) ? answer(&current_device, device) : INVALID_DEVICE;
}

int hipGetDevice(int* device) { return answer(device, current_device); }

int hipDeviceSynchronize() {
  ENTER;
  if (strict_captures) return CAPTURE_UNSUPPORTED;
  for (Stream* stream : streams) stream->finish();
  return SUCCESS;
}

int hipPointerGetAttributes(PointerAttributes* attributes, char* address) {
  ENTER;
  auto type = PointerAttributes::UNREGISTERED;
  if (memory.reach(address, 1) == Memory::INSIDE) {
    const bool on_host = memory.device_of(address) == ANY_DEVICE;
    type = on_host ? PointerAttributes::HOST : PointerAttributes::DEVICE;
  }
  return answer(attributes, {type, {}});
}

int hipDeviceGetPCIBusId(char* text, int bytes, int device) {
  std::snprintf(text, bytes, "FFFF:%02X:00.0", device);
  return SUCCESS;
}

int hipDeviceCanAccessPeer(int* can, int device, int peer) {
  const int cut_off = number("NO_PEER", -1);
  return answer(can, int(device != peer && device != cut_off && peer != cut_off));
}

int hipDeviceEnablePeerAccess(int peer, unsigned) {
  ENTER;
  return memory.peers.insert({current_device, peer}).second ? SUCCESS : PEER_ALREADY_ENABLED;
}

int hipDeviceDisablePeerAccess(int peer) {
  ENTER;
  return memory.peers.erase({current_device, peer}) ? SUCCESS : PEER_NOT_ENABLED;
}

int hipGetDeviceCount(int* count) {
  ENTER;
  return answer(count, number("DEVICES", 1));
}

int hipDeviceGetAttribute(int* value, int attribute, int) {
  if (attribute == MEMORY_POOLS_SUPPORTED) introduced_in(POOLS_VERSION);
  if (attribute == number("WITHOUT", -1)) return answer(value, 0);
  switch (attribute) {
    case L2_CACHE_SIZE: return answer(value, 4096);
    case MAX_PITCH: return answer(value, int(MAX_PITCH_BYTES));
    case WARP_SIZE: return answer(value, number("WAVEFRONT", 64));
    case MANAGED_MEMORY:
    case VIRTUAL_MEMORY_SUPPORTED:
    case MEMORY_POOLS_SUPPORTED: return answer(value, 1);
    default: return INVALID_VALUE;
  }
}

int hipGetDevicePropertiesR0600(Properties* properties, int) {
  return answer(properties,
                {"host emulation (no GPU)", {}, meminfo_bytes("MemTotal:"), {}, ARCHITECTURE});
}

int hipMemGetInfo(size_t* free, size_t* total) {
  *total = meminfo_bytes("MemTotal:");
  return answer(free, meminfo_bytes("MemAvailable:"));
}

int hipMalloc(char** address, size_t bytes) {
  ENTER;
  if (capture_forbids()) return CAPTURE_UNSUPPORTED;
  return allocate(address, bytes, Kind::DEVICE);
}

int hipHostMalloc(char** address, size_t bytes, unsigned) {
  ENTER;
  if (capture_forbids()) return CAPTURE_UNSUPPORTED;
  return allocate(address, bytes, Kind::PINNED);
}

int hipMallocManaged(char** address, size_t bytes, unsigned flags) {
  ENTER;
  return flags == 1 || flags == 2 ? allocate(address, bytes, Kind::DEVICE) : INVALID_VALUE;
}

int hipFree(char* address) { return release(address, Kind::DEVICE); }
int hipHostFree(char* address) { return release(address, Kind::PINNED); }

int hipMallocAsync(char** address, size_t bytes, Stream* stream) {
  ENTER;
  stream = or_default(stream);
  introduced_in(POOLS_VERSION);
  for (auto& [start, block] : memory.blocks) {
    if (block.freed_on && block.bytes == bytes && block.device == current_device &&
        (block.freed_on == stream || fault.action == "early")) {
      block.freed_on = nullptr, ++block.uses;
      return answer(address, start);
    }
  }
  return allocate(address, bytes, Kind::POOL);
}

int hipFreeAsync(char* address, Stream* stream) {
  ENTER;
  stream = or_default(stream);
  Block* block = memory.starting_at(address, Kind::POOL);
  if (!block) return INVALID_VALUE;
  if (stream->capture) return SUCCESS;  // every launch of the graph uses it again
  block->freed_on = stream;
  stream->add([address, uses = block->uses] {
    const auto found = memory.blocks.find(address);
    if (found != memory.blocks.end() && found->second.uses == uses) memory.release(address);
  });
  return SUCCESS;
}

int hipHostRegister(char* address, size_t bytes, unsigned) {
  ENTER;
  if (memory.reach(address, bytes) != Memory::PAGEABLE) return ALREADY_REGISTERED;
  memory.blocks[address] = {bytes, Kind::REGISTERED};
  return SUCCESS;
}

int hipHostGetDevicePointer(char** on_device, char* on_host, unsigned) {
  ENTER;
  return memory.reach(on_host, 1) == Memory::INSIDE ? answer(on_device, on_host) : INVALID_VALUE;
}

int hipHostUnregister(char* address) {
  ENTER;
  if (!memory.starting_at(address, Kind::REGISTERED)) return NOT_REGISTERED;
  memory.blocks.erase(address);
  return SUCCESS;
}

int hipMemcpyAsync(char* dst, char* src, size_t bytes, int kind, Stream* stream) {
  ENTER;
  stream = or_default(stream);
  return copy_run(dst, src, bytes, kind, stream);
}

int hipMemcpy2DAsync(char* dst, size_t dst_pitch, char* src, size_t src_pitch, size_t width_bytes,
                     size_t rows, int kind, Stream* stream) {
  ENTER;
  const auto side = [&](char* address, size_t pitch_bytes) {
    return Box::Side{nullptr, {}, address, pitch_bytes, width_bytes, rows};
  };
  return copy_pitched({side(src, src_pitch), side(dst, dst_pitch), width_bytes, rows, 1, kind},
                      stream);
}

int hipMemcpy3DAsync(const Box* box, Stream* stream) {
  ENTER;
  return copy_pitched(*box, stream);
}

int hipMemcpyBatchAsync(char** dsts, char** srcs, size_t* sizes, size_t count, void* attributes,
                        size_t*, size_t attribute_count, size_t* failed, Stream* stream) {
  ENTER;
  introduced_in(BATCHES_VERSION);
  if (!count || !stream || attributes || attribute_count) return INVALID_VALUE;
  // Backwards, because no order is promised.
  for (size_t k = count; k--;) {
    *failed = k;
    if (const int error = copy_run(dsts[k], srcs[k], sizes[k], COPY_BY_ADDRESS, stream))
      return error;
  }
  return SUCCESS;
}

int hipMemsetD8Async(char* dst, uint8_t value, size_t count, Stream* stream) {
  ENTER;
  return set_run(dst, value, count, stream);
}

int hipMemsetD16Async(char* dst, uint16_t value, size_t count, Stream* stream) {
  ENTER;
  return set_run(dst, value, count, stream);
}

int hipMemsetD32Async(char* dst, int value, size_t count, Stream* stream) {
  ENTER;
  return set_run(dst, value, count, stream);
}

int hipMemset2DAsync(char* dst, size_t pitch, int value, size_t bytes, size_t rows,
                     Stream* stream) {
  ENTER;
  return set(dst, pitch, uint8_t(value), bytes, rows, stream);
}

int hipMemsetD2D16Async(char* dst, size_t pitch, uint16_t value, size_t width, size_t rows,
                        Stream* stream) {
  ENTER;
  return set_wide(dst, pitch, value, width, rows, stream);
}

int hipMemsetD2D32Async(char* dst, size_t pitch, uint32_t value, size_t width, size_t rows,
                        Stream* stream) {
  ENTER;
  return set_wide(dst, pitch, value, width, rows, stream);
}

int hipStreamCreateWithFlags(Stream** stream, unsigned) {
  ENTER;
  return answer(stream, streams.emplace_back(new Stream{current_device}));
}

// The object stays, since events and other streams may still refer to it.
int hipStreamDestroy(Stream* stream) {
  ENTER;
  const auto found = std::find(streams.begin(), streams.end(), stream);
  if (found == streams.end()) return INVALID_HANDLE;
  stream->finish();
  streams.erase(found);
  return SUCCESS;
}

int hipStreamSynchronize(Stream* stream) {
  ENTER;
  if (capture_forbids()) return CAPTURE_UNSUPPORTED;
  stream = or_default(stream);
  if (stream->capture) return CAPTURE_UNSUPPORTED;
  stream->finish();
  return SUCCESS;
}

int hipStreamQuery(Stream* stream) {
  ENTER;
  stream->start_in_background();
  return NOT_READY;
}

int hipEventCreate(Event** event) {
  ENTER;
  ++open_events;
  return answer(event, new Event);
}

int hipEventQuery(const Event* event) {
  ENTER;
  if (capture_forbids()) return CAPTURE_UNSUPPORTED;
  return event->is_pending() ? NOT_READY : SUCCESS;
}

int hipEventDestroy(Event* event) {
  ENTER;
  --open_events;
  if (event->is_pending()) {
    event->stream->add([event] { delete event; });
  } else {
    delete event;
  }
  return SUCCESS;
}

int hipEventRecord(Event* event, Stream* stream) {
  ENTER;
  stream = or_default(stream);
  stream->add([event] {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    event->milliseconds = std::chrono::duration<double, std::milli>(now).count();
  });
  event->stream = stream, event->position = stream->queued();
  return SUCCESS;
}

int hipStreamWaitEvent(Stream* stream, const Event* event, unsigned) {
  ENTER;
  if (event->stream) stream->waits.push_back({stream->queued(), event->position, event->stream});
  stream->add([] {});
  return SUCCESS;
}

int hipEventElapsedTime(float* milliseconds, const Event* start, const Event* end) {
  ENTER;
  for (const Event* event : {start, end}) {
    if (!event->stream) return INVALID_HANDLE;
    if (event->is_pending()) return NOT_READY;
  }
  return answer(milliseconds, float(end->milliseconds - start->milliseconds));
}

int hipStreamBeginCapture(Stream* stream, int mode) {
  ENTER;
  if (stream->capture) return INVALID_VALUE;
  stream->is_capture_strict = mode != RELAXED_CAPTURE;
  strict_captures += stream->is_capture_strict;
  return answer(&stream->capture, new Graph);
}

int hipStreamIsCapturing(Stream* stream, int* status) {
  ENTER;
  return answer(status, int(stream && stream->capture));
}

int hipThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return SUCCESS;
}

int hipStreamEndCapture(Stream* stream, Graph** graph) {
  ENTER;
  strict_captures -= std::exchange(stream->is_capture_strict, false);
  return stream->capture ? answer(graph, std::exchange(stream->capture, nullptr)) : INVALID_VALUE;
}

int hipGraphInstantiateWithFlags(Graph** runnable, const Graph* graph, unsigned long long) {
  return answer(runnable, new Graph(*graph));
}

int hipGraphLaunch(const Graph* runnable, Stream* stream) {
  ENTER;
  for (const Work& work : *runnable) stream->add(work);
  return SUCCESS;
}

int hipGraphDestroy(Graph* graph) {
  delete graph;
  return SUCCESS;
}

int hipGraphExecDestroy(Graph* runnable) { return hipGraphDestroy(runnable); }

int hipModuleLoadData(void** module, const char* image) {
  ENTER;
  if (capture_forbids()) return CAPTURE_UNSUPPORTED;
  size_t bytes;
  std::memcpy(&bytes, image, sizeof bytes);
  std::string file = std::filesystem::temp_directory_path() / "host-hip-XXXXXX";
  close(mkstemp(file.data()));
  std::ofstream(file, std::ios::binary).write(image + sizeof bytes, bytes);
  *module = dlopen(file.c_str(), RTLD_NOW);
  unlink(file.c_str());
  return *module ? SUCCESS : INVALID_IMAGE;
}

int hipModuleUnload(void* module) { return dlclose(module) ? INVALID_HANDLE : SUCCESS; }

int hipModuleGetFunction(Kernel** kernel, void* module, const char* name) {
  if (!dlsym(module, name)) return NOT_FOUND;
  const auto run = reinterpret_cast<decltype(Kernel::run)>(dlsym(module, "run"));
  const auto bytes = reinterpret_cast<size_t (*)()>(dlsym(module, "argument_bytes"));
  return answer(kernel, new Kernel{run, bytes(), current_device});
}

int hipModuleLaunchKernel(const Kernel* kernel, unsigned blocks, unsigned grid_y, unsigned grid_z,
                          unsigned threads, unsigned block_y, unsigned block_z,
                          unsigned shared_bytes, Stream* stream, char** arguments, void** extra) {
  ENTER;
  stream = or_default(stream);
  if (extra || grid_y != 1 || grid_z != 1 || block_y != 1 || block_z != 1) return NOT_SUPPORTED;
  if (!blocks || !threads || threads > 1024 || uint64_t(blocks) * threads >> 32) {
    return INVALID_CONFIGURATION;
  }
  if (shared_bytes > MAX_SHARED_BYTES) return INVALID_VALUE;
  if (kernel->device != current_device || stream->device != current_device) return INVALID_HANDLE;
  while (tracing.enabled && setting("TRACING") == "hang" && shared_bytes) pause();
  stream->add([=, kept = std::string(arguments[0], kernel->argument_bytes)] {
    trace(cupti::KERNEL, 0);
    const Memory::OnlyOwn fenced(memory, kernel->device);
    kernel->run(blocks, threads, shared_bytes, number("WAVEFRONT", 64), kept.data());
  });
  return SUCCESS;
}

}  // extern "C"
