// The kernel for aligned rows, broadcasts, gathers and scatters. Each thread moves IN_FLIGHT
// aligned units of WIDTH bytes. A unit comes from one load, or from a FILL value.
// A WIDTH of 3 is an RGB pixel at an even place in the destination, such as in an RGBA one.
#include "lookup.cuh"

struct Plan {
#if INDEXED
  IndexLists lists;
#endif
  Index units;
  Modulus value_units;
  Walk<WALK_SUMS> walk;
#if FILL
  alignas(16) u8 value[64];
#endif
};

template <int BYTES>
DMA_INLINE Piece<BYTES> fetch_part(const Memory& memory, const Plan& plan, const u8* src,
                                   Index unit, int at) {
#if FILL
  return read_piece<BYTES>(plan.value + plan.value_units.remainder(unit) * WIDTH + at);
#else
  return memory.load<BYTES>(src + at);
#endif
}

#if WIDTH == 3
struct Unit {
  Piece<1> bytes[3];
};

DMA_INLINE Unit fetch(const Memory& memory, const Plan& plan, const u8* src, Index unit) {
  Unit pixel;
#pragma unroll
  for (int at = 0; at < 3; ++at) pixel.bytes[at] = fetch_part<1>(memory, plan, src, unit, at);
  return pixel;
}

DMA_INLINE void store(const Memory& memory, u8* dst, const Unit& pixel) {
  memory.store(dst, Piece<2>{{permute(pixel.bytes[0].words[0], pixel.bytes[1].words[0], 0x40)}});
  memory.store(dst + 2, pixel.bytes[2]);
}
#else
using Unit = Piece<WIDTH>;

DMA_INLINE Unit fetch(const Memory& memory, const Plan& plan, const u8* src, Index unit) {
  return fetch_part<WIDTH>(memory, plan, src, unit, 0);
}

DMA_INLINE void store(const Memory& memory, u8* dst, const Unit& unit) { memory.store(dst, unit); }
#endif

DMA_INLINE void run_block(const Memory& memory, const Plan& plan, u8* dst, const u8* src,
                          Index block) {
  const Index first = block * (THREADS * IN_FLIGHT) + threadIdx.x;
  Index units[IN_FLIGHT], offsets[IN_FLIGHT][WALK_SUMS] = {};
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) units[k] = first + k * THREADS;
  plan.walk.locate(units, offsets);
  const Entries<IN_FLIGHT> entries(memory, plan, offsets, first, plan.units);

  Unit pieces[IN_FLIGHT] = {};
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    const Index unit = first + k * THREADS;
    if (unit >= plan.units || !entries.moves(k)) continue;
    if (PREFETCH) prefetch_sector(dst + entries.shift(k, DST) + Offset(offsets[k][DST]));
    pieces[k] = fetch(memory, plan, src + entries.shift(k, SRC) + Offset(offsets[k][SRC]), unit);
  }
  // With their bytes' origins, the units would not fit the registers of a large block.
  constexpr int UNROLLED = AUDITED ? 1 : IN_FLIGHT;
#pragma unroll UNROLLED
  for (int k = 0; k < IN_FLIGHT; ++k) {
    if (first + k * THREADS < plan.units && entries.moves(k)) {
      store(memory, dst + entries.shift(k, DST) + Offset(offsets[k][DST]), pieces[k]);
    }
  }
}

constexpr bool USES_SHARED = false;
#include "entry.cuh"
