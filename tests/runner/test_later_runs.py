"""What only a case's later runs can show: special data, kept state, and reach past the buffers."""

import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from host_hip import environment
from support import BUILT_IN, GPUS, dmabench, document_of, kinds, pattern, require_backend

from dmabench.faults import Fault
from dmabench.runner.requests import Case, Limits, Setup
from dmabench.runner.supervisor import Supervisor

ENGINES = Path(__file__).with_name("stateful_engines.py")
ROWS = {"shape": [300, 30], "src": {"strides": [64, 1]}, "dst": {"strides": [32, 1]}}
VIRTUAL_MEMORY_ATTRIBUTE = 89


@pytest.fixture
def run(supervisors, request):
    """The engines keep their state by pattern, so each test's has a name of its own."""

    def run(engine, timed=False, backend="cpu", name="", **keys):
        one = pattern(name=f"{request.node.name} {engine} {name}".strip(), **keys or ROWS)
        return supervisors(backend).run(Case(one, f"{ENGINES}:{engine}", timed=timed))

    return run


def special_elements():
    for dtype in ("<f2", "<f4", "<f8"):
        tiny = np.finfo(dtype).smallest_subnormal
        for value in (0.0, -0.0, np.inf, -np.inf, np.nan, tiny, -tiny):
            yield np.array(value, dtype).tobytes()
        yield b"\xff" * np.dtype(dtype).itemsize
    yield struct.pack("<H", 0x7F80)  # bfloat16's infinity
    yield struct.pack("<I", 0x7F800001)  # a signalling NaN


