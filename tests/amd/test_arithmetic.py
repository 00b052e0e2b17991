"""The interpreter gives the known answer of each arithmetic instruction, at the edges of its range.

AMD's compiler assembles the instructions, and its runtime launches them.
"""

import inspect
import re
from itertools import product

import numpy as np
import pytest
from known_answers import FLOAT, GFX90A_FLOAT, SCALAR, VECTOR
from on_emulator import call

pytestmark = pytest.mark.slow

LANES, ALL_LANES = 64, 2**64 - 1
EDGES = (
    *(0, 1, 31, 32, 63, 0x8000, 0xFFFF8000, 0x800000, 0x0C0D0B08, 0x090A0407, 0x7FFFFFFF),
    *(0x80000000, 0xFFFFFFFF, 1 << 32, 1 << 63, ALL_LANES),
)
# The first register of each operand's pair.
REGISTERS = {"v": {"A": 10, "B": 12, "C": 14, "D": 16}, "s": {"A": 20, "B": 22, "C": 24, "D": 26}}

# Scalar operands are those of lane 0. `mask` is EXEC for the instruction, and VCC is SC.
KERNEL = r"""
#define FIRST(s, v) "v_readfirstlane_b32 s" #s ", v" #v "\n"
#define RUN(text) {                                                                          \
  u64 a = in[0], b = in[64], c = in[128], d = in[192], mask = in[256], scc;                  \
  asm volatile(FIRST(20, 10) FIRST(21, 11) FIRST(22, 12) FIRST(23, 13) FIRST(24, 14)         \
               FIRST(25, 15) FIRST(26, 16) FIRST(27, 17) FIRST(28, 18) FIRST(29, 19)         \
               "s_mov_b64 vcc, s[24:25]\n s_bitcmp1_b32 s24, 0\n s_mov_b64 exec, s[28:29]\n" \
               text "\n s_mov_b64 exec, -1\n s_cselect_b32 s28, 1, 0\n"                      \
               "v_mov_b32 v18, s26\n v_mov_b32 v19, s27\n v_mov_b32 v20, s28\n"              \
               "v_mov_b32 v21, 0"                                                            \
               : "+{v[10:11]}"(a), "+{v[12:13]}"(b), "+{v[14:15]}"(c), "+{v[16:17]}"(d),     \
                 "+{v[18:19]}"(mask), "={v[20:21]}"(scc)                                     \
               :: "s20", "s21", "s22", "s23", "s24", "s25", "s26", "s27", "s28", "s29",      \
                  "vcc", "scc");                                                             \
  out[0] = d, out[64] = mask, out[128] = scc, out += 192;                                    \
}
extern "C" __global__ void kernel(const u64* inputs, u64* outputs) {
  const u64* in = inputs + blockIdx.x * 5 * 64 + threadIdx.x;
  u64* out = outputs + blockIdx.x * COUNT * 3 * 64 + threadIdx.x;
  CASES
}
"""


def assembly(text):
    def register(match):
        file, first = match[1].lower(), REGISTERS[match[1].lower()][match[2]]
        if match[1].isupper():
            return f"{file}[{first}:{first + 1}]"
        return f"{file}{first + bool(match[3])}"

    return re.sub(r"\b([vsVS])([A-D])(_HIGH)?\b", register, text).replace("; ", r"\n")


def job(answers, inputs):
    """A launch with a wave for each of `inputs`, whose other axes are the operand and the lane."""
    cases = "\n".join(f'RUN("{assembly(text)}")' for text in answers)
    source = KERNEL.replace("COUNT", str(len(answers))).replace("CASES", cases)
    outputs = np.zeros((len(inputs), len(answers), 3, LANES), np.uint64)
    return source, [inputs, outputs], (len(inputs), 1, 1), (LANES, 1, 1)


def integers(random_count):
    """Rows of the operands A to D: each pair of edges, and then random numbers."""
    random = np.random.default_rng(1)
    pairs = np.array(list(product(EDGES, repeat=2)), np.uint64)
    edges = np.column_stack([pairs, random.choice(np.array(EDGES, np.uint64), (len(pairs), 2))])
    return np.concatenate([edges, random.integers(0, 2**64, (random_count, 4), np.uint64)])


def floats():
    random, shape = np.random.default_rng(2), (2 * LANES, 4)
    numbers = random.uniform(-1, 1, shape) * 2.0 ** random.integers(-2, 36, shape)
    return numbers.astype(np.float32).view(np.uint32).astype(np.uint64)


def across_lanes(rows):
    """Waves with a row in each lane. The last wave has lanes that are not active."""
    operands = rows.reshape(-1, LANES, 4).transpose(0, 2, 1)
    masks = np.full((len(operands), 1, LANES), ALL_LANES, np.uint64)
    masks[-1] = 0x9E3779B97F4A7C14
    return np.concatenate([operands, masks], axis=1)


