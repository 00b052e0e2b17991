// The loop that issues driver calls; see program.h.
#include "program.h"

#include <cstring>

namespace {

constexpr size_t BATCH_ENTRIES = 1 << 16;

// Turns ledger entries into driver calls, singly or in batches.
class Submitter {
 public:
  Submitter(const Driver& driver, u64 stream, bool batched)
      : driver_(driver), stream_(reinterpret_cast<Stream>(stream)), batched_(batched) {}

  void copy(u64 dst, u64 src, const LedgerEntry& entry) {
    if (batched_) {
      dsts_.push_back(dst), srcs_.push_back(src), sizes_.push_back(entry.bytes);
      if (sizes_.size() == BATCH_ENTRIES) flush();
    } else if (entry.planes > 1) {
      const Copy3d box{Copy3d::at(src, entry.src_pitch, entry.src_plane_pitch / entry.src_pitch),
                       Copy3d::at(dst, entry.dst_pitch, entry.dst_plane_pitch / entry.dst_pitch),
                       size_t(entry.bytes), size_t(entry.rows), size_t(entry.planes)};
      driver_.check(driver_.copy_3d(&box, stream_), "3-D copy");
    } else if (entry.rows > 1) {
      const Copy2d plane{Copy2d::at(src, entry.src_pitch), Copy2d::at(dst, entry.dst_pitch),
                         size_t(entry.bytes), size_t(entry.rows)};
      driver_.check(driver_.copy_2d(&plane, stream_), "2-D copy");
    } else {
      driver_.check(driver_.copy(dst, src, entry.bytes, stream_), "copy");
    }
  }

  void set(u64 dst, const std::string& value, const LedgerEntry& entry) {
    if (value.size() == 1) return set_units<u8>(dst, value, entry, driver_.set_8, driver_.set_2d_8);
    if (value.size() == 2)
      return set_units<u16>(dst, value, entry, driver_.set_16, driver_.set_2d_16);
    set_units<u32>(dst, value, entry, driver_.set_32, driver_.set_2d_32);
  }

  void flush() {
    if (sizes_.empty()) return;
    BatchAttributes attributes;
    size_t start = 0, failed = 0;
    driver_.check(driver_.batch ? driver_.batch(dsts_.data(), srcs_.data(), sizes_.data(),
                                                sizes_.size(), &attributes, &start, 1, stream_)
                                : driver_.batch_with_fail_index(
                                      dsts_.data(), srcs_.data(), sizes_.data(), sizes_.size(),
                                      &attributes, &start, 1, &failed, stream_),
                  "batch of copies");
    dsts_.clear(), srcs_.clear(), sizes_.clear();
  }

 private:
  template <class Unit, class Set, class Set2d>
  void set_units(u64 dst, const std::string& value, const LedgerEntry& entry, Set set,
                 Set2d set_2d) {
    Unit unit;
    std::memcpy(&unit, value.data(), sizeof unit);
    const size_t count = entry.bytes / sizeof unit;
    if (entry.rows > 1) {
      driver_.check(set_2d(dst, entry.dst_pitch, unit, count, entry.rows, stream_), "2-D memset");
    } else {
      driver_.check(set(dst, unit, count, stream_), "memset");
    }
  }

  const Driver& driver_;
  const Stream stream_;
  const bool batched_;
  std::vector<u64> dsts_, srcs_;
  std::vector<size_t> sizes_;
};

// Runs a Program: records each call in the ledger, then submits it.
class CallLoop {
 public:
  CallLoop(const Program& program, const Buffers& buffers, Submitter& submitter,
           SharedProgress& progress, Ledger* ledger)
      : program_(program),
        buffers_(buffers),
        submitter_(submitter),
        progress_(progress),
        ledger_(ledger),
        total_bytes_(program.counter_start) {}

  // False if the ledger stopped it.
  bool run_segment(i64 position, i64 end, bool last_segment) {
    Cursor cursor(program_.axes, position);
    i64 walk_positions = 1;
    for (const Axis& axis : program_.axes) walk_positions *= axis.length;
    i64 walk = position / walk_positions, walk_end = (walk + 1) * walk_positions;
    while (position < end) {
      i64 dst = program_.dst_origin + cursor.dst, src = program_.src_origin + cursor.src;
      if (!program_.entries.empty()) {
        dst += program_.entries[walk][0], src += program_.entries[walk][1];
      }
      for (const Call& call : program_.calls) {
        const bool last_call =
            last_segment && position + 1 == end && &call == &program_.calls.back();
        for (i64 repeat = 0; repeat < call.repeats; ++repeat) {
          if (!run_call(call, dst, src, repeat, last_call && repeat + 1 == call.repeats))
            return false;
        }
      }
      if (program_.fault == CallFault::STUCK_CURSOR) continue;
      cursor.advance();  // past its last position, it starts again
      if (++position == walk_end) ++walk, walk_end += walk_positions;
    }
    return true;
  }

