"""The catalogue and the random patterns hold every corner, and find the faults there."""

from itertools import pairwise, product
from pathlib import Path

import pytest
from corner_engines import KEY_PARTS
from support import BUILT_IN
from traits import (
    ROLES,
    WIDTHS,
    both_buffers,
    ends_on_fence,
    illegal_pitches,
    is_strictly_inside,
    layout,
    lead,
    roles,
    value_kinds,
)

from dmabench.patterns.catalogue import catalogue
from dmabench.patterns.model import payload_bytes, sides
from dmabench.patterns.randomised import random_pattern
from dmabench.patterns.twins import twins
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.transfer import transfer_of
from dmabench.plan.tuning import H200
from dmabench.runner.requests import Case

ENGINES = Path(__file__).with_name("corner_engines.py")
CATALOGUE = [one for one in catalogue() if payload_bytes(one)]
FILLS = [one for one in CATALOGUE if not one.src]
VALUES = ("zero", "ones", "minus-zero", "high", "high-mixed")
PITCHES = ("zero", "short", "negative", "huge", "uneven")


def fuzzed(seed):
    return [random_pattern(seed, number) for number in range(500)]


def test_every_place_inside_a_word_is_filled():
    runs = [one for one in FILLS if layout(one, one.dst) == "contiguous"]
    for word, size in product((4, 8, 16), WIDTHS):
        found = {
            (one.dst.offset % word, payload_bytes(one)) for one in runs if one.itemsize == size
        }
        places = product(range(0, word, size), range(size, word, size))
        assert found >= {(start, length) for start, length in places if start + length <= word}


def test_each_special_value_comes_in_each_place_and_width():
    found = set()
    for one in FILLS:
        place = layout(one, one.dst)
        if place == "contiguous" and one.dst.offset:
            place = (one.dst.offset % max(one.itemsize, 4) == 0, payload_bytes(one) > 4096)
        found |= {(kind, one.itemsize, place) for kind in value_kinds(one.value)}
    assert found >= set(product(VALUES, WIDTHS, ["pitched", *product((False, True), repeat=2)]))


def test_each_illegal_pitch_comes_on_each_axis_and_side():
    found = [
        (len(one.shape), axis, kind, role, one.itemsize)
        for one in CATALOGUE
        for role, side in roles(one).items()
        for axis, kind in illegal_pitches(one, side)
    ]
    axes = [(rank, axis) for rank in (2, 3) for axis in range(rank)]
    assert {cell[:4] for cell in found} >= {
        (*axis, kind, role) for axis, kind, role in product(axes, PITCHES, ROLES)
    }
    for axis, role in product(axes, ROLES):
        assert {cell[4] for cell in found if (cell[:2], cell[3]) == (axis, role)} >= set(WIDTHS)


def test_sources_end_on_the_fence_in_each_layout():
    fenced = [one for one in CATALOGUE if ends_on_fence(one)]
    ragged = [one for one in fenced if one.shape and one.shape[-1] % 2]
    layouts = ("contiguous", "pitched", "3d", "gathered", "transposed", "reversed")
    assert {(layout(one, one.src), one.itemsize) for one in ragged} >= set(product(layouts, WIDTHS))
    assert {layout(one, one.src) for one in ragged if lead(one, one.src) % 16} >= set(layouts)
    assert {(one.src.memory, layout(one, one.src)) for one in fenced} >= set(
        product(("pinned", "pageable"), layouts[:3])
    )


def test_uploads_and_downloads_end_on_the_fence_in_each_width():
    found = {
        (one.src.memory, one.dst.memory, one.itemsize)
        for one in CATALOGUE
        if ends_on_fence(one) and payload_bytes(one) >= 16 << 10
    }
    for memory, size in product(("pinned", "pageable"), WIDTHS):
        assert found >= {(memory, "device", size), ("device", memory, size)}


def test_a_row_axis_meets_each_illegal_pitch_in_each_width():
    found = {
        (len(one.shape), kind, role, one.itemsize)
        for one in CATALOGUE
        for role, side in roles(one).items()
        for axis, kind in illegal_pitches(one, side)
        if axis == len(one.shape) - 2
    }
    assert found >= set(product((2, 3), PITCHES, ROLES, WIDTHS))


def test_special_values_fill_boxes_and_host_memory():
    found = {
        (kind, place)
        for one in FILLS
        for kind in value_kinds(one.value)
        for place in (layout(one, one.dst), one.dst.memory)
    }
    assert found >= set(product(("zero", "ones", "high"), ("3d", "pinned", "pageable")))


def test_sources_start_on_the_first_byte_backwards_and_with_short_rows():
    first = [one for one in CATALOGUE if one.src and one.shape and not lead(one, one.src)]
    assert {one.itemsize for one in first if layout(one, one.src) == "reversed"} >= set(WIDTHS)
    pitched = [one for one in first if layout(one, one.src) == "pitched"]
    assert {one.itemsize for one in pitched if one.shape[1] < 4} >= set(WIDTHS)


