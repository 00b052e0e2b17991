"""AMD's own compiler builds every kernel family, and these tests read what it made.

DMABENCH_TEST_ROCM names a prefix with lib/libhiprtc.so, and LLVM's tools in bin or llvm/bin.
"""

import ctypes
import os
import re
import subprocess
import sys
from collections import namedtuple
from dataclasses import replace
from pathlib import Path

import pytest
from support import BUILT_IN, pattern, planned_together

from dmabench.backends.gate import GateArguments
from dmabench.backends.kernel_cache import kernel_source
from dmabench.measure.loads import LOAD_KERNELS, THREADS, LoadArguments
from dmabench.patterns.catalogue import catalogue
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.launch import Build
from dmabench.plan.legs import request_of, transfer_for
from dmabench.plan.transfer import transfer_of
from dmabench.plan.tuning import H200
from dmabench.verify.structs import Audit, MemoryCheck, Neighbour, TableCheck, step_arguments

pytestmark = pytest.mark.slow

WAVEFRONTS = {"gfx90a": 64, "gfx942": 64, "gfx1100": 32, "gfx1201": 32}
# For a pattern of each family: whether its loads, and its stores, must be 16 bytes wide.
WIDE_ACCESSES = {
    "size-copy-4096": (True, True),
    "odd-pitch-upload": (True, True),
    "src-span-past-4g": (True, True),
    "broadcast-rows": (True, True),
    "gather-1b": (False, False),
    "scatter-1b": (False, False),
    "pack-6b": (False, False),
    "pack-pitched-37b": (True, True),
    "reverse-1b": (True, True),
    "padded-planes-control": (False, True),
    "unaligned-tail": (False, True),
    "item-fill-237": (True, True),
    "split-3x1b-1040": (True, True),
    "merge-3x2b-1040": (True, True),
    "transpose-aligned-1b": (True, False),
    "transpose-odd-8b": (True, False),
    "transpose-3d-odd-2b": (True, True),
    "transpose-f32": (True, True),
    "transpose-u8": (True, True),
    "upload-contiguous": (True, True),
    "item-transpose-3": (True, True),
    "rank-32": (True, True),
}
PLANS = {name: plan_kernel(transfer_of(BUILT_IN[name]), H200) for name in WIDE_ACCESSES}


def by_index(block_bytes, memory, pitch=None):
    side = {"strides": [block_bytes, pitch or 64 * block_bytes, 1], "indices": [*range(64)]}
    one = pattern(shape=[64, 4, block_bytes], dst=side, src=side | {"memory": memory})
    return plan_kernel(transfer_for(request_of(one)), H200)


BLOCK = transfer_of(BUILT_IN["size-copy-4096"])
MORE_PLANS = {
    "many": planned_together([BLOCK]),
    "many-uploads": planned_together([replace(BLOCK, src_on_host=True)] * 1024),
    "indexed-blocks": by_index(256, "device"),
    "indexed-odd-blocks": by_index(333, "device"),
    "indexed-upload": by_index(16384, "pinned", pitch=1 << 30),
    "indexed-odd-upload": by_index(16383, "pinned"),
}
PLANS |= MORE_PLANS
WIDE_ACCESSES |= dict.fromkeys(MORE_PLANS, (True, True))

STEPS = dict.fromkeys(
    ("write_noise", "write_opposite", "compare_memory", "compare_opposite", "write_expected"),
    MemoryCheck,
) | {"judge_tallies": Audit, "be_neighbour": Neighbour, "compare_table": TableCheck}

Kernel = namedtuple("Kernel", "source argument_bytes threads")


