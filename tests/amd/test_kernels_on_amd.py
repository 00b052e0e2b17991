"""dmabench's own kernels run as AMD machine code, on AMD's runtime, and give the right bytes."""

from dataclasses import replace
from functools import cache

import pytest
from on_emulator import call
from support import BUILT_IN, FIELDS, ROOT, largest_buffer_bytes, pattern
from test_code_objects import STEPS

from dmabench.faults import Fault
from dmabench.fused.launcher import kernel_of
from dmabench.fused.tuning import current_tuning
from dmabench.patterns.sets import patterns_of
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.launch import Build
from dmabench.plan.legs import kernel_transfers, request_of
from dmabench.results import Verdict
from dmabench.runner.requests import Case, ConcurrencyCheck

pytestmark = pytest.mark.slow

ROWS = BUILT_IN["align-drifting-rows"]
# No byte is left that could mark a gap, so the checker must prepare its destination differently.
EVERY_NIBBLE = pattern(op="fill", shape=[5], itemsize=16, value=bytes(range(0, 256, 17)).hex())


@cache
def sample():
    """For each family and source file of the built-in sets, a pattern and its plan.

    It is the one that moves most, of those that are small enough to interpret quickly.
    """
    chosen = {}
    for one in patterns_of(["catalogue", "indexed", "in-place"]):
        for transfer in kernel_transfers(request_of(one)):
            plan, span_bytes = plan_kernel(transfer, current_tuning()), largest_buffer_bytes(one)
            merit = transfer.payload_bytes if span_bytes <= 64 << 10 else -span_bytes
            key = plan.family, plan.source
            if key not in chosen or merit > chosen[key][0]:
                chosen[key] = merit, one, plan
    return {key: (one, plan) for key, (_, one, plan) in chosen.items()}


def fused_runs(architecture):
    cases = [Case(one, "fused") for one, _ in sample().values()]
    runs = call("watched_cases:run_cases", cases, architecture=architecture)
    return dict(zip(sample(), runs, strict=True))


@pytest.fixture(scope="module")
def runs_on():
    return cache(fused_runs)


@pytest.mark.parametrize("architecture", ["gfx942", "gfx90a"])
def test_a_kernel_of_every_family_passes_in_its_timed_and_its_audit_build(runs_on, architecture):
    for key, (result, launched, _) in runs_on(architecture).items():
        assert result.verdict is Verdict.PASS, (key, result)
        assert {
            kernel_of(sample()[key][1], build) for build in (Build.TIMED, Build.AUDIT)
        } <= launched


def test_every_fused_source_is_in_the_sample_or_is_that_of_copy_many():
    sources = {file.name for file in (ROOT / "kernels/fused").glob("*.cu")}
    assert sources - {source for _, source in sample()} == {"many.cu"}


def test_copy_fill_and_copy_many_give_numpys_bytes():
    calls = range(24)  # each of the four on each of the six routes
    entries, files = call("watched_cases:make_array_calls", calls)
    assert [entry["verdict"] for entry in entries] == ["pass"] * len(calls), entries
    assert "fused/many.cu" in files


def test_every_kernel_of_the_checker_runs(runs_on):
    beside_a_writer = Case(ROWS, "fused", concurrency=ConcurrencyCheck.NEIGHBOURS)
    cases = [
        Case(EVERY_NIBBLE, "naive"),
        Case(FIELDS, "naive"),
        Case(EVERY_NIBBLE, "writes-and-skips"),
        replace(beside_a_writer, fault=Fault.GAP_REWRITE),
        beside_a_writer,
    ]
    runs = call("watched_cases:run_cases", cases)
    fill, in_place, skipped, rewriting, innocent = (result for result, _, _ in runs)
    assert fill.verdict is in_place.verdict is Verdict.PASS, (fill, in_place)
    assert skipped.notes == ("the engine wrote to the destination before it skipped",)
    assert "undoing another write" in rewriting.findings[0].message
    # Whether it can also pass depends on the host's thread having a core to itself.
    assert innocent.findings == ()
    launched = set().union(*(kernels for _, kernels, _ in [*runs, *runs_on("gfx942").values()]))
    assert {dict(one.defines)["STEP"] for one in launched if "check" in one.file} == set(STEPS)
