// The routines of the fused path on the CPU; see host_fused.h.
#include "host_fused.h"

#include "host_memory.h"
#include "threads.h"

namespace {

struct Task {
  u8* dst;
  const u8* src;
  i64 length, lines;
};

// The processor's own prefetching stops at a gap.
constexpr i64 PREFETCH_BYTES = 2048;

DMA_INLINE void prefetch(const u8* src, i64 bytes) {
  for (i64 at = 0; at < bytes; at += 64) __builtin_prefetch(src + at);
}

// Calls body(size), with a size that the compiler knows where it is a common one.
template <i64... COMMON, class Body>
DMA_INLINE void with_size(i64 size, Body body) {
  const bool known =
      ((size == COMMON && (body(std::integral_constant<i64, COMMON>{}), true)) || ...);
  if (!known) body(size);
}

template <class Memory>
void copy_rows(const Memory& memory, const HostPlan& plan, const Task task) {
  const Axis across = plan.across.axis;
  with_size<1, 2, 3, 4, 8, 12, 16, 32, 64>(task.length, [&](auto bytes) {
    const i64 ahead = across.src_stride * (PREFETCH_BYTES / larger<i64>(bytes, 64) + 1);
    for (i64 line = 0; line < task.lines; ++line) {
      if (bytes >= 64 && bytes <= PREFETCH_BYTES)
        prefetch(task.src + line * across.src_stride + ahead, bytes);
      memory.copy(task.dst + line * across.dst_stride, task.src + line * across.src_stride, bytes);
    }
  });
}

template <class Memory>
void fill_rows(const Memory& memory, const HostPlan& plan, const Task task) {
  const i64 pitch = plan.across.axis.dst_stride;
  const u8* value = reinterpret_cast<const u8*>(plan.value.data());
  with_size<1, 2, 3, 4, 8, 12, 16, 32, 64>(task.length, [&](auto bytes) {
    for (i64 line = 0; line < task.lines; ++line) {
      memory.store_value(task.dst + line * pitch, value, bytes);
    }
  });
}

// Alternates the elements of one half of two vectors.
template <int ELEMENT, int HALF>
struct Zip {
  static constexpr int at(int k) {
    return k / ELEMENT % 2 * 16 + HALF * 8 + k / (2 * ELEMENT) * ELEMENT + k % ELEMENT;
  }
};

template <int ELEMENT>
struct Reverse {
  static constexpr int at(int k) { return 16 - ELEMENT - k / ELEMENT * ELEMENT + k % ELEMENT; }
};

// One round of a perfect shuffle of all the elements. Each doubles an element's position, modulo
// one less than their number, so log2(n) rounds transpose a matrix of n rows.
template <class Memory, int ELEMENT, int N>
DMA_INLINE void riffle(typename Memory::Vector (&vectors)[N]) {
  typename Memory::Vector mixed[N];
#pragma GCC unroll 16
  for (int k = 0; k < N / 2; ++k) {
    mixed[2 * k] = Memory::template shuffle<Zip<ELEMENT, 0>>(vectors[k], vectors[k + N / 2]);
    mixed[2 * k + 1] = Memory::template shuffle<Zip<ELEMENT, 1>>(vectors[k], vectors[k + N / 2]);
  }
#pragma GCC unroll 16
  for (int k = 0; k < N; ++k) vectors[k] = mixed[k];
}

template <class Memory, int ELEMENT>
class Tile {
 public:
  Tile(const HostPlan& plan, const Task& task, typename Memory::Cell* cells)
      : src_(task.src),
        length_(task.length),
        lines_(task.lines),
        along_(plan.along.axis.src_stride),
        across_(plan.across.axis.src_stride),
        cells_(cells) {}

  // Leaves the task's lines in `cells`, one after another.
  void gather() const {
    i64 length_done = 0, lines_done = lines_;
    if constexpr (SIDE > 1) {
      if (along_ == -ELEMENT) {
        length_done = reverse();
      } else if (across_ == ELEMENT && along_ == lines_ * ELEMENT && lines_ < SIDE && lines_ <= 4) {
        length_done = lines_ == 2   ? split<2>()
                      : lines_ == 3 ? split<3>()
                      : lines_ == 4 ? split<4>()
                                    : 0;
      } else if (across_ == ELEMENT) {
        length_done = length_ / SIDE * SIDE, lines_done = lines_ / SIDE * SIDE;
        transpose(length_done, lines_done);
      }
    }
    singly(length_done, length_, 0, lines_);
    singly(0, length_done, lines_done, lines_);
  }

 private:
  using Vector = typename Memory::Vector;
  static constexpr int SIDE = 16 / ELEMENT;

  DMA_INLINE const u8* source(i64 line, i64 element) const {
    return src_ + line * across_ + element * along_;
  }
  DMA_INLINE auto* cell(i64 line, i64 element) const {
    return cells_ + (line * length_ + element) * ELEMENT;
  }
  DMA_INLINE void keep(i64 line, i64 element, const Vector& vector) const {
    std::memcpy(cell(line, element), &vector, sizeof vector);
  }

