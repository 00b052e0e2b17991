"""A vendor's known fault is named in the results that it accounts for, and in no others."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from host_hip import environment
from support import BUILT_IN, COMMAND, document_of, pattern, require_backend

from dmabench.analysis.causes import groups_of
from dmabench.faults import Fault
from dmabench.patterns.sets import random_patterns_of
from dmabench.results import Environment, Finding, Result, Verdict
from dmabench.runner.requests import Case, Limits
from dmabench.runner.supervisor import Supervisor
from dmabench.runner.vendor_faults import vendor_faults_in, with_vendor_fault

ROCM_6_3 = 60342134
FIRST_ROW, EARLY_REUSE, LATER_VALUE = "memset-first-row", "pool-early-reuse", "memset-later-value"
LOSES_ROWS = "hipMemset2DAsync first-row"
PINNED_FILL = Case(BUILT_IN["fill-pinned-1b"], "pitched")
RELAY = Case(BUILT_IN["from-pool-flat"], "pool-relay")


def supervisor_with(**settings):
    """On the tests' runtime. A worker keeps the variables that it was started with."""
    require_backend("emulated")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment(**{"version": ROCM_6_3} | settings).items():
            patch.setenv(name, value)
        return Supervisor("hip", [], Limits())


@pytest.fixture(scope="module")
def losing_rows():
    with supervisor_with(fault=LOSES_ROWS) as supervisor:
        yield supervisor


def pinned_fills(count):
    for one in random_patterns_of(["catalogue", "indexed"], 1, count):
        if not one.src:
            yield replace(one, dst=replace(one.dst, memory="pinned"))


def assert_every_failure_is_recognised(supervisor, count):
    cases = [Case(one, "pitched", max_calls=cap) for one in pinned_fills(count) for cap in (9, 999)]
    failures = [result for result in map(supervisor.run, cases) if result.failed]
    assert {one.partial for one in failures} == {False, True}
    assert [one.pattern for one in failures if one.vendor_fault != FIRST_ROW] == []


def test_lost_rows_are_recognised_in_any_fill(losing_rows):
    assert_every_failure_is_recognised(losing_rows, 80)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"version": 70100000, "widths": "elements"}])
def test_lost_rows_are_recognised_in_many_fills(settings):
    with supervisor_with(fault=LOSES_ROWS, **settings) as supervisor:
        assert_every_failure_is_recognised(supervisor, 1000)


def test_a_known_fault_still_fails_and_says_what_it_is(losing_rows):
    result = losing_rows.run(PINNED_FILL)
    assert (result.verdict, result.vendor_fault, result.known) == ("fail", FIRST_ROW, False)
    assert "known fault of HIP 6.2 to 7.x" in result.explanation()[-1]
    assert "sets only its first row" in result.explanation()[-1]


def test_the_case_the_symptom_and_the_runtime_must_all_match(losing_rows):
    facts, case = losing_rows.environment, PINNED_FILL
    result = replace(losing_rows.run(case), vendor_fault=None)
    (finding,) = result.findings

    def fault_with(*findings, case=case, facts=facts):
        shown = replace(result, findings=findings or result.findings)
        return with_vendor_fault(shown, case, facts).vendor_fault

    assert fault_with() == FIRST_ROW
    assert not fault_with(facts=replace(facts, backend="hip-on-cuda"))
    assert not fault_with(facts=replace(facts, runtime="HIP 6.1"))
    assert not fault_with(case=replace(case, path="naive"))
    assert not fault_with(case=replace(case, fault=Fault.DROPPED_TAIL))
    on_device = replace(case.pattern, dst=replace(case.pattern.dst, memory="device"))
    assert not fault_with(case=replace(case, pattern=on_device))
    assert not fault_with(replace(finding, offset=finding.offset + 1))
    assert not fault_with(replace(finding, message=finding.message.replace("108 ", "109 ")))
    assert not fault_with(finding, replace(finding, kind="stray-write"))


@pytest.mark.parametrize(
    ("fault", "case", "named"),
    [
        ("hipFreeAsync early", RELAY, EARLY_REUSE),
        ("hipStreamWaitEvent 0 1", RELAY, None),
        ("hipMemset2DAsync 0", PINNED_FILL, None),
    ],
)
def test_another_fault_in_the_same_case_is_not_excused(fault, case, named):
    with supervisor_with(fault=fault) as supervisor:
        result = supervisor.run(case)
    assert (result.verdict, result.vendor_fault) == ("fail", named)


