// The allocations that the runtime knows. Any other address is pageable memory.
#pragma once
#include <sys/mman.h>

#include <cstddef>
#include <map>

#include "streams.h"

enum class Kind { DEVICE, PINNED, REGISTERED, POOL };

struct Block {
  size_t bytes;
  Kind kind;
  Stream* freed_on = nullptr;  // which may reuse it, until the free is reached
  size_t uses = 0;
};

class Memory {
 public:
  std::map<char*, Block> blocks;

  char* allocate(size_t bytes, Kind kind) {
    void* mapping = mmap(nullptr, fenced(bytes), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return nullptr;
    char* start = static_cast<char*>(mapping) + FENCE_BYTES;
    if (mprotect(start, bytes, PROT_READ | PROT_WRITE)) return nullptr;
    madvise(start, bytes, MADV_HUGEPAGE);
    blocks[start] = {bytes, kind};
    return start;
  }

  void release(char* start) {
    munmap(start - FENCE_BYTES, fenced(blocks[start].bytes));
    blocks.erase(start);
  }

  Block* starting_at(char* start, Kind kind) {
    const auto found = blocks.find(start);
    const bool live = found != blocks.end() && !found->second.freed_on;
    return live && found->second.kind == kind ? &found->second : nullptr;
  }

  enum Reach { INSIDE, OUTSIDE, PAGEABLE };

  Reach reach(char* address, size_t bytes) const {
    auto found = blocks.upper_bound(address);
    if (found == blocks.begin()) return PAGEABLE;
    const auto& [start, block] = *--found;
    const size_t offset = address - start;
    if (offset >= block.bytes) return PAGEABLE;
    return bytes <= block.bytes - offset && !block.freed_on ? INSIDE : OUTSIDE;
  }

 private:
  static constexpr size_t FENCE_BYTES = 1 << 20;
  static size_t fenced(size_t bytes) { return bytes + 2 * FENCE_BYTES; }
};
