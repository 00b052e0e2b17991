"""Several devices, on the host's runtime. It faults where a kernel reaches what it may not."""

import json

import pytest
from host_hip import environment
from support import GPUS, dmabench, document_of, require_backend


def test_the_matrix_shows_a_bad_link_and_a_missing_one(tmp_path):
    require_backend("emulated")
    variables = environment(devices=3, no_peer=2, bad_link="1 0")
    words = ["devices", "--backend=hip", "--only=align-copy*", f"--json={tmp_path}/links.json"]
    finished = dmabench(*words, env=variables)
    results = json.loads((tmp_path / "links.json").read_text())["results"]
    verdicts = {(one["pattern"].partition(" ")[2], one["path"]): one["verdict"] for one in results}
    assert finished.returncode == 1 and len(verdicts) == 2 * (3 + 6 * 2)
    assert [case for case, verdict in verdicts.items() if verdict == "fail"] == [
        ("(1 to 0, peer access on)", "naive")
    ]
    assert verdicts["(1 to 0, peer access off)", "naive"] == "pass"
    assert verdicts["(0 to 1, peer access on)", "fused"] == "pass"
    assert verdicts["(0 to 1, peer access off)", "fused"] == "skipped"
    assert verdicts["(0 to 2, peer access on)", "naive"] == "skipped"
    with_access = finished.stdout.partition("naive, peer access on")[2].splitlines()
    assert with_access[4].split()[:3] == ["from", "1", "fail"]


def test_access_that_was_not_really_enabled_is_a_crash():
    require_backend("emulated")
    variables = environment(devices=2, fault="hipDeviceEnablePeerAccess 0")
    words = ["devices", "--backend=hip", "--only=align-copy*", "--path=fused"]
    results = document_of(*words, status=1, env=variables)["results"]
    crashes = [one["reason"] for one in results if one["verdict"] == "crashed"]
    assert len(crashes) == 2 and all("of the source" in reason for reason in crashes)


@pytest.mark.parametrize("backend", ["cpu", *GPUS])
def test_with_one_device_they_are_skips_with_a_reason(backend):
    words = ["devices", "--backend", require_backend(backend), "--devices=0", "--only=align-copy*"]
    results = document_of(*words, "--no-skips", status=1)["results"]
    assert [one["verdict"] for one in results] == ["pass", "pass", "skipped", "skipped"]
    assert "need two" in results[-1]["reason"]


@pytest.mark.parametrize("command", ["check", "bench", "fuzz", "selftest", "soak", "doctor"])
def test_a_device_that_is_not_there_is_exit_2(command, tmp_path):
    finished = dmabench(command, "--backend=cpu", "--device=1", cwd=tmp_path)
    assert finished.returncode == 2
    assert "device 1: cpu has 1 device here" in finished.stdout + finished.stderr
