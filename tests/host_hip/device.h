// Just enough of a GPU to run the real kernel source on the host: a block's threads are coroutines.
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#define __global__
#define __shared__
#define __launch_bounds__(...)

struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
inline uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }

static struct {
  unsigned x;
} threadIdx, blockIdx, blockDim, gridDim;
static unsigned warpSize;

uint4 block_shared[4096];

inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}

namespace emulator {

constexpr unsigned MAX_THREADS = 1024, STACK_BYTES = 32 << 10;
static ucontext_t scheduler, threads[MAX_THREADS];
static bool finished[MAX_THREADS];
static char stacks[MAX_THREADS][STACK_BYTES];
static void run_kernel();

[[noreturn]] static void fail(const char* why) {
  std::fprintf(stderr, "emulator: %s\n", why);
  std::abort();
}

static void run_thread() {
  run_kernel();
  finished[threadIdx.x] = true;
}

// Wavefronts take their turns in the opposite order after each barrier, so a missing one shows.
// Their lanes do too, in step with them or not, by the block.
static void run_block() {
  for (unsigned t = 0; t < blockDim.x; ++t) {
    finished[t] = false;
    if (!threads[t].uc_link) getcontext(&threads[t]);
    threads[t].uc_stack = {stacks[t], 0, STACK_BYTES};
    threads[t].uc_link = &scheduler;
    makecontext(&threads[t], run_thread, 0);
  }
  for (bool backwards = blockIdx.x & 1; !finished[0]; backwards = !backwards) {
    const unsigned turns = (blockDim.x + warpSize - 1) / warpSize * warpSize;
    for (unsigned turn = 0; turn < turns; ++turn) {
      threadIdx.x = (backwards ? turns - 1 - turn : turn) ^ (blockIdx.x & 2 ? warpSize - 1 : 0);
      if (threadIdx.x < blockDim.x) swapcontext(&scheduler, &threads[threadIdx.x]);
    }
    for (unsigned t = 0; t < blockDim.x; ++t) {
      if (finished[t] != finished[0]) fail("not every thread reached a barrier");
    }
  }
}

static void run_grid(unsigned blocks, unsigned block_threads, unsigned shared_bytes,
                     bool barriers) {
  gridDim.x = blocks, blockDim.x = block_threads;
  auto* shared = reinterpret_cast<unsigned char*>(block_shared);
  std::memset(shared, 0xcd, sizeof block_shared);
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    if (barriers) {
      run_block();
    } else {
      for (threadIdx.x = 0; threadIdx.x < block_threads; ++threadIdx.x) run_kernel();
    }
  }
  for (size_t k = shared_bytes; k < sizeof block_shared; ++k) {
    if (shared[k] != 0xcd) fail("a store went past the block's shared memory");
  }
}

}  // namespace emulator

static bool has_barriers;

inline void __syncthreads() {
  if (has_barriers) swapcontext(&emulator::threads[threadIdx.x], &emulator::scheduler);
}
