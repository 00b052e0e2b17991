// The instructions that compute a value in each active lane.
#include <algorithm>
#include <cmath>

#include "vector_operands.h"

namespace emulator {
namespace {

template <class F, class Result, class... Types>
void run_lanewise(Result (F::*)(Types...) const, Wave& wave, const Instruction& instruction) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    [&](const Source<Types>&... sources) {
      write_each_lane(wave, instruction.operands[0],
                      [&](int lane) { return F{}(sources[lane]...); });
    }(Source<Types>(wave, instruction.operands[1 + kIndex])...);
  }(std::index_sequence_for<Types...>());
}

// The handler of "destination = f(sources...)". The operands' types are those of f's signature.
template <class F>
Opcode lanewise(F) {
  return {[](Wave& wave, const Instruction& instruction) {
    run_lanewise(&F::operator(), wave, instruction);
  }};
}

// The handler of "destination = f(a, b, destination)".
template <class F>
Opcode accumulating(F) {
  return {[](Wave& wave, const Instruction& instruction) {
    const Operand* operands = instruction.operands;
    const Source<float> sum(wave, operands[0]), a(wave, operands[1]), b(wave, operands[2]);
    write_each_lane(wave, operands[0], [&](int lane) { return F{}(a[lane], b[lane], sum[lane]); });
  }};
}

// The handler of "destination, carry out = a + b + carry in", or of a difference and its borrows.
template <bool kSubtracts, bool kReversed, bool kHasCarryIn>
void add_with_carry(Wave& wave, const Instruction& instruction) {
  const Operand* operands = instruction.operands;
  const Source<u32> a(wave, operands[kReversed ? 3 : 2]), b(wave, operands[kReversed ? 2 : 3]);
  Lanes carry_in, carry_out;
  expand_mask(kHasCarryIn ? read_scalar<u64>(wave, operands[4]) : 0, carry_in);
  write_each_lane(wave, operands[0], [&](int lane) {
    const u32 first = kSubtracts ? a[lane] - b[lane] : a[lane] + b[lane];
    const u32 result = kSubtracts ? first - carry_in[lane] : first + carry_in[lane];
    carry_out[lane] =
        kSubtracts ? (first > a[lane]) | (result > first) : (first < a[lane]) | (result < first);
    return result;
  });
  write_scalar(wave, operands[1], pack_mask(carry_out) & wave.exec());
}

// "destination, bit 64 of the exact result = a * b + c", where a and b have 32 bits.
template <class Narrow, class Wide>
void multiply_add_wide(Wave& wave, const Instruction& instruction) {
  const Operand* operands = instruction.operands;
  const Source<Narrow> a(wave, operands[2]), b(wave, operands[3]);
  const Source<Halves> c(wave, operands[4]);
  Lanes top_bit;
  write_each_lane(wave, operands[0], [&](int lane) {
    const u32 product_high = Wide{a[lane]} * b[lane] >> 32;
    const u32 low = u32(a[lane]) * u32(b[lane]) + c[lane].low;
    const u32 partial = product_high + c[lane].high, high = partial + (low < c[lane].low);
    top_bit[lane] = (partial < product_high) | (high < partial);
    if constexpr (std::is_signed_v<Wide>) top_bit[lane] ^= (product_high ^ c[lane].high) >> 31;
    return Halves{low, high};
  });
  write_scalar(wave, operands[1], pack_mask(top_bit) & wave.exec());
}

template <class T>
void vector_compare(Wave& wave, const Instruction& instruction) {
  const Source<T> a(wave, instruction.operands[1]), b(wave, instruction.operands[2]);
  const u32 outcomes = instruction.variant;
  Lanes holds;
  for (int lane = 0; lane < kLanes; ++lane) {
    if constexpr (sizeof(T) == 8) {
      using High = std::conditional_t<std::is_signed_v<T>, i32, u32>;
      const u32 high = outcome<High>(a.word(1, lane), b.word(1, lane));
      const u32 low = outcome(a.word(0, lane), b.word(0, lane));
      holds[lane] = ((high == kEqual ? low : high) & outcomes) != 0;
    } else {
      holds[lane] = (outcome(a[lane], b[lane]) & outcomes) != 0;
    }
  }
  write_scalar(wave, instruction.operands[0], pack_mask(holds) & wave.exec());
}

// Adds to b the bits of one half of a mask that belong to lower lanes than this one.
template <int kHalf>
void count_lower_lanes(Wave& wave, const Instruction& instruction) {
  const Source<u32> mask(wave, instruction.operands[1]), b(wave, instruction.operands[2]);
  write_each_lane(wave, instruction.operands[0], [&](int lane) {
    return std::popcount(mask[lane] & u32(((u64{1} << lane) - 1) >> 32 * kHalf)) + b[lane];
  });
}

