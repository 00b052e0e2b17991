// Runs one kernel launch: its workgroups (CUDA's blocks) one after another, and in each, one wave
// after another up to the next barrier.
#pragma once

#include <hsa/hsa.h>

#include <array>
#include <vector>

#include "code_cache.h"

namespace emulator {

// The 64 bytes with which the compiler says how to start a kernel, as in LLVM's AMDGPU guide.
struct KernelDescriptor {
  u32 lds_bytes, scratch_bytes, argument_bytes, reserved_0;
  i64 entry_offset;
  u32 reserved_1[5];
  u32 resources_3, resources_1, resources_2;
  u16 wanted_registers, preloaded_arguments;
  u32 reserved_2;
};
static_assert(sizeof(KernelDescriptor) == 64);

class Dispatch {
 public:
  // Where the launch came from, which a kernel may ask for.
  struct Origin {
    u64 packet_address, queue_address, packet_index;
  };

  Dispatch(const PageTable& pages, CodeCache& code) : pages_(pages), code_(code) {}

  void start(const hsa_kernel_dispatch_packet_t& packet, const Origin& origin);

  // Runs at most that many instructions, and says whether the launch has finished.
  bool run(int instructions);

 private:
  using Triple = std::array<u32, 3>;

  void prepare_scalars(const Origin& origin);
  void start_workgroup();
  void start_wave(Wave& wave, u32 first_thread, const Triple& size);
  bool pass_barrier();
  bool next_workgroup();

  const PageTable& pages_;
  CodeCache& code_;
  hsa_kernel_dispatch_packet_t packet_;
  KernelDescriptor descriptor_;
  std::vector<u32> first_scalars_;  // the same in all waves
  Triple grid_, workgroup_size_, workgroup_id_;
  std::vector<u32> lds_;
  std::vector<Wave> waves_;
  u32 wave_count_ = 0, current_wave_ = 0;
};

}  // namespace emulator
