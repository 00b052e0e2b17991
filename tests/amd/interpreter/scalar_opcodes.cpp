// The instructions that a wave runs once for all its lanes: scalar arithmetic and control flow.
#include <algorithm>
#include <bit>

#include "instruction.h"

namespace emulator {
namespace {

enum class Scc { kKept, kNonZero };

template <class F, class Result, class... Sources, size_t... kIndex>
Result call_on_scalars(Result (F::*)(Sources...) const, Wave& wave, const Operand* sources,
                       std::index_sequence<kIndex...>) {
  return F{}(read_scalar<Sources>(wave, sources[kIndex])...);
}

template <class F, class Result, class... Sources>
constexpr size_t source_count(Result (F::*)(Sources...) const) {
  return sizeof...(Sources);
}

// The handler of "destination = f(sources...)". The operands' widths are those of f's signature.
template <Scc kScc, class F>
Opcode scalar(F) {
  return {[](Wave& wave, const Instruction& instruction) {
    const auto indices = std::make_index_sequence<source_count(&F::operator())>();
    const auto result = call_on_scalars(&F::operator(), wave, instruction.operands + 1, indices);
    write_scalar(wave, instruction.operands[0], result);
    if (kScc == Scc::kNonZero) wave.scc = result != 0;
  }};
}

// The handler of a sum f(a, b, scc), which is exact. SCC says whether it does not fit in a T.
template <class T, class F>
Opcode scalar_sum(F, u32 first_source = 1) {
  const Handler run = [](Wave& wave, const Instruction& instruction) {
    const Operand* sources = instruction.operands + instruction.variant;
    const T a = read_scalar<T>(wave, sources[0]), b = read_scalar<T>(wave, sources[1]);
    // The forms that add to their destination have a signed constant of 16 bits.
    const i64 exact = F{}(a, instruction.variant ? i64{b} : i16(b), wave.scc);
    write_scalar(wave, instruction.operands[0], T(exact));
    wave.scc = exact != T(exact);
  };
  return {run, first_source};
}

// SCC says whether the first source was chosen.
template <class T, bool kLarger>
void scalar_extreme(Wave& wave, const Instruction& instruction) {
  const T a = read_scalar<T>(wave, instruction.operands[1]);
  const T b = read_scalar<T>(wave, instruction.operands[2]);
  wave.scc = kLarger ? a > b : a < b;
  write_scalar(wave, instruction.operands[0], wave.scc ? a : b);
}

template <class T>
void scalar_select(Wave& wave, const Instruction& instruction) {
  const Operand& chosen = instruction.operands[wave.scc ? 1 : 2];
  write_scalar(wave, instruction.operands[0], read_scalar<T>(wave, chosen));
}

// Saves EXEC, and sets it to f(source, EXEC).
template <class F>
Opcode save_exec(F) {
  return {[](Wave& wave, const Instruction& instruction) {
    const u64 old = wave.exec(), next = F{}(read_scalar<u64>(wave, instruction.operands[1]), old);
    write_scalar(wave, instruction.operands[0], old);
    wave.set_pair(kExec, next);
    wave.scc = next != 0;
  }};
}

template <class T, class Second = T>
void scalar_compare(Wave& wave, const Instruction& instruction) {
  const T a = read_scalar<T>(wave, instruction.operands[0]);
  const T b = read_scalar<Second>(wave, instruction.operands[1]);
  wave.scc = outcome(a, b) & instruction.variant;
}

// The variant is the value that the bit is compared with.
void scalar_test_bit(Wave& wave, const Instruction& instruction) {
  const u32 word = read_scalar<u32>(wave, instruction.operands[0]);
  const u32 bit = read_scalar<u32>(wave, instruction.operands[1]) & 31;
  wave.scc = bit_field(word, bit, 1) == instruction.variant;
}

template <class F>
Opcode branch_if(F) {
  return {[](Wave& wave, const Instruction& instruction) {
    if (F{}(wave)) wave.pc += 4 * i16(instruction.operands[0].constant);
  }};
}

template <class T>
void add_scalar_bit_opcodes(Opcodes& opcodes, const std::string& type) {
  constexpr u32 kShiftMask = 8 * sizeof(T) - 1;
  constexpr Scc kNonZero = Scc::kNonZero;
  opcodes["s_mov_" + type] = scalar<Scc::kKept>([](T a) { return a; });
  opcodes["s_cselect_" + type] = {scalar_select<T>};
  opcodes["s_not_" + type] = scalar<kNonZero>([](T a) { return ~a; });
  opcodes["s_and_" + type] = scalar<kNonZero>([](T a, T b) { return a & b; });
  opcodes["s_or_" + type] = scalar<kNonZero>([](T a, T b) { return a | b; });
  opcodes["s_xor_" + type] = scalar<kNonZero>([](T a, T b) { return a ^ b; });
  opcodes["s_andn2_" + type] = scalar<kNonZero>([](T a, T b) { return a & ~b; });
  opcodes["s_orn2_" + type] = scalar<kNonZero>([](T a, T b) { return a | ~b; });
  opcodes["s_lshl_" + type] = scalar<kNonZero>([](T a, u32 b) { return a << (b & kShiftMask); });
  opcodes["s_lshr_" + type] = scalar<kNonZero>([](T a, u32 b) { return a >> (b & kShiftMask); });
  opcodes["s_bcnt1_i32_" + type] = scalar<kNonZero>([](T a) { return std::popcount(a); });
  opcodes["s_ff1_i32_" + type] =
      scalar<Scc::kKept>([](T a) { return a ? std::countr_zero(a) : -1; });
  opcodes["s_flbit_i32_" + type] =
      scalar<Scc::kKept>([](T a) { return a ? std::countl_zero(a) : -1; });
}

// `field` has the first bit in its low bits, and the width from bit 16.
template <class T>
T scalar_field(T word, u32 field) {
  constexpr u32 kBits = 8 * sizeof(T);
  const u32 width = std::min(bit_field(field, 16, 7), kBits);
  return width ? T(word >> field % kBits << (kBits - width)) >> (kBits - width) : 0;
}

void add_scalar_arithmetic(Opcodes& opcodes) {
  constexpr Scc kKept = Scc::kKept, kNonZero = Scc::kNonZero;
  const auto add = [](i64 a, i64 b, bool) { return a + b; };
  const auto subtract = [](i64 a, i64 b, bool) { return a - b; };
  opcodes["s_add_u32"] = scalar_sum<u32>(add);
  opcodes["s_add_i32"] = scalar_sum<i32>(add);
  opcodes["s_addk_i32"] = scalar_sum<i32>(add, 0);
  opcodes["s_sub_u32"] = scalar_sum<u32>(subtract);
  opcodes["s_sub_i32"] = scalar_sum<i32>(subtract);
  opcodes["s_addc_u32"] = scalar_sum<u32>([](i64 a, i64 b, bool scc) { return a + b + scc; });
  opcodes["s_subb_u32"] = scalar_sum<u32>([](i64 a, i64 b, bool scc) { return a - b - scc; });
  opcodes["s_mul_i32"] = scalar<kKept>([](u32 a, u32 b) { return a * b; });
  opcodes["s_mul_hi_u32"] = scalar<kKept>([](u32 a, u32 b) { return u32(u64{a} * b >> 32); });
  opcodes["s_mul_hi_i32"] = scalar<kKept>([](i32 a, i32 b) { return i32(i64{a} * b >> 32); });
  opcodes["s_mulk_i32"] = {[](Wave& wave, const Instruction& instruction) {
    wave.scalar[instruction.operands[0].first] *= i16(instruction.operands[1].constant);
  }};
  opcodes["s_min_u32"] = {scalar_extreme<u32, false>};
  opcodes["s_min_i32"] = {scalar_extreme<i32, false>};
  opcodes["s_max_u32"] = {scalar_extreme<u32, true>};
  opcodes["s_max_i32"] = {scalar_extreme<i32, true>};
  opcodes["s_abs_i32"] = scalar<kNonZero>([](i32 a) { return a < 0 ? -u32(a) : u32(a); });
  opcodes["s_movk_i32"] = scalar<kKept>([](i16 a) { return i32{a}; });
  opcodes["s_sext_i32_i8"] = scalar<kKept>([](i8 a) { return i32{a}; });
  opcodes["s_sext_i32_i16"] = scalar<kKept>([](i16 a) { return i32{a}; });
  opcodes["s_brev_b32"] = scalar<kKept>([](u32 a) { return reversed_bits(a); });
  opcodes["s_ashr_i32"] = scalar<kNonZero>([](i32 a, u32 b) { return a >> (b & 31); });
  opcodes["s_ashr_i64"] = scalar<kNonZero>([](i64 a, u32 b) { return a >> (b & 63); });
  opcodes["s_bfe_u32"] = scalar<kNonZero>([](u32 a, u32 b) { return scalar_field(a, b); });
  opcodes["s_bfe_i32"] = scalar<kNonZero>([](i32 a, u32 b) { return scalar_field(a, b); });
  opcodes["s_bfe_i64"] = scalar<kNonZero>([](i64 a, u32 b) { return scalar_field(a, b); });
  opcodes["s_pack_ll_b32_b16"] = scalar<kKept>([](u16 a, u16 b) { return a | u32{b} << 16; });
}

void add_scalar_comparisons(Opcodes& opcodes) {
  const std::pair<std::string, u32> relations[] = {
      {"lt", kLess},    {"eq", kEqual},           {"le", kLess | kEqual},
      {"gt", kGreater}, {"lg", kLess | kGreater}, {"ge", kGreater | kEqual}};
  for (const auto& [name, outcomes] : relations) {
    opcodes["s_cmp_" + name + "_i32"] = {scalar_compare<i32>, outcomes};
    opcodes["s_cmp_" + name + "_u32"] = {scalar_compare<u32>, outcomes};
    opcodes["s_cmpk_" + name + "_i32"] = {scalar_compare<i32, i16>, outcomes};
    opcodes["s_cmpk_" + name + "_u32"] = {scalar_compare<u32, u16>, outcomes};
  }
  opcodes["s_cmp_eq_u64"] = {scalar_compare<u64>, kEqual};
  opcodes["s_cmp_lg_u64"] = {scalar_compare<u64>, kLess | kGreater};
  opcodes["s_bitcmp0_b32"] = {scalar_test_bit, 0};
  opcodes["s_bitcmp1_b32"] = {scalar_test_bit, 1};
}

void add_control_flow(Opcodes& opcodes) {
  opcodes["s_and_saveexec_b64"] = save_exec([](u64 a, u64 exec) { return a & exec; });
  opcodes["s_or_saveexec_b64"] = save_exec([](u64 a, u64 exec) { return a | exec; });
  opcodes["s_xor_saveexec_b64"] = save_exec([](u64 a, u64 exec) { return a ^ exec; });
  opcodes["s_andn2_saveexec_b64"] = save_exec([](u64 a, u64 exec) { return a & ~exec; });
  opcodes["s_branch"] = branch_if([](const Wave&) { return true; });
  opcodes["s_cbranch_scc0"] = branch_if([](const Wave& wave) { return !wave.scc; });
  opcodes["s_cbranch_scc1"] = branch_if([](const Wave& wave) { return wave.scc; });
  opcodes["s_cbranch_vccz"] = branch_if([](const Wave& wave) { return wave.pair(kVcc) == 0; });
  opcodes["s_cbranch_vccnz"] = branch_if([](const Wave& wave) { return wave.pair(kVcc) != 0; });
  opcodes["s_cbranch_execz"] = branch_if([](const Wave& wave) { return wave.exec() == 0; });
  opcodes["s_cbranch_execnz"] = branch_if([](const Wave& wave) { return wave.exec() != 0; });
  opcodes["s_getpc_b64"] = {[](Wave& wave, const Instruction& instruction) {
    write_scalar(wave, instruction.operands[0], wave.pc);
  }};
  opcodes["s_setpc_b64"] = {[](Wave& wave, const Instruction& instruction) {
    wave.pc = read_scalar<u64>(wave, instruction.operands[0]);
  }};
  opcodes["s_swappc_b64"] = {[](Wave& wave, const Instruction& instruction) {
    const u64 target = read_scalar<u64>(wave, instruction.operands[1]);
    write_scalar(wave, instruction.operands[0], wave.pc);
    wave.pc = target;
  }};
  opcodes["s_barrier"] = {
      [](Wave& wave, const Instruction&) { wave.state = Wave::State::kAtBarrier; }};
  opcodes["s_endpgm"] = {[](Wave& wave, const Instruction&) { wave.state = Wave::State::kEnded; }};
  // These only wait, and here each instruction has finished before the next begins.
  for (const char* name : {"s_nop", "s_waitcnt"}) {
    opcodes[name] = {[](Wave&, const Instruction&) {}};
  }
}

}  // namespace

void add_scalar_opcodes(Opcodes& opcodes) {
  add_scalar_bit_opcodes<u32>(opcodes, "b32");
  add_scalar_bit_opcodes<u64>(opcodes, "b64");
  add_scalar_arithmetic(opcodes);
  add_scalar_comparisons(opcodes);
  add_control_flow(opcodes);
}

}  // namespace emulator
