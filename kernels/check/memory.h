// What each byte of a buffer holds before a path runs, and must hold afterwards.
#pragma once
#include "oracle.h"

// Bytes that depend on their position. Gap bytes all have one high nibble, and source bytes never
// have it, so a stray source byte cannot pass for a gap, nor an unwritten byte for a copied one.
struct Noise {
  u64 seed, gap_nibble;

  static constexpr u64 ONES = 0x0101010101010101ULL;

  DMA_INLINE static u64 mix(u64 x) {
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93ULL;
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93ULL;
    return x ^ (x >> 32);
  }

  template <bool SOURCE>
  DMA_INLINE u64 word(i64 number) const {
    const u64 bits = mix((SOURCE ? seed : ~seed) + u64(number) * 0x9e3779b97f4a7c15ULL);
    if (!SOURCE) return (bits & ONES * 0x0f) | ONES * (gap_nibble << 4);
    const u64 difference = ((bits >> 4) & ONES * 0x0f) ^ ONES * gap_nibble;
    const u64 same_nibble = ~(difference + ONES * 0x7f) & ONES * 0x80;
    return bits ^ same_nibble;
  }

  template <bool SOURCE>
  DMA_INLINE u8 byte(i64 position) const {
    return u8(word<SOURCE>(position >> 3) >> 8 * (position & 7));
  }
};

struct MemoryReport {
  Sighting payload, elsewhere;
};

struct MemoryCheck {
  u8* buffer;      // offset 0; guard zones lie at negative offsets and past the end
  i64 begin, end;  // multiples of 8
  i64 item_bytes;  // the share of one thread
  MemoryReport* report;
  i64 is_source;
  Noise noise;
  const u8* value;  // fills: the value's shortest period, then its first 8 bytes again
  i64 period;       // 0 for copies
  i64 omitted_begin, omitted_end;  // chunks that a partial run must leave alone
  Layout layout;
};

template <bool SOURCE, class Visitor>
DMA_INLINE void expect_noise(const Noise& noise, i64 at, i64 end, i64 position, Visitor& visitor) {
  while (at < end) {
    if (end - at >= 8 && (position & 7) == 0) {
      visitor.word(at, noise.word<SOURCE>(position >> 3));
      at += 8, position += 8;
    } else {
      visitor.byte(at++, noise.byte<SOURCE>(position++));
    }
  }
}

DMA_INLINE u64 read_word(const u8* at) {
  u64 word;
#if defined(__CUDACC__) || defined(__HIP__)
  word = 0;
  for (int k = 0; k < 8; ++k) word |= u64(at[k]) << 8 * k;
#else
  __builtin_memcpy(&word, at, 8);
#endif
  return word;
}

template <class Visitor>
DMA_INLINE void expect_value(const MemoryCheck& check, i64 at, i64 end, i64 phase,
                             Visitor& visitor) {
  const i64 word_advance = 8 % check.period;
  while (at < end) {
    if (end - at >= 8) {
      visitor.word(at, read_word(check.value + phase));
      at += 8, phase += word_advance;
    } else {
      visitor.byte(at++, check.value[phase++]);
    }
    if (phase >= check.period) phase -= check.period;
  }
}

// Tells the two visitors what one thread's share of the buffer must hold after the run.
template <class Payload, class Elsewhere>
DMA_INLINE void expect(const MemoryCheck& check, i64 item, Payload& payload, Elsewhere& elsewhere) {
  const i64 begin = check.begin + item * check.item_bytes;
  const i64 end = smaller(begin + check.item_bytes, check.end);
  if (check.is_source) return expect_noise<true>(check.noise, begin, end, begin, elsewhere);
  const auto gap = [&](i64 from, i64 to) {
    expect_noise<false>(check.noise, from, to, from, elsewhere);
    return true;
  };
  const auto written = [&](const Chunk& chunk, i64 from, i64 to) {
    if (chunk.number >= check.omitted_begin && chunk.number < check.omitted_end) {
      return gap(from, to);
    }
    if (check.period) {
      expect_value(check, from, to, (from - chunk.dst) % check.period, payload);
    } else {
      expect_noise<true>(check.noise, from, to, chunk.src + from - chunk.dst, payload);
    }
    return true;
  };
  split_range(check.layout, begin, end, written, gap);
}

struct Comparer {
  const u8* buffer;
  i64 wrong = 0, first = FAR_AWAY;

  DMA_INLINE void byte(i64 at, u8 expected) {
    if (buffer[at] != expected) ++wrong, first = smaller(first, at);
  }
  DMA_INLINE void word(i64 at, u64 expected) {
    if (read_word(buffer + at) == expected) return;
    for (int k = 0; k < 8; ++k) byte(at + k, u8(expected >> 8 * k));
  }
};

struct Writer {
  u8* buffer;
  u8 flip;

  DMA_INLINE void byte(i64 at, u8 expected) { buffer[at] = expected ^ flip; }
  DMA_INLINE void word(i64 at, u64 expected) {
    for (int k = 0; k < 8; ++k) byte(at + k, u8(expected >> 8 * k));
  }
};

// The state before a run, unless the fill value has bytes that look like gaps.
DMA_INLINE void write_noise(const MemoryCheck& check, i64 item) {
  const i64 begin = check.begin + item * check.item_bytes;
  const i64 end = smaller(begin + check.item_bytes, check.end);
  const Noise noise = check.noise;
  const bool is_source = check.is_source;
  u64* words = reinterpret_cast<u64*>(check.buffer);
  for (i64 number = begin >> 3; number < end >> 3; ++number) {
    words[number] = is_source ? noise.word<true>(number) : noise.word<false>(number);
  }
}

// The state before a run for any value: each payload byte is the opposite of what it must become.
DMA_INLINE void write_opposite(const MemoryCheck& check, i64 item) {
  Writer payload{check.buffer, 0xff}, elsewhere{check.buffer, 0};
  expect(check, item, payload, elsewhere);
}

DMA_INLINE void write_expected(const MemoryCheck& check, i64 item) {
  Writer writer{check.buffer, 0};
  expect(check, item, writer, writer);
}

DMA_INLINE void compare_memory(const MemoryCheck& check, i64 item) {
  Comparer payload{check.buffer}, elsewhere{check.buffer};
  expect(check, item, payload, elsewhere);
  if (payload.wrong) sight(check.report->payload, payload.first, payload.wrong);
  if (elsewhere.wrong) sight(check.report->elsewhere, elsewhere.first, elsewhere.wrong);
}
