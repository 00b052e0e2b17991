// Reads and writes an operand for all 64 lanes at once. Handlers compute inactive lanes too, and
// only the write is masked, so that their loops have no branches and the host can vectorise them.
#pragma once

#include <bit>
#include <type_traits>

#include "instruction.h"

namespace emulator {

// 64 bits as the registers hold them. The host vectorises this far better than it does a u64.
struct Halves {
  u32 low, high;
};

// Gives each lane one word of any source.
void gather_lanes(const Wave& wave, const Operand& operand, int word, Lanes& values);

// Writes one word of any destination, in the active lanes. `values` may be changed.
void write_lanes(Wave& wave, const Operand& operand, int word, Lanes& values);

// One word of a source. It is the register itself if that can be used, and else lies in `spare`.
inline const Lanes& read_lanes(const Wave& wave, const Operand& operand, int word, Lanes& spare) {
  if (operand.kind == Operand::Kind::kVector && !operand.is_modified) {
    return wave.vector[operand.first + word];
  }
  gather_lanes(wave, operand, word, spare);
  return spare;
}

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
      for (int which = 0; which < kWords; ++which) {
        words_[which] = &read_lanes(wave, operand, which, spare_[which]);
      }
    }
  }
  Source(const Source&) = delete;

  u32 word(int which, int lane) const { return (*words_[which])[lane]; }

  T operator[](int lane) const {
    if constexpr (std::is_same_v<T, Halves>) {
      return {word(0, lane), word(1, lane)};
    } else if constexpr (kWords == 2) {
      return word(0, lane) | u64{word(1, lane)} << 32;
    } else if constexpr (std::is_same_v<T, float>) {
      return std::bit_cast<float>(word(0, lane));
    } else {
      return word(0, lane);
    }
  }

 private:
  static constexpr int kWords = sizeof(T) == 8 ? 2 : 1;
  Lanes spare_[kWords];
  const Lanes* words_[kWords];
};

// A result's bits in registers. One of 16 bits clears the upper half of its register.
template <class T>
Halves halves_of(T result) {
  if constexpr (std::is_same_v<T, Halves>) {
    return result;
  } else if constexpr (std::is_same_v<T, float>) {
    return {std::bit_cast<u32>(result), 0};
  } else {
    return {u32(std::make_unsigned_t<T>(result)), u32(u64(result) >> 32)};
  }
}

// Sets the destination to `value(lane)`.
template <class Value>
void write_each_lane(Wave& wave, const Operand& destination, Value value) {
  constexpr int kWords = sizeof(value(0)) == 8 ? 2 : 1;
  Lanes results[2];
  for (int lane = 0; lane < kLanes; ++lane) {
    const Halves result = halves_of(value(lane));
    results[0][lane] = result.low;
    if constexpr (kWords == 2) results[1][lane] = result.high;
  }
  for (int word = 0; word < kWords; ++word) write_lanes(wave, destination, word, results[word]);
}

}  // namespace emulator