// Each byte of `selectors` picks a byte of {high, low}, the sign of an odd byte, 0 or 0xff.
u32 permuted_bytes(u32 high, u32 low, u32 selectors) {
  u32 result = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    const u32 selector = selectors >> shift & 0xff;
    const u32 picked = (selector & 4 ? high : low) >> 8 * (selector & 3);
    const u32 sign = -((selector & 2 ? high : low) >> (15 + 16 * (selector & 1)) & 1);
    const u32 byte = selector < 8 ? picked : selector < 12 ? sign : selector == 12 ? 0 : 0xff;
    result |= (byte & 0xff) << shift;
  }
  return result;
}

constexpr u32 low_24(u32 word) { return word & 0xffffff; }
constexpr i32 signed_24(u32 word) { return i32(word << 8) >> 8; }

template <class T>
T median(T a, T b, T c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

void add_vector_bit_opcodes(Opcodes& opcodes) {
  opcodes["v_mov_b32"] = lanewise([](u32 a) { return a; });
  opcodes["v_mov_b64"] = lanewise([](Halves a) { return a; });
  opcodes["v_cndmask_b32"] = lanewise([](u32 a, u32 b, bool chosen) { return chosen ? b : a; });
  opcodes["v_not_b32"] = lanewise([](u32 a) { return ~a; });
  opcodes["v_and_b32"] = lanewise([](u32 a, u32 b) { return a & b; });
  opcodes["v_or_b32"] = lanewise([](u32 a, u32 b) { return a | b; });
  opcodes["v_xor_b32"] = lanewise([](u32 a, u32 b) { return a ^ b; });
  opcodes["v_xnor_b32"] = lanewise([](u32 a, u32 b) { return ~(a ^ b); });
  opcodes["v_or3_b32"] = lanewise([](u32 a, u32 b, u32 c) { return a | b | c; });
  opcodes["v_and_or_b32"] = lanewise([](u32 a, u32 b, u32 c) { return (a & b) | c; });
  opcodes["v_lshl_or_b32"] = lanewise([](u32 a, u32 b, u32 c) { return a << (b & 31) | c; });
  opcodes["v_lshlrev_b16"] = lanewise([](u32 a, u16 b) { return u16(b << (a & 15)); });
  opcodes["v_lshlrev_b32"] = lanewise([](u32 a, u32 b) { return b << (a & 31); });
  opcodes["v_lshlrev_b64"] = lanewise([](u32 a, u64 b) { return b << (a & 63); });
  opcodes["v_lshrrev_b16"] = lanewise([](u32 a, u16 b) { return u16(b >> (a & 15)); });
  opcodes["v_lshrrev_b32"] = lanewise([](u32 a, u32 b) { return b >> (a & 31); });
  opcodes["v_lshrrev_b64"] = lanewise([](u32 a, u64 b) { return b >> (a & 63); });
  opcodes["v_ashrrev_i16"] = lanewise([](u32 a, i16 b) { return i16(b >> (a & 15)); });
  opcodes["v_ashrrev_i32"] = lanewise([](u32 a, i32 b) { return b >> (a & 31); });
  opcodes["v_ashrrev_i64"] = lanewise([](u32 a, i64 b) { return b >> (a & 63); });
  opcodes["v_alignbit_b32"] =
      lanewise([](u32 a, u32 b, u32 c) { return b >> (c & 31) | a << 1 << (31 - (c & 31)); });
  opcodes["v_bfe_u32"] =
      lanewise([](u32 a, u32 b, u32 c) { return a >> (b & 31) & ~(~0u << (c & 31)); });
  opcodes["v_bfe_i32"] = lanewise([](i32 a, u32 b, u32 c) {
    const u32 unused = -c & 31;
    return unused ? a >> (b & 31) << unused >> unused : 0;
  });
  opcodes["v_bfi_b32"] = lanewise([](u32 a, u32 b, u32 c) { return (a & b) | (~a & c); });
  opcodes["v_bfrev_b32"] = lanewise([](u32 a) { return reversed_bits(a); });
  opcodes["v_perm_b32"] = lanewise([](u32 a, u32 b, u32 c) { return permuted_bytes(a, b, c); });
  opcodes["v_bcnt_u32_b32"] = lanewise([](u32 a, u32 b) { return std::popcount(a) + b; });
  opcodes["v_ffbh_u32"] = lanewise([](u32 a) { return a ? std::countl_zero(a) : -1; });
  opcodes["v_ffbl_b32"] = lanewise([](u32 a) { return a ? std::countr_zero(a) : -1; });
  opcodes["v_swap_b32"] = {[](Wave& wave, const Instruction& instruction) {
    Lanes& a = wave.vector[instruction.operands[0].first];
    Lanes& b = wave.vector[instruction.operands[1].first];
    for_each_active_lane(wave, [&](int lane) { std::swap(a[lane], b[lane]); });
  }};
  opcodes["v_pk_mov_b32"] = {[](Wave& wave, const Instruction& instruction) {
    const Source<u64> a(wave, instruction.operands[1]), b(wave, instruction.operands[2]);
    const u32 a_shift = 32 * (instruction.op_sel & 1), b_shift = 16 * (instruction.op_sel & 2);
    write_each_lane(wave, instruction.operands[0],
                    [&](int lane) { return u32(a[lane] >> a_shift) | b[lane] >> b_shift << 32; });
  }};
}

void add_vector_arithmetic(Opcodes& opcodes) {
  opcodes["v_add_u16"] = lanewise([](u32 a, u32 b) { return u16(a + b); });
  opcodes["v_sub_u16"] = lanewise([](u32 a, u32 b) { return u16(a - b); });
  opcodes["v_subrev_u16"] = lanewise([](u32 a, u32 b) { return u16(b - a); });
  opcodes["v_mul_lo_u16"] = lanewise([](u32 a, u32 b) { return u16(a * b); });
  opcodes["v_mad_legacy_u16"] = lanewise([](u32 a, u32 b, u32 c) { return u16(a * b + c); });
  opcodes["v_add_u32"] = lanewise([](u32 a, u32 b) { return a + b; });
  opcodes["v_sub_u32"] = lanewise([](u32 a, u32 b) { return a - b; });
  opcodes["v_subrev_u32"] = lanewise([](u32 a, u32 b) { return b - a; });
  opcodes["v_add3_u32"] = lanewise([](u32 a, u32 b, u32 c) { return a + b + c; });
  opcodes["v_xad_u32"] = lanewise([](u32 a, u32 b, u32 c) { return (a ^ b) + c; });
  opcodes["v_add_lshl_u32"] = lanewise([](u32 a, u32 b, u32 c) { return (a + b) << (c & 31); });
  opcodes["v_lshl_add_u32"] = lanewise([](u32 a, u32 b, u32 c) { return (a << (b & 31)) + c; });
  opcodes["v_lshl_add_u64"] = lanewise([](Halves a, u32 b, Halves c) {
    const u32 shift = b & 7, low = (a.low << shift) + c.low;
    return Halves{low, (a.high << shift | a.low >> 1 >> (31 - shift)) + c.high + (low < c.low)};
  });
  opcodes["v_add_co_u32"] = {add_with_carry<false, false, false>};
  opcodes["v_addc_co_u32"] = {add_with_carry<false, false, true>};
  opcodes["v_sub_co_u32"] = {add_with_carry<true, false, false>};
  opcodes["v_subb_co_u32"] = {add_with_carry<true, false, true>};
  opcodes["v_subrev_co_u32"] = {add_with_carry<true, true, false>};
  opcodes["v_subbrev_co_u32"] = {add_with_carry<true, true, true>};
  opcodes["v_mul_lo_u32"] = lanewise([](u32 a, u32 b) { return a * b; });
  opcodes["v_mul_hi_u32"] = lanewise([](u32 a, u32 b) { return u32(u64{a} * b >> 32); });
  opcodes["v_mul_hi_i32"] = lanewise([](i32 a, i32 b) { return i32(i64{a} * b >> 32); });
  opcodes["v_mul_u32_u24"] = lanewise([](u32 a, u32 b) { return low_24(a) * low_24(b); });
  opcodes["v_mul_i32_i24"] =
      lanewise([](u32 a, u32 b) { return u32(signed_24(a)) * signed_24(b); });
  opcodes["v_mul_hi_u32_u24"] =
      lanewise([](u32 a, u32 b) { return u32(u64{low_24(a)} * low_24(b) >> 32); });
  opcodes["v_mul_hi_i32_i24"] =
      lanewise([](u32 a, u32 b) { return i32(i64{signed_24(a)} * signed_24(b) >> 32); });
  opcodes["v_mad_u32_u24"] =
      lanewise([](u32 a, u32 b, u32 c) { return low_24(a) * low_24(b) + c; });
  opcodes["v_mad_i32_i24"] =
      lanewise([](u32 a, u32 b, u32 c) { return u32(signed_24(a)) * signed_24(b) + c; });
  opcodes["v_mad_u64_u32"] = {multiply_add_wide<u32, u64>};
  opcodes["v_mad_i64_i32"] = {multiply_add_wide<i32, i64>};
  opcodes["v_min_u32"] = lanewise([](u32 a, u32 b) { return std::min(a, b); });
  opcodes["v_min_i32"] = lanewise([](i32 a, i32 b) { return std::min(a, b); });
  opcodes["v_max_u32"] = lanewise([](u32 a, u32 b) { return std::max(a, b); });
  opcodes["v_max_i32"] = lanewise([](i32 a, i32 b) { return std::max(a, b); });
  opcodes["v_med3_i32"] = lanewise([](i32 a, i32 b, i32 c) { return median(a, b, c); });
}

// The compiler divides integers with these. A real reciprocal may be off by one in its last place.
void add_vector_float_opcodes(Opcodes& opcodes) {
  opcodes["v_cvt_f32_u32"] = lanewise([](u32 a) { return float(a); });
  opcodes["v_cvt_f32_ubyte0"] = lanewise([](u8 a) { return float(a); });
  opcodes["v_cvt_u32_f32"] = lanewise([](float a) {
    return a >= 0x1p32f ? ~0u : a > 0 ? u32(a) : 0;
  });
  opcodes["v_trunc_f32"] = lanewise([](float a) { return std::trunc(a); });
  opcodes["v_rcp_f32"] = opcodes["v_rcp_iflag_f32"] = lanewise([](float a) { return 1 / a; });
  opcodes["v_mul_f32"] = lanewise([](float a, float b) { return a * b; });
  const auto fused = [](float a, float b, float c) { return std::fma(a, b, c); };
  const auto rounded_twice = [](float a, float b, float c) { return a * b + c; };
  opcodes["v_fma_f32"] = opcodes["v_fmamk_f32"] = lanewise(fused);
  opcodes["v_fmac_f32"] = accumulating(fused);
  opcodes["v_mad_f32"] = opcodes["v_madmk_f32"] = lanewise(rounded_twice);
  opcodes["v_mac_f32"] = accumulating(rounded_twice);
}

void add_vector_comparisons(Opcodes& opcodes) {
  const std::pair<std::string, u32> relations[] = {
      {"lt", kLess},    {"eq", kEqual},           {"le", kLess | kEqual},
      {"gt", kGreater}, {"ne", kLess | kGreater}, {"ge", kGreater | kEqual}};
  const std::pair<std::string, Handler> types[] = {
      {"i16", vector_compare<i16>}, {"u16", vector_compare<u16>}, {"i32", vector_compare<i32>},
      {"u32", vector_compare<u32>}, {"i64", vector_compare<i64>}, {"u64", vector_compare<u64>}};
  for (const auto& [relation, outcomes] : relations) {
    for (const auto& [type, run] : types)
      opcodes["v_cmp_" + relation + "_" + type] = {run, outcomes};
  }
  opcodes["v_cmp_ge_f32"] = {vector_compare<float>, kGreater | kEqual};
}

// These ignore EXEC, but to find its first lane.
void add_cross_lane_opcodes(Opcodes& opcodes) {
  opcodes["v_readfirstlane_b32"] = {[](Wave& wave, const Instruction& instruction) {
    const Operand* operands = instruction.operands;
    const int lane = std::countr_zero(wave.exec()) % kLanes;
    write_scalar(wave, operands[0], wave.vector[operands[1].first][lane]);
  }};
  opcodes["v_readlane_b32"] = {[](Wave& wave, const Instruction& instruction) {
    const Operand* operands = instruction.operands;
    const int lane = read_scalar<u32>(wave, operands[2]) % kLanes;
    write_scalar(wave, operands[0], wave.vector[operands[1].first][lane]);
  }};
  opcodes["v_writelane_b32"] = {[](Wave& wave, const Instruction& instruction) {
    const Operand* operands = instruction.operands;
    const int lane = read_scalar<u32>(wave, operands[2]) % kLanes;
    wave.vector[operands[0].first][lane] = read_scalar<u32>(wave, operands[1]);
  }};
}

}  // namespace

void add_vector_opcodes(Opcodes& opcodes) {
  add_vector_bit_opcodes(opcodes);
  add_vector_arithmetic(opcodes);
  add_vector_float_opcodes(opcodes);
  add_vector_comparisons(opcodes);
  add_cross_lane_opcodes(opcodes);
  opcodes["v_mbcnt_lo_u32_b32"] = {count_lower_lanes<0>};
  opcodes["v_mbcnt_hi_u32_b32"] = {count_lower_lanes<1>};
}

}  // namespace emulator
