// Rearranges one task of the host's fused path in 16-byte vectors: a transpose, a reversal or a
// split.
#pragma once
#include <cstring>

#include "host_fused.h"

// Alternates the elements of one half of two vectors.
template <int ELEMENT, int HALF>
struct Zip {
  static constexpr int at(int k) {
    return k / ELEMENT % 2 * 16 + HALF * 8 + k / (2 * ELEMENT) * ELEMENT + k % ELEMENT;
  }
};

template <int ELEMENT>
struct Reverse {
  static constexpr int at(int k) { return 16 - ELEMENT - k / ELEMENT * ELEMENT + k % ELEMENT; }
};

// One round of a perfect shuffle of all the elements. Each doubles an element's position, modulo
// one less than their number, so log2(n) rounds transpose a matrix of n rows.
template <class Memory, int ELEMENT, int N>
DMA_INLINE void riffle(typename Memory::Vector (&vectors)[N]) {
  typename Memory::Vector mixed[N];
#pragma GCC unroll 16
  for (int k = 0; k < N / 2; ++k) {
    mixed[2 * k] = Memory::template shuffle<Zip<ELEMENT, 0>>(vectors[k], vectors[k + N / 2]);
    mixed[2 * k + 1] = Memory::template shuffle<Zip<ELEMENT, 1>>(vectors[k], vectors[k + N / 2]);
  }
#pragma GCC unroll 16
  for (int k = 0; k < N; ++k) vectors[k] = mixed[k];
}

template <class Memory, int ELEMENT>
class Tile {
 public:
  Tile(const HostPlan& plan, const HostTask& task, typename Memory::Cell* cells)
      : src_(task.src),
        length_(task.length),
        lines_(task.lines),
        along_(plan.along.axis.src_stride),
        across_(plan.across.axis.src_stride),
        cells_(cells) {}

  // Leaves the task's lines in `cells`, one after another.
  void gather() const {
    i64 length_done = 0, lines_done = lines_;
    if constexpr (SIDE > 1) {
      if (along_ == -ELEMENT) {
        length_done = reverse();
      } else if (across_ == ELEMENT && along_ == lines_ * ELEMENT && lines_ < SIDE && lines_ <= 4) {
        length_done = lines_ == 2   ? split<2>()
                      : lines_ == 3 ? split<3>()
                      : lines_ == 4 ? split<4>()
                                    : 0;
      } else if (across_ == ELEMENT) {
        length_done = length_ / SIDE * SIDE, lines_done = lines_ / SIDE * SIDE;
        transpose(length_done, lines_done);
      }
    }
    singly(length_done, length_, 0, lines_);
    singly(0, length_done, lines_done, lines_);
  }

 private:
  using Vector = typename Memory::Vector;
  static constexpr int SIDE = 16 / ELEMENT;

  DMA_INLINE const u8* source(i64 line, i64 element) const {
    return src_ + line * across_ + element * along_;
  }
  DMA_INLINE auto* cell(i64 line, i64 element) const {
    return cells_ + (line * length_ + element) * ELEMENT;
  }
  DMA_INLINE void keep(i64 line, i64 element, const Vector& vector) const {
    std::memcpy(cell(line, element), &vector, sizeof vector);
  }

  void singly(i64 first, i64 end, i64 first_line, i64 end_line) const {
    const Tile tile = *this;  // byte stores may alias members, but not a local
    if (across_ == ELEMENT && end_line - first_line > 4) {
      for (i64 element = first; element < end; ++element) {
        for (i64 line = first_line; line < end_line; ++line) {
          Memory::load(tile.cell(line, element), tile.source(line, element), ELEMENT);
        }
      }
      return;
    }
    for (i64 line = first_line; line < end_line; ++line) {
      for (i64 element = first; element < end; ++element) {
        Memory::load(tile.cell(line, element), tile.source(line, element), ELEMENT);
      }
    }
  }

  i64 reverse() const {
    const Tile tile = *this;
    const i64 end = length_ / SIDE * SIDE;
    for (i64 line = 0; line < tile.lines_; ++line) {
      for (i64 element = 0; element < end; element += SIDE) {
        const Vector vector = Memory::load_vector(tile.source(line, element + SIDE - 1));
        tile.keep(line, element, Memory::template shuffle<Reverse<ELEMENT>>(vector, vector));
      }
    }
    return end;
  }

  template <int CHANNELS>
  i64 split() const {
    const Tile tile = *this;
    const i64 end = length_ / (2 * SIDE) * (2 * SIDE);
    for (i64 element = 0; element < end; element += 2 * SIDE) {
      Vector vectors[2 * CHANNELS];
#pragma GCC unroll 16
      for (int k = 0; k < 2 * CHANNELS; ++k)
        vectors[k] = Memory::load_vector(tile.source(0, element) + 16 * k);
#pragma GCC unroll 16
      for (int rows = 1; rows < 2 * SIDE; rows *= 2) riffle<Memory, ELEMENT>(vectors);
#pragma GCC unroll 16
      for (int k = 0; k < 2 * CHANNELS; ++k) tile.keep(k / 2, element + k % 2 * SIDE, vectors[k]);
    }
    return end;
  }

  void transpose(i64 end, i64 end_line) const {
    const Tile tile = *this;
    for (i64 element = 0; element < end; element += SIDE) {
      for (i64 line = 0; line < end_line; line += SIDE) {
        Vector vectors[SIDE];
#pragma GCC unroll 16
        for (int k = 0; k < SIDE; ++k)
          vectors[k] = Memory::load_vector(tile.source(line, element + k));
#pragma GCC unroll 16
        for (int rows = 1; rows < SIDE; rows *= 2) riffle<Memory, ELEMENT>(vectors);
#pragma GCC unroll 16
        for (int k = 0; k < SIDE; ++k) tile.keep(line + k, element, vectors[k]);
      }
    }
  }

  const u8* src_;
  i64 length_, lines_, along_, across_;
  typename Memory::Cell* cells_;
};
