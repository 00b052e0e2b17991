"""Each load, store and atomic moves the bytes that it should, in each kind of memory.

Every lane has a cell of memory, and four registers of data. A case gives what they must then hold.
"""

import re

import numpy as np
import pytest
from known_answers import FLOAT, GFX90A_FLOAT, SCALAR, VECTOR
from on_emulator import call

pytestmark = pytest.mark.slow

LANES, CELL_BYTES, DATA_BYTES, OFFSET = 4, 1056, 16, 24
# A width's names in and outside LDS, and its bytes. Signed loads extend; "hi" takes the upper half.
LOADS = {"ubyte u8": 1, "sbyte i8": 1, "ushort u16": 2, "sshort i16": 2}
STORES = {"byte b8": 1, "byte_d16_hi b8_d16_hi": 1, "short b16": 2, "short_d16_hi b16_d16_hi": 2}
WORDS = {"dword b32": 4, "dwordx2 b64": 8, "dwordx3 b96": 12, "dwordx4 b128": 16}

# v[10:11] is a cell's flat address, and v12 its offset: from s[20:21], or in its kind of memory.
KERNEL = r"""
typedef u32 Four __attribute__((ext_vector_type(4)));
constexpr int CELL = CELL_BYTES / 4, BOTH = CELL + 4;
__device__ __attribute__((noinline)) void move(u32* to, const u32* from) {
  for (int k = 0; k < CELL; ++k) to[k] = from[k];
}
#define RUN(cell, offset, text) {                                                             \
  Four data = *(const Four*)(in + CELL);                                                      \
  move(cell, in);                                                                             \
  asm volatile(text : "+{v[16:19]}"(data)                                                     \
               : "{v[10:11]}"(cell), "{v12}"(u32(offset)), "{s[20:21]}"(cells)                \
               : "memory", "v13", "s36", "s37", "s38", "s39", "s40", "s41", "s42", "s43",      \
                 "s44", "s45", "s46", "s47", "s48", "s49", "s50", "s51");                     \
  move(out, cell);                                                                            \
  *(Four*)(out + CELL) = data, out += blockDim.x * BOTH;                                      \
}
#define IN_DEVICE(text) RUN(device, threadIdx.x * CELL_BYTES, text)
#define IN_LDS(text) RUN(lds[threadIdx.x], (u64)lds[threadIdx.x], text)
#define IN_SCRATCH(text) RUN(scratch, (u64)scratch, text)
extern "C" __global__ void kernel(const u32* in, u32* cells, u32* out) {
  alignas(16) __shared__ u32 lds[LANES][CELL];
  alignas(16) u32 scratch[CELL];
  u32* device = cells + threadIdx.x * CELL;
  in += threadIdx.x * BOTH, out += threadIdx.x * BOTH;
  CASES
}
"""


def registers(size_bytes, first=16):
    return f"v{first}" if size_bytes <= 4 else f"v[{first}:{first + size_bytes // 4 - 1}]"


def loading(name, size_bytes, offsets=(OFFSET,)):
    def expect(cells, data):
        loaded = np.hstack([cells[:, at : at + size_bytes] for at in offsets])
        if size_bytes < 4:
            data[:, :4] = 255 * (loaded[:, -1:] >> 7) if name.startswith("s") else 0
        data[:, : loaded.shape[1]] = loaded

    return expect


def storing(name, size_bytes, offsets=(OFFSET,)):
    def expect(cells, data):
        for which, at in enumerate(offsets):
            first = 2 if "_hi" in name else which * size_bytes
            cells[:, at : at + size_bytes] = data[:, first : first + size_bytes]

    return expect


def updating(operation, returns):
    def expect(cells, data):
        target = cells[:, OFFSET : OFFSET + 8].view(np.uint64)
        if returns:
            data[:, 8:] = target.view(np.uint8)
        target[...] = operation(target, data[:, :8].view(np.uint64))

    return expect


def loading_scalars(words):
    """All lanes get the last word of those loaded from the first cell."""

    def expect(cells, data):
        data[:, :4] = cells[0, OFFSET + 4 * words - 4 :][:4]

    return expect


