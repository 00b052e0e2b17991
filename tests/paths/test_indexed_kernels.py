"""The fused path on index lists: each kind of kernel, each pass on the host, and their plans."""

from dataclasses import replace

import numpy as np
import pytest
from brute_force import small_patterns
from support import kinds, run_here

from dmabench.backends import kernel_cache
from dmabench.faults import Fault
from dmabench.fused.tuning import MAX_HOST_BLOCKS
from dmabench.patterns.model import Pattern, Side, default_value
from dmabench.plan.device import launch
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.host import plan_host
from dmabench.plan.legs import request_of, transfer_for
from dmabench.plan.tuning import H200
from dmabench.reporting.explanation import explain
from dmabench.runner.requests import Case

TO, FROM = [5, -1, 0, 2, 1, 7], [3, 3, -1, 0, 3, 6]


def copy(name, entry, itemsize, dst, src):
    return Pattern(name, "copy", (len(TO), *entry), itemsize, dst, src)


def fill(name, entry, itemsize, dst):
    return Pattern(name, "fill", (len(TO), *entry), itemsize, dst, value=default_value(itemsize))


def to(*strides, offset=0, memory="device"):
    return Side(strides, offset, memory, TO)


def from_(*strides, offset=0, memory="device"):
    return Side(strides, offset, memory, FROM)


LAYERS = copy("layers", (20, 512), 1, to(512, 4096, 1), from_(10240, 512, 1))
ODD = copy("odd", (3, 333), 1, to(-1003, 334, 1, offset=7025), from_(1001, 333, 1, offset=2))
QUICK = [
    LAYERS,
    ODD,
    copy("equal-odd-pitches", (255,), 1, to(255, 1), from_(255, 1)),
    copy("upload", (512,), 1, to(512, 1), from_(512, 1, memory="pageable")),
    copy("download", (512,), 1, to(512, 1, memory="pageable"), from_(512, 1)),
    copy("one-buffer", (256,), 1, to(512, 1), replace(from_(512, 1, offset=256), buffer="dst")),
]
OTHERS = [
    copy("fields", (7,), 8, Side((8, 48)), from_(8, 800)),
    copy("transposed", (33, 18), 4, to(2376, 72, 4), Side((2376, 4, 132))),
    copy("mirrored", (17, 40), 2, to(1360, 80, 2), from_(1360, 80, -2, offset=78)),
    copy("pixels", (50,), 3, to(200, 4), from_(150, 3)),
    copy("long", (70_001,), 1, to(70_001, 1), from_(70_003, 1)),
    fill("aligned", (20, 16), 16, to(256, 2048, 16)),
    fill("short-value", (111,), 3, to(335, 3, offset=1)),
    fill("long-value", (40,), 237, to(9481, 237)),
]


def run(backend, one, fault=None):
    return run_here(backend, Case(one, "fused", fault))


def planned(one):
    return plan_kernel(transfer_for(request_of(one)), H200)


@pytest.mark.parametrize("backend", ["cpu", "emulated", "cuda"])
def test_blocks_at_any_alignment_and_in_any_memory(backend):
    for one in QUICK:
        assert run(backend, one).verdict == "pass", one.name


@pytest.mark.parametrize(
    "backend", ["cpu", pytest.param("emulated", marks=pytest.mark.slow), "cuda"]
)
def test_other_entries(backend):
    for one in OTHERS + (small_patterns(150) if backend == "cpu" else []):
        assert run(backend, one).verdict == "pass", one


@pytest.mark.parametrize("backend", [pytest.param("emulated", marks=pytest.mark.slow), "cuda"])
@pytest.mark.parametrize("one", [LAYERS, ODD], ids=lambda one: one.name)
def test_wide_offsets_in_one_looping_block(monkeypatch, backend, one):
    monkeypatch.setattr(launch, "_NARROW_LIMIT", 0)
    monkeypatch.setenv(MAX_HOST_BLOCKS, "1")
    one = replace(one, src=replace(one.src, memory="pinned"))
    assert run(backend, one).verdict == "pass"


@pytest.mark.parametrize(
    "backend", ["cpu", pytest.param("emulated", marks=pytest.mark.slow), "cuda"]
)
@pytest.mark.parametrize(
    ("fault", "found"),
    [
        (Fault.CHUNK_SKIPPED, "missing"),
        (Fault.CHUNK_TWICE, "duplicate"),
        (Fault.DROPPED_TAIL, "wrong-data"),
        (Fault.OVERRUN, "stray-write"),
        (Fault.WRONG_SRC_PITCH, "src-offset"),
    ],
)
def test_a_planted_fault_is_in_an_entry_that_moves(backend, fault, found):
    assert found in kinds(run(backend, ODD, fault))


@pytest.mark.slow
def test_a_kernel_that_misreads_its_lists_shows_in_the_ledger(monkeypatch):
    real = kernel_cache.kernel_source
    right, wrong = "i64(place) * list.pitch", "i64(place ^ side) * list.pitch"
    monkeypatch.setattr(kernel_cache, "kernel_source", lambda *k: real(*k).replace(right, wrong))
    assert {"src-offset", "wrong-data"} <= kinds(run("emulated", LAYERS))


def test_a_plan_does_not_depend_on_what_the_lists_hold():
    other = replace(LAYERS, dst=replace(LAYERS.dst, indices=[2, 3, 4, 5, 6, 7]))
    assert planned(other) == planned(LAYERS)
    assert len({plan_host(transfer_for(request_of(one))) for one in (other, LAYERS)}) == 1


@pytest.mark.parametrize("block_bytes", [256, 1000, 1152, 32 << 10, 2 << 20])
@pytest.mark.parametrize("memories", [("pinned", "device"), ("device", "pinned")])
def test_host_memory_gets_at_most_eight_blocks(memories, block_bytes):
    indices = np.arange((64 << 20) // block_bytes + 1)
    dst, src = (Side((block_bytes, 1), 0, memory, indices) for memory in memories)
    plan = planned(Pattern("swap", "copy", (len(indices), block_bytes), 1, dst, src))
    assert plan.grid_blocks <= 8 < plan.blocks


@pytest.mark.parametrize(("entry_bytes", "prefetches"), [(8, 0), (56, 1), (64, 0)])
def test_scattered_entries_prefetch_the_sectors_that_they_write_in_part(entry_bytes, prefetches):
    dst = Side((entry_bytes, 1), indices=np.arange(1 << 18))
    one = Pattern("scatter", "copy", (1 << 18, entry_bytes), 1, dst, Side(dst.strides))
    assert planned(one).defines["PREFETCH"] == prefetches


def test_explain_counts_only_what_moves():
    text = "\n".join(explain(QUICK[-1]))
    assert "copy of 1 KiB, in 4 chunks of 256 bytes" in text
    assert "on src and dst: 6 places of 256 B, of which -1 leaves out 2" in text
    assert "one, which holds both sides" in text and "indexed-rows-aligned" in text
    assert "about 1 KiB read and 1 KiB written" in text
