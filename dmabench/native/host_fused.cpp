// The routines of the fused path on the CPU; see host_fused.h.
#include "host_fused.h"

#include "host_memory.h"
#include "host_tile.h"
#include "threads.h"

namespace {

// The processor's own prefetching stops at a gap.
constexpr i64 PREFETCH_BYTES = 2048;

DMA_INLINE void prefetch(const u8* src, i64 bytes) {
  for (i64 at = 0; at < bytes; at += 64) __builtin_prefetch(src + at);
}

// The same, for bytes that may end in one more cache line.
DMA_INLINE void prefetch_lines(const u8* address, i64 bytes) {
  prefetch(address, bytes);
  if (bytes > 8) __builtin_prefetch(address + bytes - 1);
}

// Calls body(size), with a size that the compiler knows where it is a common one.
template <i64... COMMON, class Body>
DMA_INLINE void with_size(i64 size, Body body) {
  const bool known =
      ((size == COMMON && (body(std::integral_constant<i64, COMMON>{}), true)) || ...);
  if (!known) body(size);
}

template <class Memory>
void copy_rows(const Memory& memory, const HostPlan& plan, const HostTask task) {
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
void fill_rows(const Memory& memory, const HostPlan& plan, const HostTask task) {
  const i64 pitch = plan.across.axis.dst_stride;
  const u8* value = reinterpret_cast<const u8*>(plan.value.data());
  with_size<1, 2, 3, 4, 8, 12, 16, 32, 64>(task.length, [&](auto bytes) {
    for (i64 line = 0; line < task.lines; ++line) {
      memory.store_value(task.dst + line * pitch, value, bytes);
    }
  });
}

// The entry at one place: whether it moves, and how far it lies from index 0 on each side.
struct Entry {
  bool moves;
  i64 dst, src;
};

DMA_INLINE u64 index_at(const u8* address, const IndexList& list, i64 place) {
  if (!list.mask) return 0;
  address += place * list.pitch;
  if (!list.last_word) return *reinterpret_cast<const u32*>(address);
  return *reinterpret_cast<const u64*>(address);
}

DMA_INLINE Entry entry_at(const IndexLists& lists, i64 place) {
  const auto& [dst, src] = lists.sides;
  const u64 to = index_at(lists.addresses[0], dst, place);
  const u64 from = index_at(lists.addresses[1], src, place);
  return {to < dst.limit && from < src.limit, i64(to * dst.stride), i64(from * src.stride)};
}

// A task whose lines belong to the entries from place `first` on. `lists` is a copy, since byte
// stores may alias anything but a local.
template <class Memory>
void move_entries(Memory& memory, const HostPlan& plan, const IndexLists lists, const HostTask task,
                  i64 first) {
  const Axis across = plan.across.axis;
  const bool is_fill = plan.family == HostFamily::FILL;
  const u8* value = reinterpret_cast<const u8*>(plan.value.data());
  with_size<1, 2, 4, 8, 12, 16, 32, 64>(task.length, [&](auto bytes) {
    const i64 fetched = smaller<i64>(bytes, PREFETCH_BYTES);
    const i64 ahead = PREFETCH_BYTES / larger<i64>(bytes, 64) + 1;
    const bool fetches_src = !is_fill && lists.sides[1].stride;
    const bool fetches_dst = lists.sides[0].stride && !(plan.streaming && bytes >= 128);
    for (i64 line = 0; line < task.lines; ++line) {
      const i64 next = line + ahead;
      if (first + next < across.length) {
        const Entry later = entry_at(lists, first + next);
        if (later.moves && fetches_src)
          prefetch_lines(task.src + next * across.src_stride + later.src, fetched);
        if (later.moves && fetches_dst)
          prefetch_lines(task.dst + next * across.dst_stride + later.dst, fetched);
      }
      const Entry entry = entry_at(lists, first + line);
      if (!entry.moves) continue;
      u8* dst = task.dst + line * across.dst_stride + entry.dst;
      if (!memory.claim(dst, dst + bytes)) continue;
      if (is_fill) {
        memory.store_value(dst, value, bytes);
      } else {
        memory.copy(dst, task.src + line * across.src_stride + entry.src, bytes);
      }
    }
  });
}

template <class Memory>
void copy_tile(const Memory& memory, const HostPlan& plan, const HostTask& task,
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
void run_tasks(Memory&& memory, const HostPlan& plan, const std::optional<IndexLists>& lists,
               u8* dst, const u8* src, i64 begin, i64 end) {
  std::vector<typename Memory::Cell> cells;
  if (plan.family == HostFamily::TILES) {
    cells.resize(plan.along.step * plan.along.axis.dst_stride * plan.across.step);
  }
  Cursor cursor(plan.loops, begin);
  const auto extent = [&](const Cut& cut) {
    return smaller(cut.step, cut.axis.length - cursor.index(cut.loop) * cut.step);
  };
  for (i64 number = begin; number < end; ++number, cursor.advance()) {
    HostTask task{dst + cursor.dst, src + cursor.src, extent(plan.along), extent(plan.across)};
    if (lists && plan.across.loop == 0) {
      move_entries(memory, plan, *lists, task, cursor.index(0) * plan.across.step);
      continue;
    }
    if (lists) {
      const Entry entry = entry_at(*lists, cursor.index(0));
      if (!entry.moves) continue;
      task.dst += entry.dst, task.src += entry.src;
    }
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

void HostPlan::run(u8* dst, const u8* src, const u8* dst_list, const u8* src_list,
                   const Audit* audit) const {
  std::optional<IndexLists> placed = lists;
  if (placed) placed->addresses[0] = dst_list, placed->addresses[1] = src_list;
  i64 tasks = 1;
  for (const Axis& loop : loops) tasks *= loop.length;
  dst += dst_origin, src += src_origin;
  in_parallel(tasks, threads, [&](i64 begin, i64 end) {
    if (audit)
      return run_tasks(AuditedMemory(*audit, streaming), *this, placed, dst, src, begin, end);
    run_tasks(PlainMemory(streaming), *this, placed, dst, src, begin, end);
  });
}
