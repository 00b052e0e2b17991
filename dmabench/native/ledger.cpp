// The ledger's rules; see ledger.h.
#include "ledger.h"

#include <stdexcept>

namespace {

constexpr i64 MAX_STEPS = 1LL << 29;     // for one entry
constexpr i64 HOPELESS_STEPS = 1 << 12;  // for an entry that is already known to be wrong
constexpr i64 RECENT_ENTRIES = 2048;     // a longer loop runs into IDLE_ENTRIES_LIMIT first

// A trace may hold any number. One beyond this limit is wrong anyway, and within it no sum
// overflows.
i64 clamped(__int128 number) {
  constexpr i64 LIMIT = FAR_AWAY / 4;
  return i64(larger<__int128>(smaller<__int128>(number, LIMIT), -LIMIT));
}

i64 stepped(i64 start, i64 steps, i64 stride) {
  return start == ABSENT ? ABSENT : clamped(start + __int128(steps) * stride);
}

}  // namespace

std::optional<std::pair<const char*, const char*>> bad_cell(const LedgerEntry& entry) {
  constexpr const char *NEGATIVE = "cannot be negative",
                       *NEEDED = "is empty, but this row needs it";
  if (entry.bytes < 0) return {{"bytes", entry.bytes == ABSENT ? "is empty" : NEGATIVE}};
  if (entry.rows < 0) return {{"rows", NEGATIVE}};
  if (entry.planes < 0) return {{"planes", NEGATIVE}};
  if (!entry.bytes || !entry.rows || !entry.planes) return std::nullopt;
  if (entry.dst_offset == ABSENT) return {{"dst_offset", NEEDED}};
  const bool has_source = entry.src_offset != ABSENT;
  if (entry.rows > 1) {
    if (entry.dst_pitch == ABSENT) return {{"dst_pitch", NEEDED}};
    if (has_source && entry.src_pitch == ABSENT) return {{"src_pitch", NEEDED}};
  }
  if (entry.planes > 1) {
    if (entry.dst_plane_pitch == ABSENT) return {{"dst_plane_pitch", NEEDED}};
    if (has_source && entry.src_plane_pitch == ABSENT) return {{"src_plane_pitch", NEEDED}};
  }
  return std::nullopt;
}

Ledger::Ledger(SharedProgress& progress, const Layout& layout, std::string period,
               i64 omitted_begin, i64 omitted_end)
    : progress_(progress),
      layout_(layout),
      period_(std::move(period)),
      omitted_begin_(smaller(omitted_begin, layout.chunks)),
      omitted_end_(smaller(omitted_end, layout.chunks)),
      payload_bytes_(layout.chunks * layout.chunk_bytes),
      recent_entries_(RECENT_ENTRIES) {
  progress_.clear_ledger();
}

// Where a destination byte comes in the payload, counting through the chunks in their turns.
i64 Ledger::position(const Chunk& chunk, i64 offset) const {
  return turn_of(layout_, chunk.number) * layout_.chunk_bytes + offset - chunk.dst;
}

// The inverse: the chunk and the destination offset of a position.
Chunk Ledger::chunk_at(i64 position, i64& offset) const {
  const Chunk chunk = chunk_in_turn(layout_, position / layout_.chunk_bytes);
  offset = chunk.dst + position % layout_.chunk_bytes;
  return chunk;
}

Chunk Ledger::first_unwritten(i64& offset) const {
  const i64 omitted = omitted_begin_ * layout_.chunk_bytes;
  i64 hole = coverage_.first_hole(0, omitted);
  if (hole == omitted)
    hole = coverage_.first_hole(omitted_end_ * layout_.chunk_bytes, payload_bytes_);
  if (hole == payload_bytes_) return offset = ABSENT, Chunk{ABSENT, 0, 0, 0};
  return chunk_at(hole, offset);
}

