// The kernel for transposes and permutations. A block moves one box of ELEMENT-sized elements,
// which is a set of contiguous runs in the source and another in the destination; each run may span
// several axes. Source runs are loaded 16 bytes a thread. The destination runs form in shared
// memory, and are stored 16 bytes a thread, or a run at a time by the multiprocessor's copy unit.
//
// Two blocks that each write part of a sector are slow. So tiles may overlap along the destination
// run: each loads a little more, and stores from one sector boundary to another.
#include "tile_scatter.cuh"
#include "tile_store.cuh"

DMA_INLINE void run_block(const Memory& memory, const Plan& plan, u8* dst, const u8* src,
                          Index block) {
  const Index along_dst = plan.dst_cut.place_of(block), along_src = plan.src_cut.place_of(block);
  Extent extent = plan.extents[(along_dst + 1 == plan.dst_cut.tiles.value) +
                               2 * (along_src + 1 == plan.src_cut.tiles.value)];
  const u32 begin_mask = along_dst ? u32(plan.begin_mask) : 0;
  const Index first_strip = along_dst * plan.folded_strips;
  extent.strips += first_strip;
  Index origin[2] = {};
  plan.tiles.locate(block, origin);
  dst += Offset(origin[DST]);
  load_tile(memory, plan, extent, begin_mask, first_strip, dst, src + Offset(origin[SRC]));
  store_tile(memory, plan, extent, begin_mask, dst);
}

constexpr bool USES_SHARED = true;
#include "entry.cuh"
