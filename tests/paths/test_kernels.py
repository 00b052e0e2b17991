"""The audit itself, on the real kernel source: it must see what a wrong kernel really does."""

from dataclasses import replace
from random import Random

import pytest
from support import BUILT_IN, is_small, kinds, pattern, planned_together, require_backend, run_here

from dmabench.backends import kernel_cache
from dmabench.faults import Fault
from dmabench.fused import launcher
from dmabench.paths import fused
from dmabench.patterns.catalogue import catalogue
from dmabench.plan.device import launch, tile_order
from dmabench.plan.device.tile_lattice import lattice_of
from dmabench.plan.device.tile_shapes import tiles_of
from dmabench.plan.device.tiles import plan_tiles
from dmabench.plan.transfer import transfer_of
from dmabench.plan.tuning import H200
from dmabench.runner.requests import Case
from dmabench.verify import audit


def run(backend, one, fault=None):
    return run_here(backend, Case(one, "fused", fault))


@pytest.mark.parametrize("backend", ["cpu", "emulated", "cuda"])
def test_windows_together_cover_every_chunk_once(monkeypatch, backend):
    monkeypatch.setattr(audit, "WINDOW_CHUNKS", 1000)
    one = BUILT_IN["transpose-odd-2b"]
    assert run(backend, one).verdict == "pass"
    twice = run(backend, one, Fault.CHUNK_TWICE)
    assert [(f.kind, f.chunk) for f in twice.findings] == [
        ("duplicate", twice.chunks - 1),
        ("byte-count", None),
    ]


@pytest.mark.parametrize(
    ("name", "right", "wrong", "found"),
    [
        ("align-copy-2-5", "straddle.skip & 3", "straddle.skip & 2", "src-offset"),
        (
            "transpose-3d-odd-4b",
            "part_of<ELEMENT>(vector, e * ELEMENT)",
            "part_of<4>(vector, 0)",
            "src-offset",
        ),
        (
            "transpose-odd-2b",
            "shared_origin + row * u32",
            "shared_origin + row / 2 * u32",
            "src-offset",
        ),
        ("align-copy-3-5", "(1u << last) - (1u << first)", "(1u << last) - 1", "dst-offset"),
        ("pack-37b", "seam - 4 * k", "seam - 4 * k - 1", "src-offset"),
        ("pack-pitched-3b", "e) >= plan.row_bytes", "e) > plan.row_bytes", "dst-offset"),
        ("split-3x1b-1040", "if (group < plan.groups)", "if (group + 1 < plan.groups)", "missing"),
    ],
)
def test_a_bug_in_the_source_shows_in_the_ledger(monkeypatch, name, right, wrong, found):
    real = kernel_cache.kernel_source
    monkeypatch.setattr(
        kernel_cache, "kernel_source", lambda *kind: real(*kind).replace(right, wrong)
    )
    result = run("emulated", BUILT_IN[name])
    assert found in {finding.kind for finding in result.findings if finding.evidence == "ledger"}
    assert kinds(result) & {"wrong-data", "stray-write"}


def test_a_bug_in_the_timed_build_alone_shows_in_memory(monkeypatch):
    real = kernel_cache.kernel_source
    bug = "if (AUDITED || threadIdx.x != 3) write_piece(address, piece);"
    monkeypatch.setattr(
        kernel_cache,
        "kernel_source",
        lambda *kind: real(*kind).replace("write_piece(address, piece);", bug),
    )
    result = run("emulated", BUILT_IN["size-copy-4096"])
    assert [(f.kind, f.evidence, f.offset) for f in result.findings] == [
        ("wrong-data", "memory", 48)
    ]


@pytest.mark.parametrize("backend", ["emulated", "cuda"])
@pytest.mark.parametrize(
    "name",
    [
        *("transpose-odd-1b", "split-3x1b-1040", "align-fill-3", "reverse-2b"),
        *("transpose-3d-odd-1b", "transpose-rotated-4b"),
        *("pack-3b", "pack-mirrored-pixels", "pack-pitched-37b"),
    ],
)
def test_wide_indices(monkeypatch, backend, name):
    monkeypatch.setattr(launch, "_NARROW_LIMIT", 0)
    assert launcher.plan_kernel(transfer_of(BUILT_IN[name]), H200).defines["WIDE"]
    assert run(backend, BUILT_IN[name]).verdict == "pass"


