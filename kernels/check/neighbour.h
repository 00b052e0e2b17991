// Owns the bytes next to a pattern's chunks, and keeps changing them while a path runs. A path that
// writes a gap back, even with what it has just read there, undoes one of these writes.
#pragma once
#include "../portable.h"

struct Watched {
  i64 offset, original;
};

// In memory that the host can see meanwhile.
struct Signals {
  i64 stop, polls, gave_up, undone, undone_offset;
};

struct Neighbour {
  volatile u8* dst;
  Watched* watched;
  volatile Signals* signals;
  i64 count, threads;
  i64 max_polls;  // of `stop`, so that it ends by itself
};

// A processor would answer a plain load from its own pending store. A GPU has no atomic of one
// byte.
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
