// Stores the destination runs that have formed in shared memory.
#pragma once
#include "tile_plan.cuh"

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

// Stores the same vectors with one bulk copy for each run. A warp issues its copies serially, so
// the runs are dealt out across the warps.
DMA_INLINE void start_bulk_stores(const Memory& memory, const Plan& plan, const Extent& extent,
                                  u8* dst) {
  const u32 first = threadIdx.x % 32 * (blockDim.x / 32) + threadIdx.x / 32;
#pragma unroll 1
  for (u32 number = first; number < extent.dst_runs; number += blockDim.x) {
    const Run run = dst_run(plan, number);
    const int begin = (run.begin + 15) & ~15, end = run.end & ~15;
    if (begin < end) {
      memory.start_bulk_store(dst + (run.sector + begin), run.shared_sector + begin, end - begin);
    }
  }
}

// Stores the partial vectors at the runs' ends. Done separately, they make only a few warps
// diverge.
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

DMA_INLINE void store_tile(const Memory& memory, const Plan& plan, const Extent& extent,
                           u32 begin_mask, u8* dst) {
  const bool in_bulk = HAS_BULK_STORES && plan.in_bulk;
  if (in_bulk) Memory::offer_shared_to_bulk_stores();
  __syncthreads();
  if (in_bulk) {
    start_bulk_stores(memory, plan, extent, dst);
  } else {
    store_whole_vectors(memory, plan, extent, dst);
  }
  if (DST_GRAIN < 16 && !(begin_mask & extent.end_mask)) store_ends(memory, plan, extent, dst);
  if (in_bulk) Memory::await_bulk_stores();
}
