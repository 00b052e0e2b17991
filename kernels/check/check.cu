// Runs one of the checker's steps, STEP(ARGUMENTS, item), for every item.
#include "memory.h"
#include "neighbour.h"
#include "table.h"
#include "tally.h"

struct Arguments {
  i64 items;
  i64* receipt;  // proves that the kernel ran; a lost launch would otherwise look like a pass
  ARGUMENTS step;
};

// The step's arguments, at an address that AMD's compiler cannot tell to be the same for each item.
// Otherwise it hoists all that follows from them out of the loop, and runs out of scalar registers.
DMA_INLINE const ARGUMENTS& read_afresh(const ARGUMENTS& step) {
  int opaque_zero = 0;
#ifdef __AMDGCN__
  asm volatile("" : "+s"(opaque_zero));
#endif
  return (&step)[opaque_zero];
}

extern "C" __global__ void kernel(const DMA_IN_PLACE Arguments arguments) {
  if (blockIdx.x + 1 == gridDim.x && threadIdx.x == 0) *arguments.receipt = arguments.items;
  const i64 threads = i64(gridDim.x) * blockDim.x;
  for (i64 item = i64(blockIdx.x) * blockDim.x + threadIdx.x; item < arguments.items;
       item += threads) {
    STEP(read_afresh(arguments.step), item);
  }
}
