// The ioctl requests of /dev/kfd.
#pragma once

#include "machine.h"

namespace emulator {

// Carries out one request, and returns 0 or an errno.
int handle_request(Machine& machine, unsigned long request, void* arguments);

}  // namespace emulator
