// The loads of `bench --beside` on the host: a thread for each core, with a fixed amount of work.
#pragma once
#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "portable.h"

class HostLoad {
 public:
  static constexpr i64 PIECE_BYTES = 256 << 10;

  // Returns once every thread is running. A block adds 1 to each word of one of the buffer's
  // pieces; with no pieces, it does arithmetic instead.
  HostLoad(u64 buffer, i64 pieces, i64 blocks);
  ~HostLoad() { finish(); }

  // Waits for the threads, and gives the seconds that the work took.
  double finish();

 private:
  using Clock = std::chrono::steady_clock;

  void work();

  u32* const buffer_;
  const i64 pieces_, blocks_;
  std::atomic<i64> running_{0}, taken_{0}, done_{0};
  std::atomic<bool> is_open_{false};
  Clock::time_point start_, end_;
  std::vector<std::thread> threads_;
};
