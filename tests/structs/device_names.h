// Declares what a GPU compiler has built in: enough for g++ to parse the kernels, not to run them.
#pragma once

#define __global__
#define __shared__
#define __launch_bounds__(...)

struct uint2 {
  unsigned x, y;
};
struct uint4 {
  unsigned x, y, z, w;
};

extern uint4 threadIdx, blockIdx, blockDim, gridDim;
uint2 make_uint2(unsigned, unsigned);
uint4 make_uint4(unsigned, unsigned, unsigned, unsigned);
unsigned __umulhi(unsigned, unsigned);
unsigned long long __umul64hi(unsigned long long, unsigned long long);
void __syncthreads();
