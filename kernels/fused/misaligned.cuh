// Loads and stores of 16 bytes at any address, made of aligned accesses. GRAIN is a power of two
// that divides every address and length involved: a coarser one saves instructions.
#pragma once
#include "memory.cuh"

// The two aligned vectors that hold the sixteen bytes. From a GRAIN of 4 up, `low` is just those.
struct Straddle {
  Vector low, high;
  u32 skip;
};

// Only bytes [first, last) are wanted. A piece with none of them is not loaded, so the loads never
// leave the pages that the source lies in.
template <int GRAIN>
DMA_INLINE Straddle load_straddle(const Memory& memory, const u8* address, int first, int last) {
  Straddle straddle{};
  if constexpr (GRAIN >= 4) {
#pragma unroll
    for (int at = 0; at < 16; at += GRAIN) {
      const bool wanted = first < last && first < at + GRAIN && last > at;
      const Piece<GRAIN> piece = memory.load_if<GRAIN>(wanted, address + at);
#pragma unroll
      for (int k = 0; k < GRAIN / 4; ++k) straddle.low.words[at / 4 + k] = piece.words[k];
    }
  } else {
    const int skip = int(u64(address) & 15);
#ifdef __CUDA_ARCH__
    const u8* aligned = reinterpret_cast<const u8*>(u64(address) & ~15ULL);
#else
    const u8* aligned = address - skip;  // after a cast, AMD's compiler gives slower, flat loads
#endif
    straddle.skip = skip;
    straddle.low = memory.load_if<16>(first < last && skip + first < 16, aligned);
    straddle.high = memory.load_if<16>(first < last && skip + last > 16, aligned + 16);
  }
  return straddle;
}

template <int GRAIN>
DMA_INLINE Vector join(const Straddle& straddle) {
  if (GRAIN >= 4) return straddle.low;
  Word words[8];
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    words[k] = straddle.low.words[k], words[k + 4] = straddle.high.words[k];
  }
#pragma unroll
  for (int k = 0; k < 6; ++k) {
    if (straddle.skip & 8) words[k] = words[k + 2];
  }
#pragma unroll
  for (int k = 0; k < 5; ++k) {
    if (straddle.skip & 4) words[k] = words[k + 1];
  }
  Vector vector;
#pragma unroll
  for (int k = 0; k < 4; ++k) vector.words[k] = shifted(words[k], words[k + 1], straddle.skip & 3);
  return vector;
}

// Stores the bytes of one part of a vector whose bits are set in `mask`, in the fewest stores.
template <int GRAIN, int BYTES, int FIRST>
DMA_INLINE void store_masked(const Memory& memory, u8* address, const Vector& vector, u32 mask) {
  constexpr u32 ALL = ((1u << BYTES) - 1) << FIRST;
  if ((mask & ALL) == ALL) {
    memory.store(address + FIRST, part_of<BYTES>(vector, FIRST));
  } else if constexpr (BYTES > GRAIN) {
    if (mask & ALL) {
      store_masked<GRAIN, BYTES / 2, FIRST>(memory, address, vector, mask);
      store_masked<GRAIN, BYTES / 2, FIRST + BYTES / 2>(memory, address, vector, mask);
    }
  }
}

// Stores bytes [first, last) at an aligned address. The others are never written back: another
// stream may own them.
template <int GRAIN>
DMA_INLINE void store_between(const Memory& memory, u8* address, const Vector& vector, int first,
                              int last) {
  if (first == 0 && last == 16) {
    memory.store(address, vector);
  } else if constexpr (GRAIN < 16) {
    if (first >= last) return;
    const u32 mask = (1u << last) - (1u << first);
    store_masked<GRAIN, 8, 0>(memory, address, vector, mask);
    store_masked<GRAIN, 8, 8>(memory, address, vector, mask);
  }
}