// Bounds the work on one entry. False means stop: the run is already known to be wrong.
bool Ledger::spend(i64 steps) {
  if ((steps_left_ -= steps) >= 0) return true;
  for (const Breach& found : progress_.breaches) cut_short_ |= found.count > 0;
  if (cut_short_) return false;
  throw std::length_error("one row has more than 536,870,912 pieces that must be judged singly");
}

void Ledger::breach(Rule rule, i64 chunk, i64 offset, i64 expected, i64 actual) {
  Breach& found = progress_.breaches[size_t(rule)];
  if (!found.count) found = {0, progress_.entries - 1, chunk, offset, expected, actual};
  ++found.count;
  steps_left_ -= MAX_STEPS / HOPELESS_STEPS;
}

// How many of `wanted` runs at this pitch are consecutive whole chunks; 1 where that is none.
i64 Ledger::whole_chunks(i64 offset, i64 pitch, i64 bytes, i64 wanted) const {
  if (wanted == 1 || !layout_.rank || bytes != layout_.chunk_bytes ||
      pitch != layout_.axes[layout_.rank - 1].dst_stride) {
    return 1;
  }
  const Chunk chunk = chunk_near(layout_, offset);
  return chunk.dst == offset ? smaller(wanted, chunk.row_left) : 1;
}

template <class Visit>
void Ledger::for_each_run(const LedgerEntry& entry, Visit visit) {
  const bool has_source = entry.src_offset != ABSENT;
  const bool source_follows_chunks =
      !period_.empty() ||
      (layout_.rank && entry.src_pitch == layout_.axes[layout_.rank - 1].src_stride);
  for (i64 plane = 0; plane < entry.planes; ++plane) {
    const i64 dst = stepped(entry.dst_offset, plane, entry.dst_plane_pitch);
    const i64 src = stepped(entry.src_offset, plane, entry.src_plane_pitch);
    for (i64 done = 0; done < entry.rows;) {
      Run run{stepped(dst, done, entry.dst_pitch), stepped(src, done, entry.src_pitch),
              clamped(entry.bytes), 1};
      if (source_follows_chunks) {
        run.count = whole_chunks(run.dst, entry.dst_pitch, run.bytes, entry.rows - done);
      }
      if (has_source && !period_.empty()) {
        run.count = whole_chunks(run.src, entry.src_pitch, run.bytes, run.count);
      }
      visit(run);
      done += run.count;
      if (!spend(1)) return;
    }
  }
}

// A fill that copies from its own destination may only read what earlier entries have filled.
void Ledger::check_replicated(const Run& run) {
  if (!layout_.chunks) return;
  const Chunk target = chunk_near(layout_, run.dst);
  const i64 period = i64(period_.size());
  const auto payload = [&](const Chunk& chunk, i64 from, i64 to) {
    const i64 begin = position(chunk, from), end = begin + (to - from) * run.count;
    if (const i64 hole = coverage_.first_hole(begin, end); hole < end) {
      i64 unfilled;
      chunk_at(hole, unfilled);
      breach(Rule::UNFILLED_SOURCE, target.number, run.dst, ABSENT, unfilled);
    }
    const i64 wanted_phase = (run.dst - target.dst + from - run.src) % period;
    if (wanted_phase >= 0 && wanted_phase != begin % period) {
      breach(Rule::OUT_OF_PHASE, target.number, run.dst, wanted_phase, begin % period);
    }
    return spend(1);
  };
  const auto gap = [&](i64 from, i64) {
    breach(Rule::UNFILLED_SOURCE, target.number, run.dst, ABSENT, from);
    return spend(1);
  };
  split_range(layout_, run.src, run.src + run.bytes, payload, gap);
}

void Ledger::check_value(const Chunk& chunk, i64 from, i64 to, i64 into_run,
                         std::string_view value) {
  const i64 period = i64(period_.size()), width = i64(value.size());
  // Two periodic strings that agree over the sum of their periods agree for ever.
  for (i64 k = 0; k < smaller(to - from, period + width); ++k) {
    const u8 expected = period_[(from - chunk.dst + k) % period];
    const u8 actual = value[(into_run + k) % width];
    if (expected != actual)
      return breach(Rule::WRONG_VALUE, chunk.number, from + k, expected, actual);
  }
}

