"""The real HIP backend, through the real hip-python, on a runtime that misbehaves on demand."""

import ctypes
import json
import os
import shutil
import subprocess
import sys

import pytest
from host_hip import environment, root
from support import (
    BUILT_IN,
    COMMAND,
    device_of,
    dmabench,
    document_of,
    pattern,
    python_path,
    require_backend,
    run_here,
)

from dmabench.backends import default_backend, gpu, open_device
from dmabench.backends.features import Feature
from dmabench.backends.gate import GATE_KERNEL
from dmabench.faults import Fault
from dmabench.measure.timer import Timer
from dmabench.results import Submission
from dmabench.runner.requests import Case, ConcurrencyCheck

ROCM_5_7, ROCM_6_0 = 50700000, 60000000
POOLS_ATTRIBUTE, MANAGED_ATTRIBUTE = 88, 24


@pytest.fixture(autouse=True)
def _hip_python():
    require_backend("emulated")


def check(only, paths, *more, **settings):
    words = [*(f"--only={glob}" for glob in only), *(f"--path={path}" for path in paths), *more]
    finished = dmabench("check", "--backend=hip", "--json=-", *words, env=environment(**settings))
    document = json.loads(finished.stdout or '{"results": []}')
    return finished, document["results"]


def verdicts(results):
    return [result["verdict"] for result in results]


def test_with_no_rocm_it_says_what_to_install(tmp_path):
    if default_backend() == "hip":
        pytest.skip("this machine has ROCm")
    finished = dmabench("check", "--backend=hip", env=os.environ | {"ROCM_PATH": str(tmp_path)})
    assert (finished.returncode, finished.stdout) == (2, "")
    assert "install ROCm 6 or later" in finished.stderr and finished.stderr.count("\n") == 1


def test_with_no_hip_python_it_names_the_extra(tmp_path):
    (tmp_path / "rocm.py").write_text("raise ImportError('not here')")
    finished = dmabench("check", "--backend=hip", env=os.environ | python_path(tmp_path))
    assert finished.returncode == 2 and "its hip extra" in finished.stderr


def test_hip_on_cuda_with_no_driver_is_exit_2():
    if default_backend() == "cuda":
        pytest.skip("this machine has an NVIDIA GPU")
    finished = dmabench("check", "--backend=hip-on-cuda", env=environment())
    assert finished.returncode == 2 and "hipErrorInsufficientDriver" in finished.stderr


@pytest.fixture
def with_a_wheel(tmp_path):
    """Variables that put a copy of the tests' runtime where hip-python looks first."""
    shutil.copytree(root() / "lib", wheel := tmp_path / "wheel")
    finder = f"def find_libraries(name): return [f'{wheel}/lib{{name}}.so']"
    (tmp_path / "rocm_sdk.py").write_text(finder)
    return python_path(tmp_path)


def test_a_wheel_that_overrides_rocm_path_is_named(with_a_wheel):
    words = ["check", "--backend=hip", "--only=one-element", "--path=naive"]
    finished = dmabench(*words, env=environment() | with_a_wheel)
    assert finished.returncode == 0
    assert "wheel/libamdhip64.so is loaded, and not" in finished.stdout
    finished = dmabench(*words, env=environment(version=ROCM_5_7) | with_a_wheel)
    assert "uninstall the rocm_sdk wheel" in finished.stderr
    assert "set ROCM_PATH" not in finished.stderr


def test_a_wheel_does_not_displace_the_forwarding_library(with_a_wheel):
    script = "from dmabench.backends.hip_on_cuda import *; print(HipOnCudaDevice.load_libraries())"
    command = [sys.executable, "-P", "-c", script]
    loaded = subprocess.check_output(command, env=os.environ | with_a_wheel, text=True)
    assert loaded.endswith("hip_on_cuda/lib/libamdhip64.so\n")


