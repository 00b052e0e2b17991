// The memory check: writes known bytes to the buffers before a path runs, and compares afterwards.
#pragma once
#include "noise.h"
#include "oracle.h"

// The wrong bytes in one buffer: inside the chunks, and in gaps, guard zones or a source.
struct MemoryReport {
  ErrorCount payload, elsewhere;
};

// The arguments of a step that writes or compares the offsets [begin, end) of one buffer.
struct MemoryCheck {
  u8* buffer;      // offset 0; guard zones lie at negative offsets and past the end
  i64 begin, end;  // multiples of 8
  i64 item_bytes;  // the share of one thread
  MemoryReport* report;
  i64 is_source;  // then all that lies outside the layout's chunks is the source's noise
  Noise noise;
  const u8* value;  // fills: the value's shortest period, then its first 8 bytes again
  i64 period;       // 0 for copies
  i64 omitted_begin, omitted_end;  // the turns of the chunks that a partial run must leave alone
  Layout layout;
};

// Reads 8 bytes at any address. A GPU faults on a misaligned word, so there it may go by bytes.
DMA_INLINE u64 read_word(const u8* at) {
  u64 word = 0;
#if defined(__CUDACC__) || defined(__HIP__)
  if (u64(at) % 8 == 0) return *reinterpret_cast<const u64*>(at);
  for (int k = 0; k < 8; ++k) word |= u64(at[k]) << 8 * k;
#else
  __builtin_memcpy(&word, at, 8);
#endif
  return word;
}

DMA_INLINE void write_word(u8* at, u64 word) {
#if defined(__CUDACC__) || defined(__HIP__)
  if (u64(at) % 8 == 0) {
    *reinterpret_cast<u64*>(at) = word;
  } else {
    for (int k = 0; k < 8; ++k) at[k] = u8(word >> 8 * k);
  }
#else
  __builtin_memcpy(at, &word, 8);
#endif
}

// Gives `visitor` a fill's value from `phase` on, as the contents of the offsets [at, end).
template <class Visitor>
DMA_INLINE void visit_value(const MemoryCheck& check, i64 at, i64 end, i64 phase,
                            Visitor& visitor) {
  const i64 word_advance = 8 % check.period;
  DMA_ROLLED
  while (end - at >= 8) {
    const u64 word = read_word(check.value + phase);
    const i64 count = word_advance ? 1 : (end - at) / 8;
    visitor.words(at, count, [word](i64) { return word; });
    at += 8 * count, phase += word_advance;
    if (phase >= check.period) phase -= check.period;
  }
  visitor.part_of_word(at, end - at, read_word(check.value + phase));
}

// One thread's offsets.
struct Share {
  i64 begin, end;

  DMA_INLINE Share(const MemoryCheck& check, i64 item)
      : begin(check.begin + item * check.item_bytes),
        end(smaller(begin + check.item_bytes, check.end)) {}
};

// Gives `visitor` what the buffer holds outside the chunks.
template <class Visitor>
DMA_INLINE void visit_background(const MemoryCheck& check, i64 at, i64 end, Visitor& visitor) {
  if (check.is_source) {
    visit_source(check.noise, at, end, at, visitor);
  } else {
    visit_gap(check.noise, at, end, visitor);
  }
}

DMA_INLINE bool is_omitted(const MemoryCheck& check, const Chunk& chunk) {
  if (check.omitted_begin == check.omitted_end) return false;
  const i64 turn = turn_of(check.layout, chunk.number);
  return turn >= check.omitted_begin && turn < check.omitted_end;
}

