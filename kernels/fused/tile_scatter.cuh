// Loads a tile. Elements go one by one into shared memory, where the destination runs form at the
// alignment that they will have in memory.
#pragma once
#include "tile_plan.cuh"

// A place is an element's offset in shared memory. A lane reads its places in groups, and the n-th
// groups of all lanes are adjacent, which avoids bank conflicts.
constexpr int PER_GROUP = PER_VECTOR < 4 ? PER_VECTOR : 4;
struct alignas(4 * PER_GROUP) Places {
  u32 of[PER_GROUP];
};

DMA_INLINE Places& places(const Plan& plan, u32 lane, u32 group) {
  return reinterpret_cast<Places*>(Memory::shared() +
                                   plan.places_offset)[group * u32(plan.lanes.value) + lane];
}

// Where in shared memory each element of a strip goes, less the strip's own offset.
DMA_INLINE void share_places(const Plan& plan, Index first_strip, const u8* dst) {
#pragma unroll 1
  for (u32 element = threadIdx.x; element * ELEMENT < plan.strip_bytes; element += blockDim.x) {
    Index sums[3] = {};
    plan.elements.locate(element, sums);
    const Index lead = (Index(u64(dst)) + sums[ELEMENT_RUN_DST]) & SECTOR_MASK;
    places(plan, element / PER_VECTOR, element % PER_VECTOR / PER_GROUP).of[element % PER_GROUP] =
        u32(plan.shared_run(sums[ELEMENT_RUN]) + lead + sums[ELEMENT_START] -
            first_strip * ELEMENT);
  }
}

// What one thread has in flight: 16 bytes from each of a few strips.
struct Loads {
  Straddle data[IN_FLIGHT];
  int wanted_bytes[IN_FLIGHT];
  u32 shared_offsets[IN_FLIGHT];
};

DMA_INLINE Loads start_loads(const Memory& memory, const Plan& plan, const Extent& extent,
                             const u8* src, Index first_strip, int lane) {
  Index strips[IN_FLIGHT], sums[IN_FLIGHT][3] = {};
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) strips[k] = first_strip + k * plan.strips_at_once;
  plan.strips.locate(strips, sums);

  Loads loads;
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    const bool in_tile = first_strip + k * plan.strips_at_once < extent.strips;
    const int left = int(extent.src_run_bytes - sums[k][STRIP_START]);
    const int wanted = in_tile ? smaller(smaller(left, int(plan.strip_bytes)) - lane * 16, 16) : 0;
    const u8* address = src + Offset(sums[k][STRIP_SRC] + lane * 16);
    loads.data[k] = load_straddle<SRC_GRAIN>(memory, address, 0, wanted);
    loads.wanted_bytes[k] = wanted;
    loads.shared_offsets[k] = u32(sums[k][STRIP_SHARED]);
  }
  return loads;
}

DMA_INLINE void scatter(const Memory& memory, const Plan& plan, const Loads& loads, int lane) {
  Places groups[PER_VECTOR / PER_GROUP];
#pragma unroll
  for (int g = 0; g < PER_VECTOR / PER_GROUP; ++g) groups[g] = places(plan, lane, g);
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    const Vector vector = join<SRC_GRAIN>(loads.data[k]);
    // One instruction tests several bits of this.
    const u32 mask = (1u << larger(loads.wanted_bytes[k], 0)) - 1;
#pragma unroll
    for (int e = 0; e < PER_VECTOR; ++e) {
      if (!(mask & 1u << e * ELEMENT)) continue;
      memory.store_shared(loads.shared_offsets[k] + groups[e / PER_GROUP].of[e % PER_GROUP],
                          part_of<ELEMENT>(vector, e * ELEMENT));
    }
  }
}

// Loads a tile into shared memory. With several rounds, a large tile needs no more threads.
DMA_INLINE void load_tile(const Memory& memory, const Plan& plan, const Extent& extent,
                          u32 begin_mask, Index first_strip, const u8* dst, const u8* src) {
  Index strip = plan.lanes.quotient(threadIdx.x);
  const int lane = int(threadIdx.x - strip * plan.lanes.value);
  // A spare thread loads nothing.
  strip = strip < plan.strips_at_once ? first_strip + strip : extent.strips;
  Loads loads = start_loads(memory, plan, extent, src, strip, lane);
  share_places(plan, first_strip, dst);  // while the loads are in flight
  share_runs(plan, extent, begin_mask, dst);
  __syncthreads();
#pragma unroll 1
  while (true) {
    scatter(memory, plan, loads, lane);
    strip += IN_FLIGHT * plan.strips_at_once;
    if (!IN_ROUNDS || strip >= extent.strips) break;
    loads = start_loads(memory, plan, extent, src, strip, lane);
  }
}
