"""Engines on patterns with index lists, and with both sides in one buffer."""

from pathlib import Path

import pytest
from brute_force import byte_offsets, small_patterns
from c_libraries import C99, build
from support import FIELDS, ROOT, kinds

from dmabench.patterns.model import Pattern, Side, is_indexed
from dmabench.runner.requests import Case

ENGINES = Path(__file__).with_name("listed_engines.py")
SMALL = small_patterns(45, seed=1)


def blocks(src=(0, 2, 1, 3), dst=(4, 5, 6, 7), memory="device"):
    dst, src = (Side((64, 1), 0, memory, one) for one in (dst, src))
    return Pattern("blocks", "copy", (len(dst.indices), 64), 1, dst, src)


def test_the_views_and_the_chunks_of_a_job_follow_the_lists(run, whole):
    from_base = Side((8,), -800, indices=[103, 100, -1])
    before_its_buffer = Pattern("base", "copy", (3,), 8, from_base, from_base)
    assert run(f"{ENGINES}:right", before_its_buffer).verdict == "pass"
    for one in [*SMALL, before_its_buffer]:
        result = run(f"{whole}:whole", one)
        assert result.verdict == "pass", (one, result.explanation())
        assert result.chunks_checked == result.chunks


def test_consecutive_entries_may_be_merged_but_not_those_that_only_look_so(run):
    result = run(f"{ENGINES}:merging", blocks((5, 6, 7, -1, 0, 1), (1, 2, 3, 4, 8, 9)))
    assert (result.verdict, result.rows, result.chunks_checked) == ("pass", 2, 5)
    result = run(f"{ENGINES}:merging", blocks(), by_ends="")
    assert [(one.kind, one.index) for one in result.findings] == [
        ("src-offset", (1, 0)),
        ("wrong-data", (1, 0)),
    ]


@pytest.mark.parametrize(
    ("engine", "one", "kind", "words"),
    [
        ("padding_wraps", blocks(src=(0, -1, 1, 3)), "stray-write", "at offset 320"),
        ("sorts_its_list", blocks(), "indices-modified", "entry 1 was 2, and is now 1"),
        ("reads_past_its_list", blocks(), "stray-read", "entry 4 of the source's index list"),
        ("swaps", FIELDS, "source-modified", "at offset 24"),
        ("copies_its_span", FIELDS, "stray-write", "first in a gap"),
        ("reads_past_the_buffer", FIELDS, "stray-read", "offset 256 was read"),
    ],
    ids=lambda value: value if isinstance(value, str) and "_" in value else "",
)
def test_each_mistake_has_its_finding(run, engine, one, kind, words):
    result = run(f"{ENGINES}:{engine}", one)
    assert result.failed and kinds(result) == {kind}
    assert words in result.findings[0].message
    assert run(f"{ENGINES}:right", one).verdict == "pass"


def test_a_list_that_changes_only_while_timed_is_found(cpu):
    case = Case(blocks(), f"{ENGINES}:sorts_its_list", timed=True, params=(("timed", ""),))
    result = cpu.run(case)
    assert kinds(result) == {"indices-modified"} and "a timed one" in result.reason


def test_patterns_that_differ_only_in_a_list_share_no_table(run):
    engine = f"{ENGINES}:keeps_its_first_lists"
    both = [run(engine, one, key="k") for one in (blocks(), blocks(src=(0, 1, 2, 3)))]
    assert [result.verdict for result in both] == ["pass", "fail"]


def test_the_devices_list_is_checked_apart_from_the_hosts(supervisors):
    case = Case(blocks(memory="pinned"), f"{ENGINES}:clears_the_devices_list")
    (found,) = supervisors("emulated").run(case).findings
    assert "destination's index list on the device; entry 0 was 4" in found.message


def test_a_library_built_with_the_first_header_passes_only_where_the_lists_change_nothing(
    run, tmp_path
):
    library = build("whole.c", tmp_path / "old.so", C99, include=ROOT / "tests/stored/header-1")
    padded = blocks((0, 1, -1), (0, 1, 2))
    same = blocks((0, 1, 2), (0, 1, 2))
    results = [run(f"{library}:whole", one) for one in (blocks(), padded, same, FIELDS)]
    assert [result.verdict for result in results] == ["fail", "fail", "pass", "pass"]


def test_the_example_engine_skips_lists_and_takes_one_buffer(run):
    for one in SMALL:
        result = run(f"{ROOT}/examples/engine.py:run", one)
        assert result.verdict == ("skipped" if is_indexed(one) else "pass"), one
        assert result.bytes == byte_offsets(one, one.dst).size
