// Turns a flat number into offsets along several axes, with no division.
// dmabench/plan/device/walk.py prepares the tables.
#pragma once
#include "../portable.h"

// 32-bit indices are faster, so WIDE is set only for a transfer that needs 64.
#if WIDE
using Index = u64;
using Offset = i64;
constexpr int MAX_AXES = 34;
#else
using Index = u32;
using Offset = i32;
constexpr int MAX_AXES = 7;
#endif

DMA_INLINE u32 high_product(u32 a, u32 b) { return __umulhi(a, b); }
DMA_INLINE u64 high_product(u64 a, u64 b) { return __umul64hi(a, b); }

// Division by a constant, as a multiplication and a shift. Exact for numbers whose top bit is
// clear.
template <class Number>
struct DivisorOf {
  Number magic, shift;

  DMA_INLINE Number quotient(Number n) const { return (high_product(n, magic) + n) >> u32(shift); }
};
using Divisor = DivisorOf<Index>;

// A divisor that also gives remainders.
struct Modulus {
  Index value;
  Divisor divisor;

  DMA_INLINE Index quotient(Index n) const { return divisor.quotient(n); }
  DMA_INLINE Index remainder(Index n) const { return n - quotient(n) * value; }
};

// A table of axes, innermost first, that turns a number into SUMS offsets. An axis's step is its
// stride minus the length times the stride of the axis inside it. An offset is then the sum of each
// successive quotient times its step, with no remainders. The sum may wrap around on the way.
template <int SUMS, int CAPACITY = MAX_AXES>
struct Walk {
  Index rank;
  struct {
    Index steps[SUMS];
    Divisor length;
  } axes[CAPACITY];

  DMA_INLINE void add_axis(int k, Index& number, Index (&sums)[SUMS]) const {
    if (k) number = axes[k - 1].length.quotient(number);
#pragma unroll
    for (int s = 0; s < SUMS; ++s) sums[s] += number * axes[k].steps[s];
  }

  // Several numbers at once share the loop and the table's loads. `numbers` is used up.
  template <int N>
  DMA_INLINE void locate(Index (&numbers)[N], Index (&sums)[N][SUMS]) const {
    constexpr int UNROLLED = CAPACITY < 8 ? CAPACITY : 1;
#pragma unroll UNROLLED
    for (int k = 0; k < CAPACITY; ++k) {
      if (k && k >= int(rank)) break;
#pragma unroll
      for (int n = 0; n < N; ++n) add_axis(k, numbers[n], sums[n]);
    }
  }

  DMA_INLINE void locate(Index number, Index (&sums)[SUMS]) const {
    constexpr int UNROLLED = CAPACITY < 8 ? CAPACITY : 1;
#pragma unroll UNROLLED
    for (int k = 0; k < CAPACITY; ++k) {
      if (k && k >= int(rank)) break;
      add_axis(k, number, sums);
    }
  }
};

enum { DST, SRC };
