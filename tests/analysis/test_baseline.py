"""`fleet --baseline`, which sees what the ranks cannot show by differing from each other."""

import pytest
from fleets import NAMES, SHAPES, digests_of, entries_of, scattered, write_rank
from support import dmabench, entry, result_file

from dmabench.analysis.baseline import mark_slower
from dmabench.analysis.fleet import judge_fleet
from dmabench.analysis.folders import result_files
from dmabench.analysis.members import State
from dmabench.errors import InputError

UPLOADS = [name for name in NAMES if name.startswith("upload")]


def with_slow(fleet, factor, names=UPLOADS):
    return [
        {name: s * (factor if name in names else 1) for name, s in own.items()} for own in fleet
    ]


def slower_ranks(now, then, threshold=0.1, **how):
    digests = digests_of(now, **how)
    mark_slower(digests, digests_of(then, **how), threshold)
    return [one.member.rank for one in digests if one.member.state is State.SLOW]


def write(folder, ranks, **facts):
    folder.mkdir(exist_ok=True)
    for rank, entries in enumerate(ranks):
        write_rank(folder, rank, entries, **facts)
    return folder


def judged(folder, baseline):
    files = result_files([folder])
    return judge_fleet(files, len(files), baseline=baseline)


def test_the_command_fails_slower_uploads_and_passes_the_same_fleet_again(tmp_path):
    old = write(tmp_path / "old", map(entries_of, scattered(6, seed=1)), driver="570")
    new = write(tmp_path / "new", map(entries_of, scattered(6, seed=2)), driver="580")
    assert dmabench("fleet", new, "--baseline", old).returncode == 0
    write(new, map(entries_of, with_slow(scattered(6, seed=2), 1.5)), driver="580")
    assert judged(new, None).passed
    finished = dmabench("fleet", new, "--baseline", old)
    assert finished.returncode == 1 and "slow: rank 0-5\n" in finished.stdout
    assert f"{UPLOADS[0]} on fused (upload)" in finished.stdout
    assert "driver is 580, and was 570 in the baseline" in finished.stdout
    assert not judged(new, old / "0.json").passed


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("ranks", "earlier", "factor"), [(1, 1, 1.8), (4, 4, 1.4), (16, 1, 1.6), (32, 32, 1.2)]
)
def test_more_ranks_show_a_smaller_slowdown_and_noise_is_none(shape, ranks, earlier, factor):
    for seed in range(4):
        then = scattered(earlier, seed, shape, by_rank=bool(seed % 2))
        now = scattered(ranks, seed + 100, shape, by_rank=bool(seed % 2))
        assert slower_ranks(now, then) == slower_ranks(with_slow(now, 0.5), then) == []
        assert slower_ranks(with_slow(now, factor), then)


def test_the_ranks_of_one_host_count_for_less_and_the_threshold_holds():
    then, now = [dict.fromkeys(UPLOADS, 1)] * 8, [dict.fromkeys(UPLOADS, 1.17)] * 8
    assert len(slower_ranks(now, then)) == 8
    assert slower_ranks(now, then, ranks_on_a_host=8) == slower_ranks(now, then, 0.2) == []


def test_slow_ranks_in_the_baseline_excuse_nothing():
    then = scattered(2) + with_slow(scattered(6), 2)
    assert len(slower_ranks(with_slow(scattered(8, seed=1), 2), then)) == 8


@pytest.mark.parametrize(
    ("instead", "words"),
    [
        ([entry("b", verdict="skipped")], "skipped b"),
        ([], "did not run b"),
        ([entry("b")], "did not time b"),
    ],
)
def test_a_case_that_every_rank_lost_fails(tmp_path, instead, words):
    old = write(tmp_path / "old", [[entry(seconds=1), entry("b", seconds=1)]])
    new = write(tmp_path / "new", [[entry(seconds=1), *instead]] * 2)
    assert judged(new, None).passed
    for member in judged(new, old).members:
        assert member.state == "failed" and words in member.reason and "baseline" in member.reason


def test_other_commands_and_models_in_the_baseline_are_no_fault(tmp_path):
    old = write(tmp_path / "old", [[entry(seconds=1)], [entry(), entry("checked")]])
    write_rank(old, 2, [entry(seconds=0.1)], device="quicker card")
    new = write(tmp_path / "new", [[entry(seconds=1), entry("added", seconds=1)]])
    write_rank(new, 1, device="new card")
    fleet = judged(new, old)
    assert fleet.passed and [one.baseline_time for one in fleet.members] == [1, None]
    assert "no time for added" in fleet.notes[0] and "no run on new card" in fleet.notes[1]


@pytest.mark.parametrize(
    ("baseline", "complaint"),
    [
        ("absent", "no such file"),
        ("empty", "holds no result files"),
        ("cut.json", "is cut off"),
        ("new", "also among the ranks' files"),
        ("model.json", "timed none of these ranks' cases"),
        ("cases.json", "timed none of these ranks' cases"),
        ("check.json", "timed none of these ranks' cases"),
    ],
)
def test_a_baseline_that_can_judge_nothing_is_refused(tmp_path, baseline, complaint):
    new = write(tmp_path / "new", [[entry(seconds=1)]])
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.json").write_text("{")
    result_file(tmp_path / "model.json", [entry(seconds=1)], device="other")
    result_file(tmp_path / "cases.json", [entry("other", seconds=1)])
    result_file(tmp_path / "check.json", [entry()])
    with pytest.raises(InputError, match=complaint):
        judged(new, tmp_path / baseline)
