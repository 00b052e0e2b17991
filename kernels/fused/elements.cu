// The kernel for aligned rows, broadcasts, gathers and scatters. Each thread moves IN_FLIGHT
// aligned units of WIDTH bytes. A unit comes from one load, or from a FILL value.
#include "memory.cuh"
#include "walk.cuh"

struct Plan {
  Index units, prefetch;
  Modulus value_units;
  Walk<2> walk;
#if FILL
  alignas(16) u8 value[64];
#endif
};

DMA_INLINE Piece<WIDTH> fetch(const Memory& memory, const Plan& plan, const u8* src, Index unit) {
#if FILL
  return read_piece<WIDTH>(plan.value + plan.value_units.remainder(unit) * WIDTH);
#else
  return memory.load<WIDTH>(src);
#endif
}

DMA_INLINE void run_block(const Memory& memory, const Plan& plan, u8* dst, const u8* src,
                          Index block) {
  const Index first = block * (THREADS * IN_FLIGHT) + threadIdx.x;
  Index units[IN_FLIGHT], offsets[IN_FLIGHT][2] = {};
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) units[k] = first + k * THREADS;
  plan.walk.locate(units, offsets);

  Piece<WIDTH> pieces[IN_FLIGHT] = {};
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    const Index unit = first + k * THREADS;
    if (unit >= plan.units) continue;
    if (plan.prefetch) prefetch_sector(dst + Offset(offsets[k][DST]));
    pieces[k] = fetch(memory, plan, src + Offset(offsets[k][SRC]), unit);
  }
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    if (first + k * THREADS < plan.units) memory.store(dst + Offset(offsets[k][DST]), pieces[k]);
  }
}

#include "entry.cuh"
