// The calls that allocate, free and register memory, and say what an address is.
#pragma once
#include "state.h"

namespace {

int allocate(char** address, size_t bytes, Kind kind) {
  return (*address = memory.allocate(bytes, kind, current_device)) ? SUCCESS : OUT_OF_MEMORY;
}

int release(char* address, Kind kind) {
  const std::lock_guard lock(mutex);
  if (!memory.starting_at(address, kind)) return INVALID_VALUE;
  for (Stream* stream : streams) stream->finish();
  memory.release(address);
  return SUCCESS;
}

}  // namespace

extern "C" {

int hipPointerGetAttributes(PointerAttributes* attributes, char* address) {
  ENTER;
  auto type = PointerAttributes::UNREGISTERED;
  if (memory.reach(address, 1) == Memory::INSIDE) {
    const bool on_host = memory.device_of(address) == ANY_DEVICE;
    type = on_host ? PointerAttributes::HOST : PointerAttributes::DEVICE;
  }
  return answer(attributes, {type, {}});
}

int hipMalloc(char** address, size_t bytes) {
  ENTER;
  if (capture_forbids()) return CAPTURE_UNSUPPORTED;
  return allocate(address, bytes, Kind::DEVICE);
}

int hipHostMalloc(char** address, size_t bytes, unsigned) {
  ENTER;
  if (capture_forbids()) return CAPTURE_UNSUPPORTED;
  return allocate(address, bytes, Kind::PINNED);
}

int hipMallocManaged(char** address, size_t bytes, unsigned flags) {
  ENTER;
  return flags == 1 || flags == 2 ? allocate(address, bytes, Kind::DEVICE) : INVALID_VALUE;
}

int hipFree(char* address) { return release(address, Kind::DEVICE); }
int hipHostFree(char* address) { return release(address, Kind::PINNED); }

int hipMallocAsync(char** address, size_t bytes, Stream* stream) {
  ENTER;
  stream = or_default(stream);
  introduced_in(POOLS_VERSION);
  for (auto& [start, block] : memory.blocks) {
    if (block.freed_on && block.bytes == bytes && block.device == current_device &&
        (block.freed_on == stream || fault.action == "early")) {
      block.freed_on = nullptr, ++block.uses;
      return answer(address, start);
    }
  }
  return allocate(address, bytes, Kind::POOL);
}

int hipFreeAsync(char* address, Stream* stream) {
  ENTER;
  stream = or_default(stream);
  Block* block = memory.starting_at(address, Kind::POOL);
  if (!block) return INVALID_VALUE;
  if (stream->capture) return SUCCESS;  // every launch of the graph uses it again
  block->freed_on = stream;
  stream->add([address, uses = block->uses] {
    const auto found = memory.blocks.find(address);
    if (found != memory.blocks.end() && found->second.uses == uses) memory.release(address);
  });
  return SUCCESS;
}

int hipHostRegister(char* address, size_t bytes, unsigned) {
  ENTER;
  if (memory.reach(address, bytes) != Memory::PAGEABLE) return ALREADY_REGISTERED;
  memory.blocks[address] = {bytes, Kind::REGISTERED};
  return SUCCESS;
}

int hipHostGetDevicePointer(char** on_device, char* on_host, unsigned) {
  ENTER;
  return memory.reach(on_host, 1) == Memory::INSIDE ? answer(on_device, on_host) : INVALID_VALUE;
}

int hipHostUnregister(char* address) {
  ENTER;
  if (!memory.starting_at(address, Kind::REGISTERED)) return NOT_REGISTERED;
  memory.blocks.erase(address);
  return SUCCESS;
}

}  // extern "C"
