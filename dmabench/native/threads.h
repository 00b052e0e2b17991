// Shares numbered items among short-lived threads, which survive a fork as a pool would not.
#pragma once
#include <sched.h>

#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

#include "portable.h"

inline i64 usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return larger<i64>(std::thread::hardware_concurrency(), 1);
}

// Calls work(begin, end) on ranges that together make up [0, items).
template <class Work>
void in_parallel(i64 items, i64 max_threads, Work work) {
  constexpr i64 MAX_THREADS = 32, TURNS_PER_THREAD = 16;
  i64 threads = smaller(smaller(max_threads, items), MAX_THREADS);
  if (threads > 1) threads = smaller(threads, usable_cores());
  if (threads <= 1) return work(0, items);

  const i64 share = larger<i64>(items / (threads * TURNS_PER_THREAD), 1);
  std::atomic<i64> next{0};
  const auto take_turns = [&] {
    for (i64 begin; (begin = next.fetch_add(share)) < items;)
      work(begin, smaller(begin + share, items));
  };
  std::vector<std::thread> helpers;
  try {
    while (i64(helpers.size()) + 1 < threads) helpers.emplace_back(take_turns);
  } catch (const std::system_error&) {
    // At a limit on threads, those that did start do all the work.
  }
  take_turns();
  for (std::thread& helper : helpers) helper.join();
}
