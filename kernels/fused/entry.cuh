// The entry point of every family. The including file defines Plan, run_block, and USES_SHARED:
// whether blocks use shared memory, so that one may not start before the last has finished.
#pragma once

// dmabench/plan/device/launch.py packs this, and the module of each family packs its Plan.
struct Arguments {
  u8* dst;
  const u8* src;
  const Audit* audit;
  u64 blocks;
  Plan plan;
};

// With fewer than 1024 threads on a multiprocessor, too few loads are in flight.
#if defined(__CUDA_ARCH__) && !WIDE && !AUDITED
#define BOUNDS __launch_bounds__(THREADS, 1024 / THREADS)
#else
#define BOUNDS __launch_bounds__(THREADS)
#endif

// AMD's compiler would load the whole plan ahead of the loop over blocks, and run out of registers.
DMA_INLINE const Arguments& read_afresh(const Arguments& arguments) {
#ifdef __AMDGCN__
  auto* segment = __builtin_amdgcn_kernarg_segment_ptr();
  asm volatile("" : "+s"(segment));
  return *(const Arguments*)segment;
#else
  return arguments;
#endif
}

extern "C" __global__ void BOUNDS kernel(const DMA_IN_PLACE Arguments arguments) {
  const Memory memory{arguments.audit};
#if WIDE || AUDITED || FEW_BLOCKS
  // These may have fewer blocks in the grid than in the plan.
  for (u64 block = blockIdx.x; block < arguments.blocks; block += gridDim.x) {
    run_block(memory, read_afresh(arguments).plan, arguments.dst, arguments.src, Index(block));
    if (USES_SHARED) __syncthreads();
#if PACED && defined(__CUDA_ARCH__)
    // Stores to the host would otherwise pile up before the link, and hold up other kernels'.
    __threadfence();
#endif
  }
#else
  run_block(memory, arguments.plan, arguments.dst, arguments.src, blockIdx.x);
#endif
}
