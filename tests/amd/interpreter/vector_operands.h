// Reads and writes an operand for all 64 lanes at once. Handlers compute inactive lanes too, and
// only the write is masked, so that their loops have no branches and the host can vectorise them.
#pragma once

#include <bit>
#include <type_traits>

#include "instruction.h"

namespace emulator {

// One word of a source. It is the register itself if that can be used, and else lies in `spare`.
const Lanes& read_lanes(const Wave& wave, const Operand& operand, int word, Lanes& spare);

// Writes one word of a destination, in the active lanes. `values` may be changed.
void write_lanes(Wave& wave, const Operand& operand, int word, Lanes& values);

// Between a mask with a bit for each lane, and lanes that are 0 or 1.
void expand_mask(u64 mask, Lanes& bits);
u64 pack_mask(const Lanes& bits);

// A source that gives each lane a T. A bool is the lane's bit of a scalar mask.
template <class T>
class Source {
 public:
  Source(const Wave& wave, const Operand& operand) {
    if constexpr (std::is_same_v<T, bool>) {
      expand_mask(read_scalar<u64>(wave, operand), spare_[0]);
      words_[0] = spare_;
    } else {
      for (int word = 0; word < kWords; ++word) {
        words_[word] = &read_lanes(wave, operand, word, spare_[word]);
      }
    }
  }
  Source(const Source&) = delete;

  T operator[](int lane) const {
    if constexpr (kWords == 2) {
      return (*words_[0])[lane] | u64{(*words_[1])[lane]} << 32;
    } else if constexpr (std::is_same_v<T, float>) {
      return std::bit_cast<float>((*words_[0])[lane]);
    } else {
      return (*words_[0])[lane];
    }
  }

 private:
  static constexpr int kWords = sizeof(T) == 8 ? 2 : 1;
  Lanes spare_[kWords];
  const Lanes* words_[kWords];
};

// Sets the destination to `value(lane)`. A 16-bit result clears the register's upper half.
template <class Value>
void write_each_lane(Wave& wave, const Operand& destination, Value value) {
  using T = decltype(value(0));
  Lanes low, high;
  for (int lane = 0; lane < kLanes; ++lane) {
    const T result = value(lane);
    if constexpr (std::is_same_v<T, float>) {
      low[lane] = std::bit_cast<u32>(result);
    } else {
      low[lane] = std::make_unsigned_t<T>(result);
      high[lane] = u64(result) >> 32;
    }
  }
  write_lanes(wave, destination, 0, low);
  if constexpr (sizeof(T) == 8) write_lanes(wave, destination, 1, high);
}

}  // namespace emulator