def test_only_a_few_whole_memsets_in_a_long_queue_are_put_down_to_the_race():
    """The first result is cut from one that HIP 6.3.3 gave on the emulator."""
    dst = {"strides": [4501, 2217, 1007, 5]}
    fill = pattern(op="fill", shape=[1500, 2, 2, 200], itemsize=5, value="1122334455", dst=dst)

    def fault_with(count="2,400", found=0x44, rows=10_500):
        message = f"chunk 680 at index [170, 0, 0, 0]: {count} wrong bytes; at offset 765171"
        finding = Finding(
            "wrong-data", message, "memory", offset=765171, expected=0x22, actual=found
        )
        sizes = {"bytes": 6_000_000, "chunks": 6000, "chunks_checked": 6000, "rows": rows}
        result = Result(fill.name, "pitched", Verdict.FAIL, findings=(finding,), **sizes)
        facts = Environment(backend="hip", runtime="HIP 6.3")
        return with_vendor_fault(result, Case(fill, "pitched"), facts).vendor_fault

    assert fault_with() == LATER_VALUE
    assert fault_with(found=0x9F) == LATER_VALUE  # a byte of some kernel's arguments
    assert not fault_with(count="1", found=0x23)  # a flipped bit
    assert not fault_with(found=0xE4)  # never written
    assert not fault_with(count="1,200,000")  # every time
    assert not fault_with(rows=700)

    # One memset for each byte, so that only the byte itself tells the race from a flipped bit.
    value = (bytes(range(251)) * 9)[:2000].hex()
    fill = pattern(op="fill", shape=[1], itemsize=2000, value=value, dst={"strides": [2000]})
    assert fault_with(count="3", rows=2000) == LATER_VALUE
    assert not fault_with(count="1", found=0x23, rows=2000)
    assert not fault_with(count="3", found=0xDD, rows=2000)  # the inverse, so never written


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["--path=pitched", "--only=fill-pinned-[18]b"], FIRST_ROW),
        (["--path=pool-relay", "--ordering", "--only=from-pool-flat"], EARLY_REUSE),
    ],
)
def test_amds_own_runtime_has_them(words, named):
    require_backend("emulated")
    if not os.environ.get("DMABENCH_TEST_ROCM"):
        pytest.skip("DMABENCH_TEST_ROCM names no prefix with AMD's runtime")
    emulate = Path(__file__).parent.parent / "amd/emulate"
    command = [emulate, *COMMAND, "check", "--backend=hip", "--stall-seconds=60", "--json=-"]
    finished = subprocess.run([*command, *words], capture_output=True, timeout=600)
    assert finished.returncode == 1
    assert {one["vendor_fault"] for one in json.loads(finished.stdout)["results"]} == {named}


@pytest.mark.parametrize(
    ("backend", "runtime", "names"),
    [
        ("hip", "HIP 6.1", [EARLY_REUSE, LATER_VALUE]),
        ("hip", "HIP 6.3", [FIRST_ROW, EARLY_REUSE, LATER_VALUE]),
        ("hip", "HIP 7.15", [FIRST_ROW, EARLY_REUSE]),
        ("hip", "HIP 8.0", []),
        ("hip-on-cuda", "HIP 7.1", []),
        ("cpu", None, []),
    ],
)
def test_the_releases_of_each_fault(backend, runtime, names):
    faults = vendor_faults_in(Environment(backend=backend, runtime=runtime))
    assert [fault.name for fault in faults] == names


def test_fuzz_goes_on_past_it_and_still_exits_1(tmp_path):
    require_backend("emulated")
    words = ["fuzz", "--backend=hip", "--path=pitched", "--seed=1", "--only=fuzz-1-5[23]"]
    env = environment(version=ROCM_6_3, fault=LOSES_ROWS)
    document = document_of(*words, status=1, env=env, cwd=tmp_path)
    marks = [result["vendor_fault"] for result in document["results"]]
    assert marks == [FIRST_ROW, None]
    (group,) = document["groups"]
    assert group["symptom"] == f"fail: wrong-data, the known fault {FIRST_ROW}"


def test_a_new_failure_with_the_same_finding_is_in_another_group(losing_rows):
    known = losing_rows.run(PINNED_FILL)
    groups = groups_of([known, replace(known, pattern="other", vendor_fault=None)])
    assert [group.patterns for group in groups] == [(known.pattern,), ("other",)]