// Tells the two visitors what one thread's share of the buffer must hold after the run.
template <class Payload, class Elsewhere>
DMA_INLINE void expect(const MemoryCheck& check, i64 item, Payload& payload, Elsewhere& elsewhere) {
  const Share share(check, item);
  const auto gap = [&](i64 from, i64 to) {
    visit_background(check, from, to, elsewhere);
    return true;
  };
  const auto written = [&](const Chunk& chunk, i64 from, i64 to) {
    if (is_omitted(check, chunk)) {
      visit_gap(check.noise, from, to, elsewhere);
    } else if (check.period) {
      visit_value(check, from, to, (from - chunk.dst) % check.period, payload);
    } else {
      visit_source(check.noise, from, to, chunk.src + from - chunk.dst, payload);
    }
    return true;
  };
  split_range(check.layout, share.begin, share.end, written, gap);
}

// A visitor that counts the bytes which are not as expected, with the bits of `flip` inverted.
struct Comparer {
  const u8* buffer;
  u64 flip = 0;
  i64 wrong = 0, first = FAR_AWAY;

  DMA_INLINE void part_of_word(i64 at, i64 bytes, u64 expected) {
    DMA_ROLLED
    for (i64 k = 0; k < bytes; ++k) {
      if (buffer[at + k] != u8((expected ^ flip) >> 8 * k)) ++wrong, first = smaller(first, at + k);
    }
  }

  template <class Words>
  DMA_INLINE void words(i64 at, i64 count, const Words expected) {
    u64 differences = 0;
    DMA_ROLLED
    for (i64 k = 0; k < count; ++k) {
      differences |= read_word(buffer + at + 8 * k) ^ expected(k) ^ flip;
    }
    if (!differences) return;
    const i64 wrong_before = wrong;
    DMA_ROLLED
    for (i64 k = 0; k < count; ++k) part_of_word(at + 8 * k, 8, expected(k));
    // The bytes changed between the two reads, so something is still writing: that is an error too.
    if (wrong == wrong_before) ++wrong, first = smaller(first, at);
  }
};

// A visitor that writes what is expected, with the bits of `flip` inverted.
struct Writer {
  u8* buffer;
  u64 flip = 0;

  DMA_INLINE void part_of_word(i64 at, i64 bytes, u64 expected) const {
    DMA_ROLLED
    for (i64 k = 0; k < bytes; ++k) buffer[at + k] = u8((expected ^ flip) >> 8 * k);
  }

  template <class Words>
  DMA_INLINE void words(i64 at, i64 count, const Words expected) const {
    const Writer writer = *this;  // byte stores may alias members, but not a local
    DMA_ROLLED
    for (i64 k = 0; k < count; ++k)
      write_word(writer.buffer + at + 8 * k, expected(k) ^ writer.flip);
  }
};

// Prepares a buffer for a run. Not for one that holds both sides, nor for a fill whose value has
// bytes that look like gap noise.
DMA_INLINE void write_noise(const MemoryCheck& check, i64 item) {
  const Share share(check, item);
  Writer writer{check.buffer};
  visit_background(check, share.begin, share.end, writer);
}

// Prepares a destination for any value: each payload byte is the inverse of what it must become.
DMA_INLINE void write_opposite(const MemoryCheck& check, i64 item) {
  Writer payload{check.buffer, ~0ULL}, elsewhere{check.buffer};
  expect(check, item, payload, elsewhere);
}

DMA_INLINE void write_expected(const MemoryCheck& check, i64 item) {
  Writer writer{check.buffer};
  expect(check, item, writer, writer);
}

DMA_INLINE void compare(const MemoryCheck& check, i64 item, u64 payload_flip) {
  Comparer payload{check.buffer, payload_flip}, elsewhere{check.buffer};
  expect(check, item, payload, elsewhere);
  if (payload.wrong) count_errors(check.report->payload, payload.first, payload.wrong);
  if (elsewhere.wrong) count_errors(check.report->elsewhere, elsewhere.first, elsewhere.wrong);
}

DMA_INLINE void compare_memory(const MemoryCheck& check, i64 item) { compare(check, item, 0); }

// Counts the bytes that have changed since write_opposite.
DMA_INLINE void compare_opposite(const MemoryCheck& check, i64 item) {
  compare(check, item, ~0ULL);
}