def plain_cases(architecture):
    forms = [  # the macro, and the text of a load and of a store
        ("IN_DEVICE", "global_load_{} {}, v[10:11], off", "global_store_{} v[10:11], {}, off"),
        ("IN_DEVICE", "global_load_{} {}, v12, s[20:21]", "global_store_{} v12, {}, s[20:21]"),
        *(
            (macro, "flat_load_{} {}, v[10:11]", "flat_store_{} v[10:11], {}")
            for macro in ("IN_DEVICE", "IN_LDS", "IN_SCRATCH")
        ),
        ("IN_LDS", "ds_read_{} {}, v12", "ds_write_{} v12, {}"),
        ("IN_SCRATCH", "scratch_load_{} {}, v12, off", "scratch_store_{} v12, {}, off"),
    ]
    if architecture == "gfx90a":
        buffer = "{} {}, v12, s[0:3], 0 offen"
        forms = [("IN_SCRATCH", f"buffer_load_{buffer}", f"buffer_store_{buffer}")]
    for macro, load, store in forms:
        for form, widths, effect in ((load, LOADS, loading), (store, STORES, storing)):
            for names, size_bytes in (widths | WORDS).items():
                text = form.format(names.split()[form.startswith("ds_")], registers(size_bytes))
                yield (macro, f"{text} offset:{OFFSET}"), effect(names.split()[0], size_bytes)


def other_cases():
    for size_bytes in (4, 8):
        first, second = registers(size_bytes), registers(size_bytes, 16 + size_bytes // 4)
        for name, stride in ((f"2_b{8 * size_bytes}", 1), (f"2st64_b{8 * size_bytes}", 64)):
            places, offsets = "offset0:2 offset1:1", (2 * stride * size_bytes, stride * size_bytes)
            read = f"ds_read{name} {registers(2 * size_bytes)}, v12 {places}"
            write = f"ds_write{name} v12, {first}, {second} {places}"
            yield ("IN_LDS", read), loading(name, size_bytes, offsets)
            yield ("IN_LDS", write), storing(name, size_bytes, offsets)
    # The first lane's base is then below zero, and its offsets bring it back.
    wrapping = r"v_add_u32 v13, -8, v12\n ds_write2_b32 v13, v16, v17 offset0:5 offset1:3"
    yield ("IN_LDS", wrapping), storing("", 4, (12, 4))
    for space, base in (("global", ", off"), ("flat", "")):
        for name, operation in (("add", np.add), ("umax", np.maximum)):
            mnemonic, rest = (
                f"{space}_atomic_{name}_x2",
                f"v[10:11], v[16:17]{base} offset:{OFFSET}",
            )
            yield ("IN_DEVICE", f"{mnemonic} {rest}"), updating(operation, False)
            yield ("IN_DEVICE", f"{mnemonic} v[18:19], {rest} sc0"), updating(operation, True)
    for words in (1, 2, 4, 8, 16):
        last = 36 + words - 1
        load = f"s_load_dwordx{words} s[36:{last}]" if words > 1 else "s_load_dword s36"
        text = rf"{load}, s[20:21], {OFFSET}\n v_mov_b32 v16, s{last}"
        yield ("IN_DEVICE", text), loading_scalars(words)


def cases_of(architecture):
    return dict([*plain_cases(architecture), *(other_cases() if architecture == "gfx942" else ())])


@pytest.mark.parametrize("architecture", ["gfx942", "gfx90a"])
def test_each_moves_its_bytes_and_no_others(architecture):
    cases = cases_of(architecture)
    source = f"#define LANES {LANES}\n#define CELL_BYTES {CELL_BYTES}\n" + KERNEL.replace(
        "CASES", "\n".join(f'{macro}("{text}")' for macro, text in cases)
    )
    before = np.random.default_rng(3).integers(0, 256, (LANES, CELL_BYTES + DATA_BYTES), np.uint8)
    before[:2, OFFSET : OFFSET + 2] = [[0x7F, 0x80], [0x80, 0x7F]]  # both signs, in both widths
    arrays = [before, before[:, :CELL_BYTES], np.zeros((len(cases), *before.shape), np.uint8)]
    launch = (source, arrays, (1, 1, 1), (LANES, 1, 1))
    *_, found = call("plain_hip:run_kernel", *launch, architecture=architecture)
    for (case, effect), after in zip(cases.items(), found, strict=True):
        expected = before.copy()
        effect(expected[:, :CELL_BYTES], expected[:, CELL_BYTES:])
        assert (expected != before).any(), case
        assert (after == expected).all(), case


def test_every_instruction_that_the_interpreter_knows_has_a_known_answer():
    memory = [text for name in ("gfx942", "gfx90a") for _, text in cases_of(name)]
    texts = " ".join([*VECTOR, *SCALAR, *FLOAT, *GFX90A_FLOAT, *memory])
    tested = set(re.findall(r"\b[a-z]+_\w+", texts))
    # The test of barriers has the one, and every kernel the other.
    assert set(call("probes:known_mnemonics")) - tested == {"s_barrier", "s_endpgm"}
