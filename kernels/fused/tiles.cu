// Transposes and permutations. A block moves one box of ELEMENT-sized elements, which is a set of
// contiguous runs in the source and another in the destination; each run may span several axes.
// Source runs are loaded 16 bytes a thread and scattered into shared memory, where the destination
// runs form at the alignment that they will have in memory, and are stored 16 bytes a thread.
//
// Two blocks that each write part of a sector are slow. So tiles may overlap along the destination
// run: each loads a little more, and stores from one sector boundary to another.
#include "misaligned.cuh"
#include "walk.cuh"

constexpr int TILE_AXES = 5;
constexpr u32 SECTOR_MASK = 31;
constexpr int PER_VECTOR = 16 / ELEMENT;

// A source run is loaded in strips of at most 16 bytes for each of `lanes` threads.
struct Extent {
  Index src_run_bytes, strips, dst_run_bytes, dst_runs;
  Index end_mask;  // SECTOR_MASK where runs go on to the end of their last sector
};

enum { STRIP_SRC, STRIP_SHARED, STRIP_START };
enum { ELEMENT_RUN, ELEMENT_RUN_DST, ELEMENT_START };

struct Plan {
  Modulus first_tiles, second_tiles;  // the grid's two fastest axes, which may end in short tiles
  Extent extents[4];                  // by which of those two the tile is the last of
  Index begin_masks[2];  // SECTOR_MASK for the one of those two along which tiles overlap
  Modulus lanes, run_slots;
  Index strip_bytes, strips_at_once;
  Index pitch, skew_shift;           // of the destination runs in shared memory
  Index places_offset, runs_offset;  // of two tables in shared memory
  Walk<3, TILE_AXES> strips, elements;
  Walk<1, TILE_AXES> dst_runs;
  Walk<2> tiles;

  // The skew spreads the lanes of a scatter over the banks.
  DMA_INLINE u32 shared_run(Index run) const { return u32(run * pitch + (run >> skew_shift) * 16); }
};

// A lane's places are read in groups, and like groups of all lanes lie together: no bank conflicts.
constexpr int PER_GROUP = PER_VECTOR < 4 ? PER_VECTOR : 4;
struct alignas(4 * PER_GROUP) Places {
  u32 of[PER_GROUP];
};

DMA_INLINE Places& places(const Plan& plan, u32 lane, u32 group) {
  return reinterpret_cast<Places*>(Memory::shared() +
                                   plan.places_offset)[group * u32(plan.lanes.value) + lane];
}

// Where in shared memory each element of a strip goes, for the strip at the tile's origin.
DMA_INLINE void share_places(const Plan& plan, const u8* dst) {
#pragma unroll 1
  for (u32 element = threadIdx.x; element * ELEMENT < plan.strip_bytes; element += blockDim.x) {
    Index sums[3] = {};
    plan.elements.locate(element, sums);
    const Index lead = (Index(u64(dst)) + sums[ELEMENT_RUN_DST]) & SECTOR_MASK;
    places(plan, element / PER_VECTOR, element % PER_VECTOR / PER_GROUP).of[element % PER_GROUP] =
        u32(plan.shared_run(sums[ELEMENT_RUN]) + lead + sums[ELEMENT_START]);
  }
}

// A destination run, as bytes [begin, end) from a sector's start in memory and in shared memory.
struct alignas(16) Run {
  Offset sector;
  u32 shared_sector;
  int begin, end;
};

DMA_INLINE Run& dst_run(const Plan& plan, u32 number) {
  return reinterpret_cast<Run*>(Memory::shared() + plan.runs_offset)[number];
}

// The last threads do this while the first share the places.
DMA_INLINE void share_runs(const Plan& plan, const Extent& extent, u32 begin_mask, const u8* dst) {
#pragma unroll 1
  for (u32 number = blockDim.x - 1 - threadIdx.x; number < extent.dst_runs; number += blockDim.x) {
    Index offset[1] = {};
    plan.dst_runs.locate(number, offset);
    const Index lead = (Index(u64(dst)) + offset[0]) & SECTOR_MASK;
    dst_run(plan, number) = {
        Offset(offset[0] - lead), plan.shared_run(number), int((lead + begin_mask) & ~begin_mask),
        int((lead + extent.dst_run_bytes + extent.end_mask) & ~extent.end_mask)};
  }
}

