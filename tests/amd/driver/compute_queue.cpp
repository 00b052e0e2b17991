// A compute queue. Each packet finishes before the next begins, whatever its barrier bit says.
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>

#include <algorithm>

#include "../interpreter/dispatch.h"
#include "queue.h"

namespace emulator {
namespace {

// Few enough that kernels of different queues run between each other's loads and stores.
constexpr int kInstructionsPerStep = 199;

// A packet of AMD's own, which runs commands in the graphics engine's format, PM4.
struct Pm4Packet {
  static constexpr u8 kFormat = 1;
  u32 header, jump_header, address_low, address_high, size;
};
constexpr u32 kPm4AcquireMemory = 0x58;  // flushes and invalidates caches

union AqlPacket {
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;
  hsa_amd_barrier_value_packet_t value_barrier;
  Pm4Packet pm4;
};
static_assert(sizeof(AqlPacket) == 64);

class ComputeQueue : public Queue {
 public:
  ComputeQueue(Gpu& gpu, Events& events, const kfd_ioctl_create_queue_args& arguments)
      : Queue(gpu, events, arguments),
        queue_address_(arguments.read_pointer_address - offsetof(amd_queue_t, read_dispatch_id)),
        dispatch_(gpu.pages, gpu.code) {}

  Progress step() override {
    const u64 offset = read_index_ * sizeof(AqlPacket) % ring_bytes_;
    AqlPacket& packet = *reinterpret_cast<AqlPacket*>(ring_ + offset);
    const std::atomic_ref header(packet.dispatch.header);
    const u32 type = bit_field(header, HSA_PACKET_HEADER_TYPE, HSA_PACKET_HEADER_WIDTH_TYPE);
    if (type == HSA_PACKET_TYPE_INVALID) return Progress::kNone;  // still being written

    if (!is_running_kernel_) start_ticks_ = clock_ticks();
    if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
      if (!is_running_kernel_) {
        dispatch_.start(packet.dispatch, {ring_address_ + offset, queue_address_, read_index_});
      }
      is_running_kernel_ = !dispatch_.run(kInstructionsPerStep);
      if (is_running_kernel_) return Progress::kSome;
    } else if (!passes(type, packet)) {
      return Progress::kNone;
    }
    const hsa_signal_t completion = packet.dispatch.completion_signal;  // every type has it there
    header = HSA_PACKET_TYPE_INVALID;
    ++read_index_;
    if (!completion.handle) return Progress::kSome;
    complete(signal_at(completion));
    return Progress::kSignalled;
  }

 private:
  amd_signal_t& signal_at(hsa_signal_t signal) const {
    return *gpu.pages.pointer<amd_signal_t>(signal.handle, Access::kWrite);
  }

  // Tries any packet but a kernel's. False while it must wait.
  bool passes(u32 type, const AqlPacket& packet) {
    if (type == HSA_PACKET_TYPE_BARRIER_AND) {
      return std::ranges::all_of(packet.barrier.dep_signal, [&](hsa_signal_t signal) {
        return !signal.handle || signal_at(signal).value == 0;
      });
    }
    if (type != HSA_PACKET_TYPE_VENDOR_SPECIFIC) stop("unknown AQL packet of type " + hex(type));
    const hsa_amd_barrier_value_packet_t& barrier = packet.value_barrier;
    const u8 format = barrier.header.AmdFormat;
    if (format == HSA_AMD_PACKET_TYPE_BARRIER_VALUE) {
      return !barrier.signal.handle ||
             meets_condition(signal_at(barrier.signal).value & barrier.mask, barrier.cond,
                             barrier.value);
    }
    if (format != Pm4Packet::kFormat) stop("unknown AQL packet of AMD's format " + hex(format));
    run_pm4(packet.pm4);
    return true;
  }

  void run_pm4(const Pm4Packet& packet) {
    const u32 words = bit_field(packet.size, 0, 20);
    const u64 address = packet.address_low | u64{packet.address_high} << 32;
    const u32* commands = gpu.pages.pointer<u32>(address, Access::kRead, words);
    for (u32 at = 0; at < words; at += bit_field(commands[at], 16, 14) + 2) {
      const u32 opcode = bit_field(commands[at], 8, 8);
      if (opcode != kPm4AcquireMemory) stop("unknown PM4 command " + hex(opcode));
      gpu.code.invalidate();
    }
  }

  void complete(amd_signal_t& signal) {
    // The runtime may reuse the signal as soon as its value has changed.
    const bool interrupts = signal.event_mailbox_ptr != 0;
    const u32 event = signal.event_id;
    signal.start_ts = start_ticks_;
    signal.end_ts = clock_ticks();
    __atomic_fetch_sub(&signal.value, 1, __ATOMIC_SEQ_CST);
    if (interrupts) events_.set(event);
  }

  const u64 queue_address_;
  Dispatch dispatch_;
  bool is_running_kernel_ = false;
  u64 start_ticks_ = 0;
};

}  // namespace

bool meets_condition(i64 value, u32 condition, i64 reference) {
  switch (condition) {
    case HSA_SIGNAL_CONDITION_EQ: return value == reference;
    case HSA_SIGNAL_CONDITION_NE: return value != reference;
    case HSA_SIGNAL_CONDITION_LT: return value < reference;
    case HSA_SIGNAL_CONDITION_GTE: return value >= reference;
  }
  stop("unknown condition of a signal " + hex(condition));
}

std::unique_ptr<Queue> make_compute_queue(Gpu& gpu, Events& events,
                                          const kfd_ioctl_create_queue_args& arguments) {
  return std::make_unique<ComputeQueue>(gpu, events, arguments);
}

}  // namespace emulator