def kernels():
    for name, plan in PLANS.items():
        for build in Build if name == "odd-pitch-upload" else (Build.TIMED, Build.AUDIT):
            source = kernel_source(f"fused/{plan.source}", {**plan.defines, "BUILD": int(build)})
            yield f"{name}-{build.name}", Kernel(source, len(plan.arguments()), plan.threads)
    for step, struct in STEPS.items():
        source = kernel_source("check/check.cu", {"STEP": step, "ARGUMENTS": struct.__name__})
        yield step, Kernel(source, ctypes.sizeof(step_arguments(struct)), 256)
    yield "gate", Kernel(kernel_source("gate.cu", {}), ctypes.sizeof(GateArguments), 1)
    for load, kernel in LOAD_KERNELS.items():
        yield f"{load}-load", Kernel(kernel.source(), ctypes.sizeof(LoadArguments), THREADS)


KERNELS = dict(kernels())


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Compiles everything, and gives a function that runs an LLVM tool on one code object."""
    if not os.environ.get("DMABENCH_TEST_ROCM"):
        pytest.skip("AMD's compiler is absent: DMABENCH_TEST_ROCM is not set")
    prefix, folder = Path(os.environ["DMABENCH_TEST_ROCM"]), tmp_path_factory.mktemp("amd")
    for name, kernel in KERNELS.items():
        (folder / f"{name}.cu").write_text(kernel.source)
    env = os.environ | {"ROCM_PATH": str(prefix), "LD_LIBRARY_PATH": str(prefix / "lib")}
    command = [sys.executable, Path(__file__).with_name("compile_kernels.py")]
    sources = sorted(folder.glob("*.cu"))
    compilers = [subprocess.Popen([*command, one, *sources], env=env) for one in WAVEFRONTS]
    assert [compiler.wait() for compiler in compilers] == [0] * len(compilers)

    def run(tool, option, name, architecture):
        path = {"PATH": f"{prefix}/bin:{prefix}/llvm/bin"}
        words = [tool, option, folder / f"{name}.{architecture}"]
        return subprocess.check_output(words, text=True, env=path)

    return run


def metadata(read, name, architecture):
    notes = read("llvm-readelf", "--notes", name, architecture)
    assert f"amdgcn-amd-amdhsa--{architecture}" in notes
    pairs = re.findall(r"\.(\w+): +(\w+)", notes)
    # The kernel's own argument comes before the hidden ones.
    return {key: int(value) if value.isdigit() else value for key, value in reversed(pairs)}


def test_every_family_and_every_source_is_among_them():
    transfers = [transfer for transfer in map(transfer_of, catalogue()) if transfer.chunks]
    plans = [plan_kernel(transfer, H200) for transfer in transfers]
    everything = {(plan.family, plan.source) for plan in plans}
    assert {(plan.family, plan.source) for plan in PLANS.values()} > everything


@pytest.mark.parametrize("architecture", WAVEFRONTS)
def test_the_argument_is_what_the_launcher_packs(read, architecture):
    for name, kernel in KERNELS.items():
        facts = metadata(read, name, architecture)
        assert (facts["value_kind"], facts["offset"]) == ("by_value", 0), name
        assert facts["size"] == kernel.argument_bytes, name
        assert facts["max_flat_workgroup_size"] >= kernel.threads, name
        assert facts["wavefront_size"] == WAVEFRONTS[architecture], name


@pytest.mark.parametrize("architecture", WAVEFRONTS)
def test_nothing_spills(read, architecture):
    for name in KERNELS:
        facts = metadata(read, name, architecture)
        assert (facts["sgpr_spill_count"], facts["vgpr_spill_count"]) == (0, 0), name
        assert facts["uses_dynamic_stack"] == "false", name
        if name.endswith("TIMED"):  # an audit build passes its bytes to a function by address
            assert facts["private_segment_fixed_size"] == 0, name


@pytest.mark.parametrize("architecture", WAVEFRONTS)
def test_the_wide_loads_and_stores_are_there(read, architecture):
    for name, expected in WIDE_ACCESSES.items():
        code = read("llvm-objdump", "-d", f"{name}-TIMED", architecture)
        found = [re.search(rf"global_{way}_(dwordx4|b128)", code) for way in ("load", "store")]
        assert all(wide for wide, wanted in zip(found, expected, strict=True) if wanted), name
