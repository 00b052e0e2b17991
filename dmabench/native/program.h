// The call loop of the built-in paths: it issues the same driver calls at each position that a
// cursor visits. dmabench/plan/calls.py plans the program.
#pragma once
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "cursor.h"
#include "driver.h"
#include "ledger.h"

// Where a call's bytes come from.
enum class Origin { SOURCE, DESTINATION, STAGING, VALUE };

// One driver call, possibly repeated along the destination.
struct Call {
  Origin origin;
  LedgerEntry entry;  // offsets count from the cursor
  std::string value;  // of a memset: 1, 2 or 4 bytes
  i64 repeats, repeat_dst_stride;
  bool counted;
};

// Planted faults that no list of calls can express. The last four hit the last call, after the
// ledger has seen it, as a faulty driver would.
enum class CallFault {
  NONE,
  STUCK_CURSOR,
  WRAP_32,
  PHANTOM_ROW,
  SHORT_CALL,
  LONG_CALL,
  TOUCH_SOURCE,
  WILD_CALL
};

// The calls, and the positions at which to issue them.
struct Program {
  std::vector<Axis> axes;
  std::vector<Call> calls;
  std::vector<std::pair<i64, i64>> segments;  // ranges of cursor positions
  i64 dst_origin, src_origin, counter_start;
  CallFault fault;
  // Of an indexed pattern: the destination and source offsets from which the cursor walks, in turn.
  std::vector<std::array<i64, 2>> entries{};
};

// The addresses that a program runs on. `unmapped` is for the WILD_CALL fault.
struct Buffers {
  u64 dst, src, staging, unmapped;
};

// Without a ledger, as when it is timed, this only announces its calls to the watchdog.
void issue(const Program& program, const Driver& driver, const Buffers& buffers, u64 stream,
           bool batched, SharedProgress& progress, Ledger* ledger);
