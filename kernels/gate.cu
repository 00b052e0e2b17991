// Holds a stream until the host opens the gate. It always ends by itself, and counts polls to do
// so: on some AMD GPUs the cycle counter wraps after a million cycles.
#include "portable.h"

struct Arguments {
  const volatile u32* open;
  u64 max_polls;
};

extern "C" __global__ void kernel(const Arguments arguments) {
  for (u64 poll = 0; poll < arguments.max_polls && !*arguments.open; ++poll) {
  }
}
