// The oracle: where every destination byte must come from. Paths go from an index to offsets; the
// oracle works back from a destination offset, so that the two cannot share a mistake.
#pragma once
#include "../portable.h"

constexpr int MAX_RANK = 32;
constexpr i64 FAR_AWAY = 1LL << 61;  // beyond any offset or chunk number

// One step along an axis that has index lists: a place that moves. The steps are sorted by `dst`.
struct ListedStep {
  i64 dst, src;      // from the first step
  u32 turn;          // how many of the steps come before it in the lists
  u32 step_in_turn;  // the inverse: the step whose `turn` is this one's number
};

// Where each chunk of a pattern lies. dmabench/verify/structs.py mirrors the structs in this
// folder.
struct Layout {
  i64 rank, chunk_bytes, chunks, dst_origin, src_origin;
  // The steps of the listed axis, which is the one with no dst_stride. Null if there is none.
  const ListedStep* listed;
  i64 listed_length, listed_step_chunks;
  struct {
    i64 length, dst_stride, src_stride;
  } axes[MAX_RANK];  // largest destination stride first
};

// One chunk: its number in destination order, and its offsets.
struct Chunk {
  i64 number, dst, src;
  i64 row_left;  // chunks at even strides, from this one to the end of the innermost axis
};

DMA_INLINE void take_steps(const Layout& layout, int k, i64 steps, Chunk& chunk) {
  const auto& axis = layout.axes[k];
  chunk.dst += axis.dst_stride ? steps * axis.dst_stride : layout.listed[steps].dst;
  chunk.src += axis.dst_stride ? steps * axis.src_stride : layout.listed[steps].src;
  if (k == layout.rank - 1) chunk.row_left = axis.dst_stride ? axis.length - steps : 1;
}

// The last listed step that lies at most `distance` from the first.
DMA_INLINE i64 listed_steps_within(const Layout& layout, i64 distance) {
  u32 low = 0, high = u32(layout.listed_length);
#if !defined(__CUDACC__) && !defined(__HIP__)
  // A CPU waits for memory at each halving of a long list, where a GPU has other threads to run.
  // Most lists are spread evenly, so a few guesses by proportion find the step.
  for (int guesses = 0; guesses < 8 && high - low > 64; ++guesses) {
    const i64 first = layout.listed[low].dst, last = layout.listed[high - 1].dst;
    if (last <= distance) return high - 1;
    const u32 guess = low + u32(double(distance - first) / double(last - first) * (high - 2 - low));
    if (layout.listed[guess].dst > distance) {
      high = guess;
    } else if (layout.listed[guess + 1].dst > distance) {
      return guess;
    } else {
      low = guess + 1;
    }
  }
#endif
  DMA_ROLLED
  while (high - low > 1) {
    const u32 middle = low + (high - low) / 2;
    if (layout.listed[middle].dst <= distance) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}

// The last chunk that starts at or before `offset`, or else the first one.
DMA_INLINE Chunk chunk_near(const Layout& layout, i64 offset) {
  Chunk chunk{0, layout.dst_origin, layout.src_origin, 1};
  DMA_ROLLED
  for (int k = 0; k < layout.rank; ++k) {
    const auto& axis = layout.axes[k];
    const i64 distance = larger(offset - chunk.dst, 0LL);
    const i64 steps = axis.dst_stride ? smaller(distance / axis.dst_stride, axis.length - 1)
                                      : listed_steps_within(layout, distance);
    chunk.number = chunk.number * axis.length + steps;
    take_steps(layout, k, steps, chunk);
  }
  return chunk;
}

// The chunk with this number. Past the last one, a sentinel at FAR_AWAY.
DMA_INLINE Chunk chunk_numbered(const Layout& layout, i64 number) {
  if (number >= layout.chunks) return {number, FAR_AWAY, 0, 1};
  Chunk chunk{number, layout.dst_origin, layout.src_origin, 1};
  DMA_ROLLED
  for (int k = int(layout.rank) - 1; k >= 0; --k) {
    take_steps(layout, k, number % layout.axes[k].length, chunk);
    number /= layout.axes[k].length;
  }
  return chunk;
}

DMA_INLINE Chunk chunk_after(const Layout& layout, const Chunk& chunk) {
  if (chunk.row_left == 1) return chunk_numbered(layout, chunk.number + 1);
  const auto& axis = layout.axes[layout.rank - 1];
  return {chunk.number + 1, chunk.dst + axis.dst_stride, chunk.src + axis.src_stride,
          chunk.row_left - 1};
}

// A chunk's turn: its place in the order in which work usually comes. That is its number; but with
// index lists, the entries follow each other as they are listed.
DMA_INLINE i64 turn_of(const Layout& layout, i64 number) {
  if (!layout.listed) return number;
  const i64 inner = layout.listed_step_chunks, length = layout.listed_length;
  const i64 steps = number / inner, outer = steps / length;
  const i64 entry_chunks = layout.chunks / length;
  return layout.listed[steps % length].turn * entry_chunks + outer * inner + number % inner;
}

DMA_INLINE Chunk chunk_in_turn(const Layout& layout, i64 turn) {
  if (!layout.listed) return chunk_numbered(layout, turn);
  const i64 inner = layout.listed_step_chunks, length = layout.listed_length;
  const i64 entry_chunks = layout.chunks / length, within = turn % entry_chunks;
  const i64 step = layout.listed[turn / entry_chunks].step_in_turn;
  return chunk_numbered(layout, (within / inner * length + step) * inner + within % inner);
}

// Splits the offsets [begin, end) into calls of payload(chunk, from, to) and gap(from, to).
// Either returns false to stop. `chunk` is the one near `begin`.
template <class Payload, class Gap>
DMA_INLINE void split_from(const Layout& layout, Chunk chunk, i64 begin, i64 end, Payload payload,
                           Gap gap) {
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

template <class Payload, class Gap>
DMA_INLINE void split_range(const Layout& layout, i64 begin, i64 end, Payload payload, Gap gap) {
  const Chunk chunk = layout.chunks ? chunk_near(layout, begin) : chunk_numbered(layout, 0);
  split_from(layout, chunk, begin, end, payload, gap);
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
