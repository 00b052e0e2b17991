// The state of the running case. It lives in memory shared with the parent process, which can
// therefore still read it when the worker is blocked in a driver, or dead.
#pragma once
#include <array>
#include <limits>

#include "portable.h"

constexpr i64 ABSENT = std::numeric_limits<i64>::min();

// One operation in the ledger: a run of bytes, repeated over rows and planes. A trace file holds
// one on each line.
struct LedgerEntry {
  i64 dst_offset = 0, src_offset = ABSENT, bytes = 0;
  i64 rows = 1, dst_pitch = 0, src_pitch = 0;
  i64 planes = 1, dst_plane_pitch = 0, src_plane_pitch = 0;
  i64 total_bytes = ABSENT, slice = 0;
};

// The rules that a ledger can break. dmabench/verify/ledger.py has the message for each.
enum class Rule {
  OUTSIDE,
  OVERRUN,
  WRONG_SOURCE,
  NO_SOURCE,
  UNFILLED_SOURCE,
  OUT_OF_PHASE,
  WRONG_VALUE,
  DUPLICATE,
  OVERSIZED,
  WRONG_COUNTER,
  NO_LAST_COUNTER,
  MISSING,
  COUNT
};

// How often a rule was broken, and the details of the first time.
struct Breach {
  i64 count, entry, chunk, offset, expected, actual;
};

// The worker's progress, and the ledger's totals and breaches so far.
struct SharedProgress {
  static constexpr double SECONDS_PER_RUN = 50e-6, BYTES_PER_SECOND = 100e6;

  i64 step, phase;  // the step number changes whenever a phase begins
  i64 turn;         // in that of a thread's first stream: which stream it is attending to
  i64 run;          // which of the case's runs it is in; see verify/runs.py
  i64 engine_step;  // which step of its life cycle an engine is in; see paths/engine/steps.py
  i64 dst_address, dst_bytes, src_address, src_bytes;
  std::array<i64, 2> dst_table_addresses, src_table_addresses;  // on the host and the device, or 0
  i64 table_bytes;
  i64 announcements;         // of progress; the stall clock starts with the first
  double allowance_seconds;  // for all the work announced so far
  i64 entries, covered_bytes, last_chunk, cursor, counter, idle_entries;
  i64 operations, claimed_bytes;  // of the entries that are not empty
  std::array<Breach, size_t(Rule::COUNT)> breaches;

  // Tells the watchdog that this much work is being issued, which extends its deadline.
  void announce(double bytes, double runs) {
    allowance_seconds += bytes / BYTES_PER_SECOND + (runs > 1 ? runs * SECONDS_PER_RUN : 0);
    ++announcements;
  }

  void announce(const LedgerEntry& entry) {
    const double runs = double(entry.rows) * double(entry.planes);
    announce(runs * double(entry.bytes), runs);
  }

  void clear_ledger() {
    entries = covered_bytes = idle_entries = operations = claimed_bytes = 0;
    last_chunk = cursor = counter = ABSENT;
    breaches = {};
  }
};
