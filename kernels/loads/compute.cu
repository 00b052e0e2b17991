// The compute load of `bench --beside`: each block multiplies two tiles, as in a matrix product.
// A thread's 64 sums and the tiles' shared memory leave a multiprocessor little room for others.
#include "arguments.h"

extern __shared__ uint4 block_shared[];

constexpr u32 SIDE = 8;                   // of a thread's square of sums
constexpr u32 ACROSS = 16;                // threads along each side of the block's square
constexpr u32 WIDTH = SIDE * ACROSS;      // of each tile
constexpr u32 FLOATS = SHARED_BYTES / 4;  // in both
static_assert(THREADS == ACROSS * ACROSS && FLOATS % (2 * WIDTH) == 0);

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const Arguments arguments) {
  float* const tiles = (float*)block_shared;
  DMA_ROLLED
  for (u32 k = threadIdx.x; k < FLOATS; k += THREADS) tiles[k] = float(k + blockIdx.x);
  __syncthreads();

  const float* const left = tiles + threadIdx.x / ACROSS * SIDE;
  const float* const right = tiles + WIDTH + threadIdx.x % ACROSS * SIDE;
  float sums[SIDE * SIDE] = {};
  DMA_ROLLED
  for (u32 step = 0; step < FLOATS; step += 2 * WIDTH) {
#pragma unroll
    for (u32 k = 0; k < SIDE * SIDE; ++k) sums[k] += left[step + k / SIDE] * right[step + k % SIDE];
  }

  float total = 0;
#pragma unroll
  for (u32 k = 0; k < SIDE * SIDE; ++k) total += sums[k];
  // No sum is negative, but the compiler cannot know that, and so has to keep the arithmetic.
  if (total < 0) *(float*)arguments.buffer = total;
}
