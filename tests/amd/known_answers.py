"""What each arithmetic instruction must compute, in Python's integers, from AMD's ISA manual.

In the assembly, vD, vA, vB and vC stand for vector registers, and VD, VA, VB and VC for pairs of
them; sD, SD and so on are scalar ones. An answer's parameters say what it needs:

    a, b, c, d    the operands, d being the destination's old value; A, B, C, D with all 64 bits
    lane, bit     the lane's number, and its bit of the mask SC
    scc           the scalar condition code before the instruction

It gives the result, or that and a flag: the lane's carry, or the new condition code.
"""

import operator
import struct
from fractions import Fraction

import numpy as np

_RELATIONS = {name: getattr(operator, name) for name in ("lt", "eq", "le", "gt", "ne", "ge")}


def signed(number, bits=32):
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def _typed(number, kind):
    """A number as a type such as i16 or u64."""
    bits = int(kind[1:])
    return signed(number, bits) if kind[0] == "i" else number % (1 << bits)


def _field(number, first, count):
    return (number >> first) % (1 << count)


def _reversed(word):
    return int(f"{word:032b}"[::-1], 2)


def _lowest_one(number):
    return (number & -number).bit_length() - 1


def _leading_zeros(number, bits):
    return bits - number.bit_length() if number else -1


def _permuted(high, low, selectors):
    data = struct.pack("<II", low, high)
    signs = [255 * (data[k] >> 7) for k in (1, 3, 5, 7)]
    choices = [*data, *signs, 0, 255]
    return int.from_bytes([choices[min(k, 13)] for k in struct.pack("<I", selectors)], "little")


def _with_carry(exact, bits=32):
    return exact, not 0 <= exact < 1 << bits


def _with_overflow(exact):
    return exact, exact != signed(exact)


def _with_nonzero(result, bits=32):
    return result, result % (1 << bits) != 0


def _signed_field(number, first, count):
    return signed(number >> first, count) if count else 0


def _float(word):
    return Fraction(struct.unpack("<f", struct.pack("<I", word))[0])


def _word(number):
    return int(np.float32(float(number)).view(np.uint32))


def _rounded(number):
    return _float(_word(number))


