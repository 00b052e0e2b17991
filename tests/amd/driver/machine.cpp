#include "machine.h"

#include <pthread.h>
#include <signal.h>

#include <thread>

namespace emulator {
namespace {

using namespace std::chrono_literals;

// Idle GPUs look at their queues less and less often.
constexpr std::chrono::microseconds kShortestNap = 50us, kLongestNap = 2ms;

thread_local int lock_depth = 0;

}  // namespace

Machine::Lock::Lock(Machine& machine) : machine_(machine) {
  if (lock_depth++) return;
  const std::lock_guard turn(machine.turnstile_);
  machine.state_.lock();
}

Machine::Lock::~Lock() {
  if (--lock_depth == 0) machine_.state_.unlock();
}

Machine& Machine::get() {
  static std::mutex starting;
  if (started_) return *started_;
  const std::lock_guard lock(starting);
  if (!started_) {
    Machine* machine = new Machine;  // never destroyed: the runtime uses it as the process exits
    std::thread(&Machine::run_gpus, machine).detach();
    // A child has no thread for the GPUs, and may have been forked while that held a lock.
    pthread_atfork(nullptr, nullptr, [] { started_ = nullptr; });
    started_ = machine;
  }
  return *started_;
}

Gpu& Machine::gpu_with_id(u32 id) {
  for (Gpu& gpu : gpus) {
    if (gpu.id == id) return gpu;
  }
  stop("no GPU has the id " + hex(id));
}

void Machine::sleep_until(const std::function<bool()>& is_done) {
  std::unique_lock lock(sleep_);
  if (is_done()) return;
  has_new_work_ = true;
  work_arrived_.notify_one();
  while (!is_done()) signal_changed_.wait_for(lock, kLongestNap);
}

void Machine::run_gpus() {
  // A signal that is meant for the program must reach one of the program's own threads.
  sigset_t signals;
  sigfillset(&signals);
  sigdelset(&signals, SIGSEGV);
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
  pthread_setname_np(pthread_self(), "emulated GPUs");

  for (auto nap = kShortestNap;;) {
    const Queue::Progress progress = give_each_queue_a_turn();
    if (progress == Queue::Progress::kNone) {
      std::unique_lock lock(sleep_);
      work_arrived_.wait_for(lock, nap, [&] { return has_new_work_; });
      has_new_work_ = false;
      nap = std::min(2 * nap, kLongestNap);
      continue;
    }
    nap = kShortestNap;
    if (progress == Queue::Progress::kSignalled) {
      const std::lock_guard lock(sleep_);
      signal_changed_.notify_all();
    }
  }
}

Queue::Progress Machine::give_each_queue_a_turn() {
  const Lock lock(*this);
  Queue::Progress most = Queue::Progress::kNone;
  for (auto& [id, queue] : queues) {
    if (has_faulted_ || !queue->is_active || queue->is_empty()) continue;
    try {
      most = std::max(most, queue->step());
    } catch (const MemoryFault& fault) {
      has_faulted_ = true;  // the real driver also stops all the process's queues
      events.report_fault(queue->gpu.id, fault);
    }
  }
  return most;
}

}  // namespace emulator
