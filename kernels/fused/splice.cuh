// Loads 16 consecutive payload bytes from scattered source chunks. A chunk has at least 16 bytes,
// so they come from at most two.
#pragma once
#include "misaligned.cuh"
#include "walk.cuh"

// The length of the chunks, and where each is in the source.
struct Chunks {
  Modulus bytes;
  Walk<1> walk;
};

// Only bytes [first, last) from `position` are wanted.
DMA_INLINE Vector spliced(const Memory& memory, const Chunks& chunks, const u8* src, Index position,
                          int first, int last) {
  const Index chunk = chunks.bytes.quotient(position + first);
  const int into = int(position - chunk * chunks.bytes.value);
  const int seam = int(chunks.bytes.value) - into;
  Index numbers[2] = {chunk, chunk + 1}, offsets[2][1] = {};
  chunks.walk.locate(numbers, offsets);
  const Straddle before =
      load_straddle<1>(memory, src + Offset(offsets[0][0] + into), first, smaller(seam, last));
  const Straddle after = load_straddle<1>(memory, src + Offset(offsets[1][0] - seam), seam, last);

  const Vector head = join<1>(before), tail = join<1>(after);
  Vector vector;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    const int head_bytes = smaller(larger(seam - 4 * k, 0), 4);
    const u32 from_tail = 0x4444u << 4 * head_bytes & 0xffff;
    vector.words[k] = permute(head.words[k], tail.words[k], 0x3210 | from_tail);
  }
  return vector;
}