  void singly(i64 first, i64 end, i64 first_line, i64 end_line) const {
    const Tile tile = *this;  // byte stores may alias members, but not a local
    if (across_ == ELEMENT && end_line - first_line > 4) {
      for (i64 element = first; element < end; ++element) {
        for (i64 line = first_line; line < end_line; ++line) {
          Memory::load(tile.cell(line, element), tile.source(line, element), ELEMENT);
        }
      }
      return;
    }
    for (i64 line = first_line; line < end_line; ++line) {
      for (i64 element = first; element < end; ++element) {
        Memory::load(tile.cell(line, element), tile.source(line, element), ELEMENT);
      }
    }
  }

  i64 reverse() const {
    const Tile tile = *this;
    const i64 end = length_ / SIDE * SIDE;
    for (i64 line = 0; line < tile.lines_; ++line) {
      for (i64 element = 0; element < end; element += SIDE) {
        const Vector vector = Memory::load_vector(tile.source(line, element + SIDE - 1));
        tile.keep(line, element, Memory::template shuffle<Reverse<ELEMENT>>(vector, vector));
      }
    }
    return end;
  }

  template <int CHANNELS>
  i64 split() const {
    const Tile tile = *this;
    const i64 end = length_ / (2 * SIDE) * (2 * SIDE);
    for (i64 element = 0; element < end; element += 2 * SIDE) {
      Vector vectors[2 * CHANNELS];
#pragma GCC unroll 16
      for (int k = 0; k < 2 * CHANNELS; ++k)
        vectors[k] = Memory::load_vector(tile.source(0, element) + 16 * k);
#pragma GCC unroll 16
      for (int rows = 1; rows < 2 * SIDE; rows *= 2) riffle<Memory, ELEMENT>(vectors);
#pragma GCC unroll 16
      for (int k = 0; k < 2 * CHANNELS; ++k) tile.keep(k / 2, element + k % 2 * SIDE, vectors[k]);
    }
    return end;
  }

  void transpose(i64 end, i64 end_line) const {
    const Tile tile = *this;
    for (i64 element = 0; element < end; element += SIDE) {
      for (i64 line = 0; line < end_line; line += SIDE) {
        Vector vectors[SIDE];
#pragma GCC unroll 16
        for (int k = 0; k < SIDE; ++k)
          vectors[k] = Memory::load_vector(tile.source(line, element + k));
#pragma GCC unroll 16
        for (int rows = 1; rows < SIDE; rows *= 2) riffle<Memory, ELEMENT>(vectors);
#pragma GCC unroll 16
        for (int k = 0; k < SIDE; ++k) tile.keep(line + k, element, vectors[k]);
      }
    }
  }

  const u8* src_;
  i64 length_, lines_, along_, across_;
  typename Memory::Cell* cells_;
};

template <class Memory>
void copy_tile(const Memory& memory, const HostPlan& plan, const Task& task,
               typename Memory::Cell* cells) {
  const i64 element_bytes = plan.along.axis.dst_stride;
  switch (element_bytes) {
    case 1: Tile<Memory, 1>(plan, task, cells).gather(); break;
    case 2: Tile<Memory, 2>(plan, task, cells).gather(); break;
    case 4: Tile<Memory, 4>(plan, task, cells).gather(); break;
    case 8: Tile<Memory, 8>(plan, task, cells).gather(); break;
    default: Tile<Memory, 16>(plan, task, cells).gather();
  }
  const i64 line_bytes = task.length * element_bytes, pitch = plan.across.axis.dst_stride;
  if (pitch == line_bytes) return memory.store(task.dst, cells, line_bytes * task.lines);
  for (i64 line = 0; line < task.lines; ++line) {
    memory.store(task.dst + line * pitch, cells + line * line_bytes, line_bytes);
  }
}

template <class Memory>
void run_tasks(Memory&& memory, const HostPlan& plan, u8* dst, const u8* src, i64 begin, i64 end) {
  std::vector<typename Memory::Cell> cells;
  if (plan.family == HostFamily::TILES) {
    cells.resize(plan.along.step * plan.along.axis.dst_stride * plan.across.step);
  }
  Cursor cursor(plan.loops, begin);
  const auto extent = [&](const Cut& cut) {
    return smaller(cut.step, cut.axis.length - cursor.index(cut.loop) * cut.step);
  };
  for (i64 number = begin; number < end; ++number, cursor.advance()) {
    const Task task{dst + cursor.dst, src + cursor.src, extent(plan.along), extent(plan.across)};
    const i64 span =
        (task.lines - 1) * plan.across.axis.dst_stride + task.length * plan.along.axis.dst_stride;
    if (!memory.claim(task.dst, task.dst + span)) continue;
    switch (plan.family) {
      case HostFamily::ROWS: copy_rows(memory, plan, task); break;
      case HostFamily::FILL: fill_rows(memory, plan, task); break;
      case HostFamily::TILES: copy_tile(memory, plan, task, cells.data());
    }
  }
}

}  // namespace

void HostPlan::run(u8* dst, const u8* src, const Audit* audit) const {
  i64 tasks = 1;
  for (const Axis& loop : loops) tasks *= loop.length;
  dst += dst_origin, src += src_origin;
  in_parallel(tasks, threads, [&](i64 begin, i64 end) {
    if (audit) return run_tasks(AuditedMemory(*audit, streaming), *this, dst, src, begin, end);
    run_tasks(PlainMemory(streaming), *this, dst, src, begin, end);
  });
}
