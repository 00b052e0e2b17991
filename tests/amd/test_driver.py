"""The emulated driver under AMD's runtime alone: transfers, waits, faults and refusals."""

import re
import signal

import pytest
from on_emulator import attempt, call, succeed

pytestmark = pytest.mark.slow

SDMA_QUEUE, COMPUTE_QUEUE = 1, 2
NOT_MAPPED, READ_ONLY = (
    "Page not present or supervisor privilege",
    "Write access to a read-only page",
)


@pytest.mark.parametrize("architecture", ["gfx942", "gfx90a"])
def test_there_are_two_gpus_whose_names_say_that_they_are_emulated(architecture):
    assert (
        call("probes:device_names", architecture=architecture) == [f"Emulated {architecture}"] * 2
    )


@pytest.mark.parametrize(
    ("architecture", "uses_sdma"), [("gfx942", True), ("gfx942", False), ("gfx90a", True)]
)
def test_hips_own_transfers_leave_the_right_bytes(architecture, uses_sdma):
    """Without copy engines, ROCr's own blit kernels take over from them."""
    # At this level and with this mask, HIP names each kernel that it launches.
    variables = {"HSA_ENABLE_SDMA": f"{uses_sdma:d}", "AMD_LOG_LEVEL": "3", "AMD_LOG_MASK": "128"}
    outcome = succeed("transfers:every_transfer", architecture=architecture, variables=variables)
    assert len(outcome.answer) == 7 * 18 + 19
    assert [name for name, is_right in outcome.answer.items() if not is_right] == []
    assert set(re.findall(r"ShaderName : __amd_rocclr_(\w+)", outcome.errors)) >= {
        *("copyBuffer", "copyBufferRect", "copyBufferRectAligned"),
        *("fillBufferAligned", "fillBufferAligned2D"),
    }
    assert ("sdma copy" in outcome.log) == uses_sdma
    assert "sdma box" in outcome.log or not uses_sdma


def test_the_driver_answers_on_each_of_its_descriptors_and_no_other():
    """A probe opens a second one, while the runtime waits for memory faults on the first."""
    assert call("probes:descriptors_that_reach_the_driver") == ["first", "second", "copy"]


def test_a_kernel_that_spins_does_not_hold_up_another_stream():
    assert call("probes:streams_that_wait_for_each_other") == [7, 7]


def test_a_copy_engine_waits_for_an_event():
    outcome = succeed("probes:copy_after_an_event")
    assert outcome.answer == (0, 1 << 20)
    assert "sdma copy" in outcome.log


@pytest.mark.parametrize(
    ("program", "node", "reason"),
    [
        ("read_past_a_mapping", 1, NOT_MAPPED),
        ("write_a_read_only_mapping", 1, READ_ONLY),
        ("write_freed_memory", 1, NOT_MAPPED),
        ("write_pageable_memory", 1, NOT_MAPPED),
        ("write_another_gpus_memory", 2, NOT_MAPPED),
    ],
)
def test_amds_runtime_reports_a_memory_fault_and_aborts(program, node, reason):
    """Each program first makes a like access that is allowed."""
    outcome = attempt(f"probes:{program}")
    _, forbidden = re.findall(r"touching (\w+)", outcome.errors)
    page = int(forbidden, 16) // 4096 * 4096
    assert outcome.status == -signal.SIGABRT
    assert f"Memory access fault by GPU node-{node} " in outcome.errors
    assert f"on address {page:#x}. Reason: {reason}." in outcome.errors


@pytest.mark.parametrize(
    ("program", "arguments", "reason"),
    [
        ("make_request", [0x1E], "unknown driver request 0x1e"),
        ("make_render_node_request", [0x6401], "unknown kind of request 0x6401"),
        ("submit_packet", [0, []], "unknown queue type 0x0"),
        ("submit_packet", [SDMA_QUEUE, [0x0011]], "unknown SDMA packet 0x11"),
        ("submit_packet", [COMPUTE_QUEUE, [0x0004]], "unknown AQL packet of type 0x4"),
        ("submit_packet", [COMPUTE_QUEUE, [0x90000]], "unknown AQL packet of AMD's format 0x9"),
    ],
)
def test_an_unknown_request_or_packet_stops_the_run_and_names_itself(program, arguments, reason):
    outcome = attempt(f"probes:{program}", *arguments)
    assert (outcome.status, outcome.errors) == (-signal.SIGABRT, f"emulator: {reason}\n")


def test_a_copy_engine_faults_as_a_kernel_does():
    copy_from_nowhere = [0x0001, 15, 0, 0x5010, 0, 0x6000, 0]
    outcome = attempt("probes:submit_packet", SDMA_QUEUE, copy_from_nowhere)
    assert outcome.status == -signal.SIGABRT
    assert f"on address 0x5000. Reason: {NOT_MAPPED}." in outcome.errors
