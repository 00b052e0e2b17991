// Shares numbered items among short-lived threads, which survive a fork as a pool would not.
//
// On a busy host a new thread may wait milliseconds for a core. So the caller works too, and waits
// only for ranges that a helper has begun. A helper that starts late finds none left, and ends.
#pragma once
#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>

#include "portable.h"

inline i64 usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return larger<i64>(std::thread::hardware_concurrency(), 1);
}

// The ranges of one call of in_parallel. Its helpers keep it alive after that call has returned.
class SharedRanges {
 public:
  using Work = std::function<void(i64 begin, i64 end)>;

  SharedRanges(i64 items, i64 range_items, Work work)
      : items_(items), range_items_(range_items), work_(std::move(work)), unfinished_(items) {}

  void work_until_none_are_left() noexcept {
    for (i64 begin; (begin = next_.fetch_add(range_items_)) < items_;) {
      const i64 end = smaller(begin + range_items_, items_);
      work_(begin, end);
      if ((unfinished_ -= end - begin) == 0) {
        const std::lock_guard lock(mutex_);
        finished_.notify_one();
      }
    }
  }

  void wait_until_all_are_finished() {
    // A running helper is nearly done, and a caller that sleeps may lose its core for much longer.
    const auto spin_until = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
    while (unfinished_ && std::chrono::steady_clock::now() < spin_until) {
    }
    if (!unfinished_) return;
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [this] { return !unfinished_; });
  }

 private:
  const i64 items_, range_items_;
  const Work work_;  // refers to the caller's stack, so it is called only on an unfinished range
  std::atomic<i64> next_{0}, unfinished_;
  std::mutex mutex_;
  std::condition_variable finished_;
};

// How many helpers of the whole process are still waiting for their first turn on a core.
inline std::atomic<i64>& waiting_helpers() {
  static std::atomic<i64> count{0};
  [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, [] { count = 0; });
  return count;
}

// Starts up to `wanted` helpers, but lets no more than one for each core pile up waiting.
inline void start_helpers(const std::shared_ptr<SharedRanges>& ranges, i64 wanted, i64 cores) {
  for (i64 left = smaller(wanted, cores - waiting_helpers()); left > 0; --left) {
    ++waiting_helpers();
    try {
      std::thread([ranges] {
        --waiting_helpers();
        ranges->work_until_none_are_left();
      }).detach();
    } catch (const std::system_error&) {
      --waiting_helpers();
      return;  // at a limit on threads, those that did start do all the work
    }
  }
}

// Calls work(begin, end) on ranges that together make up [0, items).
template <class Work>
void in_parallel(i64 items, i64 max_threads, Work work) {
  constexpr i64 MAX_THREADS = 32, TURNS_PER_THREAD = 16;
  const i64 wanted = smaller(smaller(max_threads, items), MAX_THREADS);
  const i64 cores = wanted > 1 ? usable_cores() : 1, threads = smaller(wanted, cores);
  if (threads <= 1) return work(0, items);

  const i64 range_items = larger<i64>(items / (threads * TURNS_PER_THREAD), 1);
  const auto ranges = std::make_shared<SharedRanges>(items, range_items, std::ref(work));
  start_helpers(ranges, threads - 1, cores);
  ranges->work_until_none_are_left();
  ranges->wait_until_all_are_finished();
}
