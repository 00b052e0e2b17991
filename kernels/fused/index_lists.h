// Index lists, on the device or the host. An entry is what one place on axis 0 moves, and a side's
// list says where that lies. dmabench/plan/indexed.py describes them.
#pragma once
#include "../portable.h"

// How to read one side's list. An index is its first and last 4-byte words, under a mask, so 32 and
// 64 bits take the same code. A side with no list reads the other's first word, under a mask of 0.
struct IndexList {
  i64 pitch;      // bytes from one index to the next
  i64 last_word;  // its offset: 0 or 4
  u64 mask;
  u64 limit;   // any other index leaves its place out. As unsigned, a negative one is past it
  i64 stride;  // bytes by which each step of the index moves an entry
};

// Both sides' lists, the destination's first. A launch sets the addresses, so they lead a Plan.
struct IndexLists {
  const u8* addresses[2];
  IndexList sides[2];
};
