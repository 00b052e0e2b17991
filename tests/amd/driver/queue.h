// A ring of packets that the runtime writes and a GPU carries out.
#pragma once

#include <atomic>
#include <memory>

#include "events.h"
#include "gpu.h"

namespace emulator {

class Queue {
 public:
  enum class Progress { kNone, kSome, kSignalled };

  Queue(Gpu& gpu, Events& events, const kfd_ioctl_create_queue_args& arguments)
      : gpu(gpu),
        events_(events),
        ring_address_(arguments.ring_base_address),
        ring_bytes_(arguments.ring_size),
        ring_(gpu.pages.pointer<u8>(ring_address_, Access::kRead, ring_bytes_)),
        read_index_(*gpu.pages.pointer<u64>(arguments.read_pointer_address, Access::kWrite)),
        write_index_(*gpu.pages.pointer<u64>(arguments.write_pointer_address, Access::kRead)) {}
  virtual ~Queue() = default;

  // The write index is polled, since a store to a doorbell cannot be seen as it happens.
  bool is_empty() const { return read_index_ >= write_index_; }

  // Works for some microseconds on a queue that is not empty, and never waits. Throws MemoryFault.
  virtual Progress step() = 0;

  Gpu& gpu;
  bool is_active = true;

 protected:
  Events& events_;
  const u64 ring_address_, ring_bytes_;
  u8* const ring_;
  const std::atomic_ref<u64> read_index_, write_index_;
};

// For kernels and barriers, in the packets of HSA's queuing language, AQL.
std::unique_ptr<Queue> make_compute_queue(Gpu&, Events&, const kfd_ioctl_create_queue_args&);

// For a copy engine, which AMD calls SDMA.
std::unique_ptr<Queue> make_sdma_queue(Gpu&, Events&, const kfd_ioctl_create_queue_args&);

// Whether a signal's value meets one of HSA's conditions.
bool meets_condition(i64 value, u32 condition, i64 reference);

}  // namespace emulator
