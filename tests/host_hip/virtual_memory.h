// HIP's virtual memory calls: reserved addresses fault until memory is mapped there and opened.
#pragma once
#include <sys/mman.h>

#include <cstdint>

#include "hip_api.h"
#include "state.h"

namespace {

constexpr size_t GRANULE_BYTES = 4096;

struct Location {
  int type, device;
  bool is_device() const { return type == 1 && device < number("DEVICES", 1); }
};

struct AllocationProperties {
  int type, handle_types;
  Location location;
  bool are_valid() const { return type == 1 && location.is_device(); }
};

struct Access {
  Location location;
  int flags;
};

struct PhysicalMemory {
  size_t bytes;
  int device;
};

}  // namespace

extern "C" {

int hipMemGetAllocationGranularity(size_t* bytes, const AllocationProperties* properties, int) {
  *bytes = GRANULE_BYTES;
  return properties->are_valid() ? hip::SUCCESS : hip::INVALID_VALUE;
}

int hipMemAddressReserve(void** address, size_t bytes, size_t, void*, uint64_t) {
  ENTER;
  if (bytes % GRANULE_BYTES) return hip::INVALID_VALUE;
  *address = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return *address == MAP_FAILED ? hip::OUT_OF_MEMORY : hip::SUCCESS;
}

int hipMemCreate(PhysicalMemory** handle, size_t bytes, const AllocationProperties* properties,
                 uint64_t) {
  ENTER;
  if (bytes % GRANULE_BYTES || !properties->are_valid()) return hip::INVALID_VALUE;
  *handle = new PhysicalMemory{bytes, properties->location.device};
  return hip::SUCCESS;
}

int hipMemMap(char* address, size_t bytes, size_t offset, const PhysicalMemory* handle, uint64_t) {
  ENTER;
  introduced_in(PARTIAL_MAPS_VERSION);  // before it, AMD's ignores the address and the size
  if (offset || bytes != handle->bytes || uintptr_t(address) % GRANULE_BYTES) {
    return hip::INVALID_VALUE;
  }
  memory.blocks[address] = {bytes, Kind::MAPPED, handle->device};
  return hip::SUCCESS;
}

int hipMemSetAccess(char* address, size_t bytes, const Access* access, size_t count) {
  ENTER;
  constexpr int READ_AND_WRITE = 3;
  const Block* block = memory.starting_at(address, Kind::MAPPED);
  if (!block || count != 1 || access->flags != READ_AND_WRITE || !access->location.is_device() ||
      access->location.device != block->device) {
    return hip::INVALID_VALUE;
  }
  madvise(address, bytes, MADV_HUGEPAGE);
  return mprotect(address, bytes, PROT_READ | PROT_WRITE) ? hip::OUT_OF_MEMORY : hip::SUCCESS;
}

// Unlike hipFree, this does not wait for the work in flight.
int hipMemUnmap(char* address, size_t bytes) {
  ENTER;
  if (!memory.starting_at(address, Kind::MAPPED)) return hip::INVALID_VALUE;
  memory.blocks.erase(address);
  mprotect(address, bytes, PROT_NONE);
  return hip::SUCCESS;
}

int hipMemRelease(PhysicalMemory* handle) {
  delete handle;
  return hip::SUCCESS;
}

int hipMemAddressFree(char* address, size_t bytes) {
  return munmap(address, bytes) ? hip::INVALID_VALUE : hip::SUCCESS;
}

}  // extern "C"