def test_nothing_calls_the_host_an_amd_gpu():
    finished, _ = check(["one-element"], ["fused"])
    facts = json.loads(finished.stdout)["environment"]
    assert facts["device"] == "host emulation (no GPU)"
    assert "gfx" not in json.dumps([facts["devices"], facts["compiler"]])


@pytest.mark.parametrize(
    ("first", "uuids"), [(10, ["GPU-000000000000000a", "GPU-000000000000000b"]), (0, [None, None])]
)
def test_each_device_has_its_own_uuid_or_none(monkeypatch, first, uuids):
    monkeypatch.setenv("HOST_HIP_DEVICES", "2")
    monkeypatch.setenv("HOST_HIP_UUID", str(first))
    facts = open_device(require_backend("emulated"), 1).describe()
    assert ([device.uuid for device in facts.devices], facts.uuid) == (uuids, uuids[1])


def test_a_gpu_has_the_same_uuid_through_hip_as_through_cuda():
    require_backend("hip-on-cuda")
    words = ["check", "--only=one-element", "--path=naive"]
    cuda, hip = (document_of(*words, "--backend", name) for name in ("cuda", "hip-on-cuda"))
    assert cuda["environment"]["uuid"] == hip["environment"]["uuid"] is not None


def test_a_runtime_before_rocm_6_is_refused():
    finished, _ = check(["one-element"], ["naive"], version=ROCM_5_7)
    assert finished.returncode == 2
    assert "the runtime is HIP 5.7, and HIP 6.0 is needed" in finished.stderr


def test_rocm_6_gets_no_newer_call():
    finished, results = check(["fill-*", "*pitch*"], ["pitched", "batch"], version=ROCM_6_0)
    assert finished.returncode == 0
    assert {(result["path"], result["verdict"], result["reason"]) for result in results} == {
        ("pitched", "pass", None),
        (
            "batch",
            "skipped",
            "no batched copies: the driver is for HIP 6.0, and HIP 7.1 is needed; upgrade ROCm",
        ),
    }


@pytest.mark.parametrize("widths", ["bytes", "elements"])
def test_2d_memsets_are_right_however_the_runtime_counts_their_width(widths):
    _, results = check(["fill-rows-[24]b"], ["pitched"], widths=widths)
    assert [(result["verdict"], result["rows"]) for result in results] == [("pass", 1)] * 2


def test_2d_memsets_that_count_neither_are_reported_and_not_used():
    finished, results = check(["fill-rows-[24]b"], ["pitched"])
    assert verdicts(results) == ["pass"] * 2 and all(result["rows"] > 1 for result in results)
    feature = json.loads(finished.stdout)["environment"]["features"][Feature.WIDE_2D_MEMSETS]
    assert "neither that many elements nor that many bytes" in feature["reason"]


def test_a_3d_copy_may_end_in_a_plane_that_the_allocation_only_begins():
    crop = {"strides": [1 << 20, 1024, 1]}
    result = run_here(
        "emulated", Case(pattern(shape=[2, 800, 1000], src=crop, dst=crop), "pitched")
    )
    assert (result.verdict, result.rows) == ("pass", 1)


def test_a_graph_is_no_longer_than_the_stack_allows(tmp_path):
    rows = {"name": "rows", "op": "fill", "shape": [8000], "itemsize": 1, "dst": {"strides": [2]}}
    (file := tmp_path / "rows.json").write_text(json.dumps({"pattern": [rows]}))

    def on_a_small_stack(*words):
        command = [*COMMAND, "check", file, "--backend=hip", "--path=graph", "--json=-", *words]
        limited = ["sh", "-c", 'ulimit -s 1024 && exec "$@"', "sh", *command]
        finished = subprocess.run(limited, capture_output=True, env=environment(), timeout=240)
        return json.loads(finished.stdout)["results"][0]

    result = on_a_small_stack()
    assert (result["verdict"], result["partial"], result["rows"]) == ("pass", True, 2048)
    result = on_a_small_stack("--full")
    assert result["verdict"] == "skipped" and "ulimit -s" in result["reason"]


