// Which payload bytes have been written. Memory grows with the holes, not with the payload.
#pragma once
#include <bitset>
#include <map>

#include "portable.h"

// A set of byte positions.
class Coverage {
 public:
  struct Added {
    i64 fresh_bytes = 0, first_repeat = -1;
  };

  Added add(i64 begin, i64 end);

  // The first position in [begin, end) that is not covered, or `end`.
  i64 first_hole(i64 begin, i64 end) const;

 private:
  static constexpr i64 BLOCK = 512;
  static constexpr size_t MAX_FRAGMENTS = 3'500'000;
  using Bits = std::bitset<BLOCK>;

  i64 end_of_full(i64 block) const;
  void mark_full(i64 first_block, i64 end_block);

  i64 prefix_ = 0;               // all before it is covered: in-order work needs nothing else
  std::map<i64, i64> full_;      // ranges of blocks
  std::map<i64, Bits> partial_;  // byte-wide seeding would make a range of every byte
};
