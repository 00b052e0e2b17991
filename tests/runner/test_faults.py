import math
from dataclasses import replace
from types import SimpleNamespace

import pytest
from support import BLOCKS, BUILT_IN, FIELDS, GPUS, kinds, largest_buffer_bytes, slow_if_huge

from dmabench.faults import Fault
from dmabench.patterns.sets import SETS
from dmabench.results import Verdict
from dmabench.runner.reduction import Reducer, Target
from dmabench.runner.requests import Case, Limits
from dmabench.runner.selftest import (
    CONCURRENCY_CHECKS,
    can_exist,
    pattern_for,
    selftest_cases,
    try_fault,
)

CASES = selftest_cases(["naive", "pitched", "fused"])
LEDGER_ONLY = {
    "stuck-counter": "byte-count",
    "counter-off-by-chunk": "byte-count",
    "chunk-twice": "duplicate",
}
MEMORY_ONLY = {
    "dropped-tail": "wrong-data",
    "overrun": "stray-write",
    "gap-rewrite": "stray-write",
    "missing-wait": "wrong-data",
    "modified-source": "source-modified",
}
BOTH = {
    "wrong-src-pitch": "src-offset",
    "wrong-dst-pitch": "dst-offset",
    "chunk-skipped": "missing",
    "unpermuted-run": "src-offset",
    "padding-written": "dst-offset",
    "in-place-skipped": "missing",
}


@pytest.mark.parametrize(
    ("backend", "case"),
    [
        pytest.param(
            backend,
            case,
            id=f"{backend}-{case.path}-{case.fault}",
            marks=slow_if_huge(backend, case.pattern),
        )
        for backend in ("cpu", "emulated", *GPUS)
        for case in CASES
        if can_exist(case.fault, backend, profiler=False)
        if backend != "emulated" or case.fault != "wrap-32"  # .ci/run has time for that
    ],
)
def test_each_fault_is_caught_by_the_right_evidence(supervisors, monkeypatch, backend, case):
    supervisor = supervisors(backend)
    if case.fault == "hang":
        monkeypatch.setattr(supervisor, "limits", Limits(stall_seconds=0.5))
    result = try_fault(supervisor, case)
    if result.verdict == "skipped":
        pytest.skip(result.reason)
    assert result.verdict == "pass", result.reason
    evidence = {finding.evidence for finding in result.findings}
    for table, expected in (
        (LEDGER_ONLY, {"ledger"}),
        (MEMORY_ONLY, {"memory"}),
        (BOTH, {"ledger", "memory"}),
    ):
        if case.fault in table:
            assert evidence == expected and table[case.fault] in kinds(result)


@pytest.mark.parametrize("one", [BLOCKS, FIELDS], ids=lambda one: one.name)
@pytest.mark.parametrize("path", ["naive", "fused"])
def test_the_usual_faults_show_with_index_lists_and_in_one_buffer(cpu, path, one):
    expected = LEDGER_ONLY | MEMORY_ONLY | BOTH | {"stale-data": "wrong-data"}
    for fault, kind in expected.items():
        if fault not in CONCURRENCY_CHECKS and pattern_for(Fault(fault)).name in BUILT_IN:
            assert kind in kinds(cpu.run(Case(one, path, Fault(fault)))), fault


def test_a_fault_that_survives_fails_the_selftest(cpu):
    result = try_fault(
        cpu, Case(BUILT_IN["padded-planes-control"], "pitched", Fault.STALLED_CURSOR)
    )
    assert result.verdict == "fail" and "survived" in result.reason


def test_a_planted_case_that_is_skipped_fails_and_says_why(cpu):
    case = Case(BUILT_IN["padded-planes"], "pitched", Fault.STALLED_CURSOR)
    clean = cpu.run(replace(case, fault=None))
    skipped = replace(clean, verdict=Verdict.SKIPPED, reason="the machine was busy")
    result = try_fault(SimpleNamespace(run=lambda one: skipped if one.fault else clean), case)
    assert result.verdict == "fail"
    assert result.reason == "not caught, as its case was skipped: the machine was busy"


def test_the_stalled_cursor_is_named_with_its_counter(cpu):
    result = cpu.run(Case(BUILT_IN["padded-planes"], "pitched", Fault.STALLED_CURSOR))
    assert (result.verdict, result.findings[0].kind) == ("stalled", "no-progress")
    assert "cursor is at dst_offset 104" in result.findings[0].message
    assert "counter at 0" in result.findings[0].message


FUZZED_IN = {
    "unpermuted-run": "indexed",
    "padding-written": "indexed",
    "in-place-skipped": "in-place",
}


def first_failure(supervisor, path, fault):
    for number in range(500):
        one = SETS[FUZZED_IN.get(fault, "catalogue")].random(3, number)
        huge = largest_buffer_bytes(one) > 1 << 32
        if huge == (fault == "wrap-32"):  # the others only take time
            result = supervisor.run(case := Case(one, path, fault))
            if result.failed:
                return case, result
            if result.verdict == "skipped":
                pytest.skip(result.reason)
    pytest.fail("500 patterns did not find it")


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, marks=slow_if_huge("cpu", case.pattern))
        for case in CASES
        if case.fault not in ("hang", "crash", "phantom-row") and not case.concurrency
    ],
    ids=lambda case: f"{case.path}-{case.fault}",
)
def test_fuzzing_finds_each_fault(cpu, case):
    assert first_failure(cpu, case.path, case.fault)[1].findings


def test_the_stalled_cursor_shrinks_to_its_smallest_box(cpu):
    case, _ = first_failure(cpu, "pitched", Fault.STALLED_CURSOR)
    target = Target(lambda result: result.verdict == "stalled", lambda _: True, lambda _: True)
    smallest, _ = Reducer(cpu, case, target).alone([]).patterns
    assert math.prod(smallest.shape) <= 8


@pytest.mark.parametrize("backend", ["emulated", *GPUS])
@pytest.mark.parametrize("name", ["upload-pageable-rows", "download-pageable-rows"])
@pytest.mark.parametrize(
    ("fault", "kind"), [(Fault.WRONG_SRC_PITCH, "src-offset"), (Fault.CHUNK_TWICE, "duplicate")]
)
def test_both_legs_of_a_pageable_copy_are_audited(supervisors, backend, name, fault, kind):
    assert kind in kinds(supervisors(backend).run(Case(BUILT_IN[name], "fused", fault)))