void Ledger::cover(const Chunk& chunk, i64 from, i64 bytes) {
  const i64 begin = position(chunk, from), chunk_bytes = layout_.chunk_bytes;
  if (larger(begin, omitted_begin_ * chunk_bytes) <
      smaller(begin + bytes, omitted_end_ * chunk_bytes)) {
    breach(Rule::OUTSIDE, chunk.number, from, ABSENT, from);
  }
  const Coverage::Added added = coverage_.add(begin, begin + bytes);
  if (added.first_repeat >= 0) {
    i64 offset;
    const Chunk again = chunk_at(added.first_repeat, offset);
    breach(Rule::DUPLICATE, again.number, offset, 1, 2);
  }
  progress_.last_chunk = chunk.number + (bytes <= chunk_bytes ? 0 : bytes / chunk_bytes - 1);
  next_position_ = begin + bytes;
  progress_.covered_bytes += added.fresh_bytes;
  if (added.fresh_bytes) progress_.announce(0, 0);  // judging a long entry is not a stall
}

void Ledger::check_written(const Run& run, std::string_view value) {
  i64 chunk_before = ABSENT;
  const auto payload = [&](const Chunk& chunk, i64 from, i64 to) {
    chunk_before = chunk.number;
    const i64 expected = chunk.src + from - chunk.dst;
    if (!period_.empty()) {
      if (!value.empty()) check_value(chunk, from, to, from - run.dst, value);
    } else if (run.src == ABSENT) {
      breach(Rule::NO_SOURCE, chunk.number, from, expected, ABSENT);
    } else if (const i64 actual = run.src + from - run.dst; actual != expected) {
      breach(Rule::WRONG_SOURCE, chunk.number, from, expected, actual);
    }
    cover(chunk, from, (to - from) * run.count);
    return spend(1);
  };
  const auto gap = [&](i64 from, i64 to) {
    if (chunk_before != ABSENT) {
      breach(Rule::OVERRUN, chunk_before, from, from, to);
    } else {
      i64 expected = ABSENT, number = ABSENT;
      if (!progress_.breaches[size_t(Rule::OUTSIDE)].count)
        number = first_unwritten(expected).number;
      breach(Rule::OUTSIDE, number, from, expected, from);
    }
    return spend(1);
  };
  // Searching a long list misses the cache at each step, so the next in turn is tried first.
  if (layout_.listed && next_position_ < payload_bytes_) {
    i64 offset;
    if (const Chunk next = chunk_at(next_position_, offset); offset == run.dst) {
      return split_from(layout_, next, run.dst, run.dst + run.bytes, payload, gap);
    }
  }
  split_range(layout_, run.dst, run.dst + run.bytes, payload, gap);
}

void Ledger::check_counter(const LedgerEntry& entry, i64 claimed_bytes) {
  if (entry.slice != ABSENT && entry.slice != slice_) slice_ = entry.slice, issued_bytes_ = 0;
  issued_bytes_ = clamped(__int128(issued_bytes_) + claimed_bytes);
  last_entry_counted_ = entry.total_bytes != ABSENT;
  if (!last_entry_counted_) return;
  counter_seen_ = true;
  progress_.counter = entry.total_bytes;
  if (entry.total_bytes != issued_bytes_) {
    breach(Rule::WRONG_COUNTER, progress_.last_chunk, ABSENT, issued_bytes_, entry.total_bytes);
  }
}