VECTOR = {
    "v_mov_b32 vD, vA": lambda a: a,
    "v_mov_b32 vD, -7": lambda: -7,
    "v_mov_b32 vD, 0.5": lambda: 0x3F000000,
    "v_mov_b32 vD, 0x87654321": lambda: 0x87654321,
    "v_mov_b64 VD, VA": lambda A: A,
    "v_mov_b64 VD, -2": lambda: -2,
    "v_pk_mov_b32 VD, VA, VB op_sel:[0,1]": lambda a, B: a | B >> 32 << 32,
    "v_pk_mov_b32 VD, VA, VB op_sel:[1,0]": lambda A, b: A >> 32 | b << 32,
    "v_cndmask_b32 vD, vA, vB, SC": lambda a, b, bit: b if bit else a,
    "v_cndmask_b32 vD, vA, vB, vcc": lambda a, b, bit: b if bit else a,
    "v_swap_b32 vD, vA; v_sub_u32 vD, vD, vA": lambda a, d: a - d,
    "v_not_b32 vD, vA": lambda a: ~a,
    "v_and_b32 vD, vA, vB": lambda a, b: a & b,
    "v_or_b32 vD, vA, vB": lambda a, b: a | b,
    "v_xor_b32 vD, vA, vB": lambda a, b: a ^ b,
    "v_xnor_b32 vD, vA, vB": lambda a, b: ~(a ^ b),
    "v_or3_b32 vD, vA, vB, vC": lambda a, b, c: a | b | c,
    "v_and_or_b32 vD, vA, vB, vC": lambda a, b, c: a & b | c,
    "v_lshl_or_b32 vD, vA, vB, vC": lambda a, b, c: a << b % 32 | c,
    "v_lshlrev_b16 vD, vA, vB": lambda a, b: (b << a % 16) % 65536,
    "v_lshlrev_b32 vD, vA, vB": lambda a, b: b << a % 32,
    "v_lshlrev_b64 VD, vA, VB": lambda a, B: B << a % 64,
    "v_lshrrev_b16 vD, vA, vB": lambda a, b: b % 65536 >> a % 16,
    "v_lshrrev_b32 vD, vA, vB": lambda a, b: b >> a % 32,
    "v_lshrrev_b64 VD, vA, VB": lambda a, B: B >> a % 64,
    "v_ashrrev_i16 vD, vA, vB": lambda a, b: (signed(b, 16) >> a % 16) % 65536,
    "v_ashrrev_i32 vD, vA, vB": lambda a, b: signed(b) >> a % 32,
    "v_ashrrev_i64 VD, vA, VB": lambda a, B: signed(B, 64) >> a % 64,
    "v_alignbit_b32 vD, vA, vB, vC": lambda a, b, c: (a << 32 | b) >> c % 32,
    "v_bfe_u32 vD, vA, vB, vC": lambda a, b, c: _field(a, b % 32, c % 32),
    "v_bfe_i32 vD, vA, vB, vC": lambda a, b, c: _signed_field(signed(a), b % 32, c % 32),
    "v_bfi_b32 vD, vA, vB, vC": lambda a, b, c: a & b | ~a & c,
    "v_bfrev_b32 vD, vA": lambda a: _reversed(a),
    "v_perm_b32 vD, vA, vB, vC": lambda a, b, c: _permuted(a, b, c),
    "v_bcnt_u32_b32 vD, vA, vB": lambda a, b: a.bit_count() + b,
    "v_ffbh_u32 vD, vA": lambda a: _leading_zeros(a, 32),
    "v_ffbl_b32 vD, vA": lambda a: _lowest_one(a),
    "v_mbcnt_lo_u32_b32 vD, vA, vB": lambda a, b, lane: _field(a, 0, lane).bit_count() + b,
    "v_mbcnt_hi_u32_b32 vD, vA, vB": lambda a, b, lane: _field(a << 32, 0, lane).bit_count() + b,
    "v_add_u16 vD, vA, vB": lambda a, b: (a + b) % 65536,
    "v_sub_u16 vD, vA, vB": lambda a, b: (a - b) % 65536,
    "v_subrev_u16 vD, vA, vB": lambda a, b: (b - a) % 65536,
    "v_mul_lo_u16 vD, vA, vB": lambda a, b: a * b % 65536,
    "v_mad_legacy_u16 vD, vA, vB, vC": lambda a, b, c: (a * b + c) % 65536,
    "v_add_u32 vD, vA, vB": lambda a, b: a + b,
    "v_add_u32 vD, vD, vD": lambda d: 2 * d,
    "v_sub_u32 vD, vA, vB": lambda a, b: a - b,
    "v_subrev_u32 vD, vA, vB": lambda a, b: b - a,
    "v_add3_u32 vD, vA, vB, vC": lambda a, b, c: a + b + c,
    "v_xad_u32 vD, vA, vB, vC": lambda a, b, c: (a ^ b) + c,
    "v_add_lshl_u32 vD, vA, vB, vC": lambda a, b, c: a + b << c % 32,
    "v_lshl_add_u32 vD, vA, vB, vC": lambda a, b, c: (a << b % 32) + c,
    "v_lshl_add_u64 VD, VA, 3, VC": lambda A, C: 8 * A + C,
    "v_add_co_u32 vD, SD, vA, vB": lambda a, b: _with_carry(a + b),
    "v_addc_co_u32 vD, SD, vA, vB, SC": lambda a, b, bit: _with_carry(a + b + bit),
    "v_sub_co_u32 vD, SD, vA, vB": lambda a, b: _with_carry(a - b),
    "v_subb_co_u32 vD, SD, vA, vB, SC": lambda a, b, bit: _with_carry(a - b - bit),
    "v_subrev_co_u32 vD, SD, vA, vB": lambda a, b: _with_carry(b - a),
    "v_subbrev_co_u32 vD, SD, vA, vB, SC": lambda a, b, bit: _with_carry(b - a - bit),
    "v_mul_lo_u32 vD, vA, vB": lambda a, b: a * b,
    "v_mul_hi_u32 vD, vA, vB": lambda a, b: a * b >> 32,
    "v_mul_hi_i32 vD, vA, vB": lambda a, b: signed(a) * signed(b) >> 32,
    "v_mul_u32_u24 vD, vA, vB": lambda a, b: _typed(a, "u24") * _typed(b, "u24"),
    "v_mul_i32_i24 vD, vA, vB": lambda a, b: signed(a, 24) * signed(b, 24),
    "v_mul_hi_u32_u24 vD, vA, vB": lambda a, b: _typed(a, "u24") * _typed(b, "u24") >> 32,
    "v_mul_hi_i32_i24 vD, vA, vB": lambda a, b: signed(a, 24) * signed(b, 24) >> 32,
    "v_mad_u32_u24 vD, vA, vB, vC": lambda a, b, c: _typed(a, "u24") * _typed(b, "u24") + c,
    "v_mad_i32_i24 vD, vA, vB, vC": lambda a, b, c: signed(a, 24) * signed(b, 24) + c,
    "v_mad_u64_u32 VD, SD, vA, vB, VC": lambda a, b, C: _with_carry(a * b + C, 64),
    "v_mad_i64_i32 VD, SD, vA, vB, VC": lambda a, b, C: (
        (exact := signed(a) * signed(b) + signed(C, 64)),
        exact < 0,
    ),
    "v_min_u32 vD, vA, vB": lambda a, b: min(a, b),
    "v_max_u32 vD, vA, vB": lambda a, b: max(a, b),
    "v_min_i32 vD, vA, vB": lambda a, b: min(a, b, key=signed),
    "v_max_i32 vD, vA, vB": lambda a, b: max(a, b, key=signed),
    "v_med3_i32 vD, vA, vB, vC": lambda a, b, c: sorted((a, b, c), key=signed)[1],
    "v_cvt_f32_u32 vD, vA": lambda a: _word(a),
    "v_cvt_f32_ubyte0 vD, vA": lambda a: _word(a % 256),
    "v_or_b32_sdwa vD, vA, vB dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:BYTE_2 "
    "src1_sel:WORD_1": lambda a, b: (_field(a, 16, 8) | b >> 16) << 16,
    "v_add_u32_sdwa vD, sext(vA), vB dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_3 "
    "src1_sel:DWORD": lambda a, b, d: d & ~0xFF00 | ((a >> 24) + b) % 256 << 8,
    "v_mov_b32_sdwa vD, sext(vA) dst_sel:DWORD src0_sel:BYTE_1": lambda a: signed(a >> 8, 8),
    "v_cmp_lt_u32_sdwa SD, vA, vB src0_sel:BYTE_0 src1_sel:WORD_1": lambda a, b: a % 256 < b >> 16,
    "v_add_co_u32_sdwa vD, vcc, vA, vB dst_sel:DWORD src0_sel:DWORD src1_sel:BYTE_1; "
    "s_mov_b64 SD, vcc": lambda a, b: _with_carry(a + _field(b, 8, 8)),
} | {
    f"v_cmp_{name}_{kind} SD, " + ("VA, VB" if "64" in kind else "vA, vB"): (
        lambda A, B, holds=holds, kind=kind: holds(_typed(A, kind), _typed(B, kind))
    )
    for name, holds in _RELATIONS.items()
    for kind in ("i16", "u16", "i32", "u32", "i64", "u64")
}

