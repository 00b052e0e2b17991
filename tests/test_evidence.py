import json
import runpy
import tarfile

from host_hip import environment
from support import ROOT, require_backend

TOOL = runpy.run_path(str(ROOT / "tools/evidence.py"))


def collect(steps, backend, folder):
    status = TOOL["collect"](steps, backend, archive := folder / "all.tar.gz")
    with tarfile.open(archive) as packed:
        files = {one.name: packed.extractfile(one).read() for one in packed if one.isfile()}
    return status, {name.removeprefix("evidence/"): text.decode() for name, text in files.items()}


def test_a_failure_is_kept_and_the_next_step_still_runs(tmp_path):
    right = "check --only one-element"
    status, files = collect({"a": f"{right} --inject overrun", "b": right}, "cpu", tmp_path)
    assert status == 1 and "stray-write" in files["a.txt"] and "exit status 1" in files["a.txt"]
    assert [one["verdict"] for one in json.loads(files["b.json"])["results"]] == ["pass"] * 2
    assert collect({"b": right}, "cpu", tmp_path)[0] == 0


def test_every_step_reaches_the_backend(tmp_path, monkeypatch):
    require_backend("emulated")
    for name, value in environment(fault="hipGetDeviceCount 100").items():
        monkeypatch.setenv(name, value)
    status, files = collect(TOOL["STEPS"], "hip", tmp_path)
    assert status == 1 and "doctor.json" in files
    assert all("hipErrorNoDevice" in files[f"{name}.txt"] for name in TOOL["STEPS"])
