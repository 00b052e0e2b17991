// What the parts of tiles.cu share: the plan, and the table of destination runs.
#pragma once
#include "misaligned.cuh"
#include "walk.cuh"

constexpr int TILE_AXES = 5;
constexpr u32 SECTOR_MASK = 31;
constexpr int PER_VECTOR = 16 / ELEMENT;

// The size of a tile. A source run is loaded in strips of at most 16 bytes for each of `lanes`
// threads.
struct Extent {
  Index src_run_bytes, strips, dst_run_bytes, dst_runs;
  Index end_mask;  // SECTOR_MASK where runs go on to the end of their last sector
};

enum { STRIP_SRC, STRIP_SHARED, STRIP_START };
enum { ELEMENT_RUN, ELEMENT_RUN_DST, ELEMENT_START };

// The axis along which one side's runs are cut into tiles. The last of those may be short.
struct Cut {
  Divisor blocks_per_step;
  Modulus tiles;

  DMA_INLINE Index place_of(Index block) const {
    return tiles.remainder(blocks_per_step.quotient(block));
  }
};

struct Plan {
  Cut dst_cut, src_cut;
  Extent extents[4];    // index: 1 if the tile is last along dst_cut, plus 2 if along src_cut
  Index begin_mask;     // SECTOR_MASK if tiles overlap along the destination's runs
  Index folded_strips;  // for each step along dst_cut, if `strips` spans all the tiles there
  Modulus lanes, run_slots;
  Index strip_bytes, strips_at_once, in_bulk;
  Index pitch, skew_shift;           // of the destination runs in shared memory
  Index places_offset, runs_offset;  // of two tables in shared memory
  Walk<3, TILE_AXES> strips, elements;
  Walk<1, TILE_AXES> dst_runs;
  Walk<2> tiles;

  // The skew spreads the lanes of a scatter over the banks.
  DMA_INLINE u32 shared_run(Index run) const { return u32(run * pitch + (run >> skew_shift) * 16); }
};

// A destination run, as bytes [begin, end) from a sector's start in memory, and from the place in
// shared memory that matches it.
struct alignas(16) Run {
  Offset sector;
  u32 shared_sector;
  int begin, end;
};

DMA_INLINE Run& dst_run(const Plan& plan, u32 number) {
  return reinterpret_cast<Run*>(Memory::shared() + plan.runs_offset)[number];
}

// Builds the table of runs. The last threads do it, since the first are busy with share_places.
DMA_INLINE void share_runs(const Plan& plan, const Extent& extent, u32 begin_mask, const u8* dst) {
#pragma unroll 1
  for (u32 number = blockDim.x - 1 - threadIdx.x; number < extent.dst_runs; number += blockDim.x) {
    Index offset[1] = {};
    plan.dst_runs.locate(number, offset);
    const Index lead = (Index(u64(dst)) + offset[0]) & SECTOR_MASK;
    const u32 shared_sector = plan.shared_run(number);
    dst_run(plan, number) = {
        Offset(offset[0] - lead), shared_sector, int((lead + begin_mask) & ~begin_mask),
        int((lead + extent.dst_run_bytes + extent.end_mask) & ~extent.end_mask)};
  }
}