def test_a_graphs_limit_counts_calls_and_not_chunks(monkeypatch):
    monkeypatch.setattr(gpu.GpuDevice, "max_graph_calls", 4)
    shape, dst = [3, 400_000], {"strides": [1_300_000, 3]}  # two staged copies for each row
    rgb = pattern(op="fill", itemsize=3, value="010203", shape=shape, dst=dst)
    result = run_here("emulated", Case(rgb, "graph"))
    assert (result.verdict, result.partial, result.rows) == ("pass", True, 4)


def test_an_old_driver_is_not_even_asked_about_pools():
    only, paths = ["within-pool", "within-managed"], ["naive", "pool-relay"]
    finished, results = check(only, paths, "--no-skips", driver_version=50100000)
    assert finished.returncode == 1
    assert verdicts(results) == ["skipped", "skipped", "pass", "skipped"]
    assert results[0]["reason"] == (
        "no pool memory: the driver is for HIP 5.1, and HIP 5.2 is needed; upgrade ROCm"
    )
    assert "warning: the runtime is for HIP 7.1, but the driver only for" in finished.stderr


@pytest.mark.parametrize(
    ("attribute", "memory"), [(POOLS_ATTRIBUTE, "pool"), (MANAGED_ATTRIBUTE, "managed")]
)
def test_a_device_without_a_kind_of_memory_skips_and_never_passes(attribute, memory):
    finished, results = check([f"*{memory}*"], ["naive", "fused"], without=attribute)
    assert finished.returncode == 2 and set(verdicts(results)) == {"skipped"}
    assert all(f"no {memory} memory" in result["reason"] for result in results)


@pytest.mark.parametrize(
    ("fault", "name"),
    [
        ("hipMalloc 2 3", "unequal-pitches"),
        ("hipMallocAsync 2 2", "within-pool"),
        ("hipHostMalloc 2 1", "within-pinned"),
    ],
)
def test_a_failed_allocation_skips_one_case(fault, name):
    _, results = check([name], ["naive", "fused"], fault=fault)
    assert verdicts(results) == ["skipped", "pass"]
    assert "hipErrorOutOfMemory" in results[0]["reason"]


def test_amds_abort_on_a_memory_fault_is_a_crash_with_its_address():
    finished, results = check(["size-copy-1", "size-copy-2"], ["fused"], "--inject=crash")
    assert "Memory access fault by GPU node-1" in finished.stderr
    assert verdicts(results) == ["crashed"] * 2
    assert "SIGABRT, at address 0x1000: near neither buffer" in results[0]["reason"]


@pytest.mark.parametrize(
    ("action", "verdict", "words"),
    [
        ("hang", "stalled", "no progress"),
        ("abort", "crashed", "SIGABRT"),
        ("12", "crashed", "a 3-D copy with hipErrorInvalidPitchValue (12)"),
    ],
)
def test_a_call_that_goes_wrong_costs_one_case(action, verdict, words):
    _, results = check(
        ["upload-pinned-box"],
        ["pitched", "naive"],
        "--stall-seconds=0.5",
        fault=f"hipMemcpy3DAsync {action}",
    )
    assert verdicts(results) == [verdict, "pass"] and words in results[0]["reason"]


def test_a_call_that_silently_does_nothing_fails_on_memory():
    _, (result,) = check(["upload-pinned-box"], ["pitched"], fault="hipMemcpy3DAsync 0")
    assert {finding["evidence"] for finding in result["findings"]} == {"memory"}


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("hipModuleLaunchKernel 0 1", "write_noise did not run"),
        ("hipModuleLaunchKernel 0 2", "write_noise did not run"),
        ("hipModuleLaunchKernel 0 3", "compare_memory did not run"),
        ("hipModuleLaunchKernel 0 4", "compare_memory did not run"),
        ("hipModuleLaunchKernel 0 9", "judge_tallies did not run"),
        ("hipMemcpyAsync 0 3", "moved nothing"),
    ],
)
@pytest.mark.slow
def test_a_check_that_the_driver_lost_is_no_pass(fault, words):
    path = "fused" if "tallies" in words or "Memcpy" in fault else "naive"
    _, (result,) = check(["size-copy-4096"], [path], fault=fault)
    assert result["verdict"] == "crashed" and words in result["reason"]