def across_waves(rows):
    """A wave for each row."""
    masks = np.full((len(rows), 1), ALL_LANES, np.uint64)
    return np.repeat(np.hstack([rows, masks])[..., np.newaxis], LANES, axis=2)


def evaluated(answer, operands, **more):
    """An answer's result and its flag, which is None if it has none."""
    wide = dict(zip("ABCD", operands, strict=True))
    known = wide | {name.lower(): value % 2**32 for name, value in wide.items()} | more
    wanted = inspect.getargs(answer.__code__).args
    given = answer(**{name: known[name] for name in wanted if name in known})
    if isinstance(given, bool):  # a comparison
        return None, given
    return given if isinstance(given, tuple) else (given, None)


def written_over(old, result, is_wide):
    return result % 2**64 if is_wide else old >> 32 << 32 | result % 2**32


def vector_expectation(text, answer, wave):
    """VD in each lane, SD and SCC."""
    lanes, (_, _, mask_c, scalar_d, active) = wave.T.tolist(), wave[:, 0].tolist()
    values, flags = [], 0
    for lane, (*operands, _) in enumerate(lanes):
        result, flag = evaluated(answer, operands, lane=lane, bit=mask_c >> lane & 1)
        is_active, old = active >> lane & 1, operands[3]
        is_written = is_active and result is not None
        values.append(written_over(old, result, "VD" in text) if is_written else old)
        flags |= bool(is_active and flag) << lane
    return values, flags if "SD" in text else scalar_d, mask_c & 1


def scalar_expectation(text, answer, wave):
    *operands, _ = wave[:, 0].tolist()
    old, old_scc = operands[3], operands[2] & 1
    result, scc = evaluated(answer, operands, scc=old_scc)
    return [old] * LANES, written_over(old, result, "SD" in text), old_scc if scc is None else scc


def mistakes(answers, inputs, expectation, architecture="gfx942"):
    """For each instruction that was ever wrong, the first wave in which it was."""
    _, outputs = call("plain_hip:run_kernel", *job(answers, inputs), architecture=architecture)
    found = {}
    for number, (wave, results) in enumerate(zip(inputs, outputs, strict=True)):
        for (text, answer), (values, scalar, scc) in zip(answers.items(), results, strict=True):
            if (values.tolist(), int(scalar[0]), int(scc[0])) != expectation(text, answer, wave):
                found.setdefault(text, number)
    return found


def test_vector_instructions():
    assert mistakes(VECTOR, across_lanes(integers(2 * LANES)), vector_expectation) == {}


def test_scalar_instructions():
    assert mistakes(SCALAR, across_waves(integers(32)), scalar_expectation) == {}


@pytest.mark.parametrize(("architecture", "answers"), [("gfx942", FLOAT), ("gfx90a", GFX90A_FLOAT)])
def test_float_instructions(architecture, answers):
    assert mistakes(answers, across_lanes(floats()), vector_expectation, architecture) == {}


def test_a_wrong_answer_would_be_noticed():
    answers = {
        "v_sub_u32 vD, vA, vB": lambda a, b: b - a,
        "v_add_co_u32 vD, SD, vA, vB": lambda a, b: (a + b, False),
        "v_mov_b32 vD, vA": lambda a: a,
    }
    found = mistakes(answers, across_lanes(integers(0)), vector_expectation)
    assert list(found) == list(answers)[:2]


@pytest.mark.parametrize("architecture", ["gfx942", "gfx90a"])
def test_compiled_division_gives_what_python_does(architecture):
    """A check that rests on LLVM's reading of the instructions, and not on ours."""
    source = """
    extern "C" __global__ void kernel(const u64* in, u64* out) {
      const int k = blockIdx.x * blockDim.x + threadIdx.x;
      const u64 a = in[4 * k], b = in[4 * k + 1] >> in[4 * k + 2] % 64 | 1;
      out += 5 * k;
      out[0] = a / b, out[1] = a % b, out[2] = u32(a) / u32(b), out[3] = __umul64hi(a, b);
      out[4] = -i64(a >> 1) / i64(b >> 1 | 1);
    }"""
    rows = integers(256)
    arrays = [rows, np.zeros((len(rows), 5), np.uint64)]
    launch = (source, arrays, (len(rows) // 128, 1, 1), (128, 1, 1))
    _, found = call("plain_hip:run_kernel", *launch, architecture=architecture)
    pairs = [(a, b >> shift % 64 | 1) for a, b, shift, _ in rows.tolist()]
    assert found.tolist() == [
        [a // b, a % b, a % 2**32 // (b % 2**32), a * b >> 64, -(a // 2 // (b // 2 | 1)) % 2**64]
        for a, b in pairs
    ]
