#include "vector_operands.h"

namespace emulator {
namespace {

constexpr u32 kFloatSign = 0x80000000;

void apply_modifiers(const Operand& operand, Lanes& values) {
  const int unused = 32 - operand.field_bits, above = unused - operand.field_shift;
  const u32 kept = operand.absolute ? ~kFloatSign : ~0u, flipped = operand.negated ? kFloatSign : 0;
  if (operand.sign_extends) {
    for (u32& value : values.lane) value = i32(value << above) >> unused;
  } else {
    for (u32& value : values.lane) value = ((value << above >> unused) & kept) ^ flipped;
  }
}

}  // namespace

void gather_lanes(const Wave& wave, const Operand& operand, int word, Lanes& values) {
  if (operand.kind == Operand::Kind::kVector) {
    values = wave.vector[operand.first + word];
  } else if (operand.kind == Operand::Kind::kScalar) {
    values.fill(wave.scalar[operand.first + word]);
  } else {
    values.fill(word ? operand.wide_constant >> 32 : operand.constant);
  }
  if (operand.is_modified) apply_modifiers(operand, values);
}

void write_lanes(Wave& wave, const Operand& operand, int word, Lanes& values) {
  Lanes& target = wave.vector[operand.first + word];
  if (operand.is_modified) {
    const u32 field = ((1u << operand.field_bits) - 1) << operand.field_shift;
    const u32 kept = operand.keeps_other_bits ? ~field : 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      values[lane] = (values[lane] << operand.field_shift & field) | (target[lane] & kept);
    }
  }
  if (wave.exec() == ~u64{0}) {
    target = values;
    return;
  }
  Lanes active;
  expand_mask(wave.exec(), active);
  for (int lane = 0; lane < kLanes; ++lane) {
    target[lane] ^= (target[lane] ^ values[lane]) & -active[lane];
  }
}

void expand_mask(u64 mask, Lanes& bits) {
  const u32 low = mask, high = mask >> 32;
  for (int lane = 0; lane < 32; ++lane) {
    bits[lane] = low >> lane & 1;
    bits[lane + 32] = high >> lane & 1;
  }
}

u64 pack_mask(const Lanes& bits) {
  u32 low = 0, high = 0;
  for (int lane = 0; lane < 32; ++lane) {
    low |= bits[lane] << lane;
    high |= bits[lane + 32] << lane;
  }
  return low | u64{high} << 32;
}

}  // namespace emulator
