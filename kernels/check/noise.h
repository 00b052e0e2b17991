// Pseudo-random bytes, computed from their position: the contents of a source, and of a
// destination's gaps.
#pragma once
#include "../portable.h"

// The parameters of the noise. Gap bytes all have one high nibble, and source bytes never have it.
// So a stray source byte cannot pass for a gap, nor an unwritten byte for a copied one.
struct Noise {
  u64 seed, gap_nibble;
  const u64* special_words;  // if set, the source is drawn from these 64 alone
  i64 has_zero_blocks;       // of 512 bytes to 2 MiB, for an engine that leaves such blocks out
};

enum class NoiseKind { GAP, SOURCE, SPECIAL_SOURCE };

// 64 words of noise. Only the first and the step between them are hashed, so that a compiler can
// vectorise a loop over them: the host checks buffers of several GiB in this way.
template <NoiseKind KIND>
struct NoiseBlock {
  static constexpr int WORDS = 64, BYTES = 8 * WORDS;
  static constexpr u64 ONES = 0x0101010101010101ULL;

  u64 first, step, gap_bits;
  const u64* special_words;

  DMA_INLINE static u64 mix(u64 x) {
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93ULL;
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93ULL;
    return x ^ (x >> 32);
  }

  // The block that holds the byte at `position`.
  DMA_INLINE NoiseBlock(const Noise& noise, i64 position)
      : gap_bits(ONES * (noise.gap_nibble << 4)), special_words(noise.special_words) {
    const u64 seed = KIND == NoiseKind::GAP ? ~noise.seed : noise.seed;
    first = mix(seed + u64(position & -BYTES) * 0x9e3779b97f4a7c15ULL);
    step = mix(first) | 1;
    if (KIND == NoiseKind::SOURCE && noise.has_zero_blocks) {
      for (int size_bits = 9; size_bits <= 21; size_bits += 3) {
        if (mix(seed + u64(position >> size_bits) * 32 + size_bits) % 6 == 0) first = step = 0;
      }
    }
  }

  DMA_INLINE u64 word(u64 number) const {
    const u64 bits = first + number * step;
    if (KIND == NoiseKind::GAP) return (bits & ONES * 0x0f) | gap_bits;
    if (KIND == NoiseKind::SPECIAL_SOURCE) {
      // One 64-byte line in 16 is all zeros, for an engine that leaves such lines out.
      const bool in_zero_line = ((step >> (8 + number / 8 * 4)) & 15) == 0;
      return in_zero_line ? 0 : special_words[bits >> 58];
    }
    const u64 nibble_difference = ((bits ^ gap_bits) >> 4) & ONES * 0x0f;
    return bits ^ (~(nibble_difference + ONES * 0x7f) & ONES * 0x80);
  }
};

// Gives `visitor` the noise from `position` on, as the contents of the offsets [at, end).
template <NoiseKind KIND, class Visitor>
DMA_INLINE void visit_noise(const Noise& noise, i64 at, i64 end, i64 position, Visitor& visitor) {
  using Block = NoiseBlock<KIND>;
  while (at < end) {
    const Block block(noise, position);
    const i64 number = (position & (Block::BYTES - 1)) / 8, into_word = position & 7;
    i64 bytes = smaller(8 - into_word, end - at);
    if (bytes == 8) {
      const i64 count = smaller(Block::WORDS - number, (end - at) / 8);
      visitor.words(at, count, [block, number](i64 k) { return block.word(number + k); });
      bytes = 8 * count;
    } else {
      visitor.part_of_word(at, bytes, block.word(number) >> 8 * into_word);
    }
    at += bytes, position += bytes;
  }
}

template <class Visitor>
DMA_INLINE void visit_source(const Noise& noise, i64 at, i64 end, i64 position, Visitor& visitor) {
  if (noise.special_words) {
    visit_noise<NoiseKind::SPECIAL_SOURCE>(noise, at, end, position, visitor);
  } else {
    visit_noise<NoiseKind::SOURCE>(noise, at, end, position, visitor);
  }
}

template <class Visitor>
DMA_INLINE void visit_gap(const Noise& noise, i64 at, i64 end, Visitor& visitor) {
  visit_noise<NoiseKind::GAP>(noise, at, end, at, visitor);
}
