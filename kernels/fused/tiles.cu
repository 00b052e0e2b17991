// Transposes and permutations. A block moves one box of ELEMENT-sized elements, which is a set of
// contiguous runs in the source and another in the destination; each run may span several axes.
// Source runs are loaded 16 bytes a thread. The destination runs form in shared memory, and are
// stored 16 bytes a thread, or a run at a time by the multiprocessor's copy unit.
//
// Two blocks that each write part of a sector are slow. So tiles may overlap along the destination
// run: each loads a little more, and stores from one sector boundary to another.
#include "tile_scatter.cuh"
#include "tile_store.cuh"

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
  store_tile(memory, plan, extent, begin_mask, dst);
}

#include "entry.cuh"
