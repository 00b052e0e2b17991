// The interface of AMD's kernel driver, KFD, with the parts that older Linux headers lack.
#pragma once

#include <linux/kfd_ioctl.h>

#include <chrono>

#include "../interpreter/common.h"

namespace emulator {

// The runtime's virtual memory calls need 1.15.
constexpr u32 kKfdMajorVersion = 1, kKfdMinorVersion = 16;

constexpr u32 kExportDmabufRequest = 0x24, kRuntimeEnableRequest = 0x25;

struct ExportDmabufArguments {
  u64 handle;
  u32 flags, dmabuf_fd;
};

struct RuntimeEnableArguments {
  u64 debugger_data;
  u32 mode, capabilities;
};

constexpr u32 kDriverDumpsCore = 0x80000000;  // one of those capabilities

constexpr u64 kPageBytes = 4096;

// The GPUs' clock, which is also the host's.
constexpr u64 kTicksPerSecond = 1'000'000'000;
inline u64 clock_ticks() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace emulator
