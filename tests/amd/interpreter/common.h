// What every part of the emulator uses: integer types, stopping, and the log.
#pragma once

#include <cstdint>
#include <string>

namespace emulator {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;

// `count` bits of a word, from bit `first` up.
constexpr u32 bit_field(u32 word, int first, int count) {
  return (word >> first) & ((u64{1} << count) - 1);
}

std::string hex(u64 number);

// Prints the reason and aborts. Whatever the emulator does not model ends here: a guess could let a
// test pass that should not.
[[noreturn]] void stop(const std::string& reason);

// Adds a line to the file DMABENCH_EMULATOR_LOG, if that is set, once for each process.
void log_once(const std::string& line);

}  // namespace emulator
