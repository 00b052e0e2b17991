#include "events.h"

#include <algorithm>
#include <span>
#include <vector>

namespace emulator {
namespace {

// Only a signal event has a slot in the page of mailboxes, and its id is that slot's number.
constexpr u32 kFirstSignalId = 1, kFirstOtherId = 1 << 30;

// The waiter's last sight of a signal event's age. Older headers have no name for the field.
u64& last_age(kfd_event_data& data) { return *reinterpret_cast<u64*>(&data); }

}  // namespace

int Events::create(kfd_ioctl_create_event_args& arguments) {
  const std::lock_guard lock(mutex_);
  const bool is_signal = arguments.event_type == KFD_IOC_EVENT_SIGNAL;
  u32 id = is_signal ? kFirstSignalId : kFirstOtherId;
  for (auto used = by_id_.find(id); used != by_id_.end() && used->first == id; ++used) ++id;
  if (is_signal && id >= KFD_SIGNAL_EVENT_LIMIT) return ENOSPC;
  by_id_[id] = std::make_shared<Event>(Event{arguments.event_type, arguments.auto_reset != 0});
  arguments.event_id = arguments.event_trigger_data = id;
  arguments.event_slot_index = is_signal ? id : 0;
  arguments.event_page_offset = is_signal;  // the runtime has the page, and only tests this for 0
  return 0;
}

int Events::destroy(u32 id) {
  const std::lock_guard lock(mutex_);
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return EINVAL;
  found->second->is_destroyed = true;
  changed_.notify_all();
  by_id_.erase(found);
  return 0;
}

int Events::set(u32 id) {
  const std::lock_guard lock(mutex_);
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return EINVAL;
  raise(*found->second);
  return 0;
}

int Events::reset(u32 id) {
  const std::lock_guard lock(mutex_);
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return EINVAL;
  found->second->is_set = false;
  return 0;
}

void Events::raise(Event& event) {
  event.is_set = !event.resets_itself || !event.waiters;
  ++event.age;
  if (event.waiters) changed_.notify_all();
}

void Events::report_fault(u32 gpu_id, const MemoryFault& fault) {
  const std::lock_guard lock(mutex_);
  for (auto& [id, shared] : by_id_) {
    Event& event = *shared;
    if (event.type != KFD_IOC_EVENT_MEMORY) continue;
    event.fault.gpu_id = gpu_id;
    event.fault.va = fault.address / kPageBytes * kPageBytes;  // the hardware keeps only the page
    event.fault.failure.ReadOnly = fault.is_read_only;
    event.fault.failure.NotPresent = !fault.is_read_only;
    raise(event);
  }
}

int Events::wait(kfd_ioctl_wait_events_args& arguments) {
  struct Awaited {
    kfd_event_data& data;
    std::shared_ptr<Event> event;
    u64 old_age = 0;  // which no event has, so one that is set already has happened

    bool has_happened() const { return event->age != old_age; }
    bool is_destroyed() const { return event->is_destroyed; }
    bool has_age() const { return event->type == KFD_IOC_EVENT_SIGNAL && last_age(data); }
  };
  std::unique_lock lock(mutex_);
  std::vector<Awaited> all;
  for (auto& data :
       std::span(reinterpret_cast<kfd_event_data*>(arguments.events_ptr), arguments.num_events)) {
    if (!by_id_.contains(data.event_id)) return EINVAL;
    all.push_back({data, by_id_[data.event_id]});
  }
  for (Awaited& one : all) {
    Event& event = *one.event;
    if (!event.is_set) one.old_age = one.has_age() ? last_age(one.data) : event.age;
    if (event.resets_itself) event.is_set = false;
    ++event.waiters;
  }
  const bool in_time = changed_.wait_for(lock, std::chrono::milliseconds(arguments.timeout), [&] {
    if (std::ranges::any_of(all, &Awaited::is_destroyed)) return true;
    return arguments.wait_for_all ? std::ranges::all_of(all, &Awaited::has_happened)
                                  : std::ranges::any_of(all, &Awaited::has_happened);
  });
  for (const Awaited& one : all) {
    --one.event->waiters;
    if (!in_time || !one.has_happened()) continue;
    if (one.event->type == KFD_IOC_EVENT_MEMORY) one.data.memory_exception_data = one.event->fault;
    if (one.has_age()) last_age(one.data) = one.event->age;
  }
  arguments.wait_result = in_time ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
  return std::ranges::any_of(all, &Awaited::is_destroyed) ? EIO : 0;
}

}  // namespace emulator
