// The emulated machine of one process, and the one thread that does the work of all its GPUs.
//
// That thread gives each queue a short turn. So streams overlap in the same way on any number of
// cores, and a kernel that waits for another cannot starve it.
#pragma once

#include <functional>

#include "buffers.h"
#include "queue.h"

namespace emulator {

class Machine {
 public:
  // Holds the GPUs still, between two turns. It may be nested.
  class Lock {
   public:
    explicit Lock(Machine& machine);
    ~Lock();

   private:
    Machine& machine_;
  };

  // Starts the machine at the first call.
  static Machine& get();

  // Null if this process has not opened the driver.
  static Machine* if_started() { return started_; }

  Gpu& gpu_with_id(u32 id);

  // Makes the GPUs look at their queues now, and sleeps until `is_done`. It is asked again whenever
  // a queue has changed a signal, and now and then in case the host has.
  void sleep_until(const std::function<bool()>& is_done);

  Events events;

  // These need the Lock.
  std::deque<Gpu> gpus = read_gpus();
  Buffers buffers;
  std::map<u32, std::unique_ptr<Queue>> queues;

 private:
  void run_gpus();
  Queue::Progress give_each_queue_a_turn();

  static inline std::atomic<Machine*> started_;

  // Whoever waits for `state_` holds `turnstile_`, so the GPUs' thread cannot go first.
  std::mutex turnstile_, state_;
  bool has_faulted_ = false;

  std::mutex sleep_;
  std::condition_variable work_arrived_, signal_changed_;
  bool has_new_work_ = false;
};

}  // namespace emulator