# Their operands are floats of moderate size.
FLOAT = {
    "v_cvt_u32_f32 vD, vA": lambda a: min(max(int(_float(a)), 0), 2**32 - 1),
    "v_trunc_f32 vD, vA": lambda a: _word(int(_float(a))) | a & 1 << 31,
    "v_rcp_f32 vD, vA": lambda a: _word(1 / _float(a)),
    "v_rcp_iflag_f32 vD, vA": lambda a: _word(1 / _float(a)),
    "v_mul_f32 vD, -vA, |vB|": lambda a, b: _word(-_float(a) * abs(_float(b))),
    "v_fma_f32 vD, vA, vB, vC": lambda a, b, c: _word(_float(a) * _float(b) + _float(c)),
    "v_fmac_f32 vD, vA, vB": lambda a, b, d: _word(_float(a) * _float(b) + _float(d)),
    "v_fmamk_f32 vD, vA, 0x40400000, vB": lambda a, b: _word(_float(a) * 3 + _float(b)),
    "v_cmp_ge_f32 SD, |vA|, vB": lambda a, b: abs(_float(a)) >= _float(b),
}
# These round the product too.
GFX90A_FLOAT = {
    "v_mad_f32 vD, vA, vB, vC": lambda a, b, c: _word(_rounded(_float(a) * _float(b)) + _float(c)),
    "v_mac_f32 vD, vA, vB": lambda a, b, d: _word(_rounded(_float(a) * _float(b)) + _float(d)),
    "v_madmk_f32 vD, vA, 0x40400000, vB": lambda a, b: _word(_rounded(_float(a) * 3) + _float(b)),
}


