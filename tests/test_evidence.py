import json
import platform
import runpy
import tarfile

import pytest
from host_hip import environment
from support import ROOT, require_backend

pytestmark = pytest.mark.slow
TOOL = runpy.run_path(str(ROOT / "tools/evidence.py"))
NODE = f"{platform.node()}.json"


def collect(backend, folder, *options):
    status = TOOL["collect"](backend, folder / "evidence", *options)
    assert [one.name for one in folder.iterdir()] == ["evidence.tar.gz"]
    with tarfile.open(folder / "evidence.tar.gz") as packed:
        files = {one.name: packed.extractfile(one).read() for one in packed if one.isfile()}
    return status, {name.removeprefix("evidence/"): text.decode() for name, text in files.items()}


def test_it_goes_on_to_the_selftest_after_a_failure(tmp_path, tmp_path_factory, monkeypatch):
    def with_one_fault(*words):
        return TOOL["_dmabench"](*words, *(["--only=overrun"] if words[0] == "selftest" else []))

    monkeypatch.setitem(TOOL["collect"].__globals__, "_dmabench", with_one_fault)
    limits = tmp_path_factory.mktemp("limits") / "limits.toml"
    limits.write_text('limit = [{ test = "within", min_gbps = 1e6 }]')
    status, files = collect("cpu", tmp_path, ["--step=links", f"--limits={limits}"])
    assert status == 1 and json.loads(files[NODE])["fitness"] == "unfit"
    assert "pass" in {one["verdict"] for one in json.loads(files["steps/selftest.json"])["results"]}


def test_a_backend_that_cannot_run_stops_it_with_the_reason(tmp_path, monkeypatch, capfd):
    require_backend("emulated")
    for name, value in environment(fault="hipGetDeviceCount 100").items():
        monkeypatch.setenv(name, value)
    status, files = collect("hip", tmp_path)
    assert status == 1 and "commit.txt" in files and "steps/selftest.json" not in files
    assert "hipErrorNoDevice" in json.loads(files[NODE])["environment"]["error"]
    assert "hipErrorNoDevice" in capfd.readouterr().out
