// The functions of the C library, and one of AMD's runtime, that this library replaces when it is
// preloaded. They lead the runtime to the emulated driver, and pass all else on.
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <hsa/amd_hsa_signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xf86drm.h>

#include <cstdarg>

#include "requests.h"

#define ORIGINAL(name) \
  static const auto original = reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name))

namespace emulator {
namespace {

constexpr std::string_view kSysfsTopology = "/sys/devices/virtual/kfd/kfd/topology";

std::string redirected(std::string_view path) {
  if (!path.starts_with(kSysfsTopology)) return std::string(path);
  return topology_folder().append(path.substr(kSysfsTopology.size()));
}

// The real driver is told by the kernel when a process's pages go away.
void forget_process_memory(void* start, size_t bytes) {
  Machine* machine = Machine::if_started();
  if (!machine) return;
  const Machine::Lock lock(*machine);
  const u64 whole_pages = (bytes + kPageBytes - 1) / kPageBytes * kPageBytes;
  for (Gpu& gpu : machine->gpus) {
    gpu.pages.unmap_process_memory(reinterpret_cast<u64>(start), whole_pages);
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int open(const char* path, int flags, ...) {
  ORIGINAL(open);
  if (path == std::string_view("/dev/kfd")) {
    return fcntl(Machine::get().buffers.file(), F_DUPFD_CLOEXEC, 0);
  }
  if (Machine::if_started() && std::string_view(path).starts_with("/dev/dri/renderD")) {
    return drmOpenRender(std::atoi(path + std::strlen("/dev/dri/renderD")));
  }
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  return original(path, flags, mode);
}

FILE* fopen(const char* path, const char* mode) {
  ORIGINAL(fopen);
  return original(redirected(path).c_str(), mode);
}

DIR* opendir(const char* path) {
  ORIGINAL(opendir);
  return original(redirected(path).c_str());
}

int ioctl(int descriptor, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* const arguments = va_arg(rest, void*);
  va_end(rest);
  Machine* machine = Machine::if_started();
  if (!machine || !machine->buffers.is_file(descriptor)) {
    return syscall(SYS_ioctl, descriptor, request, arguments);
  }
  const int error = handle_request(*machine, request, arguments);
  if (!error) return 0;
  errno = error;
  return -1;
}

// New pages may lie where malloc has released shared ones, which it does without calling munmap.
void* mmap(void* address, size_t bytes, int protection, int flags, int file,
           off_t offset) noexcept {
  const long start = syscall(SYS_mmap, address, bytes, protection, flags, file, offset);
  if (start != -1) forget_process_memory(reinterpret_cast<void*>(start), bytes);
  return reinterpret_cast<void*>(start);
}

int munmap(void* start, size_t bytes) noexcept {
  forget_process_memory(start, bytes);
  return syscall(SYS_munmap, start, bytes);
}

// HIP waits by spinning, which would take a core from the GPUs' thread. So an endless wait sleeps
// first, and the runtime's own then finds it over.
hsa_signal_value_t hsa_signal_wait_scacquire(hsa_signal_t signal, hsa_signal_condition_t condition,
                                             hsa_signal_value_t reference, uint64_t timeout,
                                             hsa_wait_state_t hint) {
  // The runtime is usually loaded privately, where RTLD_NEXT does not look.
  static const auto original = reinterpret_cast<decltype(&::hsa_signal_wait_scacquire)>(
      dlsym(dlopen("libhsa-runtime64.so.1", RTLD_LAZY), "hsa_signal_wait_scacquire"));
  if (Machine* machine = Machine::if_started(); machine && timeout == UINT64_MAX) {
    const auto* state = reinterpret_cast<const amd_signal_t*>(signal.handle);
    machine->sleep_until([&] { return meets_condition(state->value, condition, reference); });
  }
  return original(signal, condition, reference, timeout, hint);
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace emulator
