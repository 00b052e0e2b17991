import json
import random
import statistics
from xml.etree import ElementTree

import pytest
from support import ROOT, dmabench, document_of, entry, result_file

from dmabench.analysis.comparison import compare
from dmabench.reporting.comparison import Titled, case_table, markdown
from dmabench.results.files import read_report


@pytest.fixture
def judged(tmp_path):
    def judge(before, after, threshold=0.05, **facts):
        a, b = result_file(tmp_path / "a", before), result_file(tmp_path / "b", after, **facts)
        return compare(read_report(a), read_report(b), threshold)

    return judge


@pytest.mark.parametrize(
    ("ratio", "threshold", "change"),
    [
        (1.04, 0.05, ""),
        (1.06, 0.05, "slower"),
        (1.1, 0.2, ""),
        (0.5, 0.05, "faster"),
        (1.01, 0, ""),
    ],
)
def test_a_slowdown_must_pass_the_threshold_and_the_noise(judged, ratio, threshold, change):
    (case,) = judged([entry(seconds=1)], [entry(seconds=ratio)], threshold).cases
    assert (case.change, case.regressed) == (change, change == "slower")
    assert case.ratio == pytest.approx(ratio) and case.uncertainty == pytest.approx(
        0.0126, abs=1e-3
    )


@pytest.mark.parametrize(
    ("more", "regressed"),
    [
        ({"samples": [0.9, 1.0, 1.1, 1.2, 1.3]}, False),
        ({"rows": 1000}, False),
        ({"extrapolated": True}, False),
        ({"host_memory": True}, False),
        ({"host_memory": True, "round_seconds": [1.09, 1.1, 1.11]}, True),
        ({"round_seconds": [0.95, 1.1, 1.25]}, False),
        ({"rows": 1000, "round_seconds": [1.09, 1.1, 1.11]}, True),
    ],
)
def test_noise_comes_from_samples_rounds_and_a_busy_host(judged, more, regressed):
    assert bool(judged([entry(seconds=1)], [entry(seconds=1.1, **more)]).regressions) == regressed


@pytest.mark.parametrize(
    ("witness", "ratio", "slower"),
    [
        ([1] * 11, 1.4, {"fused", "naive"}),
        ([1] * 5 + [9] + [1] * 5, 1.4, {"fused", "naive"}),
        ([1] * 8 + [1.4] * 3, 1.4, {"fused"}),
        ([1] * 8 + [9] * 3, 1.8, {"fused", "naive"}),
    ],
    ids=["steady", "one odd sample", "a slow spell", "no spell excuses this much"],
)
def test_a_slow_spell_counts_for_all_that_the_host_issues(judged, witness, ratio, slower):
    def run(seconds):
        cases = [entry(seconds=seconds), entry(path="naive", seconds=seconds, rows=1000)]
        return [*cases, entry("other", "naive", seconds=1, samples=witness, rows=1000)]

    assert {case.path for case in judged(run(1), run(ratio)).regressions} == slower


@pytest.mark.parametrize(("microseconds", "regressed"), [(3.74, False), (4.0, True)])
def test_the_timers_resolution_is_noise(judged, microseconds, regressed):
    comparison = judged([entry(seconds=3.46e-6)], [entry(seconds=microseconds * 1e-6)])
    assert bool(comparison.regressions) == regressed


def test_a_coarse_gate_says_so(judged):
    fine, coarse = ([entry(seconds=1, rows=rows)] for rows in (1, 1000))
    assert "could hide" not in markdown(Titled("a", "b", judged(fine, fine)))
    assert "in 1 case the noise could hide" in markdown(Titled("a", "b", judged(coarse, coarse)))


def test_one_very_slow_round_hides_nothing(judged):
    before, after = entry(seconds=1, round_seconds=[1] * 3), entry(seconds=1.5)
    assert judged([before], [after | {"round_seconds": [1.5, 1.5, 2.2]}]).regressions


def in_rounds(rounds, counts=None, name="halo", **more):
    """As bench pools them: the time is the median of all the rounds' samples."""
    counts = counts or [11] * len(rounds)
    samples = [
        seconds * (1 + (k % 11 - 5) / 1000)
        for seconds, count in zip(rounds, counts, strict=True)
        for k in range(count)
    ]
    timing = {"samples": samples, "round_seconds": rounds}
    return entry(name, seconds=statistics.median(samples), **more) | timing


