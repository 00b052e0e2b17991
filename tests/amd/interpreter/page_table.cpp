#include "page_table.h"

#include <algorithm>
#include <cstring>

namespace emulator {

void PageTable::map(const Mapping& mapping) {
  unmap(mapping.start, mapping.size);
  by_end_[mapping.start + mapping.size] = mapping;
}

void PageTable::remove(u64 start, u64 size, bool only_process_memory) {
  const u64 end = start + size;
  auto next = by_end_.upper_bound(start);
  while (next != by_end_.end() && next->second.start < end) {
    const auto [old_end, old] = *next++;
    if (only_process_memory && !old.is_process_memory) continue;
    by_end_.erase(old_end);
    if (old.start < start) (by_end_[start] = old).size = start - old.start;
    if (old_end > end) {
      Mapping& rest = by_end_[old_end] = old;
      rest.start = end, rest.size = old_end - end, rest.host = old.host_of(end);
    }
  }
}

const Mapping& PageTable::find(u64 address, Access access) const {
  const auto found = by_end_.upper_bound(address);
  if (found == by_end_.end() || found->second.start > address) throw MemoryFault{address, false};
  if (access == Access::kWrite && !found->second.is_writable) throw MemoryFault{address, true};
  return found->second;
}

template <class Visit>
void PageTable::for_each_part(u64 address, u64 bytes, Access access, Visit visit) const {
  for (u64 done = 0; done < bytes;) {
    const Mapping& mapping = find(address + done, access);
    const u64 part = std::min(bytes - done, mapping.start + mapping.size - (address + done));
    visit(mapping.host_of(address + done), done, part);
    done += part;
  }
}

void PageTable::read(u64 address, void* data, u64 bytes) const {
  for_each_part(address, bytes, Access::kRead, [&](const u8* host, u64 done, u64 part) {
    std::memmove(static_cast<u8*>(data) + done, host, part);
  });
}

void PageTable::write(u64 address, const void* data, u64 bytes) const {
  for_each_part(address, bytes, Access::kWrite, [&](u8* host, u64 done, u64 part) {
    std::memmove(host, static_cast<const u8*>(data) + done, part);
  });
}

void PageTable::copy(u64 to, u64 from, u64 bytes) const {
  for_each_part(from, bytes, Access::kRead,
                [&](const u8* host, u64 done, u64 part) { write(to + done, host, part); });
}

}  // namespace emulator
