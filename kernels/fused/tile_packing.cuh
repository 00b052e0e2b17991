// Loads a tile of narrow elements whose two runs share no axis. A thread takes the same 16 bytes of
// four successive strips, and packs their elements in registers, so it stores a quarter as often.
// Runs then start aligned in shared memory, and are shifted on their way out.
#pragma once
#include "tile_plan.cuh"

static_assert(IN_FLIGHT == 4 && ELEMENT <= 2);

// Element `e` of each of the four.
DMA_INLINE Piece<4 * ELEMENT> packed(const Vector (&strips)[4], int e) {
  const int word = e * ELEMENT / 4, byte = e * ELEMENT % 4;
  const auto paired = [&](int first, u32 selector) {
    return permute(strips[first].words[word], strips[first + 1].words[word], selector);
  };
#if ELEMENT == 2
  const u32 half = byte ? 0x7632 : 0x5410;
  return {{paired(0, half), paired(2, half)}};
#else
  const u32 zipped = byte < 2 ? 0x5140 : 0x7362;
  return {{permute(paired(0, zipped), paired(2, zipped), byte % 2 ? 0x7632 : 0x5410)}};
#endif
}

DMA_INLINE void load_tile(const Memory& memory, const Plan& plan, const Extent& extent,
                          u32 begin_mask, const u8* dst, const u8* src) {
  const Index group = plan.lanes.quotient(threadIdx.x);
  const int lane = int(threadIdx.x - group * plan.lanes.value);
  Index strips[4], sums[4][3] = {};
#pragma unroll
  for (int k = 0; k < 4; ++k) strips[k] = 4 * group + k;
  plan.strips.locate(strips, sums);

  const int wanted = smaller(int(extent.src_run_bytes) - lane * 16, 16);
  Straddle data[4];
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    const u8* address = src + Offset(sums[k][STRIP_SRC] + lane * 16);
    data[k] =
        load_straddle<SRC_GRAIN>(memory, address, 0, 4 * group + k < extent.strips ? wanted : 0);
  }

  share_runs(plan, extent, begin_mask, dst);  // while the loads are in flight
  if (4 * group >= extent.strips) return;
  Vector vectors[4];
#pragma unroll
  for (int k = 0; k < 4; ++k) vectors[k] = join<SRC_GRAIN>(data[k]);
  // There is room for whole vectors and groups, so what lies past the tile needs no test.
  const u32 first = PACKED_MARGIN + plan.shared_run(lane * PER_VECTOR) + u32(group) * 4 * ELEMENT;
#pragma unroll
  for (int e = 0; e < PER_VECTOR; ++e) {
    memory.store_shared(first + e * u32(plan.pitch), packed(vectors, e));
  }
}

DMA_INLINE Vector tile_vector(const Memory& memory, u32 offset) {
  if (DST_GRAIN == 16) return memory.load_shared<16>(offset);
  const u32 aligned = offset & ~15;
  return join<1>(
      {memory.load_shared<16>(aligned), memory.load_shared<16>(aligned + 16), offset & 15});
}
