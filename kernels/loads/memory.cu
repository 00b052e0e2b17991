// The memory load of `bench --beside`: each block adds 1 to every word of one piece of a buffer
// that is far larger than the cache.
#include "arguments.h"

constexpr u32 IN_FLIGHT = PIECE_BYTES / (THREADS * sizeof(uint4));

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const Arguments arguments) {
  const u64 piece = (arguments.first_piece + blockIdx.x) % arguments.pieces;
  uint4* const own = (uint4*)(arguments.buffer + piece * PIECE_BYTES) + threadIdx.x;
  uint4 held[IN_FLIGHT];
#pragma unroll
  for (u32 k = 0; k < IN_FLIGHT; ++k) held[k] = own[k * THREADS];
#pragma unroll
  for (u32 k = 0; k < IN_FLIGHT; ++k) {
    own[k * THREADS] = make_uint4(held[k].x + 1, held[k].y + 1, held[k].z + 1, held[k].w + 1);
  }
}