@pytest.mark.parametrize("element", list(special_elements()), ids=bytes.hex)
@pytest.mark.parametrize("step", [1, 3, 512])
def test_a_lost_special_value_shows_in_any_copy_of_16_kib(run, element, step):
    size = len(element)
    keys = {"shape": [(16 << 10) // size], "itemsize": size, "src": {"strides": [step * size]}}
    result = run("loses_the_element_in_its_name", name=f"-{element.hex()}", **keys)
    assert kinds(result) == {"wrong-data"}


@pytest.mark.parametrize("byte", ["00", "35", "5a", "a5", "e0", "e5", "ef", "ff"])
def test_a_lost_byte_value_shows(run, byte):
    result = run("loses_the_element_in_its_name", name=f"-{byte}", shape=[16 << 10])
    assert kinds(result) == {"wrong-data"}


@pytest.mark.parametrize("size", [64, 256, 4096, 1 << 16])
def test_a_block_of_zeros_that_is_left_out_shows(run, size):
    result = run("leaves_out_zero_blocks", name=f"-{size}", shape=[256 * size])
    assert kinds(result) == {"wrong-data"}


@pytest.mark.parametrize(
    ("engine", "words"),
    [
        ("stale_by_pattern", "new data at the same addresses"),
        ("stale_while_the_pointers_stay", "new data at the same addresses"),
        ("caches_the_source_pointer", "at new addresses"),
        ("caches_the_destination_pointer", "at new addresses"),
    ],
)
def test_state_kept_from_an_earlier_run_shows(run, engine, words):
    result = run(engine)
    assert result.verdict == "fail" and "wrong-data" in kinds(result)
    assert result.reason.startswith("the first run was right") and words in result.reason


def test_a_fill_to_a_cached_pointer_shows(run):
    result = run("caches_the_destination_pointer", op="fill", shape=[1 << 16], value="00")
    assert kinds(result) == {"wrong-data", "stray-write"}


def test_the_ledger_of_a_later_run_is_judged(run):
    assert kinds(run("keeps_its_counter", shape=[64])) == {"byte-count"}
    assert run("loops_in_its_second_run", shape=[64]).verdict == "stalled"


@pytest.mark.parametrize("call", range(2, 17))
def test_one_dropped_call_costs_a_timed_case_its_time(run, call):
    result = run("drops_the_call_in_its_name", timed=True, name=f"-{call}")
    assert (result.verdict, result.timing) == ("fail", None)


def test_a_timed_sample_has_data_of_its_own(run):
    result = run("stale_from_its_tenth_call", timed=True)
    assert result.reason == "the checked runs were right, but a timed one was not"


@pytest.mark.parametrize(
    ("engine", "keys"),
    [
        ("right", ROWS),
        ("advances_its_pointers", ROWS),
        (
            "hard_wired",
            {"shape": [3, 16], "src": {"strides": [32, 1], "offset": 7}, "dst": {"offset": 2}},
        ),
    ],
)
def test_right_engines_pass_and_are_timed(run, engine, keys):
    result = run(engine, timed=True, **keys)
    assert result.verdict == "pass" and result.timing


def test_rows_may_be_recorded_from_several_threads(run):
    result = run("records_from_four_threads", shape=[60_000, 4], src={"strides": [8, 1]})
    assert (result.verdict, result.chunks_checked) == ("pass", 60_000)


@pytest.mark.parametrize(
    ("engine", "size", "offset"),
    [
        ("reads_one_byte_more", 768, 768),
        ("reads_one_byte_more", 1 << 21, 1 << 21),
        ("reads_one_byte_before", 77, -1),
    ],
)
def test_a_read_outside_the_source_is_placed(run, engine, size, offset):
    result = run(engine, shape=[size])
    (finding,) = result.findings
    assert (result.verdict, finding.kind, finding.offset) == ("crashed", "stray-read", offset)
    assert f"offset {offset} of the source, outside its {size} bytes" in result.reason


def test_a_read_up_to_the_next_multiple_of_256_is_allowed(run):
    assert run("reads_one_byte_more", shape=[767]).verdict == "pass"


@pytest.mark.parametrize("stride", [2_130_048, 50_000_001, -3_000_000])
def test_a_write_one_plane_too_far_is_placed_however_far_apart_they_lie(run, stride):
    offset = max(-2 * stride, 0)
    dst = {"strides": [stride, 1], "offset": offset}
    result = run("writes_one_plane_more", shape=[3, 16], dst=dst)
    assert result.verdict == "crashed" and not result.findings
    assert f"offset {offset + 3 * stride} of the destination, outside" in result.reason


@pytest.mark.parametrize(
    "engine", ["right", "writes_into_the_middle_of_a_gap", "writes_beside_the_payload_later"]
)
def test_long_gaps_are_checked_whole_once_and_then_sampled(run, engine):
    result = run(engine, shape=[2, 16], dst={"strides": [(1 << 30) + 5, 1]})
    if engine == "right":
        assert result.verdict == "pass" and "sampled in later ones" in result.notes[0]
    else:
        assert kinds(result) == {"stray-write"}


@pytest.mark.parametrize(
    "value", [None, "7b", bytes(range(256)).hex()], ids=["copy", "fill", "any"]
)
def test_a_skip_after_a_write_gains_a_note(run, value):
    keys = {"op": "fill", "value": value, "itemsize": len(value) // 2} if value else {}
    result = run("writes_and_skips", shape=[9], **keys)
    assert (result.verdict, result.reason) == ("skipped", "too late")
    assert result.notes == ("the engine wrote to the destination before it skipped",)
    assert run("only_skips", shape=[9], **keys).notes == ()


def test_a_skip_after_a_write_to_the_source_gains_a_note(run):
    assert run("spoils_the_source_and_skips").notes == (
        "the engine wrote to the source before it skipped",
    )


def test_a_skip_in_a_later_run_is_no_pass(run):
    result = run("skips_later")
    assert result.verdict == "skipped" and "skipped a later one" in result.notes[0]


def test_notes_reach_the_terminal():
    finished = dmabench(
        "check", "--backend=cpu", "--only=size-copy-1", f"--path={ENGINES}:writes_and_skips"
    )
    assert "wrote to the destination before it skipped" in finished.stdout


CRASHES = """
#include <stdlib.h>
void faults(void) { *(volatile char*)8 = 0; }
void aborts(void) { abort(); }
void jumps_away(void) { ((void (*volatile)(void))8)(); }
"""


def test_a_crash_has_its_native_stack(tmp_path):
    library = tmp_path / "libcrashing.so"
    command = ["g++", "-xc", "-", "-shared", "-fPIC", "-o", library]
    subprocess.run(command, input=CRASHES, text=True, check=True)
    setup = Setup(variables=(("CRASHING_LIBRARY", str(library)),))
    with Supervisor("cpu", [], Limits(), setup) as supervisor:
        for function in ("faults", "aborts", "jumps_away"):
            case = Case(pattern(name=function, shape=[1]), f"{ENGINES}:crashes_in_a_library")
            result = supervisor.run(case)
            assert result.verdict == "crashed" and "in crashes_in_a_library" in result.stack
            if function != "jumps_away":  # which leaves no frame to start from
                assert f"{function}+0x" in result.reason and "in libcrashing.so" in result.stack


@pytest.mark.parametrize("backend", ["emulated", *GPUS])
@pytest.mark.parametrize("memory", ["device", "pinned", "pageable", "pool", "managed"])
def test_each_kind_of_memory_is_fenced_or_the_result_says_so(supervisors, backend, memory):
    one = pattern(shape=[512], src={"memory": memory}, dst={"memory": memory})
    result = supervisors(backend).run(Case(one, "fused"))
    assert result.verdict == "pass"
    if memory in ("pool", "managed"):
        (note,) = result.notes
        assert note.startswith(f"{memory} memory was not fenced")
    else:
        planted = supervisors(backend).run(Case(one, "fused", Fault.OVER_READ))
        assert (result.notes, planted.verdict, kinds(planted)) == ((), "crashed", {"stray-read"})


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"without": VIRTUAL_MEMORY_ATTRIBUTE}, "this device does not offer it"),
        ({"fault": "hipMemCreate 2"}, "hipErrorOutOfMemory"),
    ],
)
def test_a_device_that_cannot_fence_still_gets_new_addresses(settings, words):
    require_backend("emulated")
    command, variables = ["check", "--backend=hip", "--only=size-copy-64"], environment(**settings)
    for result in document_of(*command, env=variables)["results"]:
        assert result["verdict"] == "pass" and words in result["notes"][0]


