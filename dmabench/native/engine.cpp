#include "engine.h"

#include <cstring>

namespace {

constexpr size_t BATCH_ENTRIES = 1 << 16;

class Submitter {
 public:
  Submitter(const Driver& driver, u64 stream, bool batched)
      : driver_(driver), stream_(reinterpret_cast<Stream>(stream)), batched_(batched) {}

  void copy(u64 dst, u64 src, const Row& row) {
    if (batched_) {
      dsts_.push_back(dst), srcs_.push_back(src), sizes_.push_back(row.bytes);
      if (sizes_.size() == BATCH_ENTRIES) flush();
    } else if (row.planes > 1) {
      const Copy3d box{Copy3d::at(src, row.src_pitch, row.src_plane_pitch / row.src_pitch),
                       Copy3d::at(dst, row.dst_pitch, row.dst_plane_pitch / row.dst_pitch),
                       size_t(row.bytes), size_t(row.rows), size_t(row.planes)};
      driver_.check(driver_.copy_3d(&box, stream_), "3-D copy");
    } else if (row.rows > 1) {
      const Copy2d plane{Copy2d::at(src, row.src_pitch), Copy2d::at(dst, row.dst_pitch),
                         size_t(row.bytes), size_t(row.rows)};
      driver_.check(driver_.copy_2d(&plane, stream_), "2-D copy");
    } else {
      driver_.check(driver_.copy(dst, src, row.bytes, stream_), "copy");
    }
  }

  void set(u64 dst, const std::string& value, const Row& row) {
    if (value.size() == 1) return set_units<u8>(dst, value, row, driver_.set_8, driver_.set_2d_8);
    if (value.size() == 2)
      return set_units<u16>(dst, value, row, driver_.set_16, driver_.set_2d_16);
    set_units<u32>(dst, value, row, driver_.set_32, driver_.set_2d_32);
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
  void set_units(u64 dst, const std::string& value, const Row& row, Set set, Set2d set_2d) {
    Unit unit;
    std::memcpy(&unit, value.data(), sizeof unit);
    const size_t count = row.bytes / sizeof unit;
    if (row.rows > 1) {
      driver_.check(set_2d(dst, row.dst_pitch, unit, count, row.rows, stream_), "2-D memset");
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

class Engine {
 public:
  Engine(const Program& program, const Buffers& buffers, Submitter& submitter, Board& board,
         Ledger* ledger)
      : program_(program),
        buffers_(buffers),
        submitter_(submitter),
        board_(board),
        ledger_(ledger),
        total_bytes_(program.counter_start) {}

  // False if the ledger stopped it.
  bool run_segment(i64 position, i64 end, bool last_segment) {
    Cursor cursor(program_.axes, position);
    while (position < end) {
      for (const Call& call : program_.calls) {
        const bool last_call =
            last_segment && position + 1 == end && &call == &program_.calls.back();
        for (i64 repeat = 0; repeat < call.repeats; ++repeat) {
          if (!run_call(call, cursor, repeat, last_call && repeat + 1 == call.repeats))
            return false;
        }
      }
      if (program_.quirk == Quirk::STUCK_CURSOR) continue;
      cursor.advance();
      ++position;
    }
    return true;
  }

 private:
  bool run_call(const Call& call, const Cursor& cursor, i64 repeat, bool last) {
    Row row = call.row;
    const i64 dst_here = program_.dst_origin + cursor.dst;
    row.dst_offset += dst_here + repeat * call.repeat_dst_stride;
    if (call.origin == Origin::SOURCE) {
      row.src_offset += program_.src_origin + cursor.src;
    } else {
      row.src_offset = call.origin == Origin::DESTINATION ? row.src_offset + dst_here : ABSENT;
    }
    if (program_.quirk == Quirk::WRAP_32) {
      row.dst_offset = u32(row.dst_offset);
      if (row.src_offset != ABSENT) row.src_offset = u32(row.src_offset);
    }
    if (call.counted) total_bytes_ += row.bytes * row.rows * row.planes;
    row.total_bytes = total_bytes_;

    if (!ledger_) {
      board_.announce(row);
    } else if (last && program_.quirk == Quirk::PHANTOM_ROW) {
      record_as_two(call, row);
    } else if (!ledger_->record(row, call.value)) {
      return false;
    }
    if (last && program_.quirk != Quirk::NONE) {
      misbehave(call, row);
    } else {
      submit(call, row);
    }
    return true;
  }

  // The driver's arguments come from the row alone, so the ledger holds what the driver got.
  void submit(const Call& call, const Row& row) {
    const u64 dst = buffers_.dst + row.dst_offset;
    switch (call.origin) {
      case Origin::SOURCE: return submitter_.copy(dst, buffers_.src + row.src_offset, row);
      case Origin::DESTINATION: return submitter_.copy(dst, buffers_.dst + row.src_offset, row);
      case Origin::STAGING: return submitter_.copy(dst, buffers_.staging, row);
      case Origin::VALUE: return submitter_.set(dst, call.value, row);
    }
  }

  // The ledger is right in itself, and so is the memory. Only a profiler can tell.
  void record_as_two(const Call& call, Row rest) {
    Row first = rest;
    const auto split = [&](i64 Row::* count, i64 taken, i64 dst_step, i64 src_step) {
      first.*count = taken, rest.*count -= taken, first.total_bytes = ABSENT;
      rest.dst_offset += dst_step;
      if (rest.src_offset != ABSENT) rest.src_offset += src_step;
    };
    const i64 unit_bytes = larger<i64>(call.value.size(), 1);
    if (rest.planes > 1) {
      split(&Row::planes, 1, rest.dst_plane_pitch, rest.src_plane_pitch);
    } else if (rest.rows > 1) {
      split(&Row::rows, 1, rest.dst_pitch, rest.src_pitch);
    } else {
      split(&Row::bytes, unit_bytes, unit_bytes, unit_bytes);
    }
    ledger_->record(first, call.value);
    ledger_->record(rest, call.value);
  }

  void misbehave(const Call& call, Row row) {
    const i64 unit_bytes = larger<i64>(call.value.size(), 1);
    if (program_.quirk == Quirk::SHORT_CALL && !(row.bytes -= unit_bytes)) return;
    if (program_.quirk == Quirk::WILD_CALL) row.dst_offset = buffers_.unmapped - buffers_.dst;
    submit(call, row);
    submitter_.flush();
    Row few;
    if (program_.quirk == Quirk::LONG_CALL) {
      const u64 end = buffers_.dst + row.dst_offset + (row.planes - 1) * row.dst_plane_pitch +
                      (row.rows - 1) * row.dst_pitch + row.bytes;
      few.bytes = 1;
      submitter_.copy(end, end - 1, few);
    } else if (program_.quirk == Quirk::TOUCH_SOURCE && call.origin == Origin::SOURCE) {
      few.bytes = 8;
      submitter_.copy(buffers_.src + row.src_offset, buffers_.src - few.bytes, few);
    }
  }

  const Program& program_;
  const Buffers buffers_;
  Submitter& submitter_;
  Board& board_;
  Ledger* const ledger_;
  i64 total_bytes_;
};

}  // namespace

void issue(const Program& program, const Driver& driver, const Buffers& buffers, u64 stream,
           bool batched, Board& board, Ledger* ledger) {
  Submitter submitter(driver, stream, batched);
  Engine engine(program, buffers, submitter, board, ledger);
  for (const auto& segment : program.segments) {
    const bool last = &segment == &program.segments.back();
    if (!engine.run_segment(segment.first, segment.second, last)) break;
  }
  submitter.flush();
}
