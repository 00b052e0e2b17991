"""The ledger's rules, on traces."""

import json
import random
from collections import Counter
from itertools import pairwise

import pytest
from support import kinds, pattern

from dmabench.verify.trace import judge_trace
from dmabench.verify.trace_files import TraceFile

COPY = pattern(shape=[4, 10], src={"strides": [32, 1], "offset": 3}, dst={"strides": [16, 1]})
FILL = pattern(op="fill", shape=[3, 4], itemsize=4, value="01020102", dst={"strides": [20, 4]})

PAGES = pattern(shape=[5, 16], src={"indices": [0, 2, 1, 3, 4]}, dst={"indices": [4, 5, 6, -1, 0]})
SLOTS = pattern(op="fill", shape=[4, 8], itemsize=2, value="0102", dst={"indices": [5, -1, 3, 4]})
GHOSTS = pattern(
    shape=[3, 8], src={"strides": [64, 1], "offset": 48, "buffer": "dst"}, dst={"strides": [64, 1]}
)


@pytest.fixture
def judge(tmp_path):
    def judge(one, rows):
        (file := tmp_path / "trace.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return judge_trace(one, TraceFile(file))

    return judge


def row(dst, src, size, **more):
    return {"dst_offset": dst, "src_offset": src, "bytes": size, **more}


def chunk(number, **more):
    return row(16 * number, 3 + 32 * number, 10) | more


def counted(numbers):
    return [chunk(number, total_bytes=10 * (k + 1)) for k, number in enumerate(numbers)]


SEED = row(0, None, 16, value="0102")
RIGHT = {
    "in order": (COPY, counted([0, 1, 2, 3])),
    "backwards": (COPY, counted([3, 2, 1, 0])),
    "byte by byte": (
        COPY,
        [row(16 * r + k, 3 + 32 * r + k, 1) for k in range(10) for r in range(4)],
    ),
    "2-D": (COPY, [chunk(0, rows=4, dst_pitch=16, src_pitch=32, total_bytes=40)]),
    "2-D backwards": (COPY, [chunk(3, rows=4, dst_pitch=-16, src_pitch=-32)]),
    "3-D": (
        COPY,
        [
            chunk(
                0,
                rows=2,
                dst_pitch=32,
                src_pitch=64,
                planes=2,
                dst_plane_pitch=16,
                src_plane_pitch=32,
            )
        ],
    ),
    "lagging counter": (COPY, [*map(chunk, range(4)), {"bytes": 0, "total_bytes": 40}]),
    "slices": (COPY, [chunk(k, total_bytes=10 + 10 * (k % 2), slice=k // 2) for k in range(4)]),
    "999 idle rows": (COPY, [chunk(0), *[{"bytes": 0}] * 999, *map(chunk, (1, 2, 3))]),
    "replicated": (FILL, [SEED, row(20, 0, 16, rows=2, dst_pitch=20, src_pitch=0)]),
    "by the shortest period": (FILL, [SEED, row(20, 2, 14), row(34, 0, 2), row(40, 20, 16)]),
    "seeded by columns": (
        FILL,
        [
            row(k, None, 1, value=f"0{k + 1}", rows=8, dst_pitch=2, planes=3, dst_plane_pitch=20)
            for k in range(2)
        ],
    ),
}
WRONG = {
    "source": (COPY, [chunk(0), chunk(1), chunk(2, src_offset=68), chunk(3)], "src-offset", 2, 2),
    "no source": (
        COPY,
        [chunk(0), chunk(1, src_offset=None), chunk(2), chunk(3)],
        "src-offset",
        1,
        1,
    ),
    "source pitch": (COPY, [chunk(0, rows=4, dst_pitch=16, src_pitch=31)], "src-offset", 1, 0),
    "into a gap": (COPY, [*map(chunk, range(4)), row(12, 15, 1)], "dst-offset", None, 4),
    "too long": (COPY, [chunk(0), chunk(1, bytes=11), chunk(2), chunk(3)], "dst-offset", 1, 1),
    "too short": (COPY, [chunk(0), chunk(1), chunk(2, bytes=9), chunk(3)], "missing", 2, None),
    "twice": (COPY, counted([0, 1, 1, 2, 3]), "duplicate", 1, 2),
    "counter": (COPY, [*counted([0, 1, 2]), chunk(3, total_bytes=30)], "byte-count", 3, 3),
    "counter left empty": (COPY, [*counted([0, 1, 2]), chunk(3)], "byte-count", 3, 3),
    "counter never restarts": (
        COPY,
        [one | {"slice": k // 2} for k, one in enumerate(counted(range(4)))],
        "byte-count",
        2,
        2,
    ),
    "low byte": (FILL, [row(0, None, 16, value="01", rows=3, dst_pitch=20)], "wrong-data", 0, 0),
    "phase": (FILL, [SEED, row(20, 1, 15), row(35, 1, 1), row(40, 0, 16)], "src-offset", 1, 1),
    "unfilled": (FILL, [SEED, row(20, 40, 16), row(40, 0, 16)], "src-offset", 1, 1),
    "filled by the same row": (
        FILL,
        [SEED, row(20, 0, 16, rows=2, dst_pitch=20, src_pitch=20)],
        "src-offset",
        1,
        1,
    ),
    "from a gap": (FILL, [SEED, row(20, 2, 16), row(40, 0, 16)], "src-offset", 1, 1),
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_ledgers_pass(judge, name):
    result = judge(*RIGHT[name])
    assert (result.verdict, result.findings) == ("pass", ())
    assert result.chunks_checked == result.chunks


@pytest.mark.parametrize("name", WRONG)
def test_wrong_ledgers_name_the_first_bad_chunk(judge, name):
    one, rows, kind, bad_chunk, bad_row = WRONG[name]
    result = judge(one, rows)
    assert result.verdict == "fail"
    assert [(f.kind, f.chunk, f.row) for f in result.findings] == [(kind, bad_chunk, bad_row)]


def test_a_finding_gives_the_index_and_expected_against_actual(judge):
    (finding,) = judge(*WRONG["source"][:2]).findings
    assert (finding.index, finding.offset, finding.expected, finding.actual) == ((2, 0), 32, 67, 68)


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        (counted([0, 1, 1]), "fail"),
        (counted([0, 1, 1, 1]), "stalled"),
        (counted([0, 1, 2, 1, 2, 1, 2]), "stalled"),
        (counted([0, 1, 1, 1, 2, 3]), "fail"),
        ([chunk(0), *[{"bytes": 0}] * 1000, *map(chunk, (1, 2, 3))], "stalled"),
    ],
)
def test_stalls(judge, rows, verdict):
    result = judge(COPY, rows)
    assert result.verdict == verdict
    assert ("no-progress" in kinds(result)) == (verdict == "stalled")


@pytest.mark.parametrize("count", [10**9, 10**18, 10**40])
@pytest.mark.parametrize("pitch", [0, 10, 16, -(2**62)])
def test_an_absurd_repeat_count_is_judged_without_expanding_it(judge, count, pitch):
    pitches = dict.fromkeys(("dst_pitch", "src_pitch", "dst_plane_pitch", "src_plane_pitch"), pitch)
    result = judge(COPY, [chunk(0, rows=count, planes=count, **pitches)])
    assert result.verdict == "fail" and "byte-count" in kinds(result)


def test_a_right_row_of_a_trillion_runs_is_not_expanded_either(judge):
    huge = pattern(shape=[10**12, 12], src={"strides": [16, 1]})
    assert judge(huge, [row(0, 0, 12, rows=10**12, dst_pitch=12, src_pitch=16)]).verdict == "pass"


@pytest.mark.parametrize("seed", range(60))
def test_coverage_agrees_with_counting_every_byte(judge, seed):
    chance, size = random.Random(seed), 6000
    cuts = sorted(
        {0, size, *(chance.choice((k, k // 512 * 512)) for k in chance.sample(range(size), 12))}
    )
    runs = list(pairwise(cuts))
    for _ in range(seed % 3):
        begin, end = runs.pop(chance.randrange(len(runs)))
        runs.append(
            (max(begin + chance.choice((-700, -1, 1)), 0), min(end + chance.choice((0, 600)), size))
        )
    chance.shuffle(runs := [(begin, end) for begin, end in runs if begin < end])
    times = Counter(offset for begin, end in runs for offset in range(begin, end))

    result = judge(pattern(shape=[size]), [row(begin, begin, end - begin) for begin, end in runs])
    found = {finding.kind: finding for finding in result.findings}
    holes = [offset for offset in range(size) if not times[offset]]
    assert ("duplicate" in found) == (max(times.values()) > 1)
    assert ("missing" in found) == bool(holes)
    if holes:
        assert (found["missing"].offset, found["missing"].actual) == (holes[0], len(times))
    if "duplicate" in found:
        assert times[found["duplicate"].offset] > 1


PAGE_ROWS = [row(64, 0, 16), row(80, 32, 16), row(96, 16, 16), row(0, 64, 16)]
COLUMN = {"rows": 3, "dst_pitch": 64, "src_pitch": 64}


@pytest.mark.parametrize(
    ("one", "rows", "found"),
    [
        (PAGES, PAGE_ROWS, []),
        (PAGES, [row(64, 0, 16, rows=2, dst_pitch=16, src_pitch=32), *PAGE_ROWS[2:]], []),
        (PAGES, [row(64, 0, 48), PAGE_ROWS[3]], [("src-offset", (1, 0))]),
        (PAGES, [*PAGE_ROWS, row(-16, 48, 16)], [("dst-offset", None)]),
        (PAGES, PAGE_ROWS[:3], [("missing", (4, 0))]),
        (SLOTS, [row(48, None, 48, value="0102")], []),
        (SLOTS, [row(80, None, 16, value="0102"), row(48, 80, 16), row(64, 48, 16)], []),
        (GHOSTS, [row(0, 48, 8, **COLUMN)], []),
        (GHOSTS, [row(0, 48, 8, **COLUMN), row(64, 112, 8)], [("duplicate", (1, 0))]),
        (GHOSTS, [row(48, 0, 8, **COLUMN)], [("dst-offset", (0, 0)), ("missing", (0, 0))]),
    ],
)
def test_a_trace_follows_the_lists_and_counts_from_the_start_of_one_buffer(judge, one, rows, found):
    result = judge(one, rows)
    assert [(finding.kind, finding.index) for finding in result.findings] == found
    assert result.verdict == ("fail" if found else "pass")
