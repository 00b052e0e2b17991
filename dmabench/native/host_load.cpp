// See host_load.h.
#include "host_load.h"

#include <system_error>

#include "threads.h"

namespace {

constexpr i64 PIECE_WORDS = HostLoad::PIECE_BYTES / sizeof(u32);

void compute(i64 block) {
  constexpr int CHAINS = 32, STEPS = 4096;
  float sums[CHAINS];
  for (int k = 0; k < CHAINS; ++k) sums[k] = float(block + k);
  for (int step = 0; step < STEPS; ++step) {
    for (float& sum : sums) sum = sum * 0.999f + 1;
  }
  [[maybe_unused]] volatile float kept;
  for (const float sum : sums) kept = sum;
}

void add_one(u32* piece) {
  for (i64 k = 0; k < PIECE_WORDS; ++k) ++piece[k];
}

}  // namespace

HostLoad::HostLoad(u64 buffer, i64 pieces, i64 blocks)
    : buffer_(reinterpret_cast<u32*>(buffer)), pieces_(pieces), blocks_(blocks) {
  try {
    for (i64 left = usable_cores(); left > 0; --left) threads_.emplace_back([this] { work(); });
  } catch (const std::system_error&) {
    if (threads_.empty()) throw;  // at a limit on threads, those that did start do all the work
  }
  while (running_ < i64(threads_.size())) std::this_thread::yield();
  start_ = end_ = Clock::now();
  is_open_ = true;
}

void HostLoad::work() {
  ++running_;
  while (!is_open_) std::this_thread::yield();
  for (i64 block; (block = taken_++) < blocks_;) {
    pieces_ ? add_one(buffer_ + block % pieces_ * PIECE_WORDS) : compute(block);
    if (++done_ == blocks_) end_ = Clock::now();
  }
}

double HostLoad::finish() {
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
  return std::chrono::duration<double>(end_ - start_).count();
}