// Keeps a hash for looping_entries. It leaves out the counter, which may advance during a loop.
void Ledger::remember(const LedgerEntry& entry, std::string_view value) {
  u64 hash = value.empty() ? 0 : std::hash<std::string_view>{}(value);
  for (const i64 cell :
       {entry.dst_offset, entry.src_offset, entry.bytes, entry.rows, entry.dst_pitch,
        entry.src_pitch, entry.planes, entry.dst_plane_pitch, entry.src_plane_pitch,
        entry.bytes ? 0 : entry.total_bytes, entry.bytes ? 0 : entry.slice}) {
    hash = (hash ^ u64(cell)) * 0x9e3779b97f4a7c15ULL;
    hash ^= hash >> 29;
  }
  recent_entries_[(progress_.entries - 1) % RECENT_ENTRIES] = hash;
}

bool Ledger::record(const LedgerEntry& given, std::string_view value) {
  ++progress_.entries;
  remember(given, value);
  const i64 claimed = clamped(__int128(clamped(__int128(given.bytes) * given.rows)) * given.planes);
  const i64 covered_before = progress_.covered_bytes;
  steps_left_ = MAX_STEPS;

  // Runs that touch on both sides are one run, unless a memset's value restarts between them.
  LedgerEntry entry = given;
  const auto touch = [&](i64 dst_pitch, i64 src_pitch) {
    return dst_pitch == entry.bytes && (entry.src_offset == ABSENT || src_pitch == entry.bytes) &&
           (value.empty() || entry.bytes % i64(value.size()) == 0);
  };
  for (int axis = 0; axis < 2 && claimed; ++axis) {
    if (entry.rows != 1 && !touch(entry.dst_pitch, entry.src_pitch)) break;
    entry.bytes = clamped(__int128(entry.bytes) * entry.rows);
    entry.rows = entry.planes, entry.dst_pitch = entry.dst_plane_pitch,
    entry.src_pitch = entry.src_plane_pitch;
    entry.planes = 1;
  }

  if (claimed) {
    ++progress_.operations;
    progress_.claimed_bytes = clamped(__int128(progress_.claimed_bytes) + claimed);
    progress_.cursor = entry.dst_offset;
    if (claimed > 2 * payload_bytes_ + HOPELESS_STEPS) {
      breach(Rule::OVERSIZED, ABSENT, entry.dst_offset, payload_bytes_, claimed);
      steps_left_ = HOPELESS_STEPS;
    }
    if (!period_.empty() && entry.src_offset != ABSENT) {
      for_each_run(entry, [&](const Run& run) { check_replicated(run); });
      steps_left_ = cut_short_ ? HOPELESS_STEPS : MAX_STEPS;
    }
    for_each_run(entry, [&](const Run& run) { check_written(run, value); });
  }
  check_counter(entry, claimed);

  if (progress_.covered_bytes == covered_before) {
    if (progress_.entries == 1) progress_.announce(0, 0);
    return ++progress_.idle_entries < IDLE_ENTRIES_LIMIT;
  }
  progress_.idle_entries = 0;
  if (claimed <= payload_bytes_) progress_.announce(given);
  return true;
}

void Ledger::finish(bool counter_promised) {
  if (progress_.entries && (counter_promised || counter_seen_) && !last_entry_counted_) {
    breach(Rule::NO_LAST_COUNTER, progress_.last_chunk, ABSENT, issued_bytes_, ABSENT);
  }
  i64 offset;
  const Chunk chunk = first_unwritten(offset);
  if (offset == ABSENT || cut_short_) return;
  const i64 wanted = payload_bytes_ - (omitted_end_ - omitted_begin_) * layout_.chunk_bytes;
  progress_.breaches[size_t(Rule::MISSING)] = {1,      ABSENT, chunk.number,
                                               offset, wanted, progress_.covered_bytes};
}

i64 Ledger::looping_entries() const {
  const auto from_end = [&](i64 back) {
    return recent_entries_[(progress_.entries - 1 - back) % RECENT_ENTRIES];
  };
  for (i64 block = 1; 3 * block <= smaller(progress_.entries, RECENT_ENTRIES); ++block) {
    i64 same = 0;
    while (same < 2 * block && from_end(same) == from_end(same + block)) ++same;
    if (same == 2 * block) return block;
  }
  return 0;
}
