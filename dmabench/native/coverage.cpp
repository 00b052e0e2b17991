// Tracks written payload bytes; see coverage.h.
#include "coverage.h"

#include <stdexcept>

// The end of the full range that holds `block`; or `block` itself.
i64 Coverage::end_of_full(i64 block) const {
  const auto after = full_.upper_bound(block);
  return after == full_.begin() ? block : larger(std::prev(after)->second, block);
}

void Coverage::mark_full(i64 first_block, i64 end_block) {
  auto after = full_.lower_bound(end_block);
  if (after != full_.end() && after->first == end_block) {
    end_block = after->second;
    after = full_.erase(after);
  }
  if (after != full_.begin() && std::prev(after)->second == first_block) {
    std::prev(after)->second = end_block;
  } else {
    full_.emplace_hint(after, first_block, end_block);
  }
}

Coverage::Added Coverage::add(i64 begin, i64 end) {
  Added added;
  const auto repeated = [&](i64 position) {
    if (added.first_repeat < 0) added.first_repeat = position;
  };
  if (begin < prefix_) {
    repeated(begin);
    begin = smaller(prefix_, end);
  }
  if (begin == prefix_ && full_.empty() && partial_.empty()) {
    added.fresh_bytes = end - begin;
    prefix_ = end;
    return added;
  }
  while (begin < end) {
    const i64 block = begin / BLOCK, start = block * BLOCK;
    if (const i64 full_end = end_of_full(block); full_end > block) {
      repeated(begin);
      begin = full_end * BLOCK;
      continue;
    }
    auto partial = partial_.lower_bound(block);
    const bool known = partial != partial_.end() && partial->first == block;
    if (!known && begin == start && end - begin >= BLOCK) {
      i64 end_block = end / BLOCK;
      if (partial != partial_.end()) end_block = smaller(end_block, partial->first);
      if (const auto next = full_.upper_bound(block); next != full_.end()) {
        end_block = smaller(end_block, next->first);
      }
      mark_full(block, end_block);
      added.fresh_bytes += end_block * BLOCK - begin;
      begin = end_block * BLOCK;
      continue;
    }
    if (!known) partial = partial_.emplace_hint(partial, block, Bits{});
    Bits& bits = partial->second;
    const i64 bytes = smaller(end, start + BLOCK) - begin;
    const Bits wanted = ~Bits{} >> (BLOCK - bytes) << (begin - start);
    added.fresh_bytes += bytes;
    if (const Bits again = bits & wanted; again.any()) {
      added.fresh_bytes -= i64(again.count());
      i64 position = begin;
      while (!again[position - start]) ++position;
      repeated(position);
    }
    if ((bits |= wanted).all()) {
      partial_.erase(partial);
      mark_full(block, block + 1);
    }
    begin += bytes;
  }
  if (full_.size() + partial_.size() > MAX_FRAGMENTS) {
    throw std::length_error("the rows leave more than 3,500,000 separate holes at one time");
  }
  return added;
}

i64 Coverage::first_hole(i64 begin, i64 end) const {
  begin = larger(begin, prefix_);
  while (begin < end) {
    const i64 block = begin / BLOCK;
    if (const i64 full_end = end_of_full(block); full_end > block) {
      begin = full_end * BLOCK;
      continue;
    }
    const auto partial = partial_.find(block);
    if (partial == partial_.end()) return begin;
    for (const i64 stop = smaller(end, (block + 1) * BLOCK); begin < stop; ++begin) {
      if (!partial->second[begin % BLOCK]) return begin;
    }
  }
  return end;
}
