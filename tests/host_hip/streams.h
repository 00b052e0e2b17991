// Streams that do nothing until they are waited for, or full. A stream that another waits for then
// goes first, and as far as it can, which is the order most likely to show a missing wait.
#pragma once
#include <signal.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

using Work = std::function<void()>;
using Graph = std::vector<Work>;

// While one exists, a bad access ends the process as ROCm before 7 does.
class OnDevice {
 public:
  OnDevice() {
    struct sigaction action{};
    action.sa_sigaction = [](int, siginfo_t* info, void*) { fault(info->si_addr); };
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, &previous_);
  }
  ~OnDevice() { sigaction(SIGSEGV, &previous_, nullptr); }

  [[noreturn]] static void fault(void* address) {
    dprintf(STDERR_FILENO,
            "Memory access fault by GPU node-1 (Agent handle: 0x1) on address %p. "
            "Reason: Page not present or supervisor privilege.\n",
            address);
    std::abort();
  }

 private:
  struct sigaction previous_;
};

struct Stream {
  // A driver's queue holds up the caller when it is full, and the watchdog relies on that: it
  // allows a single call no time of its own. With no limit, a wait for millions looks like a stall.
  static constexpr size_t CAPACITY = 1 << 16;

  struct Wait {
    size_t position, other_position;
    Stream* other;
  };

  int device;
  std::deque<Work> queue;
  std::deque<Wait> waits;
  size_t finished = 0;
  double milliseconds = 0;  // on the clock of links.h
  Graph* capture = nullptr;
  bool is_capture_strict = false;
  std::thread background;

  size_t queued() const { return finished + queue.size(); }

  void add(Work work) {
    if (capture) {
      capture->push_back(std::move(work));
    } else {
      if (queue.size() == CAPACITY) run_until(finished + CAPACITY / 2);
      queue.push_back(std::move(work));
    }
  }

  size_t next_wait_from(size_t position) const {
    for (const Wait& wait : waits) {
      if (wait.position >= position) return wait.position;
    }
    return queued();
  }

  // For a kernel that is meant to run beside other work.
  void start_in_background() {
    if (background.joinable() || !waits.empty()) return;
    finished += queue.size();
    background = std::thread([taken = std::exchange(queue, {})] {
      for (const Work& work : taken) work();
    });
  }

  void run_until(size_t count) {
    if (background.joinable()) background.join();
    while (!waits.empty() && waits.front().position < count) {
      const Wait wait = waits.front();
      wait.other->run_until(wait.other->next_wait_from(wait.other_position));
      waits.pop_front();
    }
    const OnDevice on_device;
    while (finished < count) {
      const Work work = std::move(queue.front());
      queue.pop_front();
      ++finished;
      work();
    }
  }

  void finish() { run_until(queued()); }
};

struct Event {
  int device;
  unsigned flags;
  Stream* stream = nullptr;
  size_t position = 0;
  std::shared_ptr<double> milliseconds;  // of its last record, which a wait may outlive

  bool is_pending() const { return stream && stream->finished < position; }
};
