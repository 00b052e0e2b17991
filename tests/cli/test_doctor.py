import json
import os
import shutil
import time

import pytest
from host_hip import environment, root
from support import dmabench, require_backend

from dmabench.backends import NAMES, default_backend
from dmabench.diagnostics import surroundings
from dmabench.diagnostics.libraries import library_warnings


def doctor(*words, env=None):
    finished = dmabench("doctor", "--json=-", *words, env=env)
    return finished, json.loads(finished.stdout, parse_constant=pytest.fail)


def hip_doctor(*words, env):
    require_backend("emulated")
    finished, document = doctor("--backend=hip", *words, env=env)
    return finished, document["backends"][0]


def test_it_answers_for_every_backend_whatever_is_installed():
    finished, document = doctor()
    found = {entry["backend"]: entry for entry in document["backends"]}
    assert (finished.returncode, tuple(found)) == (0, NAMES)
    assert document["default_backend"] == default_backend()
    assert {result["verdict"] for result in found["cpu"]["results"]} == {"pass"}
    for name, entry in found.items():
        assert entry["usable"] == bool(entry["results"]) != bool(entry["reason"])
        assert f"backend {name}: " in finished.stderr


def test_it_gives_the_facts_that_result_files_carry():
    env = environment(version=60300000) | {"HSA_ENABLE_SDMA": "[b]0", "ROCP_TOOL_LIBRARIES": "a.so"}
    finished, entry = hip_doctor(env=env)
    facts = entry["environment"]
    assert finished.returncode == 0
    assert facts["libraries"]["libamdhip64"]["loaded"] == [str(root() / "lib/libamdhip64.so")]
    assert facts["features"]["pool memory"] == {"usable": True, "reason": None}
    assert "HIP 7.1 is needed" in facts["features"]["batched copies"]["reason"]
    assert (facts["driver"], facts["mismatches"]) == ("HIP 6.3", [])
    assert "ROCP_TOOL_LIBRARIES is set" in facts["profiler"]
    assert "HSA_ENABLE_SDMA=[b]0" in finished.stderr
    assert ("pool-relay", "pass") in [(one["path"], one["verdict"]) for one in entry["results"]]
    assert len(entry["vendor_faults"]) == 3
    assert "warning           memset-first-row is a known fault of HIP 6.2" in finished.stderr

    bench = dmabench("bench", "--backend=hip", "--only=small-box", "--json=-", env=env)
    assert json.loads(bench.stdout)["environment"].items() >= facts.items()
    assert "a profiler may change these times" in bench.stderr


def test_an_old_library_that_shadows_a_new_one_is_named(tmp_path):
    old, new = tmp_path / "old/lib/libamdhip64.so.5.7.1", tmp_path / "new/libamdhip64.so.7.1.0"
    shutil.copytree(root() / "lib", old.parent)
    old.with_name("libamdhip64.so").rename(old)
    old.with_name("libamdhip64.so").symlink_to(old)
    new.parent.mkdir()
    shutil.copy(old, new)
    env = environment(version=50700000)
    env |= {"ROCM_PATH": str(tmp_path / "old"), "LD_LIBRARY_PATH": str(new.parent)}
    finished, entry = hip_doctor(env=env)
    files = entry["environment"]["libraries"]["libamdhip64"]
    assert (finished.returncode, files["loaded"]) == (2, [str(old)])
    assert str(new) in files["other_copies"] and f"shadows {new}" in finished.stderr
    assert f"{old} shadows the newer" in dmabench("check", "--backend=hip", env=env).stderr


