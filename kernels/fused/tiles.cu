// Transposes and permutations. A block moves one box of ELEMENT-sized elements, which is a set of
// contiguous runs in the source and another in the destination; each run may span several axes.
// Source runs are loaded 16 bytes a thread. The destination runs form in shared memory, and are
// stored 16 bytes a thread.
//
// Two blocks that each write part of a sector are slow. So tiles may overlap along the destination
// run: each loads a little more, and stores from one sector boundary to another.
#include "tile_scatter.cuh"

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
  const u32 begin_mask =
      u32((first ? plan.begin_masks[0] : 0) | (second ? plan.begin_masks[1] : 0));
  Index origin[2] = {};
  plan.tiles.locate(block, origin);
  dst += Offset(origin[DST]);
  load_tile(memory, plan, extent, begin_mask, dst, src + Offset(origin[SRC]));
  __syncthreads();
  store_whole_vectors(memory, plan, extent, dst);
  if (DST_GRAIN < 16 && !(begin_mask & extent.end_mask)) store_ends(memory, plan, extent, dst);
}

#include "entry.cuh"
