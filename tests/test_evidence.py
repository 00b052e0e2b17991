import json
import os
import runpy
import signal
import tarfile

import pytest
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


@pytest.mark.slow
def test_a_backend_that_cannot_run_stops_it_with_the_reason(tmp_path, monkeypatch, capsys):
    require_backend("emulated")
    for name, value in environment(fault="hipGetDeviceCount 100").items():
        monkeypatch.setenv(name, value)
    status, files = collect(TOOL["STEPS"], "hip", tmp_path)
    assert (status, set(files)) == (1, {"commit.txt", "doctor.txt", "doctor.json"})
    assert "hipErrorNoDevice" in capsys.readouterr().out

    rest = {name: words for name, words in TOOL["STEPS"].items() if name != "doctor"}
    _, files = collect(rest, "hip", tmp_path)
    assert all("hipErrorNoDevice" in files[f"{name}.txt"] for name in rest)


def test_an_interrupted_step_is_in_the_archive(tmp_path):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    engine = "import os, time\ndef run(job):\n    os.kill({}, 2)\n    time.sleep(60)"
    (tmp_path / "engine.py").write_text(engine.format(os.getpid()))
    with pytest.raises(KeyboardInterrupt):
        collect({"a": f"check --path {tmp_path}/engine.py:run"}, "cpu", tmp_path)
    with tarfile.open(tmp_path / "all.tar.gz") as packed:
        assert json.load(packed.extractfile("evidence/a.json"))["interrupted"]
