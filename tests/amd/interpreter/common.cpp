#include "common.h"

#include <cstdio>
#include <cstdlib>
#include <set>

namespace emulator {

std::string hex(u64 number) {
  char text[20];
  std::snprintf(text, sizeof text, "0x%llx", static_cast<unsigned long long>(number));
  return text;
}

void stop(const std::string& reason) {
  std::fprintf(stderr, "emulator: %s\n", reason.c_str());
  std::abort();
}

void log_once(const std::string& line) {
  static const char* const path = std::getenv("DMABENCH_EMULATOR_LOG");
  // Never destroyed, since the GPUs' thread outlives the process's destructors.
  static auto& logged = *new std::set<std::string>;
  if (!path || !logged.insert(line).second) return;
  std::FILE* file = std::fopen(path, "a");
  if (!file) stop(std::string("cannot write the log ") + path);
  std::fprintf(file, "%s\n", line.c_str());
  std::fclose(file);
}

}  // namespace emulator
