// The calls that load and launch kernels. A module is a shared library from compiler.cpp.
#pragma once
#include <dlfcn.h>

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

#include "links.h"
#include "state.h"
#include "tracing.h"

namespace {

constexpr size_t MAX_SHARED_BYTES = 64 << 10;

struct Kernel {
  void (*run)(unsigned blocks, unsigned threads, unsigned shared_bytes, unsigned wavefront,
              const void* arguments);
  size_t argument_bytes;
  int device;
};

// The arguments of a fused copy begin with its two sides. Its size is taken to be that of the
// smaller allocation, less the checker's guard zones.
std::optional<Crossing> crossing_of(Stream* stream, char* dst, char* src) {
  constexpr size_t GUARDS_BYTES = 128 << 10;
  const size_t bytes = std::min(memory.bytes_around(dst), memory.bytes_around(src));
  if (bytes <= GUARDS_BYTES) return {};
  return Crossing(stream, {memory.device_of(src), memory.device_of(dst)}, bytes - GUARDS_BYTES,
                  false);
}

}  // namespace

extern "C" {

size_t argument_bytes(const Kernel* kernel) { return kernel->argument_bytes; }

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
  char* sides[2] = {};
  std::memcpy(sides, arguments[0], std::min(sizeof sides, kernel->argument_bytes));
  const auto crossing = crossing_of(stream, sides[0], sides[1]);
  stream->add([=, kept = std::string(arguments[0], kernel->argument_bytes)] {
    trace(cupti::KERNEL, 0);
    const Memory::OnlyOwn fenced(memory, kernel->device);
    kernel->run(blocks, threads, shared_bytes, number("WAVEFRONT", 64), kept.data());
    if (crossing) crossing->finish(sides[0]);
  });
  return SUCCESS;
}

}  // extern "C"
