// Loads, stores and atomics.
#include <atomic>

#include "vector_operands.h"

namespace emulator {
namespace {

// The instructions' prefixes. gfx90a reaches its scratch memory with `buffer`.
enum Space : u32 { kGlobal, kFlat, kLds, kScratch, kBuffer };

// The memory that one instruction touches, lane by lane.
class LaneMemory {
 public:
  // `address_at` is the place of the vector address among the operands. `extra` is added to it.
  LaneMemory(Wave& wave, const Instruction& instruction, int address_at, Access access,
             u32 extra = 0)
      : wave_(wave), instruction_(instruction), access_(access) {
    const Operand& vector = instruction.operands[address_at];
    const u64 base = scalar_base() + instruction.offset + extra;
    if (vector.words == 2) {
      const Source<u64> part(wave, vector);
      for (int lane = 0; lane < kLanes; ++lane) addresses_[lane] = base + part[lane];
    } else if (const Source<u32> part(wave, vector); space() == kGlobal) {
      for (int lane = 0; lane < kLanes; ++lane) addresses_[lane] = base + part[lane];
    } else {
      const u64 aperture = space() == kLds ? kLdsAperture : kScratchAperture;
      for (int lane = 0; lane < kLanes; ++lane) {
        addresses_[lane] = aperture + u32(base + part[lane]);  // the sum wraps at 32 bits
      }
    }
  }

  // The host's pointer to a lane's bytes, or null if they do not all lie in one mapping.
  u8* pointer(int lane, u32 bytes) {
    const u64 address = addresses_[lane];
    return recent_.holds(address, bytes) ? recent_.host_of(address) : look_up(lane, address, bytes);
  }

  void read(int lane, void* data, u32 bytes) {
    if (const u8* host = pointer(lane, bytes)) {
      std::memcpy(data, host, bytes);
    } else {
      wave_.pages->read(addresses_[lane], data, bytes);
    }
  }

  void write(int lane, const void* data, u32 bytes) {
    if (u8* host = pointer(lane, bytes)) {
      std::memcpy(host, data, bytes);
    } else {
      wave_.pages->write(addresses_[lane], data, bytes);
    }
  }

 private:
  Space space() const { return Space(instruction_.variant); }

  u64 scalar_base() const {
    const Operand& last = instruction_.operands[instruction_.operand_count - 1];
    if (space() == kGlobal) return read_scalar<u64>(wave_, last);
    if (space() == kScratch) return read_scalar<u32>(wave_, last);
    if (space() != kBuffer) return 0;
    const u64 descriptor = wave_.pair(instruction_.operands[2].first);
    if (descriptor != kScratchAperture)
      stop("a buffer other than scratch in: " + instruction_.text);
    return read_scalar<u32>(wave_, last) / kLanes;  // it counts the bytes of all lanes
  }

  [[gnu::noinline]] u8* look_up(int lane, u64 address, u32 bytes) {
    const u64 aperture = space() == kGlobal ? 0 : address >> 32 << 32;
    if (aperture == kScratchAperture) {
      const u32 size = wave_.scratch_bytes_per_lane;
      u8* const own = reinterpret_cast<u8*>(wave_.scratch.data()) + lane * size;
      return within("scratch memory", {aperture, size, own}, address, bytes);
    }
    if (aperture == kLdsAperture) {
      recent_ = {aperture, wave_.lds.size(), wave_.lds.data()};
      return within("LDS", recent_, address, bytes);
    }
    recent_ = wave_.pages->find(address, access_);
    return recent_.holds(address, bytes) ? recent_.host_of(address) : nullptr;
  }

  // A real GPU would let such an access pass in silence.
  u8* within(const char* name, const Mapping& memory, u64 address, u32 bytes) const {
    if (memory.holds(address, bytes)) return memory.host_of(address);
    stop("offset " + std::to_string(u32(address)) + " is outside the " +
         std::to_string(memory.size) + " bytes of " + name + " in: " + instruction_.text);
  }

