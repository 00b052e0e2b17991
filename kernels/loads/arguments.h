// What both loads are launched with. dmabench/measure/loads.py packs it, and defines THREADS.
#pragma once
#include "../portable.h"

struct Arguments {
  u8* buffer;
  u32 pieces;       // in the buffer; a block of memory.cu takes one
  u32 first_piece;  // where the launch before this one stopped
};
