"""How the interpreter starts waves and joins them, and what it refuses to run."""

import signal

import numpy as np
import pytest
from on_emulator import attempt, call

pytestmark = pytest.mark.slow

POISON = 0xBAADF00D
KERNELS = {
    "places": """
      const u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
      const u32 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
      out += 7 * (block * blockDim.x * blockDim.y * blockDim.z + thread);
      out[0] = blockIdx.z, out[1] = blockIdx.y, out[2] = blockIdx.x;
      out[3] = threadIdx.z, out[4] = threadIdx.y, out[5] = threadIdx.x, out[6] = __lane_id();""",
    "barrier": """
      __shared__ u32 shared[192];
      if (threadIdx.x >= 192) return;  // a wave that has ended is not waited for
      shared[threadIdx.x] = 1000 * blockIdx.x + threadIdx.x;
      __syncthreads();
      out[192 * blockIdx.x + threadIdx.x] = shared[191 - threadIdx.x];""",
    "no barrier": """
      __shared__ volatile u32 shared[128];
      shared[threadIdx.x] = threadIdx.x;
      out[128 * blockIdx.x + threadIdx.x] = shared[127 - threadIdx.x];""",
    "unasked register": """
      asm volatile("v_mov_b32 %0, v200" : "=v"(out[blockIdx.x]));""",
    # Each block spoils all four afterwards, for the next to find if they were not poisoned again.
    "poison": r"""
      __shared__ volatile u32 shared[64];
      volatile u32 own[8];
      u32 vector, scalar;
      asm volatile("v_mov_b32 %0, v40\n v_mov_b32 %1, s60\n v_mov_b32 v40, 0\n s_mov_b32 s60, 0"
                   : "=&v"(vector), "=&v"(scalar) :: "v40", "s60");
      out += 4 * (64 * blockIdx.x + threadIdx.x);
      out[0] = vector, out[1] = scalar, out[2] = shared[threadIdx.x], out[3] = own[threadIdx.x % 8];
      shared[threadIdx.x] = own[threadIdx.x % 8] = 0;""",
}


def launch_of(body, shape=1, grid=(1, 1, 1), block=(1, 1, 1)):
    source = f'extern "C" __global__ void kernel(u32* out) {{ {body}\n }}'
    return source, [np.zeros(shape, np.uint32)], grid, block


@pytest.fixture(scope="module", params=["gfx942", "gfx90a"])
def outputs(request):
    launches = [
        launch_of(KERNELS["places"], (2 * 3 * 2 * 105, 7), (2, 3, 2), (7, 5, 3)),
        launch_of(KERNELS["barrier"], (2, 192), (2, 1, 1), (256, 1, 1)),
        launch_of(KERNELS["no barrier"], (2, 2, 64), (2, 1, 1), (128, 1, 1)),
        launch_of(KERNELS["unasked register"], 2, (2, 1, 1)),
        launch_of(KERNELS["poison"], (2, 64, 4), (2, 1, 1), (64, 1, 1)),
    ]
    arrays = call("plain_hip:run_kernels", launches, architecture=request.param)
    return {name: out for name, (out,) in zip(KERNELS, arrays, strict=True)}


def test_each_thread_of_a_3d_grid_runs_and_knows_its_place(outputs):
    places = np.ndindex(2, 3, 2, 3, 5, 7)
    assert outputs["places"].tolist() == [[*place, k % 105 % 64] for k, place in enumerate(places)]


def test_waves_meet_at_a_barrier(outputs):
    backwards = np.arange(192)[::-1]
    assert outputs["barrier"].tolist() == [backwards.tolist(), (1000 + backwards).tolist()]


def test_a_missing_barrier_shows_in_whichever_wave_needed_it(outputs):
    is_poisoned = (outputs["no barrier"] == POISON).all(axis=2)
    assert is_poisoned.tolist() == [[True, False], [False, True]]


def test_a_register_that_the_kernel_did_not_ask_for_is_poisoned_too(outputs):
    assert outputs["unasked register"].tolist() == [POISON] * 2


def test_registers_lds_and_scratch_start_poisoned_in_every_block(outputs):
    assert set(outputs["poison"].ravel().tolist()) == {POISON}


@pytest.mark.parametrize(
    ("assembly", "reason"),
    [
        ("v_sin_f32 v1, v0", "unknown instruction: v_sin_f32_e32 v1, v0"),
        ("v_add_u32 v1, v0, v0 clamp", "unknown operand clamp in: v_add_u32_e64 v1, v0, v0 clamp"),
        (".long 0xffffffff", "no gfx942 instruction: 0xffffffff"),
        (r"v_mov_b32 v1, 8\n ds_read_b32 v1, v1", "offset 8 is outside the 0 bytes of LDS"),
        ("scratch_load_dword v1, off, off offset:8", "outside the 0 bytes of scratch memory"),
    ],
)
def test_what_is_not_modelled_stops_the_run_and_names_itself(assembly, reason):
    outcome = attempt("plain_hip:run_kernel", *launch_of(f'asm volatile("{assembly}" ::: "v1");'))
    assert outcome.status == -signal.SIGABRT
    assert outcome.errors.startswith("emulator: ")
    assert reason in outcome.errors
