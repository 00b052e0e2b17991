// The calls that give versions, describe and choose devices, and set peer access.
#pragma once
#include <cstdio>
#include <cstring>
#include <fstream>
#include <string>

#include "links.h"
#include "state.h"

namespace {

size_t meminfo_bytes(const std::string& label) {
  std::ifstream meminfo("/proc/meminfo");
  size_t kibibytes = 0;
  for (std::string word; meminfo >> word && word != label;) {
  }
  meminfo >> kibibytes;
  return kibibytes << 10;
}

}  // namespace

extern "C" {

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

int hipDeviceGetPCIBusId(char* text, int bytes, int device) {
  std::snprintf(text, bytes, "FFFF:%02X:00.0", device);
  return SUCCESS;
}

// As AMD's: 16 hex digits with no terminator, or "XX" from a device that has none.
int hipDeviceGetUuid(char* uuid, int device) {
  char digits[17] = "XX";
  const int first = number("UUID", 1);
  if (first) std::snprintf(digits, sizeof digits, "%016x", first + device);
  std::memcpy(uuid, digits, 16);
  return SUCCESS;
}

int hipDeviceCanAccessPeer(int* can, int device, int peer) {
  const int cut_off = number("NO_PEER", -1);
  const bool is_lost =
      device == cut_off || peer == cut_off || fault_on({device, peer}) == "no-peer";
  return answer(can, int(device != peer && !is_lost));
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

}  // extern "C"
