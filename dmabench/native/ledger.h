// The ledger: checks each operation of a path against the oracle as it is issued, and writes the
// results to the SharedProgress.
#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared_progress.h"
#include "check/oracle.h"
#include "coverage.h"

// The column of a user's entry that is empty where it is needed, or negative, and that problem.
std::optional<std::pair<const char*, const char*>> bad_cell(const LedgerEntry& entry);

// Checks the entries of one run.
class Ledger {
 public:
  static constexpr i64 IDLE_ENTRIES_LIMIT = 1000;

  // `period` is a fill value's shortest period, and empty for a copy. A partial run must not write
  // the chunks whose turns are [omitted_begin, omitted_end).
  Ledger(SharedProgress& progress, const Layout& layout, std::string period, i64 omitted_begin,
         i64 omitted_end);

  // False once the path has stalled. `value` is what a memset repeats, if that is known.
  bool record(const LedgerEntry& entry, std::string_view value);

  // `counter_promised`: the entries have a byte counter, even if it was never filled in.
  void finish(bool counter_promised);

  // Detects a loop: if the ledger ends with the same n entries three times over, n; otherwise 0.
  i64 looping_entries() const;

 private:
  struct Run {
    i64 dst, src, bytes;
    i64 count;  // above 1, each is a whole chunk and they follow each other
  };

  template <class Visit>
  void for_each_run(const LedgerEntry& entry, Visit visit);
  i64 whole_chunks(i64 offset, i64 pitch, i64 bytes, i64 wanted) const;
  i64 position(const Chunk& chunk, i64 offset) const;
  Chunk chunk_at(i64 position, i64& offset) const;
  Chunk first_unwritten(i64& offset) const;
  bool spend(i64 steps);
  void breach(Rule rule, i64 chunk, i64 offset, i64 expected, i64 actual);
  void check_replicated(const Run& run);
  void check_written(const Run& run, std::string_view value);
  void check_value(const Chunk& chunk, i64 from, i64 to, i64 into_run, std::string_view value);
  void cover(const Chunk& chunk, i64 from, i64 bytes);
  void check_counter(const LedgerEntry& entry, i64 claimed_bytes);
  void remember(const LedgerEntry& entry, std::string_view value);

  SharedProgress& progress_;
  const Layout layout_;
  const std::string period_;
  const i64 omitted_begin_, omitted_end_, payload_bytes_;
  Coverage coverage_;
  i64 issued_bytes_ = 0, slice_ = ABSENT;
  i64 next_position_ = 0;  // just past what was last covered
  bool counter_seen_ = false, last_entry_counted_ = false;
  i64 steps_left_ = 0;      // of work on the current entry
  bool cut_short_ = false;  // an entry already known to be wrong was not checked to its end
  std::vector<u64> recent_entries_;
};
