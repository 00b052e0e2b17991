// Holds a stream until the host has queued the work to be timed. It always ends by itself.
#include "portable.h"

struct Arguments {
  const volatile u32* open;
  i64 limit_cycles;
};

extern "C" __global__ void kernel(const Arguments arguments) {
  const i64 start = clock64();
  while (!*arguments.open && clock64() - start < arguments.limit_cycles) {
  }
}