DMA_INLINE void load_tile(const Memory& memory, const Plan& plan, const Extent& extent,
                          u32 begin_mask, const u8* dst, const u8* src) {
  const Index first = plan.lanes.quotient(threadIdx.x);
  const int lane = int(threadIdx.x - first * plan.lanes.value);
  Index strips[IN_FLIGHT], sums[IN_FLIGHT][3] = {};
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) strips[k] = first + k * plan.strips_at_once;
  plan.strips.locate(strips, sums);

  Straddle data[IN_FLIGHT];
  int wanted[IN_FLIGHT];
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    const bool in_tile =
        first < plan.strips_at_once && first + k * plan.strips_at_once < extent.strips;
    const int left = int(extent.src_run_bytes - sums[k][STRIP_START]);
    wanted[k] = in_tile ? smaller(smaller(left, int(plan.strip_bytes)) - lane * 16, 16) : 0;
    const u8* address = src + Offset(sums[k][STRIP_SRC] + lane * 16);
    data[k] = load_straddle<SRC_GRAIN>(memory, address, 0, wanted[k]);
  }

  share_places(plan, dst);  // while the loads are in flight
  share_runs(plan, extent, begin_mask, dst);
  __syncthreads();
  Places groups[PER_VECTOR / PER_GROUP];
#pragma unroll
  for (int g = 0; g < PER_VECTOR / PER_GROUP; ++g) groups[g] = places(plan, lane, g);
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    const Vector vector = join<SRC_GRAIN>(data[k]);
    const u32 mask = (1u << larger(wanted[k], 0)) - 1;  // one instruction tests several bits
#pragma unroll
    for (int e = 0; e < PER_VECTOR; ++e) {
      if (!(mask & 1u << e * ELEMENT)) continue;
      memory.store_shared(u32(sums[k][STRIP_SHARED]) + groups[e / PER_GROUP].of[e % PER_GROUP],
                          part_of<ELEMENT>(vector, e * ELEMENT));
    }
  }
}

DMA_INLINE void store_whole_vectors(const Memory& memory, const Plan& plan, const Extent& extent,
                                    u8* dst) {
  const u32 slots = u32(extent.dst_runs * plan.run_slots.value);
#pragma unroll 1
  for (u32 slot = threadIdx.x; slot < slots; slot += blockDim.x) {
    const Index number = plan.run_slots.quotient(slot);
    const int column = int(slot - number * plan.run_slots.value) * 16;
    const Run run = dst_run(plan, u32(number));
    if (column >= run.begin && column + 16 <= run.end) {
      memory.store(dst + (run.sector + column), memory.load_shared<16>(run.shared_sector + column));
    }
  }
}

// Apart from the rest, the ends of the runs fill a few warps instead of slowing them all.
DMA_INLINE void store_ends(const Memory& memory, const Plan& plan, const Extent& extent, u8* dst) {
#pragma unroll 1
  for (u32 end = blockDim.x - 1 - threadIdx.x; end < 2 * extent.dst_runs; end += blockDim.x) {
    const Run run = dst_run(plan, end / 2);
    const int head = run.begin & ~15, column = end % 2 ? (run.end - 1) & ~15 : head;
    const int first = larger(run.begin - column, 0), last = smaller(run.end - column, 16);
    if (last - first == 16 || (end % 2 && column == head)) continue;
    const Vector vector = memory.load_shared<16>(run.shared_sector + column);
    store_between<DST_GRAIN>(memory, dst + (run.sector + column), vector, first, last);
  }
}

DMA_INLINE void run_block(const Memory& memory, const Plan& plan, u8* dst, const u8* src,
                          Index block) {
  const Index first = plan.first_tiles.remainder(block);
  const Index second = plan.second_tiles.remainder(plan.first_tiles.quotient(block));
  const Extent extent = plan.extents[(first + 1 == plan.first_tiles.value) +
                                     2 * (second + 1 == plan.second_tiles.value)];
  const u32 begin_mask = u32((first ? plan.begin_masks[0] : 0) | (second ? plan.begin_masks[1] : 0));
  Index origin[2] = {};
  plan.tiles.locate(block, origin);
  dst += Offset(origin[DST]);
  load_tile(memory, plan, extent, begin_mask, dst, src + Offset(origin[SRC]));
  __syncthreads();
  store_whole_vectors(memory, plan, extent, dst);
  if (DST_GRAIN < 16 && !(begin_mask & extent.end_mask)) store_ends(memory, plan, extent, dst);
}

#include "entry.cuh"
