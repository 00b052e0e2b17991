// The allocations that the runtime knows. Any other address is pageable memory.
#pragma once
#include <sys/mman.h>

#include <cstddef>
#include <map>
#include <set>

#include "settings.h"
#include "streams.h"

enum class Kind { DEVICE, PINNED, REGISTERED, POOL, MAPPED };

constexpr int ANY_DEVICE = -1;

struct Block {
  size_t bytes;
  Kind kind;
  int device = ANY_DEVICE;
  Stream* freed_on = nullptr;  // which may reuse it, until the free is reached
  size_t uses = 0;
};

class Memory {
 public:
  std::map<char*, Block> blocks;
  std::set<std::pair<int, int>> peers;  // a device, and one whose memory it may reach

  // While one exists, other devices' memory faults, unless peer access is on.
  class OnlyOwn {
   public:
    OnlyOwn(const Memory& memory, int device) {
      if (number("DEVICES", 1) == 1) return;
      for (const auto& [start, block] : memory.blocks) {
        if (block.device == ANY_DEVICE || block.device == device) continue;
        if (!memory.peers.count({device, block.device})) hidden_.emplace_back(start, block.bytes);
      }
      protect(PROT_NONE);
    }
    ~OnlyOwn() { protect(PROT_READ | PROT_WRITE); }

   private:
    void protect(int access) const {
      for (const auto& [start, bytes] : hidden_) mprotect(start, bytes, access);
    }
    std::vector<std::pair<char*, size_t>> hidden_;
  };

  int device_of(char* address) const {
    return reach(address, 1) == INSIDE ? std::prev(blocks.upper_bound(address))->second.device
                                       : ANY_DEVICE;
  }

  // The size of the allocation that holds the address; 0 for pageable memory.
  size_t bytes_around(char* address) const {
    return reach(address, 1) == INSIDE ? std::prev(blocks.upper_bound(address))->second.bytes : 0;
  }

  char* allocate(size_t bytes, Kind kind, int device) {
    void* mapping = mmap(nullptr, fenced(bytes), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return nullptr;
    char* start = static_cast<char*>(mapping) + FENCE_BYTES;
    if (mprotect(start, bytes, PROT_READ | PROT_WRITE)) return nullptr;
    madvise(start, bytes, MADV_HUGEPAGE);
    blocks[start] = {bytes, kind, kind == Kind::PINNED ? ANY_DEVICE : device};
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
