// Looks up a thread's entries in the index lists, if the kernel is INDEXED. Its walk then has a
// third sum, the PLACE on axis 0, and leaves that axis out of the offset of a side that has a list.
#pragma once
#include "index_lists.h"
#include "memory.cuh"
#include "walk.cuh"

#if INDEXED
constexpr int PLACE = 2, WALK_SUMS = 3;

// N entries: whether each moves, and how far it lies from index 0 on each side.
template <int N>
struct Entries {
  bool moving[N];
  i64 shifts[N][2];

  // For the items `first`, `first + THREADS` and so on, of which those from `end` on do not exist.
  template <class Plan>
  DMA_INLINE Entries(const Memory& memory, const Plan& plan, const Index (*sums)[WALK_SUMS],
                     Index first, Index end) {
    // No load has a condition, since the compiler would then wait for some before issuing others.
    u64 words[N][2];
#pragma unroll
    for (int n = 0; n < N; ++n) {
      moving[n] = first + n * THREADS < end;
      const Index place = moving[n] ? sums[n][PLACE] : 0;
#pragma unroll
      for (int side = 0; side < 2; ++side) {
        const IndexList& list = plan.lists.sides[side];
        const u8* address = plan.lists.addresses[side] + i64(place) * list.pitch;
        words[n][side] = u64(memory.load<4>(address + list.last_word).words[0].bits) << 32 |
                         memory.load<4>(address).words[0].bits;
      }
    }
#pragma unroll
    for (int n = 0; n < N; ++n) {
#pragma unroll
      for (int side = 0; side < 2; ++side) {
        const IndexList& list = plan.lists.sides[side];
        const u64 index = words[n][side] & list.mask;
        moving[n] &= index < list.limit;
        shifts[n][side] = i64(index * list.stride);
      }
    }
  }

  DMA_INLINE bool moves(int n) const { return moving[n]; }
  DMA_INLINE i64 shift(int n, int side) const { return shifts[n][side]; }
};
#else
constexpr int WALK_SUMS = 2;

// With no lists, everything moves, and lies where the walk says.
template <int N>
struct Entries {
  template <class Plan>
  DMA_INLINE Entries(const Memory&, const Plan&, const Index (*)[WALK_SUMS], Index, Index) {}

  DMA_INLINE bool moves(int) const { return true; }
  DMA_INLINE i64 shift(int, int) const { return 0; }
};
#endif