def _scalar_bit_answers(kind, d, a, b):
    bits = int(kind[1:])

    def logic(operation):
        return lambda A, B: _with_nonzero(operation(A % (1 << bits), B), bits)

    return {
        f"s_mov_{kind} {d}, {a}": lambda A: A,
        f"s_cselect_{kind} {d}, {a}, {b}": lambda A, B, scc: A if scc else B,
        f"s_not_{kind} {d}, {a}": logic(lambda x, _: ~x),
        f"s_and_{kind} {d}, {a}, {b}": logic(operator.and_),
        f"s_or_{kind} {d}, {a}, {b}": logic(operator.or_),
        f"s_xor_{kind} {d}, {a}, {b}": logic(operator.xor),
        f"s_andn2_{kind} {d}, {a}, {b}": logic(lambda x, y: x & ~y),
        f"s_orn2_{kind} {d}, {a}, {b}": logic(lambda x, y: x | ~y),
        f"s_lshl_{kind} {d}, {a}, sB": logic(lambda x, y: x << y % bits),
        f"s_lshr_{kind} {d}, {a}, sB": logic(lambda x, y: x >> y % bits),
        f"s_bcnt1_i32_{kind} sD, {a}": logic(lambda x, _: x.bit_count()),
        f"s_ff1_i32_{kind} sD, {a}": lambda A: _lowest_one(A % (1 << bits)),
        f"s_flbit_i32_{kind} sD, {a}": lambda A: _leading_zeros(A % (1 << bits), bits),
    }


def _scalar_comparisons(name, holds, kind):
    name, constant = name.replace("ne", "lg"), _typed(0x8000, f"{kind[0]}16")
    return {
        f"s_cmp_{name}_{kind} sA, sB": lambda a, b, d: (d, holds(_typed(a, kind), _typed(b, kind))),
        f"s_cmpk_{name}_{kind} sA, 0x8000": lambda a, d: (d, holds(_typed(a, kind), constant)),
    }


# A branch that is taken leaves the destination as it was.
_SKIP = "1; s_mov_b32 sD, 7"
# Leaves in SB the address that follows the next two instructions.
_TARGET = "s_getpc_b64 SB; s_add_u32 sB, sB, 16; s_addc_u32 sB_HIGH, sB_HIGH, 0"
# Leaves the new EXEC in SD, mixed with the old one that the instruction saved.
_SAVE = (
    "s_mov_b64 exec, SB; s_{}_saveexec_b64 SD, SA; s_cselect_b64 SA, exec, 5; s_xor_b64 SD, SD, SA"
)

