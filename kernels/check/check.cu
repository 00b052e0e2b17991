// Runs one of the checker's steps, STEP(ARGUMENTS, item), for every item.
#include "memory.h"
#include "tally.h"

struct Arguments {
  i64 items;
  ARGUMENTS step;
};

extern "C" __global__ void kernel(const DMA_IN_PLACE Arguments arguments) {
  const i64 threads = i64(gridDim.x) * blockDim.x;
  for (i64 item = i64(blockIdx.x) * blockDim.x + threadIdx.x; item < arguments.items;
       item += threads) {
    STEP(arguments.step, item);
  }
}
