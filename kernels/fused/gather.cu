// The kernel that gathers 1 or 2-byte ELEMENTs into contiguous destination rows. Four loads share
// each aligned store. A row is cut into IN_FLIGHT parts with the same source layout, so a thread
// computes its elements' offsets once, and takes the same slot in each part.
#include "memory.cuh"
#include "walk.cuh"

constexpr int PER_SLOT = 4, SLOT_BYTES = PER_SLOT * ELEMENT;
constexpr int ROW_AXES = 4;

struct Plan {
  Index threads, row_bytes;
  Index line_mask;  // a row's slots start on such a boundary, so that warps write whole sectors
  Index part_src_stride;
  Modulus part_slots;
  Walk<1, ROW_AXES> elements;  // of a row, in the source
  Walk<2> rows;
};

DMA_INLINE Piece<SLOT_BYTES> joined(const Piece<ELEMENT> (&elements)[PER_SLOT]) {
  const u32 selector = ELEMENT == 1 ? 0x0040 : 0x5410;
  const Word low = permute(elements[0].words[0], elements[1].words[0], selector);
  const Word high = permute(elements[2].words[0], elements[3].words[0], selector);
#if ELEMENT == 1
  return {{permute(low, high, 0x5410)}};
#else
  return {{low, high}};
#endif
}

DMA_INLINE void run_block(const Memory& memory, const Plan& plan, u8* dst, const u8* src,
                          Index block) {
  const Index thread = block * THREADS + threadIdx.x, row = plan.part_slots.quotient(thread);
  if (thread >= plan.threads) return;
  Index origin[2] = {};
  plan.rows.locate(row, origin);
  dst += Offset(origin[DST]);
  const Index part_bytes = plan.part_slots.value * SLOT_BYTES;
  const Index start =
      (thread - row * plan.part_slots.value) * SLOT_BYTES - (Index(u64(dst)) & plan.line_mask);

  // Locates the elements of the second part, since the first may start before the row does.
  Index numbers[PER_SLOT], offsets[PER_SLOT][1];
#pragma unroll
  for (int e = 0; e < PER_SLOT; ++e) {
    numbers[e] = (start + part_bytes) / ELEMENT + e;
    offsets[e][0] = origin[SRC] - plan.part_src_stride;
  }
  plan.elements.locate(numbers, offsets);

  // A place before the row's start wraps around, and so is past its end too.
  const auto place = [&](int part, int e) { return start + part * part_bytes + e * ELEMENT; };
  const auto is_whole = [&](int part) { return place(part, 0) <= plan.row_bytes - SLOT_BYTES; };
  const auto source = [&](int part, int e) {
    return src + Offset(offsets[e][0] + part * plan.part_src_stride);
  };
  Piece<ELEMENT> loaded[IN_FLIGHT][PER_SLOT];
#pragma unroll
  for (int part = 0; part < IN_FLIGHT; ++part) {
#pragma unroll
    for (int e = 0; e < PER_SLOT; ++e) {
      loaded[part][e] = memory.load_if<ELEMENT>(is_whole(part), source(part, e));
    }
  }
#pragma unroll
  for (int part = 0; part < IN_FLIGHT; ++part) {
    if (is_whole(part)) {
      memory.store(dst + place(part, 0), joined(loaded[part]));
      continue;
    }
#pragma unroll
    for (int e = 0; e < PER_SLOT; ++e) {
      if (place(part, e) >= plan.row_bytes) continue;
      memory.store(dst + place(part, e), memory.load<ELEMENT>(source(part, e)));
    }
  }
}

constexpr bool USES_SHARED = false;
#include "entry.cuh"
