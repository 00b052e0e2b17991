// Holds a stream until the host opens the gate. It always ends by itself, and counts polls to do
// so: on some AMD GPUs the cycle counter wraps after a million cycles.
#include "portable.h"

struct GateFlags {
  u32 open, timed_out;
};

struct Arguments {
  volatile GateFlags* flags;
  u64 max_polls;
};

extern "C" __global__ void kernel(const Arguments arguments) {
  for (u64 poll = 0; poll < arguments.max_polls; ++poll) {
    if (arguments.flags->open) return;
  }
  arguments.flags->timed_out = 1;
}
