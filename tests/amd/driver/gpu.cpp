#include "gpu.h"

#include <unistd.h>

#include <fstream>

namespace emulator {
namespace {

std::string first_line(const std::string& path) {
  std::string line;
  if (!std::getline(std::ifstream(path), line)) stop("cannot read " + path);
  return line;
}

u64 property(const std::string& folder, const std::string& wanted) {
  std::ifstream file(folder + "/properties");
  std::string name;
  for (u64 value; file >> name >> value;) {
    if (name == wanted) return value;
  }
  stop("no property " + wanted + " in " + folder);
}

}  // namespace

std::string topology_folder() {
  const char* folder = std::getenv("DMABENCH_EMULATOR_TOPOLOGY");
  if (!folder) stop("DMABENCH_EMULATOR_TOPOLOGY is not set; start the command with `emulate`");
  return folder;
}

Gpu::Gpu(const std::string& node)
    : id(std::stoul(first_line(node + "/gpu_id"))),
      render_minor(property(node, "drm_render_minor")),
      architecture(first_line(node + "/name")),
      name("Emulated " + architecture),
      memory_bytes(property(node + "/mem_banks/0", "size_in_bytes")),
      code(architecture, pages) {}

std::deque<Gpu> read_gpus() {
  std::deque<Gpu> gpus;
  for (int number = 1;; ++number) {  // node 0 is the CPU
    const std::string node = topology_folder() + "/nodes/" + std::to_string(number);
    if (access(node.c_str(), F_OK)) return gpus;
    gpus.emplace_back(node);
  }
}

}  // namespace emulator
