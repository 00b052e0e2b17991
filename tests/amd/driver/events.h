// The driver's events: how a GPU's interrupt, or its memory fault, wakes a thread of the runtime.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>

#include "../interpreter/page_table.h"
#include "kfd.h"

namespace emulator {

// Safe to call from any thread. The requests return 0 or an errno.
class Events {
 public:
  int create(kfd_ioctl_create_event_args& arguments);
  int destroy(u32 id);
  int set(u32 id);
  int reset(u32 id);
  int wait(kfd_ioctl_wait_events_args& arguments);

  void report_fault(u32 gpu_id, const MemoryFault& fault);

 private:
  struct Event {
    u32 type;
    bool resets_itself;
    bool is_set = false, is_destroyed = false;
    u64 age = 1;  // grows each time it is set
    int waiters = 0;
    kfd_hsa_memory_exception_data fault = {};
  };

  void raise(Event& event);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<u32, std::shared_ptr<Event>> by_id_;  // a waiter shares it, and may outlast its id
};

}  // namespace emulator
