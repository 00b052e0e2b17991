#include "events.h"

#include <cstring>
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
  by_id_[id] = {arguments.event_type, arguments.auto_reset != 0};
  arguments.event_id = arguments.event_trigger_data = id;
  arguments.event_slot_index = is_signal ? id : 0;
  arguments.event_page_offset = is_signal;  // the runtime has the page, and only tests this for 0
  return 0;
}

int Events::destroy(u32 id) {
  const std::lock_guard lock(mutex_);
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return EINVAL;
  if (found->second.waiters) changed_.notify_all();
  by_id_.erase(found);
  return 0;
}

int Events::set(u32 id) {
  const std::lock_guard lock(mutex_);
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return EINVAL;
  raise(found->second);
  return 0;
}

int Events::reset(u32 id) {
  const std::lock_guard lock(mutex_);
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return EINVAL;
  found->second.is_set = false;
  return 0;
}

void Events::raise(Event& event) {
  event.is_set = !event.resets_itself || !event.waiters;
  ++event.age;
  if (event.waiters) changed_.notify_all();
}

void Events::report_fault(u32 gpu_id, const MemoryFault& fault) {
  const std::lock_guard lock(mutex_);
  for (auto& [id, event] : by_id_) {
    if (event.type != KFD_IOC_EVENT_MEMORY) continue;
    event.fault.gpu_id = gpu_id;
    event.fault.va = fault.address / kPageBytes * kPageBytes;  // the hardware keeps only the page
    event.fault.failure.ReadOnly = fault.is_read_only;
    event.fault.failure.NotPresent = !fault.is_read_only;
    raise(event);
  }
}

int Events::wait(kfd_ioctl_wait_events_args& arguments) {
  const std::span all(reinterpret_cast<kfd_event_data*>(arguments.events_ptr),
                      arguments.num_events);
  std::unique_lock lock(mutex_);
  for (const kfd_event_data& data : all) {
    if (!by_id_.contains(data.event_id)) return EINVAL;
  }
  // An event has happened once its age differs from the one here. No age is 0.
  std::vector<u64> old_ages;
  for (kfd_event_data& data : all) {
    Event& event = by_id_[data.event_id];
    const bool has_age = event.type == KFD_IOC_EVENT_SIGNAL && last_age(data);
    old_ages.push_back(event.is_set ? 0 : has_age ? last_age(data) : event.age);
    event.is_set &= !event.resets_itself;
    ++event.waiters;
  }
  bool was_destroyed = false;
  const auto is_over = [&] {
    size_t happened = 0;
    for (size_t k = 0; k < all.size(); ++k) {
      const auto found = by_id_.find(all[k].event_id);
      if (found == by_id_.end()) return was_destroyed = true;
      happened += found->second.age != old_ages[k];
    }
    return arguments.wait_for_all ? happened == all.size() : happened > 0;
  };
  const bool in_time =
      changed_.wait_for(lock, std::chrono::milliseconds(arguments.timeout), is_over);

  for (size_t k = 0; k < all.size(); ++k) {
    const auto found = by_id_.find(all[k].event_id);
    if (found == by_id_.end()) continue;
    Event& event = found->second;
    --event.waiters;
    if (!in_time || event.age == old_ages[k]) continue;
    if (event.type == KFD_IOC_EVENT_MEMORY) all[k].memory_exception_data = event.fault;
    if (event.type == KFD_IOC_EVENT_SIGNAL && last_age(all[k])) last_age(all[k]) = event.age;
  }
  arguments.wait_result = in_time ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
  return was_destroyed ? EIO : 0;
}

}  // namespace emulator