@pytest.mark.parametrize(
    "fault", ["hipStreamWaitEvent 0", "hipStreamWaitEvent 0 1", "hipFreeAsync early"]
)
def test_the_relay_sees_broken_stream_order(fault):
    _, (result,) = check(["from-pool-flat"], ["pool-relay"], fault=fault)
    assert result["verdict"] in ("fail", "crashed")


def test_bench_times_by_events():
    words = ["bench", "--backend=hip", "--only=small-box", "--json=-"]
    results = json.loads(dmabench(*words, env=environment()).stdout)["results"]
    assert [0 < result["seconds"] < 1 for result in results] == [True, True]


def test_a_timed_interval_includes_no_flush_of_the_caches(monkeypatch):
    monkeypatch.setenv("HOST_HIP_FLUSH_MS", "2000")
    device = device_of("emulated")
    with device.new_stream() as stream, Timer(device) as timer:
        assert timer.time([(stream, lambda: None)], Submission.INCLUDED).seconds < 2


def test_the_test_runtime_defers_work_and_keeps_the_rules():
    device = device_of("emulated")
    with device.new_stream() as stream, device.allocate(64, "pinned") as block:
        stream.write(block.address, b"a" * 64)
        stream.zero(block.address, 64)
        assert ctypes.string_at(block.address, 1) == b"a"
        stream.synchronize()
        assert ctypes.string_at(block.address, 1) == b"\0"
        with pytest.raises(RuntimeError, match="hipErrorInvalidValue"):
            stream.zero(block.address + 1, 64)
        with pytest.raises(RuntimeError, match="hipErrorInvalidValue"):
            stream.copy(block.address, block.address + 32, 33)


def test_the_test_runtime_leaves_a_wait_no_more_than_a_full_queue():
    capacity, calls = 1 << 16, 150_000
    device = device_of("emulated")
    with device.new_stream() as stream, device.allocate(calls, "pinned") as block:
        ctypes.memset(block.address, 1, calls)
        for offset in range(calls):
            stream.zero(block.address + offset, 1)
        left = sum(ctypes.string_at(block.address, calls))
        assert 0 < left <= capacity
        assert ctypes.string_at(block.address, calls) == b"\0" * (calls - left) + b"\1" * left
        stream.synchronize()
        assert not any(ctypes.string_at(block.address, calls))


def test_a_compilers_complaint_reaches_the_user():
    with pytest.raises(RuntimeError, match=r"(?s)refused a kernel.*not_declared"):
        device_of("emulated").kernels.compiler.compile("int a = not_declared;")


def test_a_grid_stays_under_four_billion_threads(monkeypatch):
    device = device_of("emulated")
    monkeypatch.setattr(gpu, "Launch", lambda driver, function, blocks, *rest: blocks)
    assert device.launch(GATE_KERNEL, 1 << 30, 512, 0, bytes(16)) == (1 << 23) - 1


@pytest.mark.parametrize(
    "how",
    [
        {"path": "pool-relay"},
        {"path": "fused", "timed": True},
        {"path": "fused", "concurrency": ConcurrencyCheck.ORDERING},
        {"path": "fused", "concurrency": ConcurrencyCheck.NEIGHBOURS},
        {"path": "graph", "fault": Fault.DROPPED_TAIL},
    ],
    ids=lambda how: "-".join(map(str, how.values())),
)
def test_every_stream_event_and_allocation_is_given_back(how):
    before = (device := device_of("emulated")).open_handles()
    run_here("emulated", Case(BUILT_IN["upload-pinned-rows"], **how))
    assert device.open_handles() == before
