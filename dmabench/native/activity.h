// Counts what CUPTI's activity tracing reports. It opens CUPTI at run time, so none is needed to
// build. A process has one tracer.
#pragma once
#include <array>
#include <string>

#include "portable.h"

void start_activity(const std::string& library);

// Copies, memsets, launches, the bytes of the first two, and dropped records. With `flush`, they
// include all the work that has finished.
std::array<u64, 5> activity_so_far(bool flush);
