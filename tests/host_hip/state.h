// What every call shares: the lock, the devices' state, the version, and the fault to plant.
#pragma once
#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

#include "memory.h"
#include "settings.h"
#include "streams.h"

namespace {

constexpr int POOLS_VERSION = 50200000, BATCHES_VERSION = 70100000;

std::recursive_mutex mutex;
thread_local int current_device = 0;
Memory memory;
std::vector<Stream*> streams;

int runtime_version() { return number("VERSION", BATCHES_VERSION); }
int driver_version() { return number("DRIVER_VERSION", runtime_version()); }

void introduced_in(int version) {
  if (driver_version() >= version) return;
  std::fprintf(stderr, "host HIP: this call is newer than the driver\n");
  std::abort();
}

struct Fault {
  std::string function, action;
  long only_call = 0, calls = 0;

  Fault() { std::istringstream(setting("FAULT")) >> function >> action >> only_call; }

  bool strikes(const char* called) {
    if (function != called || action == "early") return false;
    if (only_call && ++calls != only_call) return false;
    if (action == "abort") OnDevice::fault(nullptr);
    while (action == "hang") pause();
    return true;
  }
} fault;

#define ENTER                        \
  const std::lock_guard lock(mutex); \
  if (fault.strikes(__func__)) return std::stoi(fault.action)

}  // namespace
