// The kernel that converts between packed pixels of a few CHANNELS and one plane for each channel.
// SPLIT goes to the planes. A thread rearranges one aligned vector of each plane in its registers.
#include "memory.cuh"
#include "walk.cuh"

struct Plan {
  Index groups, plane_stride;
  Walk<2> walk;
};

// Which of the loaded bytes becomes byte `to` of the stored ones.
DMA_INLINE constexpr int loaded_byte(int to) {
  const int element = to / ELEMENT, per_vector = 16 / ELEMENT;
  const int from = SPLIT ? element % per_vector * CHANNELS + element / per_vector
                         : element % CHANNELS * per_vector + element / CHANNELS;
  return from * ELEMENT + to % ELEMENT;
}

// `width` bytes, 2 or 4, that start at byte `to` of the stored ones.
DMA_INLINE Word pair_up(const Vector (&loaded)[CHANNELS], int to, int width) {
  const int a = loaded_byte(to), b = loaded_byte(to + width / 2);
  const u32 selector = width == 2 ? a % 4 + (b % 4 + 4) * 0x10
                                  : 0x0010 + a % 4 * 0x11 + (0x54 + b % 4 * 0x11) * 0x100;
  return permute(loaded[a / 16].words[a / 4 % 4], loaded[b / 16].words[b / 4 % 4], selector);
}

DMA_INLINE Vector rearranged(const Vector (&loaded)[CHANNELS], int number) {
  Vector vector;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    const int to = number * 16 + k * 4, from = loaded_byte(to);
    if (ELEMENT == 1) {
      vector.words[k] = permute(pair_up(loaded, to, 2), pair_up(loaded, to + 2, 2), 0x5410);
    } else if (ELEMENT == 2) {
      vector.words[k] = pair_up(loaded, to, 4);
    } else {
      vector.words[k] = loaded[from / 16].words[from / 4 % 4];
    }
  }
  return vector;
}

DMA_INLINE void run_block(const Memory& memory, const Plan& plan, u8* dst, const u8* src,
                          Index block) {
  const Index group = block * THREADS + threadIdx.x;
  if (group < plan.groups) {
    Index offsets[2] = {};
    plan.walk.locate(group, offsets);
    Vector loaded[CHANNELS];
#pragma unroll
    for (int k = 0; k < CHANNELS; ++k) {
      loaded[k] =
          memory.load<16>(src + Offset(offsets[SRC] + k * (SPLIT ? 16 : plan.plane_stride)));
    }
#pragma unroll
    for (int k = 0; k < CHANNELS; ++k) {
      if (SPLIT) {
        memory.store(dst + Offset(offsets[DST] + k * plan.plane_stride), rearranged(loaded, k));
      } else {
        memory.store_shared((threadIdx.x * CHANNELS + k) * 16, rearranged(loaded, k));
      }
    }
  }
  if (SPLIT) return;

  // Packed pixels go through shared memory: stored directly, each would fill only half a sector.
  __syncthreads();
#pragma unroll
  for (int k = 0; k < CHANNELS; ++k) {
    const u32 slot = k * THREADS + threadIdx.x;
    const Index owner = block * THREADS + slot / CHANNELS;
    if (owner >= plan.groups) continue;
    Index offsets[2] = {};
    plan.walk.locate(owner, offsets);
    memory.store(dst + Offset(offsets[DST] + slot % CHANNELS * 16),
                 memory.load_shared<16>(slot * 16));
  }
}

constexpr bool USES_SHARED = !SPLIT;
#include "entry.cuh"