@pytest.mark.parametrize("memory", ["device", "pinned"])
@pytest.mark.parametrize(("offset", "words"), [(511, None), (512, "past the end"), (-1, "before")])
def test_a_kernel_that_reads_outside_the_source_is_caught(run, memory, offset, words):
    keys = {"shape": [512], "src": {"memory": memory}, "name": str(offset)}
    result = run("kernel_reads_at_the_offset_in_its_name", backend="cuda", **keys)
    if words:
        assert (result.verdict, kinds(result)) == ("crashed", {"stray-read"})
        assert words in result.findings[0].message
    else:
        assert result.verdict == "pass"


def test_a_kernel_that_writes_one_plane_too_far_is_not_taken_for_a_reader(run):
    keys = {"shape": [2], "dst": {"strides": [40 << 20]}}
    result = run("kernel_writes_one_plane_more", backend="cuda", **keys)
    assert result.failed and "stray-read" not in kinds(result)


def test_separate_calls_are_all_issued_once_and_the_result_is_of_that_run(cpu):
    result = cpu.run(Case(BUILT_IN["tall-transpose"], "naive"))
    assert not result.partial and result.rows == result.chunks_checked == result.chunks > 20_000


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [(Fault.LOST_VALUE, "fail"), (Fault.STALE_DATA, "fail"), (Fault.OVER_READ, "crashed")],
)
def test_the_fewest_later_runs_still_find_each_kind_of_fault(cpu, fault, verdict):
    many_calls = pattern(shape=[4096], itemsize=4, src={"strides": [8], "offset": 4})
    assert cpu.run(Case(many_calls, "naive", fault)).verdict == verdict
