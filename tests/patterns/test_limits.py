"""The limits set covers its table, cell by cell, and stays within what a machine can check."""

import math
from itertools import product
from pathlib import Path

import pytest
from traits import ROLES, WIDTHS, both_buffers, layout, roles

from dmabench.patterns.limits import limits
from dmabench.patterns.model import HOST_MEMORIES, buffer_bytes, payload_bytes, uses_host_memory
from dmabench.patterns.random_limits import random_limit
from dmabench.patterns.selection import select
from dmabench.plan.transfer import transfer_of
from dmabench.runner.requests import Case

ENGINES = Path(__file__).with_name("corner_engines.py")
LIMITS = limits()
ON_DEVICE = [
    (one, role, side)
    for one in LIMITS
    if not uses_host_memory(one)
    for role, side in roles(one).items()
]
LAYOUTS = ("contiguous", "pitched", "3d", "transposed", "high-rank")
GIB = 1 << 30
COUNTS = {
    "rows": lambda shape: len(shape) > 1 and shape[-2] > 65535,
    "planes": lambda shape: len(shape) > 2 and shape[0] > 65535,
    "tall": lambda shape: len(shape) > 1 and shape[-2] > 65536 * 32,
    "wide": lambda shape: shape[-1] > 65536 * 32,
    "elements": lambda shape: math.prod(shape) > 1 << 25,
}


@pytest.mark.parametrize(
    ("count", "layouts", "widths"),
    [
        ("rows", LAYOUTS, (*WIDTHS, 3, 12)),
        ("planes", ("contiguous", "3d", "transposed", "high-rank"), (*WIDTHS, 3, 12)),
        ("tall", LAYOUTS, WIDTHS),
        ("wide", LAYOUTS, WIDTHS),
        ("elements", LAYOUTS, WIDTHS),
    ],
)
def test_each_count_is_passed_in_each_layout_role_and_width(count, layouts, widths):
    found = {
        (layout(one, side), role, one.itemsize)
        for one, role, side in ON_DEVICE
        if COUNTS[count](one.shape) and both_buffers(one) < 2 * GIB
    }
    assert found >= set(product(layouts, ROLES, widths))


def staged(patterns, mib):
    """The direction, memory, strided side and width of what is over that size."""
    for one in patterns:
        if uses_host_memory(one) and payload_bytes(one) > mib << 20:
            found = roles(one).items()
            (host,) = [(role, side.memory) for role, side in found if side.memory != "device"]
            strided = [side.memory for _, side in found if layout(one, side) != "contiguous"]
            where = "neither" if not strided else "device" if strided == ["device"] else "host"
            yield *host, where, one.itemsize


def test_every_staging_size_is_passed():
    ways = list(product(("src", "dst"), HOST_MEMORIES, ("neither", "host", "device")))
    ways += product(["fill"], HOST_MEMORIES, ("neither", "host"))
    assert set(staged(LIMITS, 256)) == {(*way, size) for way in ways for size in WIDTHS}


def test_layouts_that_no_2d_call_moves_pass_a_staging_size():
    found = {
        (layout(one, one.src), one.src.memory, one.dst.memory)
        for one in LIMITS
        if one.src and payload_bytes(one) > 16 << 20
    }
    for kind, memory in product(("3d", "transposed"), HOST_MEMORIES):
        assert found >= {(kind, memory, "device"), (kind, "device", memory)}


def test_both_sides_are_strided_past_65535_rows():
    found = {
        (layout(one, one.src), layout(one, one.dst), one.itemsize)
        for one in LIMITS
        if one.src and COUNTS["rows"](one.shape)
    }
    assert found >= {(kind, kind, size) for kind in ("pitched", "3d") for size in WIDTHS}


BEYOND_32_BITS = {
    "a run past 2^32": lambda one, side: len(one.shape) == 1 and payload_bytes(one) > 4 * GIB,
    "a run past 2^31 only": lambda one, side: (
        len(one.shape) == 1 and 2 * GIB < payload_bytes(one) < 4 * GIB
    ),
    "pitched past 2^32": lambda one, side: (
        layout(one, side) == "pitched" and payload_bytes(one) > 4 * GIB
    ),
    "an offset past 2^31 only": lambda one, side: 2 * GIB < side.offset < 4 * GIB,
    "an offset past 2^32": lambda one, side: side.offset > 4 * GIB,
    "an offset past 2^31 elements": lambda one, side: side.offset > 2 * GIB * one.itemsize,
    "a stride past 2^31 only": lambda one, side: 2 * GIB < side.strides[0] < 4 * GIB,
    "a stride past 2^32": lambda one, side: side.strides[0] > 4 * GIB,
    "a stride past 2^31 elements": lambda one, side: side.strides[0] > 2 * GIB * one.itemsize,
}


@pytest.mark.parametrize("cell", BEYOND_32_BITS)
def test_32_bits_are_passed_in_each_role_and_narrow_width(cell):
    found = {
        (role, one.itemsize) for one, role, side in ON_DEVICE if BEYOND_32_BITS[cell](one, side)
    }
    assert found == set(product(ROLES, (1, 2, 4)))


def test_the_set_stays_within_its_budget():
    """More would not be checked on `cpu` in 10 minutes and 20 GiB."""
    assert sum(map(payload_bytes, LIMITS)) < 115 * GIB
    assert sum(payload_bytes(one) for one in LIMITS if one.src) < 73 * GIB
    assert sum(both_buffers(one) for one in LIMITS if payload_bytes(one) < 1 << 16) < 133 * GIB
    assert max(map(both_buffers, LIMITS)) < 9 * GIB
    assert sum(transfer_of(one).chunks for one in LIMITS) < 750_000_000


@pytest.mark.parametrize("path", ["naive", "pitched", "fused"])
@pytest.mark.slow
def test_a_sample_passes(cpu, path):
    globs = ["past-rows-*-3b", "past-planes-*-2b", "past-wide-pitched-*-1b", "past-1m-*-4b"]
    for one in [*select((), globs, limits), *(random_limit(1, number) for number in range(8))]:
        result = cpu.run(Case(one, path, max_calls=20_000))
        assert result.verdict == "pass", (one.name, result.explanation())


@pytest.mark.parametrize(
    ("engine", "name", "verdict"),
    [
        ("overflows_the_grid", "past-wide-transposed-src-2b", "crashed"),
        ("overflows_the_grid", "past-tall-transposed-src-2b", "crashed"),
        ("overflows_the_grid", "past-rows-transposed-src-2b", "pass"),
        ("runs_out_of_staging", "past-16m-device-strided-download-pageable-8b", "fail"),
        ("runs_out_of_staging", "past-1m-device-strided-download-pageable-8b", "pass"),
    ],
)
def test_a_fault_shows_only_past_its_size(cpu, engine, name, verdict):
    (one,) = select((), [name], limits)
    assert cpu.run(Case(one, f"{ENGINES}:{engine}")).verdict == verdict


@pytest.mark.parametrize("seed", range(5))
def test_random_limits_pass_a_threshold_each_and_all_between_them(seed):
    met = set()
    for one in (random_limit(seed, number) for number in range(500)):
        passed = {count for count, passes in COUNTS.items() if passes(one.shape)}
        passed |= {role for role, *_ in staged([one], 1)}
        assert passed and buffer_bytes(one, one.dst) < GIB, one
        met |= passed
    assert met == {*COUNTS, *ROLES}
