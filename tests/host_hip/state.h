// What every call shares: the lock, the devices' state, the version, and the fault to plant.
#pragma once
#include <unistd.h>

#include <cstdio>
#include <map>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

#include "hip_api.h"
#include "memory.h"
#include "settings.h"
#include "streams.h"

using namespace hip;

namespace {

constexpr size_t MAX_PITCH_BYTES = (1u << 31) - 1;
constexpr int POOLS_VERSION = 50200000, PARTIAL_MAPS_VERSION = 60200000, BATCHES_VERSION = 70100000;
constexpr int GLOBAL_CAPTURE = 0, RELAXED_CAPTURE = 2;

std::recursive_mutex mutex;
thread_local int current_device = 0;
Memory memory;
std::vector<Stream*> streams;

thread_local int capture_mode = GLOBAL_CAPTURE;
int strict_captures = 0;  // those under way that were not begun in the relaxed mode

template <class Value>
int answer(Value* landing, Value value) {
  *landing = value;
  return SUCCESS;
}

// A null handle is the default stream of the thread's device.
Stream* or_default(Stream* stream) {
  static std::map<int, Stream*> defaults;
  if (stream) return stream;
  Stream*& made = defaults[current_device];
  return made ? made : made = streams.emplace_back(new Stream{current_device});
}

// Whether a capture now forbids the calls that allocate, load, or ask what has finished.
bool capture_forbids() { return strict_captures && capture_mode != RELAXED_CAPTURE; }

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
    if (function != called || action == "early" || action == "first-row") return false;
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