@pytest.mark.parametrize(
    "one",
    [
        BUILT_IN["merge-3x1b-1031"],
        BUILT_IN["order-src-2301-2b"],
        pattern(shape=[37, 61, 7], src={"strides": [1, 37, 2257]}, dst={"offset": 3}),
        pattern(shape=[5, 301, 3], itemsize=4, src={"strides": [3612, 4, 1204]}),
        pattern(shape=[45, 333], src={"strides": [1, 47], "offset": 5}, dst={"offset": 7}),
        pattern(shape=[3, 29, 211], itemsize=2, src={"strides": [58, 2, 174]}),
    ],
    ids=["merge", "rank-4", "overlapping", "batched", "misaligned-1b", "short-rows-2b"],
)
@pytest.mark.parametrize("backend", [pytest.param("emulated", marks=pytest.mark.slow), "cuda"])
@pytest.mark.parametrize("order", ["planned", "shuffled"])
def test_tile_shapes_that_the_planner_does_not_prefer(monkeypatch, backend, one, order):
    if order == "shuffled":
        chance = Random(1)
        monkeypatch.setattr(tile_order, "_next_axis", lambda _, axes, __: chance.choice(axes))
    transfer = transfer_of(one)
    shapes = list(tiles_of(lattice_of(transfer, H200)))
    shapes = shapes[:: len(shapes) // 12] + [shape for shape in shapes if shape.overlap][::3]
    for number, shape in enumerate(shapes):
        tile = (variants := shape.variants())[number % len(variants)]
        monkeypatch.setattr(
            launcher, "plan_kernel", lambda *_, tile=tile: plan_tiles(transfer, tile)
        )
        assert run(backend, one).verdict == "pass", tile


OTHER_SIZES = {
    "large": replace(H200, tiny_units=0, small_bytes=0, small_narrow_bytes=0),
    "large-and-new": replace(H200, searches_tiles=False, transpose_tile_bytes=(16 << 10, 16 << 10)),
}


@pytest.mark.parametrize("backend", [pytest.param("emulated", marks=pytest.mark.slow), "cuda"])
@pytest.mark.parametrize("size", OTHER_SIZES)
def test_the_catalogue_with_the_plans_of_larger_patterns(monkeypatch, backend, size):
    require_backend(backend)  # before seconds of planning
    monkeypatch.setattr(fused, "current_tuning", lambda: OTHER_SIZES[size])
    by_kind = {}
    for one in filter(is_small, catalogue()):
        if (transfer := transfer_of(one)).chunks:
            plan = launcher.plan_kernel(transfer, OTHER_SIZES[size])
            if plan.fields != launcher.plan_kernel(transfer, H200).fields:
                by_kind.setdefault(launcher.kernel_of(plan), one)
    assert len(by_kind) > 10
    for one in by_kind.values():
        assert run(backend, one).verdict == "pass", one.name


@pytest.mark.parametrize("backend", ["emulated", "cuda"])
@pytest.mark.parametrize(
    "keys",
    [
        {"shape": [70, 33], "itemsize": 3, "dst": {"strides": [134, 4], "offset": 2}},
        {"op": "fill", "shape": [2300], "itemsize": 3, "dst": {"strides": [4]}},
    ],
)
def test_rgb_pixels_among_rgba_ones(backend, keys):
    assert launcher.plan_kernel(transfer_of(pattern(**keys)), H200).defines["WIDTH"] == 3
    assert run(backend, pattern(**keys)).verdict == "pass"


@pytest.mark.parametrize("backend", ["emulated", "cuda"])
def test_a_small_transpose_of_matrices_along_two_axes(backend):
    one = pattern(shape=[3, 2, 40, 33], itemsize=2, src={"strides": [2700, 9002, 2, 80]})
    assert launcher.plan_kernel(transfer_of(one), H200).defines["MANY_AXES"]
    assert run(backend, one).verdict == "pass"


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(("itemsize", "offset"), [(1, 5), (2, 0), (4, 12), (8, 0)])
@pytest.mark.parametrize("backend", ["emulated", "cuda"])
def test_runs_cut_from_folded_axes(monkeypatch, backend, itemsize, offset, wide):
    if wide:
        monkeypatch.setattr(launch, "_NARROW_LIMIT", 0)
    strides = [itemsize * stride for stride in (1, 41, -41 * 5, 41 * 5 * 7)]
    one = pattern(
        shape=[41, 5, 7, 13],
        itemsize=itemsize,
        src={"strides": strides, "offset": -6 * strides[2]},
        dst={"offset": offset},
    )
    transfer = transfer_of(one)
    shapes = tiles_of(lattice_of(transfer, H200))
    by_kind = {(len(s.lattice.folded), bool(s.overlap)): s for s in shapes if s.lattice.folded}
    assert (3, True) in by_kind
    for tile in by_kind.values():
        monkeypatch.setattr(
            launcher, "plan_kernel", lambda *_, tile=tile: plan_tiles(transfer, tile)
        )
        assert run(backend, one).verdict == "pass", tile


@pytest.mark.parametrize("backend", ["emulated", "cuda"])
def test_many_copies_in_one_launch_pass_the_audit(monkeypatch, backend):
    def by_planes(transfer, tuning):
        planes, *inner = transfer.axes
        origins = [(k * planes.dst_stride, k * planes.src_stride) for k in range(planes.length)]
        pieces = [
            replace(transfer, axes=tuple(inner), dst_origin=d, src_origin=s) for d, s in origins
        ]
        return planned_together(pieces, tuning)

    monkeypatch.setattr(launcher, "plan_kernel", by_planes)
    one = pattern(shape=[32, 70, 48], src={"strides": [5001, 64, 1]})
    assert run(backend, one).verdict == "pass"
