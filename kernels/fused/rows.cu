// The kernel for rows of any length and alignment. Each thread owns one aligned 16-byte slot of the
// destination, and shifts its loads to match. A row is copied, REVERSEd by elements of that size,
// FILLed, or SPLICEd from chunks that follow one another in the destination.
#include "lookup.cuh"
#include "splice.cuh"

#define FILL_NONE 0
#define FILL_FROM_ARGUMENTS 1
#define FILL_FROM_SOURCE 2  // a value too long for the arguments is passed as the source

constexpr int VALUE_WORDS = 64;
constexpr int SECTOR_BYTES = 32;

struct Plan {
#if INDEXED
  IndexLists lists;
#endif
  Index slots, row_bytes;
  Index line_mask;  // a row's slots start on such a boundary, so that warps write whole sectors
  Index prefetch;
  Modulus row_slots;
  Modulus period;
  Index whole_periods;  // makes a slot's start positive without changing its phase
  Walk<WALK_SUMS> rows;
#if SPLICE
  Chunks chunks;  // `rows` then counts the source as if it were packed
#endif
#if FILL == FILL_FROM_ARGUMENTS
  u32 value[VALUE_WORDS];  // one period and 20 bytes more
#endif
};

#if FILL == FILL_FROM_ARGUMENTS
// Copies the value to shared memory. Reads of kernel arguments at different addresses are
// serialised.
DMA_INLINE void share_value(const Plan& plan) {
  if (threadIdx.x < (plan.period.value + 23) / 4) {
    reinterpret_cast<u32*>(block_shared)[threadIdx.x] = plan.value[threadIdx.x];
  }
  __syncthreads();
}

DMA_INLINE Vector value_at(u32 phase) {
  Word words[5] = {};
#pragma unroll
  for (int k = 0; k < 5; ++k) words[k].bits = reinterpret_cast<u32*>(block_shared)[phase / 4 + k];
  Vector vector;
#pragma unroll
  for (int k = 0; k < 4; ++k) vector.words[k] = shifted(words[k], words[k + 1], phase & 3);
  return vector;
}
#endif

DMA_INLINE Vector reversed(const Vector& vector) {
  Vector result;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    const Word& word = vector.words[REVERSE == 8 ? k ^ 2 : 3 - k];
    result.words[k] = REVERSE < 4 ? permute(word, word, REVERSE == 1 ? 0x0123 : 0x1032) : word;
  }
  return result;
}

// The slot that begins `start` bytes into a row, of which bytes [first, last) are wanted.
DMA_INLINE Vector fetch(const Memory& memory, const Plan& plan, const u8* src, Offset row,
                        Offset start, int first, int last) {
  const auto load = [&](const u8* address, int from, int to) {
    return join<SRC_GRAIN>(load_straddle<SRC_GRAIN>(memory, address, from, to));
  };
#if FILL == FILL_FROM_ARGUMENTS
  return value_at(u32(plan.period.remainder(start + plan.whole_periods)));
#elif FILL
  return load(src + plan.period.remainder(start + plan.whole_periods), first, last);
#elif SPLICE
  return spliced(memory, plan.chunks, src, row + start, first, last);
#elif REVERSE
  return reversed(load(src + (row - start + (REVERSE - 16)), 16 - last, 16 - first));
#else
  return load(src + (row + start), first, last);
#endif
}

DMA_INLINE void run_block(const Memory& memory, const Plan& plan, u8* dst, const u8* src,
                          Index block) {
#if FILL == FILL_FROM_ARGUMENTS
  share_value(plan);
#endif
  const Index slot = block * THREADS + threadIdx.x, row = plan.row_slots.quotient(slot);
  Index offsets[WALK_SUMS] = {};
  plan.rows.locate(row, offsets);
  const Entries<1> entry(memory, plan, &offsets, slot, plan.slots);
  if (!entry.moves(0)) return;
  dst += entry.shift(0, DST), src += entry.shift(0, SRC);
  const Index lead = (Index(u64(dst)) + offsets[DST]) & plan.line_mask;
  const Offset start = Offset((slot - row * plan.row_slots.value) * 16 - lead);
  const Offset left = Offset(plan.row_bytes) - start;
  const int first = int(larger<Offset>(-start, 0)), last = int(smaller<Offset>(left, 16));
  if (slot >= plan.slots || first >= last) return;

  dst += Offset(offsets[DST] + start);
  const Offset into_sector = Offset(u64(dst) % SECTOR_BYTES);
  if (plan.prefetch && (start < into_sector || left + into_sector < SECTOR_BYTES)) {
    prefetch_sector(dst + first);
  }
  const Vector vector = fetch(memory, plan, src, Offset(offsets[SRC]), start, first, last);
  store_between<DST_GRAIN>(memory, dst, vector, first, last);
}

constexpr bool USES_SHARED = FILL == FILL_FROM_ARGUMENTS;
#include "entry.cuh"