  Wave& wave_;
  const Instruction& instruction_;
  const Access access_;
  Mapping recent_;
  u64 addresses_[kLanes];
};

// Loads `kCount` of T into as many registers.
template <class T, int kCount = 1>
void load(Wave& wave, const Instruction& instruction) {
  LaneMemory memory(wave, instruction, 1, Access::kRead);
  Lanes* const registers = wave.vector + instruction.operands[0].first;
  for_each_active_lane(wave, [&](int lane) {
    T data[kCount];
    memory.read(lane, data, sizeof data);
    for (int k = 0; k < kCount; ++k) registers[k][lane] = data[k];
  });
}

// Stores `kCount` of T, each from bit `kShift` of a register.
template <class T, int kCount = 1, int kShift = 0>
void store(Wave& wave, const Instruction& instruction) {
  const int data_at = instruction.variant == kBuffer ? 0 : 1;
  LaneMemory memory(wave, instruction, 1 - data_at, Access::kWrite);
  const Lanes* const registers = wave.vector + instruction.operands[data_at].first;
  for_each_active_lane(wave, [&](int lane) {
    T data[kCount];
    for (int k = 0; k < kCount; ++k) data[k] = registers[k][lane] >> kShift;
    memory.write(lane, data, sizeof data);
  });
}

// Two values of `kWords` in LDS, at offsets that count `kStride` such values.
template <int kWords, int kStride>
void load_two(Wave& wave, const Instruction& instruction) {
  constexpr u32 kBytes = 4 * kWords;
  LaneMemory first(wave, instruction, 1, Access::kRead, kBytes * kStride * instruction.offset0);
  LaneMemory second(wave, instruction, 1, Access::kRead, kBytes * kStride * instruction.offset1);
  Lanes* const registers = wave.vector + instruction.operands[0].first;
  for_each_active_lane(wave, [&](int lane) {
    u32 data[2 * kWords];
    first.read(lane, data, kBytes);
    second.read(lane, data + kWords, kBytes);
    for (int k = 0; k < 2 * kWords; ++k) registers[k][lane] = data[k];
  });
}

template <int kWords, int kStride>
void store_two(Wave& wave, const Instruction& instruction) {
  for (const int which : {0, 1}) {
    const u32 offset = which ? instruction.offset1 : instruction.offset0;
    LaneMemory memory(wave, instruction, 0, Access::kWrite, 4 * kWords * kStride * offset);
    const Lanes* const registers = wave.vector + instruction.operands[1 + which].first;
    for_each_active_lane(wave, [&](int lane) {
      u32 data[kWords];
      for (int k = 0; k < kWords; ++k) data[k] = registers[k][lane];
      memory.write(lane, data, sizeof data);
    });
  }
}

// Sets 64 bits of memory to f(old, data). With one more operand, that gets the old value.
template <class F>
Opcode atomic_64(Space space, F) {
  const Handler run = [](Wave& wave, const Instruction& instruction) {
    const int returns = instruction.operand_count - (instruction.variant == kGlobal ? 3 : 2);
    LaneMemory memory(wave, instruction, returns, Access::kWrite);
    const Source<u64> data(wave, instruction.operands[returns + 1]);
    u64 old[kLanes] = {};
    for_each_active_lane(wave, [&](int lane) {
      u8* const host = memory.pointer(lane, sizeof(u64));
      if (!host || std::bit_cast<u64>(host) % 8) stop("a misaligned atomic: " + instruction.text);
      const std::atomic_ref target(*reinterpret_cast<u64*>(host));
      old[lane] = target;
      while (!target.compare_exchange_weak(old[lane], F{}(old[lane], data[lane]))) continue;
    });
    if (returns)
      write_each_lane(wave, instruction.operands[0], [&](int lane) { return old[lane]; });
  };
  return {run, space};
}

void scalar_load(Wave& wave, const Instruction& instruction) {
  const Operand &destination = instruction.operands[0], &offset = instruction.operands[2];
  const bool in_register = offset.kind == Operand::Kind::kScalar;
  const u64 address = read_scalar<u64>(wave, instruction.operands[1]) + instruction.offset +
                      (in_register ? wave.scalar[offset.first] : offset.wide_constant);
  wave.pages->read(address & ~u64{3}, wave.scalar + destination.first, 4 * destination.words);
}

// One width of access, by its names in and outside LDS.
struct Width {
  const char *name, *lds_name;
  Handler run;
};

constexpr Width kLoads[] = {{"ubyte", "u8", load<u8>},        {"sbyte", "i8", load<i8>},
                            {"ushort", "u16", load<u16>},     {"sshort", "i16", load<i16>},
                            {"dword", "b32", load<u32>},      {"dwordx2", "b64", load<u32, 2>},
                            {"dwordx3", "b96", load<u32, 3>}, {"dwordx4", "b128", load<u32, 4>}};
constexpr Width kStores[] = {
    {"byte", "b8", store<u8>},         {"byte_d16_hi", "b8_d16_hi", store<u8, 1, 16>},
    {"short", "b16", store<u16>},      {"short_d16_hi", "b16_d16_hi", store<u16, 1, 16>},
    {"dword", "b32", store<u32>},      {"dwordx2", "b64", store<u32, 2>},
    {"dwordx3", "b96", store<u32, 3>}, {"dwordx4", "b128", store<u32, 4>}};

}  // namespace

void add_memory_opcodes(Opcodes& opcodes) {
  const std::pair<std::string, Space> spaces[] = {
      {"global", kGlobal}, {"flat", kFlat}, {"scratch", kScratch}, {"buffer", kBuffer}};
  for (const auto& [prefix, space] : spaces) {
    for (const Width& width : kLoads) opcodes[prefix + "_load_" + width.name] = {width.run, space};
    for (const Width& width : kStores)
      opcodes[prefix + "_store_" + width.name] = {width.run, space};
    if (space != kGlobal && space != kFlat) continue;
    opcodes[prefix + "_atomic_add_x2"] = atomic_64(space, [](u64 a, u64 b) { return a + b; });
    opcodes[prefix + "_atomic_umax_x2"] =
        atomic_64(space, [](u64 a, u64 b) { return std::max(a, b); });
  }
  const std::string read = "ds_read_", write = "ds_write_";
  for (const Width& width : kLoads) opcodes[read + width.lds_name] = {width.run, kLds};
  for (const Width& width : kStores) opcodes[write + width.lds_name] = {width.run, kLds};
  opcodes["ds_read2_b32"] = {load_two<1, 1>, kLds};
  opcodes["ds_read2_b64"] = {load_two<2, 1>, kLds};
  opcodes["ds_read2st64_b32"] = {load_two<1, 64>, kLds};
  opcodes["ds_read2st64_b64"] = {load_two<2, 64>, kLds};
  opcodes["ds_write2_b32"] = {store_two<1, 1>, kLds};
  opcodes["ds_write2_b64"] = {store_two<2, 1>, kLds};
  opcodes["ds_write2st64_b32"] = {store_two<1, 64>, kLds};
  opcodes["ds_write2st64_b64"] = {store_two<2, 64>, kLds};
  for (const char* count : {"", "x2", "x4", "x8", "x16"}) {
    opcodes[std::string("s_load_dword") + count] = {scalar_load};
  }
}

}  // namespace emulator
