// The kernel for several unrelated copies in one launch. Each block works on one of them, as
// elements.cu would.
#include "memory.cuh"
#include "walk.cuh"

// Together these fill the 4 KiB that every driver allows for arguments.
constexpr int MAX_COPIES = 32;
constexpr int POOLED_AXES = 126;

struct Copy {
  i64 dst, src;  // from the launch's own pointers
  u32 first_block, units;
  u16 first_axis, rank;
  u32 width;
};

struct Plan {
  Copy copies[MAX_COPIES];  // unused ones start past the last block
  struct {
    u64 steps[2];
    DivisorOf<u32> length;
  } axes[POOLED_AXES];
};

template <int BYTES>
DMA_INLINE void move(const Memory& memory, u8* dst, const u8* src, u32 first, u32 units,
                     const u64 (&offsets)[IN_FLIGHT][2]) {
  Piece<BYTES> pieces[IN_FLIGHT] = {};
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    if (first + k * THREADS < units) pieces[k] = memory.load<BYTES>(src + i64(offsets[k][SRC]));
  }
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    if (first + k * THREADS < units) memory.store(dst + i64(offsets[k][DST]), pieces[k]);
  }
}

DMA_INLINE void run_block(const Memory& memory, const Plan& plan, u8* dst, const u8* src,
                          Index block) {
  int found = 0;
#pragma unroll
  for (int k = 1; k < MAX_COPIES; ++k) found += block >= plan.copies[k].first_block;
  const Copy copy = plan.copies[found];

  const u32 first = (block - copy.first_block) * (THREADS * IN_FLIGHT) + threadIdx.x;
  u32 numbers[IN_FLIGHT];
  u64 offsets[IN_FLIGHT][2] = {};
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) numbers[k] = first + k * THREADS;
#pragma unroll 1
  for (int a = copy.first_axis; a < copy.first_axis + copy.rank; ++a) {
#pragma unroll
    for (int k = 0; k < IN_FLIGHT; ++k) {
      offsets[k][DST] += numbers[k] * plan.axes[a].steps[DST];
      offsets[k][SRC] += numbers[k] * plan.axes[a].steps[SRC];
      numbers[k] = plan.axes[a].length.quotient(numbers[k]);
    }
  }

  dst += copy.dst, src += copy.src;
  switch (copy.width) {
    case 16: return move<16>(memory, dst, src, first, copy.units, offsets);
    case 8: return move<8>(memory, dst, src, first, copy.units, offsets);
    case 4: return move<4>(memory, dst, src, first, copy.units, offsets);
    case 2: return move<2>(memory, dst, src, first, copy.units, offsets);
    default: return move<1>(memory, dst, src, first, copy.units, offsets);
  }
}

constexpr bool USES_SHARED = false;
#include "entry.cuh"
