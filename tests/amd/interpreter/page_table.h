// One GPU's view of memory. Every access by a kernel or a copy engine goes through it.
#pragma once

#include <map>

#include "common.h"

namespace emulator {

// Thrown by an access that the page table does not allow.
struct MemoryFault {
  u64 address;
  bool is_read_only;  // otherwise nothing is mapped there
};

enum class Access { kRead, kWrite };

// Consecutive GPU addresses, and the host memory that holds them.
struct Mapping {
  u64 start = 0, size = 0;
  u8* host = nullptr;
  bool is_writable = true;
  bool is_process_memory = false;  // the process's own pages, not a buffer of the driver's

  bool holds(u64 address, u64 bytes) const {
    return address - start < size && bytes <= size - (address - start);
  }
  u8* host_of(u64 address) const { return host + (address - start); }
};

class PageTable {
 public:
  // Replaces whatever was mapped there.
  void map(const Mapping& mapping);
  void unmap(u64 start, u64 size) { remove(start, size, false); }
  void unmap_process_memory(u64 start, u64 size) { remove(start, size, true); }

  // These throw MemoryFault.
  const Mapping& find(u64 address, Access access) const;
  void read(u64 address, void* data, u64 bytes) const;
  void write(u64 address, const void* data, u64 bytes) const;
  void copy(u64 to, u64 from, u64 bytes) const;

  // The host's pointer to `count` objects that lie in one mapping.
  template <class T>
  T* pointer(u64 address, Access access, u64 count = 1) const {
    const Mapping& mapping = find(address, access);
    if (!mapping.holds(address, count * sizeof(T))) {
      throw MemoryFault{mapping.start + mapping.size, false};
    }
    return reinterpret_cast<T*>(mapping.host_of(address));
  }

 private:
  void remove(u64 start, u64 size, bool only_process_memory);

  // Calls `visit(host, bytes before it, its bytes)` for each mapping's part of a range.
  template <class Visit>
  void for_each_part(u64 address, u64 bytes, Access access, Visit visit) const;

  std::map<u64, Mapping> by_end_;
};

}  // namespace emulator
