#include "dispatch.h"

#include <algorithm>

namespace emulator {
namespace {

// The bits of KernelDescriptor::wanted_registers, in the order in which the registers are filled.
enum Wanted : u16 {
  kScratchDescriptor = 1,
  kPacketAddress = 2,
  kQueueAddress = 4,
  kArgumentAddress = 8,
  kPacketIndex = 16,
  kFlatScratchStart = 32,
  kScratchSize = 64,
};

// A kernel with preloaded arguments starts with code for firmware that cannot preload them.
constexpr u64 kPreloadHeaderBytes = 256;

}  // namespace

void Dispatch::start(const hsa_kernel_dispatch_packet_t& packet, const Origin& origin) {
  packet_ = packet;
  pages_.read(packet.kernel_object, &descriptor_, sizeof descriptor_);
  grid_ = {packet.grid_size_x, packet.grid_size_y, packet.grid_size_z};
  workgroup_size_ = {packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z};
  workgroup_id_ = {};
  prepare_scalars(origin);
  start_workgroup();
}

void Dispatch::prepare_scalars(const Origin& origin) {
  const u64 arguments = reinterpret_cast<u64>(packet_.kernarg_address);
  std::vector<u32>& scalars = first_scalars_;
  scalars.clear();
  const auto add_pair = [&](Wanted wanted, u64 value) {
    if (descriptor_.wanted_registers & wanted) {
      scalars.insert(scalars.end(), {u32(value), u32(value >> 32)});
    }
  };
  add_pair(kScratchDescriptor, kScratchAperture);
  add_pair(kScratchDescriptor, 0);
  add_pair(kPacketAddress, origin.packet_address);
  add_pair(kQueueAddress, origin.queue_address);
  add_pair(kArgumentAddress, arguments);
  add_pair(kPacketIndex, origin.packet_index);
  add_pair(kFlatScratchStart, 0);
  if (descriptor_.wanted_registers & kScratchSize) scalars.push_back(packet_.private_segment_size);

  const u32 preloaded = bit_field(descriptor_.preloaded_arguments, 0, 7);
  const u32 first_preloaded = bit_field(descriptor_.preloaded_arguments, 7, 9);
  scalars.resize(scalars.size() + preloaded);
  pages_.read(arguments + 4 * first_preloaded, scalars.data() + scalars.size() - preloaded,
              4 * preloaded);
  scalars.resize(bit_field(descriptor_.resources_2, 1, 5), kPoison);
  if (bit_field(descriptor_.resources_2, 10, 1)) stop("a kernel asks for its workgroup's info");
}

void Dispatch::start_workgroup() {
  Triple size;  // the grid counts threads, so its last workgroup may be partial
  for (int axis = 0; axis < 3; ++axis) {
    const u32 before = workgroup_id_[axis] * workgroup_size_[axis];
    size[axis] = std::min(workgroup_size_[axis], grid_[axis] - before);
  }
  wave_count_ = (size[0] * size[1] * size[2] + kLanes - 1) / kLanes;
  current_wave_ = 0;
  if (waves_.size() < wave_count_) waves_.resize(wave_count_);
  lds_.assign((packet_.group_segment_size + 3) / 4, kPoison);
  for (u32 k = 0; k < wave_count_; ++k) {
    // Every other workgroup runs its waves backwards, so that a missing barrier shows either way.
    const u32 number = workgroup_id_[0] % 2 ? wave_count_ - 1 - k : k;
    start_wave(waves_[k], number * kLanes, size);
  }
}

void Dispatch::start_wave(Wave& wave, u32 first_thread, const Triple& size) {
  // Those that the kernel has not asked for are poisoned only once, since all 256 take long.
  const u32 asked = std::min(8 * (bit_field(descriptor_.resources_1, 0, 6) + 1), 256u);
  const u32 vector_count = workgroup_id_ == Triple{} ? 256 : asked;
  for (u32 k = 0; k < vector_count; ++k) wave.vector[k].fill(kPoison);
  std::ranges::fill(wave.scalar, kPoison);
  wave.scc = kPoison & 1;
  wave.scratch_bytes_per_lane = packet_.private_segment_size;
  wave.scratch.assign(packet_.private_segment_size * kLanes / 4, kPoison);
  wave.lds = {reinterpret_cast<u8*>(lds_.data()), packet_.group_segment_size};
  wave.pages = &pages_;
  wave.state = Wave::State::kRunning;
  wave.pc = packet_.kernel_object + descriptor_.entry_offset;
  if (bit_field(descriptor_.preloaded_arguments, 0, 7)) wave.pc += kPreloadHeaderBytes;

  u32* next = std::ranges::copy(first_scalars_, wave.scalar).out;
  for (int axis = 0; axis < 3; ++axis) {
    if (bit_field(descriptor_.resources_2, 7 + axis, 1)) *next++ = workgroup_id_[axis];
  }
  const bool wants_scratch_offset =
      bit_field(descriptor_.resources_2, 0, 1) && descriptor_.wanted_registers & kScratchDescriptor;
  if (wants_scratch_offset) *next = 0;

  const u32 lanes = std::min<u32>(kLanes, size[0] * size[1] * size[2] - first_thread);
  wave.set_pair(kExec, ~u64{0} >> (kLanes - lanes));
  u32 x = first_thread % size[0], y = first_thread / size[0] % size[1];
  u32 z = first_thread / size[0] / size[1];
  for (u32 lane = 0; lane < lanes; ++lane) {
    wave.vector[0][lane] = x | y << 10 | z << 20;
    if (++x == size[0]) x = 0, ++y;
    if (y == size[1]) y = 0, ++z;
  }
}

bool Dispatch::run(int instructions) {
  do {
    for (; current_wave_ < wave_count_; ++current_wave_) {
      Wave& wave = waves_[current_wave_];
      while (wave.state == Wave::State::kRunning) {
        if (instructions-- == 0) return false;
        const Instruction& instruction = code_.fetch(wave.pc);
        wave.pc += instruction.size_bytes;
        instruction.run(wave, instruction);
      }
    }
  } while (pass_barrier() || next_workgroup());
  return true;
}

// Called when no wave can run. False if they have all ended.
bool Dispatch::pass_barrier() {
  bool any = false;
  for (u32 k = 0; k < wave_count_; ++k) {
    if (waves_[k].state != Wave::State::kAtBarrier) continue;
    waves_[k].state = Wave::State::kRunning;
    any = true;
  }
  current_wave_ = 0;
  return any;
}

bool Dispatch::next_workgroup() {
  for (int axis = 0; axis < 3; ++axis) {
    if (u64{++workgroup_id_[axis]} * workgroup_size_[axis] < grid_[axis]) {
      start_workgroup();
      return true;
    }
    workgroup_id_[axis] = 0;
  }
  return false;
}

}  // namespace emulator
