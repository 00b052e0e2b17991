// The fused path on the host: one pass, shared among threads. dmabench/plan/host.py plans it.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "check/tally.h"
#include "cursor.h"
#include "fused/index_lists.h"

// The routine that each task runs.
enum class HostFamily { ROWS, FILL, TILES };

// An axis that tasks take `step` at a time; `loop` is its place among the loops.
struct Cut {
  Axis axis;
  i64 step, loop;
};

// A few lines, each contiguous in the destination.
struct HostTask {
  u8* dst;
  const u8* src;
  i64 length, lines;
};

// A transfer cut into tasks.
struct HostPlan {
  HostFamily family;
  Cut along, across;  // a line is bytes for ROWS and FILL, and elements for TILES
  std::vector<Axis> loops;
  i64 dst_origin, src_origin;
  std::string value;  // a whole step of it
  i64 threads;
  bool streaming;
  // With lists, loops[0] is over the entries. If `across` is that loop, each line is another
  // entry's.
  std::optional<IndexLists> lists;

  void run(u8* dst, const u8* src, const u8* dst_list, const u8* src_list,
           const Audit* audit) const;
};
