// A decoded instruction, and the table of those that the interpreter knows.
#pragma once

#include <map>
#include <string>

#include "wave.h"

namespace emulator {

struct Operand {
  enum class Kind : u8 { kOff, kConstant, kScalar, kVector };

  Kind kind = Kind::kOff;
  u8 words = 1;
  u16 first = 0;  // register
  u32 constant = 0;
  u64 wide_constant = 0;  // what the same constant means as a 64-bit operand

  // With SDWA (sub-dword addressing), an operand is one byte or one half of its register.
  u8 field_shift = 0, field_bits = 32;
  bool sign_extends = false;
  bool keeps_other_bits = false;  // of a destination

  bool absolute = false, negated = false;  // of a float
  bool is_modified = false;                // by any of the above
};

struct Instruction;
using Handler = void (*)(Wave&, const Instruction&);

struct Instruction {
  Handler run = nullptr;
  u32 size_bytes = 0;
  u32 variant = 0;  // its opcode's
  int operand_count = 0;
  Operand operands[5];  // in the assembler's order
  i32 offset = 0, offset0 = 0, offset1 = 0;
  u32 op_sel = 0;  // a bit for each source
  std::string text;
};

struct Opcode {
  Handler run;
  u32 variant = 0;  // for a handler that serves several opcodes
};

// By mnemonic, without the suffix that names the encoding.
using Opcodes = std::map<std::string, Opcode>;

void add_scalar_opcodes(Opcodes& opcodes);
void add_vector_opcodes(Opcodes& opcodes);
void add_memory_opcodes(Opcodes& opcodes);

// An instruction from the disassembler's text. Stops at any part of it that is not modelled.
Instruction parse_instruction(const std::string& text, u32 size_bytes);

// A comparison's variant is the set of outcomes for which it is true.
constexpr u32 kLess = 1, kEqual = 2, kGreater = 4;

template <class T>
bool compares(T a, T b, u32 outcomes) {
  return ((a < b ? kLess : 0) | (a == b ? kEqual : 0) | (a > b ? kGreater : 0)) & outcomes;
}

// The value of a constant or of scalar registers.
template <class T>
T read_scalar(const Wave& wave, const Operand& operand) {
  const bool is_register = operand.kind == Operand::Kind::kScalar;
  if constexpr (sizeof(T) == 8) {
    return is_register ? wave.pair(operand.first) : operand.wide_constant;
  } else {
    return is_register ? wave.scalar[operand.first] : operand.constant;
  }
}

template <class T>
void write_scalar(Wave& wave, const Operand& operand, T value) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  std::memcpy(wave.scalar + operand.first, &value, sizeof value);
}

constexpr u32 reversed_bits(u32 word) {
  word = (word & 0x55555555) << 1 | (word >> 1 & 0x55555555);
  word = (word & 0x33333333) << 2 | (word >> 2 & 0x33333333);
  word = (word & 0x0f0f0f0f) << 4 | (word >> 4 & 0x0f0f0f0f);
  return __builtin_bswap32(word);
}

}  // namespace emulator
