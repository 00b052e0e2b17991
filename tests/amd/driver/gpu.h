// One emulated GPU, as the driver and its queues see it.
#pragma once

#include <deque>

#include "../interpreter/code_cache.h"

namespace emulator {

// The folder that stands in for KFD's part of sysfs. tests/amd/topology.py writes it.
std::string topology_folder();

struct Gpu {
  // `node` is its folder in the topology.
  explicit Gpu(const std::string& node);

  const u32 id, render_minor;
  const std::string architecture, name;
  const u64 memory_bytes;
  u64 allocated_bytes = 0;
  PageTable pages;
  CodeCache code;
};

// All the topology's GPUs.
std::deque<Gpu> read_gpus();

}  // namespace emulator