@pytest.mark.parametrize("more", [{}, {"rows": 1000}, {"host_memory": True}])
@pytest.mark.parametrize("counts", [(11, 11, 11), (11, 22, 11), (11, 101, 11)])
@pytest.mark.parametrize("slow_round", [1.4, 1.9, 2.5, 5, 6, 100])
def test_a_slow_round_neither_hides_a_slowdown_nor_makes_one(judged, slow_round, counts, more):
    def run(factor, disturbed):
        rounds = [factor, factor * (slow_round if disturbed else 1), factor * 1.01]
        return [in_rounds(rounds, counts, **more)]

    for in_a, in_b in ((True, False), (False, True), (True, True)):
        assert not judged(run(1, in_a), run(1, in_b)).regressions
        for factor in (3, 5, 20):
            assert judged(run(1, in_a), run(factor, in_b)).regressions


@pytest.mark.parametrize(
    ("before", "after", "regressed"),
    [
        ([1, 1, 9], [1.1, 1.1, 1.1], True),
        ([1, 1.8, 1], [2, 2, 2], True),
        ([1, 9], [5, 5], True),
        ([1, 7, 1, 9, 1], [2, 2, 2, 2, 2], True),
        ([1, 1, 5], [5, 5, 1], False),
        ([1, 1, 1.6], [1.5, 1.55, 1.6], False),
        ([1, 1.3, 4], [1.4, 1.4, 1.4], False),
    ],
)
def test_a_steady_slowdown_is_told_from_noisy_rounds(judged, before, after, regressed):
    assert bool(judged([in_rounds(before)], [in_rounds(after)]).regressions) == regressed


def test_a_few_wild_samples_hide_nothing(judged):
    wild = entry(seconds=1, rows=1000) | {"samples": [1] * 4 + [90] * 3 + [1] * 4}
    assert judged([wild], [entry(seconds=2, rows=1000)]).regressions
    assert not judged([entry(seconds=1, rows=1000)], [wild]).regressions


def test_rounds_as_noisy_as_the_naive_paths_seldom_raise_an_alarm(judged):
    chance = random.Random(1)

    def run():
        rounds = ([chance.uniform(1, 1.43) for _ in range(3)] for _ in range(1000))
        return [in_rounds(one, name=str(name), rows=1000) for name, one in enumerate(rounds)]

    assert len(judged(run(), run()).regressions) < 20


@pytest.mark.parametrize(
    ("before", "after", "facts", "why"),
    [
        ([entry(seconds=1)], [entry(seconds=1)], {}, None),
        ([entry()], [entry()], {"device": "other"}, None),
        ([entry(verdict="skipped")], [entry(verdict="skipped")], {}, None),
        ([entry(seconds=1)], [entry(seconds=5)], {"device": "other"}, "another backend or device"),
        ([entry(seconds=1)], [entry(seconds=5, bytes=7)], {}, "another payload"),
        ([entry()], [entry(seconds=5)], {}, "no times in A"),
        ([entry(verdict="fail")], [entry(seconds=5)], {}, "no times in A"),
        ([], [entry(seconds=5)], {}, "no times in A"),
        ([entry(seconds=1)], [entry()], {"device": "other"}, "no times in B"),
    ],
)
def test_strict_names_what_was_not_gated_on_speed(tmp_path, before, after, facts, why):
    a = result_file(tmp_path / "a.json", [*before, entry("other")])
    b = result_file(tmp_path / "b.json", [*after, entry("other")], **facts)
    assert not compare(read_report(a), read_report(b)).refused
    finished = dmabench("compare", a, b, "--strict", "--junit=j.xml", cwd=tmp_path)
    failures = ElementTree.parse(tmp_path / "j.xml").find("testsuite").get("failures")
    assert (finished.returncode, failures) == ((2, "1") if why else (0, "0"))
    if why:
        assert f"NOT GATED: {why}" in finished.stdout
        assert f"halo on fused: {why}" in finished.stderr and finished.stderr.count("\n") == 1


def test_under_strict_a_regression_is_still_exit_1(tmp_path):
    a = result_file(tmp_path / "a.json", [entry(seconds=1)])
    b = result_file(tmp_path / "b.json", [entry(seconds=2), entry("new", seconds=1)])
    finished = dmabench("compare", a, b, "--strict")
    assert finished.returncode == 1 and "1 regression; 1 not gated on speed" in finished.stdout


@pytest.mark.parametrize("facts", [{}, {"backend": "hip"}])
@pytest.mark.parametrize("verdict", ["fail", "crashed", "stalled", "timeout", "skipped", None])
def test_a_pass_that_became_anything_else_gates(judged, verdict, facts):
    after = [entry(verdict=verdict)] if verdict else []
    (case,) = judged([entry(seconds=1)], after, **facts).regressions
    assert case.change == "no longer passes"