 private:
  bool run_call(const Call& call, i64 dst_here, i64 src_here, i64 repeat, bool last) {
    LedgerEntry entry = call.entry;
    entry.dst_offset += dst_here + repeat * call.repeat_dst_stride;
    if (call.origin == Origin::SOURCE) {
      entry.src_offset += src_here;
    } else {
      entry.src_offset = call.origin == Origin::DESTINATION ? entry.src_offset + dst_here : ABSENT;
    }
    if (program_.fault == CallFault::WRAP_32) {
      entry.dst_offset = u32(entry.dst_offset);
      if (entry.src_offset != ABSENT) entry.src_offset = u32(entry.src_offset);
    }
    if (call.counted) total_bytes_ += entry.bytes * entry.rows * entry.planes;
    entry.total_bytes = total_bytes_;

    if (!ledger_) {
      progress_.announce(entry);
    } else if (last && program_.fault == CallFault::PHANTOM_ROW) {
      record_as_two(call, entry);
    } else if (!ledger_->record(entry, call.value)) {
      return false;
    }
    if (last && program_.fault != CallFault::NONE) {
      submit_with_fault(call, entry);
    } else {
      submit(call, entry);
    }
    return true;
  }

  // The driver's arguments come from the entry alone, so the ledger holds what the driver got.
  void submit(const Call& call, const LedgerEntry& entry) {
    const u64 dst = buffers_.dst + entry.dst_offset;
    switch (call.origin) {
      case Origin::SOURCE: return submitter_.copy(dst, buffers_.src + entry.src_offset, entry);
      case Origin::DESTINATION: return submitter_.copy(dst, buffers_.dst + entry.src_offset, entry);
      case Origin::STAGING: return submitter_.copy(dst, buffers_.staging, entry);
      case Origin::VALUE: return submitter_.set(dst, call.value, entry);
    }
  }

  // PHANTOM_ROW: records one call as two. The ledger and the memory both pass, so only a profiler
  // can detect it.
  void record_as_two(const Call& call, LedgerEntry rest) {
    LedgerEntry first = rest;
    const auto split = [&](i64 LedgerEntry::* count, i64 taken, i64 dst_step, i64 src_step) {
      first.*count = taken, rest.*count -= taken, first.total_bytes = ABSENT;
      rest.dst_offset += dst_step;
      if (rest.src_offset != ABSENT) rest.src_offset += src_step;
    };
    const i64 unit_bytes = larger<i64>(call.value.size(), 1);
    if (rest.planes > 1) {
      split(&LedgerEntry::planes, 1, rest.dst_plane_pitch, rest.src_plane_pitch);
    } else if (rest.rows > 1) {
      split(&LedgerEntry::rows, 1, rest.dst_pitch, rest.src_pitch);
    } else {
      split(&LedgerEntry::bytes, unit_bytes, unit_bytes, unit_bytes);
    }
    ledger_->record(first, call.value);
    ledger_->record(rest, call.value);
  }

  void submit_with_fault(const Call& call, LedgerEntry entry) {
    const i64 unit_bytes = larger<i64>(call.value.size(), 1);
    if (program_.fault == CallFault::SHORT_CALL && !(entry.bytes -= unit_bytes)) return;
    if (program_.fault == CallFault::WILD_CALL) entry.dst_offset = buffers_.unmapped - buffers_.dst;
    submit(call, entry);
    submitter_.flush();
    LedgerEntry few;
    if (program_.fault == CallFault::LONG_CALL) {
      const u64 end = buffers_.dst + entry.dst_offset + (entry.planes - 1) * entry.dst_plane_pitch +
                      (entry.rows - 1) * entry.dst_pitch + entry.bytes;
      few.bytes = 1;
      submitter_.copy(end, end - 1, few);
    } else if (program_.fault == CallFault::TOUCH_SOURCE && call.origin == Origin::SOURCE) {
      few.bytes = 8;
      submitter_.copy(buffers_.src + entry.src_offset, buffers_.src - few.bytes, few);
    }
  }

  const Program& program_;
  const Buffers buffers_;
  Submitter& submitter_;
  SharedProgress& progress_;
  Ledger* const ledger_;
  i64 total_bytes_;
};

}  // namespace

void issue(const Program& program, const Driver& driver, const Buffers& buffers, u64 stream,
           bool batched, SharedProgress& progress, Ledger* ledger) {
  Submitter submitter(driver, stream, batched);
  CallLoop loop(program, buffers, submitter, progress, ledger);
  for (const auto& segment : program.segments) {
    const bool last = &segment == &program.segments.back();
    if (!loop.run_segment(segment.first, segment.second, last)) break;
  }
  submitter.flush();
}
