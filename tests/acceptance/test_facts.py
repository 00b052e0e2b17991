"""What result files and the doctor say of a GPU's connections, and where the worker runs."""

import os
import sys
import types

import pytest
from nodes import node
from support import dmabench, document_of

from dmabench.diagnostics.connections import Connections
from dmabench.results import DeviceFacts

CORES = sorted(os.sched_getaffinity(0))
ENGINE = "import os\ndef run(job):\n    job.skip(str(sorted(os.sched_getaffinity(0))))\n"


def test_the_doctor_says_what_it_read_and_what_it_could_not(tmp_path):
    variables, _ = node(tmp_path, 2, cards={1: {"current_link_speed": "Unknown"}})
    (tmp_path / "sys/bus/pci/devices/ffff:00:00.0/vbios_version").unlink()
    text = dmabench("doctor", "--backend=hip", env=variables).stdout
    assert "PCIe gen 1 x4 under load, gen 1 x4 at most, 3 replays; xGMI: 1 up" in text
    assert "VBIOS 113-TEST" in text and "PCIe gen 1 x4 when idle" in text
    assert "not read: vbios (FileNotFoundError" in text
    assert "not read: numa_node (the kernel gives none)" in text


@pytest.mark.skipif(len(CORES) < 2, reason="this machine has one core")
@pytest.mark.parametrize(
    ("asked", "cores", "words"),
    [
        ("", CORES[1:2], "node 1, which is the GPU's"),
        ("0", CORES[:1], "node 0"),
        ("off", CORES, "off"),
    ],
)
def test_the_issuing_thread_is_near_the_gpu_unless_told_otherwise(tmp_path, asked, cores, words):
    variables, patterns = node(tmp_path, 1, cards={0: {"numa_node": 1}})
    for number, core in enumerate(CORES[:2]):
        (tmp_path / f"sys/devices/system/node/node{number}/cpu{core}").mkdir(parents=True)
    (tmp_path / "engine.py").write_text(ENGINE)
    command = ["check", patterns, "--backend=hip", f"--path={tmp_path}/engine.py:run"]
    document = document_of(*command, status=2, env=variables | {"DMABENCH_NUMA": asked})
    assert document["results"][0]["reason"] == str(cores)
    facts = document["environment"]
    assert words in facts["placement"] and facts["devices"][0]["numa_node"] == 1
    assert facts["vbios"] == "113-TEST" and facts["uuid"] == facts["devices"][0]["uuid"]


@pytest.mark.parametrize("asked", ["near", "999"])
def test_a_bad_numa_node_is_refused(asked):
    finished = dmabench("check", "--backend=cpu", env=os.environ | {"DMABENCH_NUMA": asked})
    assert finished.returncode == 2 and f"DMABENCH_NUMA={asked}" in finished.stderr


def test_nvml_gives_the_links_that_are_up_and_its_refusals(monkeypatch):
    class NVMLError(Exception):
        pass

    def refuse(*_):
        raise NVMLError("Not Supported")

    nvml = types.SimpleNamespace(
        NVMLError=NVMLError,
        NVML_NVLINK_MAX_LINKS=18,
        nvmlInit=lambda: None,
        nvmlDeviceGetHandleByPciBusId=lambda bus_id: bus_id,
        nvmlDeviceGetNvLinkState=lambda _, link: link != 3 if link < 12 else refuse(),
        nvmlDeviceGetCurrPcieLinkWidth=lambda _: 8,
        nvmlDeviceGetMaxPcieLinkWidth=lambda _: 16,
        nvmlDeviceGetCurrPcieLinkGeneration=lambda _: 4,
        nvmlDeviceGetMaxPcieLinkGeneration=lambda _: 5,
        nvmlDeviceGetPcieReplayCounter=refuse,
        nvmlDeviceGetVbiosVersion=lambda _: "96.00",
    )
    monkeypatch.setitem(sys.modules, "pynvml", nvml)
    facts = Connections("cuda", DeviceFacts("card", "sm_90", 1, "ffff:01:00.0")).read()
    assert (facts.fabric, facts.fabric_links_up, facts.fabric_links) == ("NVLink", 11, 12)
    assert (facts.pcie_link, facts.pcie_max_link) == ("gen 4 x8", "gen 5 x16")
    assert facts.unread["pcie_replays"] == "NVMLError: Not Supported"
