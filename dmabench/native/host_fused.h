// The fused path on the host: one pass, shared among threads. dmabench/plan/host.py plans it.
#pragma once
#include <string>
#include <vector>

#include "check/tally.h"
#include "cursor.h"

// The routine that each task runs.
enum class HostFamily { ROWS, FILL, TILES };

// An axis that tasks take `step` at a time; `loop` is its place among the loops.
struct Cut {
  Axis axis;
  i64 step, loop;
};

// A transfer cut into tasks. A task is a few lines, each contiguous in the destination.
struct HostPlan {
  HostFamily family;
  Cut along, across;  // a line is bytes for ROWS and FILL, and elements for TILES
  std::vector<Axis> loops;
  i64 dst_origin, src_origin;
  std::string value;  // a whole step of it
  i64 threads;
  bool streaming;

  void run(u8* dst, const u8* src, const Audit* audit) const;
};
