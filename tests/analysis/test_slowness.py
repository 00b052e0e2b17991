import json
import random

import pytest
from fleets import NAMES, ON_HOST, SHAPES, entries_of, scattered, slow_ranks, write_rank
from support import dmabench, entry, pattern, results_of

from dmabench.analysis.fleet import judge_fleet
from dmabench.analysis.folders import result_files
from dmabench.reporting.page.blocks import Table
from dmabench.reporting.page.fleet import fleet as fleet_section
from dmabench.reporting.page.inputs import find_sources, read_inputs
from dmabench.results import direction_of


def slowed(fleet, ranks, factor, names=NAMES):
    return [
        own | {name: own[name] * factor for name in names} if rank in ranks else own
        for rank, own in enumerate(fleet)
    ]


@pytest.mark.parametrize("by_rank", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("ranks", "seeds"), [(2, 20), (3, 20), (4, 20), (8, 10), (20, 5), (1000, 1)]
)
@pytest.mark.slow
def test_healthy_scatter_passes_and_one_doubled_time_does_not(ranks, seeds, shape, by_rank):
    for seed in range(seeds):
        fleet, rank = scattered(ranks, seed, shape, by_rank), seed % ranks
        assert slow_ranks(fleet) == []
        for name in (NAMES[seed], ON_HOST[seed % len(ON_HOST)]):
            assert slow_ranks(slowed(fleet, [rank], 2, [name])) == [rank]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("ranks", [2, 4, 16, 1000])
def test_a_healthy_fleet_that_timed_only_host_memory_passes(ranks, shape):
    for seed in range(5):
        assert slow_ranks(scattered(ranks, seed, shape, by_rank=True, names=ON_HOST)) == []


@pytest.mark.parametrize(("factor", "names"), [(3, NAMES), (2, ON_HOST), (1.4, NAMES[:9])])
@pytest.mark.parametrize(
    ("slow", "ranks"), [(4, 8), (5, 8), (7, 8), (32, 64), (60, 64), (180, 200)]
)
def test_the_slow_are_named_however_many_they_are(slow, ranks, factor, names):
    assert slow_ranks(slowed(scattered(ranks), range(slow), factor, names)) == [*range(slow)]


def test_one_healthy_device_of_sixteen_sets_the_standard():
    assert slow_ranks(slowed(scattered(16), range(15), 3)) == [*range(15)]


@pytest.mark.parametrize(("ranks", "names"), [(9, NAMES[:1]), (16, ON_HOST[:1]), (64, NAMES)])
def test_a_freak_fast_time_condemns_nobody(ranks, names):
    assert slow_ranks(slowed(scattered(ranks), [3], 0.1, names)) == []


@pytest.mark.parametrize("ranks", [2, 8, 100])
def test_a_rank_a_little_slow_on_everything_is_held_to_the_threshold(ranks):
    fleet = scattered(ranks)
    assert slow_ranks(slowed(fleet, [1], 1.15)) == [1]
    assert slow_ranks(slowed(fleet, [1], 1.05)) == []
    assert slow_ranks(slowed(fleet, [1], 1.15), threshold=0.2) == []
    assert slow_ranks(slowed(fleet, [1], 2), threshold=1.5) == []


def test_host_memory_is_held_closer_where_the_ranks_agree():
    assert slow_ranks(slowed([dict.fromkeys(ON_HOST, 1)] * 4, [1], 1.25, ON_HOST)) == [1]


@pytest.mark.parametrize("ranks", [8, 200])
def test_times_as_noisy_as_the_naive_paths_pass_and_a_doubled_one_does_not(ranks):
    chance = random.Random(ranks)
    fleet = [{name: chance.uniform(1, 1.43) for name in NAMES} for _ in range(ranks)]
    assert slow_ranks(fleet, many_calls=True) == []
    fleet[5][NAMES[0]] = 2 * 1.215
    assert slow_ranks(fleet, many_calls=True) == [5]


def test_a_ranks_own_noise_excuses_no_doubled_time(tmp_path):
    for rank in range(4):
        odd = {"seconds": 2, "samples": [0.5, 1, 2, 4, 8]} if rank == 2 else {"seconds": 1}
        write_rank(tmp_path, rank, [entry(**odd), entry("b", seconds=1), entry("c", seconds=1)])
    members = judge_fleet(result_files([tmp_path]), 4).members
    assert [member.state for member in members] == ["pass", "pass", "slow", "pass"]


@pytest.mark.parametrize(
    ("name", "more", "direction"),
    [
        ("download-halo-x", {"host_memory": True}, "download"),
        ("upload-rows-64", {}, "upload"),
        ("rows-4k", {}, "on the device"),
        ("rows-4k", {"host_memory": True}, "host memory"),
        ("mine", {}, "on the device"),
        ("mine", {"host_memory": True}, "host memory"),
        ("upload-rows-64", {"host_memory": True, "direction": "download"}, "download"),
    ],
)
def test_the_slow_case_is_named_with_its_direction(tmp_path, name, more, direction):
    for rank in range(2):
        write_rank(tmp_path, rank, [entry(name, seconds=1 + 19 * rank, **more)])
    reason = judge_fleet(result_files([tmp_path]), 2).members[1].reason
    assert reason.endswith(f"{name} on fused ({direction}) 20.00 times")


def test_bench_records_the_direction(tmp_path):
    upload = {
        "name": "mine",
        "op": "copy",
        "shape": [64],
        "itemsize": 1,
        "src": {"memory": "pinned"},
    }
    (tmp_path / "mine.json").write_text(json.dumps({"pattern": [upload]}))
    (result,) = results_of("bench", tmp_path / "mine.json", "--path=naive")
    assert result["direction"] == "upload"
    host = {"memory": "pageable"}
    others = [{}, {"dst": host}, {"src": host, "dst": host}, {"op": "fill", "dst": host}]
    directions = [direction_of(pattern(shape=[4], **keys)) for keys in others]
    assert directions == ["on the device", "download", "on the host", "on the host"]


def test_the_terminal_and_the_page_name_the_same_cases_among_mixed_models(tmp_path):
    def write(fleet):
        for rank, own in enumerate(fleet):
            write_rank(tmp_path, rank, entries_of(own), device="old" if rank < 3 else "new")

    healthy = slowed(scattered(6), range(3), 3)
    write(healthy)
    assert dmabench("fleet", tmp_path).returncode == 0
    write(slowed(healthy, [4], 2, ON_HOST))
    finished = dmabench("fleet", tmp_path)
    assert finished.returncode == 1 and "slow: rank 4\n" in finished.stdout
    (card,) = fleet_section(read_inputs(find_sources([tmp_path], None, None), None))
    rank, state, *_, reason = next(one for one in card.blocks if isinstance(one, Table)).rows[0]
    assert (rank, state.text) == ("4", "slow") and reason in finished.stdout
    assert all(f"{name} on fused ({name.partition('-')[0]})" in reason for name in ON_HOST)