SCALAR = {
    **_scalar_bit_answers("b32", "sD", "sA", "sB"),
    **_scalar_bit_answers("b64", "SD", "SA", "SB"),
    "s_mov_b64 SD, 0x80000000": lambda: 0x80000000,
    "s_mov_b64 SD, 1.0": lambda: 0x3FF << 52,
    "s_add_u32 sD, sA, sB": lambda a, b: _with_carry(a + b),
    "s_addc_u32 sD, sA, sB": lambda a, b, scc: _with_carry(a + b + scc),
    "s_sub_u32 sD, sA, sB": lambda a, b: _with_carry(a - b),
    "s_subb_u32 sD, sA, sB": lambda a, b, scc: _with_carry(a - b - scc),
    "s_add_i32 sD, sA, sB": lambda a, b: _with_overflow(signed(a) + signed(b)),
    "s_sub_i32 sD, sA, sB": lambda a, b: _with_overflow(signed(a) - signed(b)),
    "s_addk_i32 sD, 0xff00": lambda d: _with_overflow(signed(d) - 256),
    "s_mul_i32 sD, sA, sB": lambda a, b: a * b,
    "s_mulk_i32 sD, 0xff00": lambda d: -256 * d,
    "s_mul_hi_u32 sD, sA, sB": lambda a, b: a * b >> 32,
    "s_mul_hi_i32 sD, sA, sB": lambda a, b: signed(a) * signed(b) >> 32,
    "s_min_u32 sD, sA, sB": lambda a, b: (min(a, b), a < b),
    "s_max_u32 sD, sA, sB": lambda a, b: (max(a, b), a > b),
    "s_min_i32 sD, sA, sB": lambda a, b: (min(a, b, key=signed), signed(a) < signed(b)),
    "s_max_i32 sD, sA, sB": lambda a, b: (max(a, b, key=signed), signed(a) > signed(b)),
    "s_abs_i32 sD, sA": lambda a: _with_nonzero(abs(signed(a))),
    "s_movk_i32 sD, 0xff00": lambda: -256,
    "s_sext_i32_i8 sD, sA": lambda a: signed(a, 8),
    "s_sext_i32_i16 sD, sA": lambda a: signed(a, 16),
    "s_brev_b32 sD, sA": lambda a: _reversed(a),
    "s_ashr_i32 sD, sA, sB": lambda a, b: _with_nonzero(signed(a) >> b % 32),
    "s_ashr_i64 SD, SA, sB": lambda A, b: _with_nonzero(signed(A, 64) >> b % 64, 64),
    "s_bfe_u32 sD, sA, sB": lambda a, b: _with_nonzero(_field(a, b % 32, _field(b, 16, 7))),
    "s_bfe_i32 sD, sA, 0xc0005": lambda a: _with_nonzero(signed(a >> 5, 12)),
    "s_bfe_i64 SD, SA, 0x200000": lambda a: _with_nonzero(signed(a), 64),
    "s_pack_ll_b32_b16 sD, sA, sB": lambda a, b: a % 65536 | b << 16,
    "s_cmp_eq_u64 SA, SB": lambda A, B, d: (d, A == B),
    "s_cmp_lg_u64 SA, SB": lambda A, B, d: (d, A != B),
    "s_bitcmp0_b32 sA, sB": lambda a, b, d: (d, not _field(a, b % 32, 1)),
    "s_bitcmp1_b32 sA, sB": lambda a, b, d: (d, _field(a, b % 32, 1)),
    _SAVE.format("and"): lambda A, B: _with_nonzero(B ^ (A & B or 5), 64),
    _SAVE.format("or"): lambda A, B: _with_nonzero(B ^ (A | B or 5), 64),
    _SAVE.format("xor"): lambda A, B: _with_nonzero(B ^ (A ^ B or 5), 64),
    _SAVE.format("andn2"): lambda A, B: _with_nonzero(B ^ (A & ~B or 5), 64),
    f"s_branch {_SKIP}": lambda d: d,
    f"s_cbranch_scc0 {_SKIP}": lambda d, scc: 7 if scc else d,
    f"s_cbranch_scc1 {_SKIP}": lambda d, scc: d if scc else 7,
    f"s_cbranch_vccz {_SKIP}": lambda d, C: 7 if C else d,
    f"s_cbranch_vccnz {_SKIP}": lambda d, C: d if C else 7,
    f"s_mov_b64 exec, SA; s_cbranch_execz {_SKIP}": lambda d, A: 7 if A else d,
    f"s_mov_b64 exec, SA; s_cbranch_execnz {_SKIP}": lambda d, A: d if A else 7,
    f"{_TARGET}; s_setpc_b64 SB; s_mov_b32 sD, 7": lambda d: (d, False),
    f"{_TARGET}; s_swappc_b64 SA, SB; s_mov_b32 sA, 7; s_sub_i32 sD, sB, sA": lambda: (4, False),
    "s_nop 1; s_waitcnt vmcnt(0) lgkmcnt(0); s_mov_b32 sD, sA": lambda a: a,
    "s_mov_b32 m0, sB; v_writelane_b32 vA, sA, m0; v_readlane_b32 sD, vA, sB": lambda a: a,
    # Only lanes 4 and up are active, and then only lane 4 has this value.
    "v_writelane_b32 vB, sA, 4; s_mov_b64 exec, -16; v_readfirstlane_b32 sD, vB": lambda a: a,
} | {
    text: answer
    for name, holds in _RELATIONS.items()
    for kind in ("i32", "u32")
    for text, answer in _scalar_comparisons(name, holds, kind).items()
}
