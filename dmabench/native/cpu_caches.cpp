// Flushes host memory from the CPU's caches; see cpu_caches.h.
#include "cpu_caches.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "threads.h"

namespace {

constexpr i64 LINE_BYTES = 64, LINES_PER_THREAD = 1 << 14;

#if defined(__x86_64__)
// The older clflush waits for each line in turn, which takes over a second for a GiB.
bool has_clflushopt() {
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ebx & bit_CLFLUSHOPT);
}

void evict_lines(u64 begin, u64 end) {
  static const bool unordered = has_clflushopt();
  for (u64 line = begin; line < end; line += LINE_BYTES) {
    if (unordered) {
      asm volatile("clflushopt (%0)" ::"r"(line) : "memory");
    } else {
      asm volatile("clflush (%0)" ::"r"(line) : "memory");
    }
  }
  asm volatile("mfence" ::: "memory");
}
#elif defined(__aarch64__)
void evict_lines(u64 begin, u64 end) {
  for (u64 line = begin; line < end; line += LINE_BYTES) {
    asm volatile("dc civac, %0" ::"r"(line) : "memory");
  }
  asm volatile("dsb sy" ::: "memory");
}
#else
void evict_lines(u64, u64) {}
#endif

}  // namespace

void evict_from_cpu_caches(u64 address, i64 bytes) {
  const u64 first = address / LINE_BYTES * LINE_BYTES;
  const i64 lines = (address + bytes - first + LINE_BYTES - 1) / LINE_BYTES;
  in_parallel(lines, lines / LINES_PER_THREAD, [first](i64 begin, i64 end) {
    evict_lines(first + begin * LINE_BYTES, first + end * LINE_BYTES);
  });
}
