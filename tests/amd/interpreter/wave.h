// A wave, AMD's warp: 64 lanes with one program counter. Scalar registers hold one value for the
// whole wave, vector registers one for each lane, and the mask EXEC says which lanes are active.
#pragma once

#include <cstring>
#include <span>
#include <vector>

#include "page_table.h"

namespace emulator {

constexpr int kLanes = 64;

// Every register, and each word of LDS and scratch memory, holds this until it is written.
constexpr u32 kPoison = 0xBAADF00D;

// The numbers of the scalar registers that have names.
constexpr int kFlatScratch = 102, kVcc = 106, kM0 = 124, kExec = 126;

// A flat address in the 4 GiB from one of these means LDS (CUDA's shared memory), or the lane's
// scratch memory (CUDA's local memory).
constexpr u64 kLdsAperture = u64{1} << 48, kScratchAperture = u64{2} << 48;

// One vector register.
struct alignas(64) Lanes {
  u32 lane[kLanes];

  u32& operator[](int index) { return lane[index]; }
  u32 operator[](int index) const { return lane[index]; }
  void fill(u32 value) {
    for (u32& one : lane) one = value;
  }
};

struct Wave {
  enum class State { kRunning, kAtBarrier, kEnded };

  Lanes vector[256];
  u32 scalar[128];
  bool scc;  // the scalar condition code
  u64 pc;
  State state;

  const PageTable* pages;
  std::span<u8> lds;
  std::vector<u32> scratch;  // lane after lane
  u32 scratch_bytes_per_lane;

  u64 pair(int first) const { return scalar[first] | u64{scalar[first + 1]} << 32; }
  void set_pair(int first, u64 value) { std::memcpy(scalar + first, &value, sizeof value); }
  u64 exec() const { return pair(kExec); }
};

template <class Visit>
void for_each_active_lane(const Wave& wave, Visit visit) {
  for (u64 left = wave.exec(); left; left &= left - 1) visit(__builtin_ctzll(left));
}

}  // namespace emulator
