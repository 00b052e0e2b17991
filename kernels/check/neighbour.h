// The neighbour: a second writer that keeps changing the gap bytes beside the chunks while a path
// runs. A path that reads a gap and writes it back undoes one of these writes, and so is detected.
#pragma once
#include "../portable.h"

// A gap byte that the neighbour writes, and the value to restore at the end.
struct Watched {
  i64 offset, original;
};

// Flags between the host and a running neighbour, in memory that both can see.
struct Signals {
  i64 stop, polls, gave_up, undone, undone_offset;
};

// The arguments of be_neighbour.
struct Neighbour {
  volatile u8* dst;
  Watched* watched;
  volatile Signals* signals;
  i64 count, threads;
  i64 max_polls;  // of `stop`, so that it ends by itself
};

// Swaps a byte. On a CPU this is atomic, or the load could be served from the store buffer and miss
// the path's write. A GPU has no one-byte atomic.
DMA_INLINE u8 exchange(volatile u8& byte, u8 next) {
#if defined(__CUDACC__) || defined(__HIP__)
  const u8 seen = byte;
  byte = next;
  return seen;
#else
  return __atomic_exchange_n(&byte, next, __ATOMIC_SEQ_CST);
#endif
}

DMA_INLINE void be_neighbour(const Neighbour& neighbour, i64 thread) {
  constexpr int SWEEPS_PER_POLL = 16;
  volatile Signals& signals = *neighbour.signals;
  volatile u8* const dst = neighbour.dst;
  Watched* const watched = neighbour.watched;
  const i64 count = neighbour.count, threads = neighbour.threads;
  for (i64 k = thread; k < count; k += threads) {
    watched[k].original = dst[watched[k].offset];
    dst[watched[k].offset] = 0;
  }
  u8 written = 0;
  for (i64 polls = 1; !signals.stop; ++polls) {
    for (int sweep = 0; sweep < SWEEPS_PER_POLL; ++sweep, ++written) {
      for (i64 k = thread; k < count; k += threads) {
        const i64 offset = watched[k].offset;
        if (exchange(dst[offset], u8(written + 1)) != written) {
          signals.undone_offset = offset, signals.undone = 1;
        }
      }
    }
    if (thread == 0) signals.polls = polls;
    if (polls == neighbour.max_polls) {
      signals.gave_up = 1;
      break;
    }
  }
  for (i64 k = thread; k < count; k += threads) dst[watched[k].offset] = u8(watched[k].original);
}
