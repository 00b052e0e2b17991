// A copy engine's queue. The packets' layouts are those of ROCR-Runtime's sdma_registers.h.
#include "queue.h"

namespace emulator {
namespace {

// The low half of a packet's first word: its operation, and above that its sub-operation.
enum SdmaOperation : u32 {
  kNothing = 0x000,
  kCopy = 0x001,
  kCopyBox = 0x401,
  kFence = 0x005,
  kInterrupt = 0x006,
  kPoll = 0x008,
  kAtomic = 0x00a,
  kTimestamp = 0x20d,
};
constexpr u32 kPollUntilEqual = 3, kAtomicAdd64 = 47;

u64 address_in(const u32* words) { return words[0] | u64{words[1]} << 32; }

// The source or the destination of a box, from its five words. All but `base` count elements.
struct BoxSide {
  explicit BoxSide(const u32* words)
      : base(address_in(words)),
        x(bit_field(words[2], 0, 14)),
        y(bit_field(words[2], 16, 14)),
        z(bit_field(words[3], 0, 11)),
        pitch(bit_field(words[3], 13, 19) + 1),
        slice(bit_field(words[4], 0, 28) + 1) {}

  u64 row_address(u64 row, u64 plane, u64 element_bytes) const {
    return base + (x + (y + row) * pitch + (z + plane) * slice) * element_bytes;
  }

  u64 base, x, y, z, pitch, slice;
};

class SdmaQueue : public Queue {
 public:
  using Queue::Queue;

  Progress step() override {
    const u32* packet = reinterpret_cast<u32*>(ring_ + read_index_ % ring_bytes_);
    const u32 words = run(packet);
    const u32 operation = bit_field(packet[0], 0, 16);
    read_index_ += 4 * words;
    if (operation == kAtomic || operation == kFence) return Progress::kSignalled;
    return words ? Progress::kSome : Progress::kNone;
  }

 private:
  template <class T>
  std::atomic_ref<T> target_of(const u32* packet, Access access) const {
    return std::atomic_ref(*gpu.pages.pointer<T>(address_in(packet + 1), access));
  }

  // The packet's length in words, or 0 while it must wait.
  u32 run(const u32* packet) {
    const u32 header = packet[0];
    switch (bit_field(header, 0, 16)) {
      case kNothing: return 1 + bit_field(header, 16, 14);
      case kCopy:
        log_once("sdma copy");
        gpu.pages.copy(address_in(packet + 5), address_in(packet + 3),
                       bit_field(packet[1], 0, 30) + 1);
        return 7;
      case kCopyBox:
        log_once("sdma box");
        copy_box(packet);
        return 13;
      case kFence: target_of<u32>(packet, Access::kWrite) = packet[3]; return 4;
      case kInterrupt: events_.set(bit_field(packet[1], 0, 28)); return 2;
      case kPoll:
        if (header == kPoll) return 6;  // with no flags, it only flushes the host's writes
        if (bit_field(header, 28, 4) != (8 | kPollUntilEqual)) break;
        return (target_of<u32>(packet, Access::kRead) & packet[4]) == packet[3] ? 6 : 0;
      case kAtomic:
        if (bit_field(header, 25, 7) != kAtomicAdd64) break;
        target_of<u64>(packet, Access::kWrite) += address_in(packet + 3);
        return 8;
      case kTimestamp: target_of<u64>(packet, Access::kWrite) = clock_ticks(); return 3;
    }
    stop("unknown SDMA packet " + hex(header));
  }

  void copy_box(const u32* packet) const {
    const u64 element_bytes = 1 << bit_field(packet[0], 29, 3);
    const BoxSide from(packet + 1), to(packet + 6);
    const u64 row_bytes = (bit_field(packet[11], 0, 14) + 1) * element_bytes;
    const u32 rows = bit_field(packet[11], 16, 14) + 1, planes = bit_field(packet[12], 0, 11) + 1;
    for (u32 plane = 0; plane < planes; ++plane) {
      for (u32 row = 0; row < rows; ++row) {
        gpu.pages.copy(to.row_address(row, plane, element_bytes),
                       from.row_address(row, plane, element_bytes), row_bytes);
      }
    }
  }
};

}  // namespace

std::unique_ptr<Queue> make_sdma_queue(Gpu& gpu, Events& events,
                                       const kfd_ioctl_create_queue_args& arguments) {
  return std::make_unique<SdmaQueue>(gpu, events, arguments);
}

}  // namespace emulator
