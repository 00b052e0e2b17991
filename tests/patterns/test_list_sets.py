"""The sets `indexed`, `in-place` and `paged`, and the random patterns of the first two."""

from functools import cache

import list_mistakes as mistakes
import pytest

from dmabench.patterns.catalogue import paged
from dmabench.patterns.files import MAX_FILE_BYTES, MAX_PATTERNS, content_of
from dmabench.patterns.in_place import in_place
from dmabench.patterns.indexed import LIST_ROLES, indexed
from dmabench.patterns.model import (
    MEMORY_KINDS,
    buffer_bytes,
    is_in_place,
    is_indexed,
    packed_strides,
    reached_offsets,
    sides,
)
from dmabench.patterns.sets import patterns_of, random_patterns_of
from dmabench.runner.links import link_patterns
from dmabench.verify.oracle import Oracle

INDEXED = indexed()
LISTED_SIDES = {"gather": [1], "scatter": [0], "both": [0, 1], "fill": [0]}


@cache
def fuzzed(name):
    return list(random_patterns_of([name], 1, 250))


def role_of(one):
    if not one.src:
        return "fill"
    return "gather" if one.dst.indices is None else "scatter" if one.src.indices is None else "both"


def missed(patterns, role):
    """The mistakes that an engine which takes only this role would get away with."""
    wanted = mistakes.in_any_list() | ({} if role == "fill" else mistakes.IN_COPIES)
    for side in LISTED_SIDES[role]:
        wanted |= {f"{name} in list {side}": one for name, one in mistakes.on_side(side).items()}
    own = [one for one in patterns if role_of(one) == role]
    return {name for name in wanted if not any(mistakes.shows(wanted[name], one) for one in own)}


@pytest.mark.parametrize("role", LIST_ROLES)
def test_each_mistake_shows_in_each_role(role):
    assert missed(INDEXED, role) == set()


def test_each_mistake_shows_to_an_engine_that_only_swaps_packed_pages():
    def is_paged(one):
        is_packed = {side.strides for side in sides(one).values()} == {
            packed_strides(one.shape, one.itemsize)
        }
        return is_packed and len(one.shape) == 2 and one.shape[1] * one.itemsize % 16 == 0

    apart = [one for one in INDEXED if is_paged(one) and not is_in_place(one)]
    assert missed(apart, "both") == {"float32 in list 0", "float32 in list 1"}  # 2^24 pages


@pytest.mark.parametrize("role", LIST_ROLES)
def test_fuzz_finds_what_needs_neither_a_long_list_nor_an_earlier_case(role):
    rare = ("stale", "start", "past a block", "batches of 1024", "65535", "16", "32 in")
    left = missed(fuzzed("indexed"), role)
    assert {name for name in left if not any(word in name for word in rare)} == set()


@pytest.mark.parametrize("key", ["src", "dst"])
def test_each_side_has_lists_at_the_edges(key):
    listed = [side for one in INDEXED if (side := sides(one).get(key)) and side.indices is not None]
    short = [list(side.indices) for side in listed if len(side.indices) < 8]
    assert all(one in short for one in ([], [0], [-1, -1, -1], [0, 2, 1, 3], [-1, 3, 0, 5, -1]))
    assert max(side.indices.in_use.stop for side in listed) > 1 << 32
    assert {side.memory for side in listed} == set(MEMORY_KINDS)


def test_random_lists_are_at_times_empty_long_far_apart_or_in_one_buffer():
    drawn = fuzzed("indexed")
    assert all(map(is_indexed, drawn)) and any(map(is_in_place, drawn))
    assert any(0 in one.shape for one in drawn) and any(one.shape[0] > 65_535 for one in drawn)
    assert any(buffer_bytes(one, side) > 1 << 32 for one in drawn for side in sides(one).values())


@pytest.mark.parametrize("name", ["fuzz.toml", "fuzz.json"])
def test_a_file_has_room_for_its_limit_of_random_patterns(name):
    drawn = fuzzed("indexed")
    longer_name = len(str(1 << 32)) + len(str(MAX_PATTERNS))
    assert len(content_of(name, drawn)) / len(drawn) + longer_name < MAX_FILE_BYTES / MAX_PATTERNS


@pytest.mark.parametrize("patterns", [in_place, lambda: fuzzed("in-place")], ids=["set", "fuzz"])
def test_sides_in_one_buffer_interleave_and_touch_from_either_end(patterns):
    assert all(is_in_place(one) and not is_indexed(one) for one in patterns())
    spans = [[reached_offsets(one, side) for side in (one.src, one.dst)] for one in patterns()]
    for pairs in (spans, [pair[::-1] for pair in spans]):
        assert any(low.start < high.start < low.stop for low, high in pairs)
        assert any(low and low.stop == high.start for low, high in pairs)
    assert max(span.stop for pair in spans for span in pair) > 1 << 32
    assert {one.dst.memory for one in patterns()} == set(MEMORY_KINDS)


def test_a_halo_is_periodic():
    """Of a grid of 13 by 18 doubles, with one ghost cell all round."""
    halos = {one.name: one for one in in_place()}
    cells = {
        end: [divmod(side.offset // 8, 20) for side in (one.src, one.dst)]
        for end in ("0-low", "0-high", "1-low", "1-high")
        if (one := halos[f"in-place-halo-2d-1-deep-axis-{end}"])
    }
    assert cells == {
        "0-low": [(13, 1), (0, 1)],
        "0-high": [(1, 1), (14, 1)],
        "1-low": [(1, 18), (1, 0)],
        "1-high": [(1, 1), (1, 19)],
    }


def test_a_paged_workload_has_the_blocks_and_the_direction_that_its_name_says():
    sizes = {"8b": 8, "56b": 56, "256b": 256, "512b": 512, "1152b": 1152}
    sizes |= {"4k": 4 << 10, "32k": 32 << 10, "2m": 2 << 20}
    for one in (workloads := paged()):
        assert is_indexed(one) and Oracle(one).chunk_bytes == sizes[one.name.split("-")[-1]]
        on_host = [side.memory == "pinned" for side in (one.src, one.dst)]
        assert on_host == ["swap-in" in one.name, "swap-out" in one.name]
    assert len(workloads) == 17


def test_what_runs_unasked_is_strided_and_has_two_buffers():
    unasked = [*patterns_of(["catalogue", "limits", "workloads"]), *link_patterns()]
    unasked += random_patterns_of(["catalogue", "limits"], 1, 200)
    assert not any(is_indexed(one) or is_in_place(one) for one in unasked)