def test_only_a_new_failure_gates_among_the_other_changes(judged):
    before = [
        entry("old", verdict="fail"),
        entry("mended", verdict="fail"),
        entry("grown", seconds=1),
    ]
    after = [entry("old", verdict="fail"), entry("mended"), entry("grown", seconds=2, bytes=5)]
    after += [entry("new"), entry("(worker exit)", verdict="crashed")]
    assert [(case.change, case.regressed) for case in judged(before, after).cases] == [
        ("fails in both", False),
        ("now passes", False),
        ("not the same pattern", False),
        ("only in B", False),
        ("fails in B alone", True),
    ]


@pytest.mark.parametrize("facts", [{"backend": "hip"}, {"device": "older card"}])
def test_unlike_devices_show_speed_and_the_odd_pattern_out(judged, facts):
    before = [entry(name, seconds=1) for name in "abcde"]
    after = [entry(name, seconds=s) for name, s in zip("abcde", (2, 2, 2, 6, 1), strict=True)]
    comparison = judged(before, after, **facts)
    assert not comparison.regressions
    assert [case.unusually_slow_in for case in comparison.cases] == [None, None, None, "B", "A"]
    assert [key for key, *_ in comparison.differences()] == [*facts]


@pytest.mark.parametrize(("ratio", "remark"), [(1.25, ""), (1.26, "REGRESSION: slower")])
def test_the_noise_shown_is_the_one_that_gates(judged, ratio, remark):
    before, after = (entry(seconds=seconds, host_memory=True) for seconds in (1, ratio))
    (row,) = case_table(judged([before], [after]))[1]
    assert f"{ratio:.3f} ± 25.5%" in row and row[-1] == remark


def test_names_stay_text_in_markdown(judged):
    name = "a|b <img src=x> [c](d) @team #1 `e`"
    text = markdown(Titled("a", "b", judged([entry(name, seconds=1)], [entry(name, seconds=2)])))
    assert r"| a\|b \<img src=x\> \[c\](d) @&#8203;team #&#8203;1 \`e\` | fused |" in text
    assert text.startswith("### dmabench: 1 case: 1 regression\n")


def test_the_command_shows_rates_and_shares_and_writes_each_format(tmp_path):
    a = result_file(tmp_path / "a.json", [entry(seconds=0.5, ceiling_seconds=0.4)], driver="1")
    b = result_file(tmp_path / "b.json", [entry(seconds=1, ceiling_seconds=0.3)], driver="2")
    finished = dmabench("compare", a, b, "--junit=j.xml", "--json=c.json", cwd=tmp_path)
    rows = [" ".join(line.split()) for line in finished.stdout.splitlines()]
    assert finished.returncode == 1 and "driver 1 2" in rows
    assert "halo fused pass pass 2 1 2.000 ± 1.3% 0.80 0.30 REGRESSION: slower" in rows
    assert ElementTree.parse(tmp_path / "j.xml").find("testsuite").get("failures") == "1"
    assert json.loads((tmp_path / "c.json").read_text())["comparisons"][0]["cases"][0]["ratio"] == 2
    assert dmabench("compare", a, b, "--threshold", "150%").returncode == 0


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("good.json cut.json", "cut.json: is cut off"),
        ("newer.json good.json", "has schema 2"),
        ("skips.json skips.json", "has no case that passed"),
        ("good.json good.json --markdown good.json", "already an input"),
        ("good.json good.json --threshold fast", "must be a percentage"),
        ("good.json stopped.json", "did not finish"),
        ("timed.json good.json", "has no times"),
        ("cuda hip", "holds no asv results"),
    ],
)
def test_what_cannot_be_compared_is_exit_2(tmp_path, words, complaint):
    good = result_file(tmp_path / "good.json", [entry()]).read_text()
    result_file(tmp_path / "skips.json", [entry(verdict="skipped")])
    result_file(tmp_path / "stopped.json", [entry()], interrupted=True)
    result_file(tmp_path / "timed.json", [entry(seconds=1)])
    (tmp_path / "cut.json").write_text(good[:-9])
    (tmp_path / "newer.json").write_text('{"schema": 2, "results": "elsewhere"}')
    finished = dmabench("compare", *words.split(), cwd=tmp_path)
    assert finished.returncode == 2 and complaint in finished.stderr
    assert finished.stderr.count("\n") == 1 and (tmp_path / "good.json").read_text() == good


def test_the_committed_results_show_cuda_beside_hip_on_cuda():
    (found,) = document_of("compare", "cuda", "hip-on-cuda", cwd=ROOT)["comparisons"]
    assert found["a"].removeprefix("cuda") == found["b"].removeprefix("hip-on-cuda")
    assert not found["gates_speed"] and len(found["cases"]) == 22
    assert all(case["ratio"] and case["b"]["ceiling_seconds"] for case in found["cases"])
