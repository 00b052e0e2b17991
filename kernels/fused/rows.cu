// Rows of any length and alignment. Each thread owns aligned 16-byte slots of the destination,
// and shifts its loads to match. A row is copied, REVERSEd by elements of that size, or FILLed.
#include "misaligned.cuh"
#include "walk.cuh"

#define FILL_FROM_ARGUMENTS 1
#define FILL_FROM_SOURCE 2  // a value too long for the arguments is passed as the source

constexpr int VALUE_WORDS = 64;
constexpr int SECTOR_BYTES = 32;

struct Plan {
  Index slots, row_bytes;
  Index line_mask;  // a row's slots start on such a boundary, so that warps write whole sectors
  Index prefetch;
  Modulus row_slots;
  Modulus period;
  Index whole_periods;  // makes a slot's start positive without changing its phase
  Walk<2> rows;
#if FILL == FILL_FROM_ARGUMENTS
  u32 value[VALUE_WORDS];  // one period and 20 bytes more
#endif
};

struct Slot {
  Offset dst;
  int first, last;  // the bytes that lie in the row
};

#if FILL == FILL_FROM_ARGUMENTS
// Lanes that read different addresses of the arguments take turns; in shared memory they do not.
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
  for (int k = 0; k < 4; ++k) {
    vector.words[k] = permute(words[k], words[k + 1], 0x3210 + 0x1111 * (phase & 3));
  }
  return vector;
}
#endif

DMA_INLINE Straddle fetch(const Memory& memory, const Plan& plan, const u8* src, Offset row,
                          Offset start, const Slot& slot) {
#if FILL
  const u32 phase = u32(plan.period.remainder(start + plan.whole_periods));
#if FILL == FILL_FROM_ARGUMENTS
  return {value_at(phase)};
#else
  return load_straddle<SRC_GRAIN>(memory, src + phase, slot.first, slot.last);
#endif
#elif REVERSE
  const u8* address = src + (row - start + (REVERSE - 16));
  return load_straddle<SRC_GRAIN>(memory, address, 16 - slot.last, 16 - slot.first);
#else
  return load_straddle<SRC_GRAIN>(memory, src + (row + start), slot.first, slot.last);
#endif
}

DMA_INLINE Vector in_order(const Vector& vector) {
  if (!REVERSE) return vector;
  Vector reversed;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    const Word& word = vector.words[REVERSE == 8 ? k ^ 2 : 3 - k];
    reversed.words[k] = REVERSE < 4 ? permute(word, word, REVERSE == 1 ? 0x0123 : 0x1032) : word;
  }
  return reversed;
}

DMA_INLINE void run_block(const Memory& memory, const Plan& plan, u8* dst, const u8* src,
                          Index block) {
#if FILL == FILL_FROM_ARGUMENTS
  share_value(plan);
#endif
  const Index first = block * (THREADS * IN_FLIGHT) + threadIdx.x;
  Index rows[IN_FLIGHT], columns[IN_FLIGHT], offsets[IN_FLIGHT][2] = {};
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    rows[k] = plan.row_slots.quotient(first + k * THREADS);
    columns[k] = first + k * THREADS - rows[k] * plan.row_slots.value;
  }
  plan.rows.locate(rows, offsets);

  Slot slots[IN_FLIGHT];
  Straddle data[IN_FLIGHT];
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    const Index lead = (Index(u64(dst)) + offsets[k][DST]) & plan.line_mask;
    const Offset start = Offset(columns[k] * 16 - lead);
    const Offset left = Offset(plan.row_bytes) - start;
    Slot& slot = slots[k];
    slot.dst = Offset(offsets[k][DST] + start);
    slot.first = int(larger<Offset>(-start, 0));
    slot.last = first + k * THREADS < plan.slots ? int(smaller<Offset>(left, 16)) : 0;
    if (plan.prefetch && slot.first < slot.last) {
      const Offset into_sector = Offset((u64(dst) + slot.dst) % SECTOR_BYTES);
      if (start < into_sector || left + into_sector < SECTOR_BYTES) {
        prefetch_sector(dst + (slot.dst + slot.first));
      }
    }
    data[k] = fetch(memory, plan, src, Offset(offsets[k][SRC]), start, slot);
  }
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    const Slot& slot = slots[k];
    const Vector vector = in_order(join<SRC_GRAIN>(data[k]));
    store_between<DST_GRAIN>(memory, dst + slot.dst, vector, slot.first, slot.last);
  }
}

#include "entry.cuh"