@pytest.mark.parametrize(
    ("loaded", "others", "words"),
    [
        (["/lib/libcuda.so.470.82.01"], ["/compat/libcuda.so.580.95.05"], "shadows the newer"),
        (["/lib/libcuda.so.580.178.04"], ["/compat/libcuda.so.580.95.05"], None),
        (["/wheel/libcuda.so.13"], ["/lib/libcuda.so.13.0.88"], None),
        (["/cuda/stubs/libcuda.so"], [], "is a stub"),
        (["/a/libcuda.so.1", "/b/libcuda.so.1"], [], "several files"),
    ],
)
def test_which_copies_deserve_a_warning(loaded, others, words):
    libraries = {"libcuda": {"loaded": loaded, "other_copies": others}}
    assert [words in one for one in library_warnings("cuda", libraries)] == [True] * bool(words)


@pytest.mark.parametrize(("action", "words"), [("hang", "still preparing"), ("abort", "SIGABRT")])
def test_it_answers_when_the_driver_does_not_start(action, words):
    start = time.monotonic()
    finished, entry = hip_doctor(
        "--timeout=3", env=environment(fault=f"hipGetDeviceCount {action}")
    )
    assert (finished.returncode, entry["usable"]) == (2, False) and words in entry["reason"]
    facts = entry["environment"]
    assert [bool(facts["libraries"]), "hip.py" in facts["stack"]] == [action == "hang", True]
    assert time.monotonic() - start < 100, "it waited as long as a case's compiler may take"


@pytest.mark.parametrize("action", ["abort", "200"])
def test_a_compiler_that_fails_still_leaves_the_device_and_the_versions(action):
    finished, entry = hip_doctor(env=environment(fault=f"hipModuleLoadData {action}"))
    facts = entry["environment"]
    assert finished.returncode == 2 and facts["compiler"] in entry["reason"]
    assert (facts["device"], facts["runtime"]) == ("host emulation (no GPU)", "HIP 7.1")
    assert facts["libraries"]["libhiprtc"]["loaded"] == [str(root() / "lib/libhiprtc.so")]


def test_an_error_while_describing_the_devices_is_one_line():
    finished, entry = hip_doctor(env=environment(fault="hipGetDeviceCount 101 2"))
    assert "hipErrorInvalidDevice" in entry["reason"] and "Traceback" not in finished.stderr


@pytest.mark.parametrize(
    ("function", "case"),
    [
        ("hipGraphLaunch", ("unequal-pitches", "graph")),
        ("hipMemcpy2DAsync", ("odd-pitch-upload", "pitched")),
        ("hipMemset2DAsync", ("fill-rows-1b", "pitched")),
    ],
)
def test_a_wrong_copy_is_exit_1(function, case):
    finished, entry = hip_doctor(env=environment(fault=f"{function} 0", widths="elements"))
    assert finished.returncode == 1 and "starts, but fails" in finished.stderr
    failed = [(one["pattern"], one["path"]) for one in entry["results"] if one["verdict"] != "pass"]
    assert (failed, entry["usable"]) == ([case], False)


@pytest.mark.parametrize(("compiler", "warnings"), [("6.3.60303", 1), ("7.1.70100", 0)])
def test_a_compiler_from_another_rocm_is_named(compiler, warnings):
    files = {"libamdhip64": "7.1.70100", "libhiprtc": compiler}
    libraries = {
        name: {"loaded": [f"/lib/{name}.so.{version}"], "other_copies": []}
        for name, version in files.items()
    }
    assert len(list(library_warnings("hip", libraries))) == warnings


def test_the_kernel_modules_version_is_recorded(tmp_path, monkeypatch):
    (tmp_path / "amdgpu").mkdir()
    (tmp_path / "amdgpu/version").write_text("6.10.5\n")
    monkeypatch.setattr(surroundings, "_MODULES", tmp_path)
    system = surroundings.surroundings("cpu", os.getpid()).system
    assert system == f"Linux {os.uname().release}, amdgpu 6.10.5"


def test_a_variable_that_is_not_text_survives():
    finished, document = doctor("--backend=cpu", env=os.environ | {"HSA_XNACK": "\udcff\x1b[2J"})
    assert document["backends"][0]["environment"]["variables"]["HSA_XNACK"] == "\udcff\x1b[2J"
    assert "\x1b" not in finished.stderr