def test_aligned_copies_read_enough_for_the_special_floats():
    found = {
        (layout(one, one.src), one.itemsize)
        for one in CATALOGUE
        if one.src and payload_bytes(one) >= 16 << 10
        for numbers in [[n for side in sides(one).values() for n in (side.offset, *side.strides)]]
        if all(number % one.itemsize == 0 for number in numbers)
    }
    assert found >= set(product(("contiguous", "pitched", "gathered", "transposed"), WIDTHS))


def test_the_pattern_for_planted_reads():
    one = BUILT_IN["fence-rows-4b"]
    assert (layout(one, one.src), one.itemsize, one.src.memory) == ("pitched", 4, "device")
    assert ends_on_fence(one) and payload_bytes(one) >= 16 << 10


def test_planes_lie_far_apart():
    found = [
        (role, len(one.shape), one.itemsize, side.strides[0])
        for one in CATALOGUE
        for role, side in roles(one).items()
        if len(one.shape) > 1 and one.shape[0] > 1 and payload_bytes(one) < 4096
    ]
    assert {cell[:3] for cell in found if cell[3] > 2_100_000} >= set(
        product(ROLES, (2, 3), WIDTHS)
    )
    assert {cell[:2] for cell in found if cell[3] > 16 << 20} >= set(product(ROLES, (2, 3)))
    assert {cell[0] for cell in found if cell[3] < -2_100_000} == set(ROLES)


def numbers_of(one):
    found = {"itemsize": one.itemsize} | {f"length-{k}": n for k, n in enumerate(one.shape)}
    found |= {f"value-{k}": byte for k, byte in enumerate(one.value or b"")}
    for key, side in sides(one).items():
        found |= {f"{key}-offset": side.offset, f"{key}-memory": side.memory}
        found |= {f"{key}-stride-{k}": stride for k, stride in enumerate(side.strides)}
    return found


def test_neighbours_differ_in_each_single_thing():
    changes = [
        {key for key in first if first[key] != second[key]}
        for first, second in pairwise(map(numbers_of, CATALOGUE))
        if first.keys() == second.keys()
    ]
    parts = ("stride-0", "stride-1", "offset", "memory")
    wanted = [f"{key}-{part}" for key, part in product(("src", "dst"), parts)]
    for key in (*wanted, "length-0", "length-1", "value-0", "value-7", "value-15"):
        assert {key} in changes


def finds(cpu, engine, patterns):
    small = (one for one in patterns if both_buffers(one) < 1 << 20)
    return any(cpu.run(Case(one, f"{ENGINES}:{engine}")).failed for one in small)


@pytest.mark.parametrize("part", [*KEY_PARTS, "nothing"])
def test_the_twins_find_a_plan_cache_with_a_short_key(cpu, part):
    assert finds(cpu, f"caches_without_{part.replace('-', '_')}", twins()) == (part != "nothing")


@pytest.mark.parametrize("source", ["catalogue", "fuzz"])
@pytest.mark.parametrize(
    "engine",
    [
        *("spills_bytes_in_4", "spills_halves_in_4", "spills_doubles_in_16", "extends_the_sign"),
        *("zeroes_from_the_start", "takes_minus_zero_for_zero", "passes_on_any_pitch", "right"),
    ],
)
@pytest.mark.slow
def test_faults_in_corners_are_found(cpu, engine, source):
    # Backwards, since the corners come late.
    patterns = reversed(CATALOGUE) if source == "catalogue" else fuzzed(1)
    assert finds(cpu, engine, patterns) == (engine != "right")


def corners_of(one):
    size, rank = one.itemsize, len(one.shape)
    yield from (("word", word) for word in (4, 8, 16) if is_strictly_inside(one, word))
    if one.value and payload_bytes(one) and one.dst.offset:
        place = layout(one, one.dst).replace("3d", "pitched")
        yield from ((kind, place, size) for kind in value_kinds(one.value))
    for role, side in roles(one).items():
        for axis, _ in illegal_pitches(one, side):
            yield "unit", role
            if axis == rank - 2:
                yield "unit row", role, rank, size
    if ends_on_fence(one):
        yield "fence", layout(one, one.src), size


@pytest.mark.parametrize("seed", range(30))
def test_every_run_of_500_meets_every_corner(seed):
    patterns = fuzzed(seed)
    assert {corner for one in patterns for corner in corners_of(one)} >= {
        *product(["word"], (4, 8, 16)),
        *product(VALUES, ("contiguous", "pitched"), WIDTHS),
        *product(["unit"], ROLES),
        *product(["unit row"], ("src", "dst"), (2, 3), WIDTHS),
        *product(["fence"], ("contiguous", "pitched", "3d"), WIDTHS),
    }
    payloads = list(map(payload_bytes, patterns))
    assert 3 <= sum(payload >= 2 << 20 for payload in payloads) <= 8
    assert sum(payloads) < 40 << 20


@pytest.mark.parametrize("seed", range(8))
def test_every_run_of_500_reaches_folded_tiles(seed):
    likely = (one for one in fuzzed(seed) if len(one.shape) == 3 and payload_bytes(one) > 32 << 10)
    assert any("axes as one" in plan_kernel(transfer_of(one), H200).summary for one in likely)
