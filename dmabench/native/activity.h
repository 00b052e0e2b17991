// Counts what CUPTI's activity tracing reports. It opens CUPTI at run time, so none is needed to
// build. A process has one tracer.
#pragma once
#include <map>
#include <string>

#include "portable.h"

void start_activity(const std::string& library);

// The counts, by the field names of Python's Activity. With `flush`, they include all the work that
// has finished.
std::map<std::string, u64> activity_so_far(bool flush);
