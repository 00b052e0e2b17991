// The entry point of every family. The including file defines Plan and run_block.
#pragma once

struct Arguments {
  u8* dst;
  const u8* src;
  const Audit* audit;
  u64 blocks;
  Plan plan;
};

extern "C" __global__ void __launch_bounds__(THREADS)
    kernel(const DMA_IN_PLACE Arguments arguments) {
  const Memory memory{arguments.audit};
#if WIDE || AUDITED
  // These may have fewer blocks in the grid than in the plan.
  for (u64 block = blockIdx.x; block < arguments.blocks; block += gridDim.x) {
    run_block(memory, arguments.plan, arguments.dst, arguments.src, Index(block));
    __syncthreads();
  }
#else
  run_block(memory, arguments.plan, arguments.dst, arguments.src, blockIdx.x);
#endif
}
