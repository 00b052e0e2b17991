// The oracle: where every destination byte must come from. Paths go from an index to offsets; the
// oracle works back from a destination offset, so that the two cannot share a mistake.
#pragma once
#include "../portable.h"

constexpr int MAX_RANK = 32;
constexpr i64 FAR_AWAY = 1LL << 61;  // beyond any offset or chunk number

// Where each chunk of a pattern lies. dmabench/verify/structs.py mirrors the structs in this
// folder.
struct Layout {
  i64 rank, chunk_bytes, chunks, dst_origin, src_origin;
  struct {
    i64 length, dst_stride, src_stride;
  } axes[MAX_RANK];  // largest destination stride first
};

// One chunk: its number in destination order, and its offsets.
struct Chunk {
  i64 number, dst, src;
  i64 row_left;  // chunks from this one to the end of the innermost axis
};

// The last chunk that starts at or before `offset`, or else the first one.
DMA_INLINE Chunk chunk_near(const Layout& layout, i64 offset) {
  Chunk chunk{0, layout.dst_origin, layout.src_origin, 1};
  DMA_ROLLED
  for (int k = 0; k < layout.rank; ++k) {
    const auto& axis = layout.axes[k];
    const i64 steps = smaller(larger(offset - chunk.dst, 0LL) / axis.dst_stride, axis.length - 1);
    chunk.number = chunk.number * axis.length + steps;
    chunk.dst += steps * axis.dst_stride;
    chunk.src += steps * axis.src_stride;
    chunk.row_left = axis.length - steps;
  }
  return chunk;
}

// The chunk with this number. Past the last one, a sentinel at FAR_AWAY.
DMA_INLINE Chunk chunk_numbered(const Layout& layout, i64 number) {
  if (number >= layout.chunks) return {number, FAR_AWAY, 0, 1};
  Chunk chunk{number, layout.dst_origin, layout.src_origin, 1};
  DMA_ROLLED
  for (int k = int(layout.rank) - 1; k >= 0; --k) {
    const auto& axis = layout.axes[k];
    const i64 steps = number % axis.length;
    number /= axis.length;
    chunk.dst += steps * axis.dst_stride;
    chunk.src += steps * axis.src_stride;
    if (k == layout.rank - 1) chunk.row_left = axis.length - steps;
  }
  return chunk;
}

DMA_INLINE Chunk chunk_after(const Layout& layout, const Chunk& chunk) {
  if (chunk.row_left == 1) return chunk_numbered(layout, chunk.number + 1);
  const auto& axis = layout.axes[layout.rank - 1];
  return {chunk.number + 1, chunk.dst + axis.dst_stride, chunk.src + axis.src_stride,
          chunk.row_left - 1};
}

// Splits the offsets [begin, end) into calls of payload(chunk, from, to) and gap(from, to).
// Either returns false to stop.
template <class Payload, class Gap>
DMA_INLINE void split_range(const Layout& layout, i64 begin, i64 end, Payload payload, Gap gap) {
  Chunk chunk = layout.chunks ? chunk_near(layout, begin) : chunk_numbered(layout, 0);
  while (begin < end) {
    if (begin < chunk.dst) {
      const i64 stop = smaller(chunk.dst, end);
      if (!gap(begin, stop)) return;
      begin = stop;
    }
    const i64 stop = smaller(chunk.dst + layout.chunk_bytes, end);
    if (begin < stop) {
      if (!payload(chunk, begin, stop)) return;
      begin = stop;
    }
    if (begin < end) chunk = chunk_after(layout, chunk);
  }
}

// How often one kind of error occurred, and the lowest offset or chunk that had it. That is kept as
// a distance from FAR_AWAY, so that zeroed memory means no error and atomic_max can update it.
struct ErrorCount {
  u64 count, from_far_away;
};

DMA_INLINE void count_errors(ErrorCount& errors, i64 place, i64 count) {
  atomic_add(&errors.count, count);
  atomic_max(&errors.from_far_away, FAR_AWAY - place);
}
