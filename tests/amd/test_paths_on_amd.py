"""naive, pitched, graph and pool-relay on AMD's runtime; and planted faults are caught there."""

import re

import pytest
from on_emulator import HERE, call, document_of, outcome_of, surprises
from support import largest_buffer_bytes

from dmabench.patterns.catalogue import catalogue
from dmabench.patterns.files import save
from dmabench.patterns.model import is_indexed, sides
from dmabench.patterns.sets import patterns_of
from dmabench.plan.calls import plan_naive, transfer_for_calls
from dmabench.plan.pitched import Rules, plan_pitched
from dmabench.results import Verdict
from dmabench.runner.requests import Case

pytestmark = pytest.mark.slow

ROWS = "align-drifting-rows"
MOST_CALLS = 300  # too few to fill HIP's ring of kernel arguments, and meet its race
ONE_ROW = {"copy-1d", "memset8-1d", "memset16-1d", "memset32-1d", "staged"}
# HIP 6.3 has no 2-D memsets of 16 or 32 bits, so the branches that need those cannot be reached.
BRANCHES = {
    "naive": ONE_ROW,
    "graph": ONE_ROW,
    "pitched": ONE_ROW
    | {"copy-2d", "copy-3d", "memset8-2d", "seed8", "plane-by-plane"}
    | {"double-row", "double-rows", "double-planes"},
}


def programs_of(one):
    transfer, memsets = transfer_for_calls(one), one.dst.memory != "pageable"
    pitched = plan_pitched(transfer, Rules(memsets, (1 << 31) - 2, widest_2d_memset_bytes=1))
    return {"naive": plan_naive(transfer, memsets), "pitched": pitched}


@pytest.fixture(scope="module")
def sample():
    """For each branch with each pair of memories, alone and in a loop, a pattern that takes it.

    AMD's runtime chooses between its kernels, copy engines and the host by the kinds of memory.
    """
    chosen = {}
    for one in patterns_of(["catalogue", "indexed", "in-place"]):
        programs = programs_of(one)
        calls = max(program.call_count for program in programs.values())
        if largest_buffer_bytes(one) > 1 << 20 or calls > MOST_CALLS:
            continue
        memories = tuple(side.memory for side in sides(one).values())
        for path, program in programs.items():
            for branch in {each.branch for each in program.calls}:
                key = path, branch, memories, bool(program.axes), is_indexed(one)
                chosen.setdefault(key, one)
    return list({one.name: one for one in chosen.values()}.values())


def test_the_sample_passes_but_for_amds_known_faults(sample, tmp_path):
    save(tmp_path / "sample.json", sample)
    paths = [f"--path={path}" for path in BRANCHES]
    document = document_of("check", tmp_path / "sample.json", *paths, status=1)
    results = document["results"]
    assert document["environment"]["device"] == "Emulated gfx942"
    assert len(results) == len(BRANCHES) * len(sample)
    assert surprises(results) == []
    assert set(map(outcome_of, results)) == {"pass", "skipped", "memset-first-row"}


@pytest.mark.parametrize("path", BRANCHES)
def test_every_branch_is_issued_by_a_case_that_passes(sample, path):
    planned = "pitched" if path == "pitched" else "naive"
    needed = {}
    for one in sorted(sample, key=lambda one: one.dst.memory != "device"):
        for each in programs_of(one)[planned].calls:
            needed.setdefault(each.branch, Case(one, path))
    runs = call("watched_cases:run_cases", list(needed.values()))
    assert [result for result, _, _ in runs if result.verdict is not Verdict.PASS] == []
    assert set().union(*(branches for _, _, branches in runs)) == BRANCHES[path]


def test_the_catalogue_has_no_other_branch():
    every = [program for one in catalogue() for program in programs_of(one).values()]
    assert {each.branch for program in every for each in program.calls} == BRANCHES["pitched"]


def test_pool_relay_meets_amds_known_fault():
    """A case escapes it now and then, when the host is slower than the GPU."""
    results = document_of("check", "--path=pool-relay", "--only=align-copy-3-*", status=1)[
        "results"
    ]
    assert set(map(outcome_of, results)) - {"pass"} == {"pool-early-reuse"}


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["--path=pitched", "--only=fill-pinned-[18]b"], "memset-first-row"),
        (["--path=pool-relay", "--ordering", "--only=from-pool-flat"], "pool-early-reuse"),
    ],
)
def test_these_cases_always_meet_a_known_fault(words, named):
    results = document_of("check", *words, status=1)["results"]
    assert {one["vendor_fault"] for one in results} == {named}


def test_a_planted_wrong_offset_fails():
    paths = [f"--path={path}" for path in ("naive", "pitched", "fused")]
    document = document_of("check", f"--only={ROWS}", "--inject=wrong-src-pitch", *paths, status=1)
    assert [outcome_of(result) for result in document["results"]] == ["fail"] * len(paths)
    for result in document["results"]:
        assert "wrong-data" in {finding["kind"] for finding in result["findings"]}


def crash_of(*arguments):
    """The reason of one case, which AMD's runtime must have aborted."""
    (result,) = document_of("check", *arguments, status=1)["results"]
    assert result["verdict"] == "crashed"
    assert "killed by SIGABRT" in result["reason"]
    assert "libhsa-runtime64" in result["stack"]
    return result["reason"]


def test_a_planted_wild_write_is_a_crash_whose_address_is_placed_in_the_destination():
    reason = crash_of("--only=size-copy-4096", f"--path={HERE}/programs/wild_engine.py:run")
    (offset,) = re.findall(r"offset (\d+) of the destination, outside its 4096 bytes", reason)
    assert 0 <= (512 << 10) - int(offset) < 4096  # AMD reports only the page


def test_a_planted_wild_write_of_a_fused_kernel_is_a_crash_with_its_address():
    assert "at address 0x1000:" in crash_of(f"--only={ROWS}", "--path=fused", "--inject=crash")


def test_a_planted_read_past_the_source_is_a_crash_whose_address_is_placed_in_the_source():
    reason = crash_of("--only=fence-rows-4b", "--path=fused", "--inject=over-read")
    assert re.search(r"offset (\d+) of the source, outside its \1 bytes", reason), reason
