"""What the sections say, before they are drawn."""

from dataclasses import replace

import pytest
from page_samples import soak_record, timed, write_history, wrong

from dmabench.analysis.folders import Labelled
from dmabench.reporting.page.blocks import Card, Code, DotChart, LineChart, SpanChart, Table, Text
from dmabench.reporting.page.document import page_html, sections_of
from dmabench.reporting.page.failures import picture
from dmabench.reporting.page.inputs import Inputs
from dmabench.reporting.submission import KEY
from dmabench.results import Beside, Load, Report, Result, Verdict
from dmabench.results.history import ONE_CALL, read_history

PASS, SKIP = timed("a", "fused", 0.001), Result("b", "fused", Verdict.SKIPPED, "too large")


def run(*results, facts=None, **fields):
    return Labelled("run", Report(facts or {}, True, results=list(results), **fields))


def within(block):
    yield block
    for inner in getattr(block, "blocks", ()):
        yield from within(inner)


def blocks(title, kind, *runs, history=()):
    (section,) = (one for one in sections_of(Inputs(runs, history)) if one.title == title)
    return [block for block in within(section) if isinstance(block, kind)]


@pytest.mark.parametrize(
    ("given", "outcome", "words"),
    [
        (run(PASS), "passed", "1 pass"),
        (run(PASS, SKIP), "passed, with skips", "1 pass, 1 skipped"),
        (run(SKIP), "nothing ran", "1 skipped"),
        (run(PASS, SKIP, no_skips=True), "failed", "--no-skips"),
        (run(PASS, wrong(), interrupted=True), "failed", "Interrupted"),
        (run(PASS, interrupted=True), "unfinished", "Interrupted"),
        (run(facts={"error": "no driver"}, interrupted=True), "error", "Error: no driver"),
        (
            run(soak=soak_record(failed=False), interrupted=True),
            "unfinished",
            "killed, or is still",
        ),
        (run(soak=soak_record(), interrupted=True), "failed", "sagged"),
    ],
)
def test_the_summary(given, outcome, words):
    (card,) = blocks("Summary", Card, given)
    assert card.badge.text == outcome
    assert (card.badge.tone == "good") == (outcome == "passed")
    assert any(words in text.text for text in card.blocks)


def test_a_section_with_no_data_is_left_out():
    titles = [one.title for one in sections_of(Inputs([run(Result("a", "b", Verdict.PASS))]))]
    assert titles == ["Summary", "Patterns by paths"]


@pytest.mark.parametrize("value", [None, 7, 1e308, True, "text", [], [[1], {}], {"a": {"b": None}}])
def test_a_fact_may_be_of_any_type(value):
    keys = ("backend", "device", "error", "warnings", "mismatches", "injected", "started", "commit")
    odd = run(PASS, wrong(), facts=dict.fromkeys(keys, value))
    on_hip = run(PASS, facts=odd.report.environment.as_json() | {"backend": "hip"})
    page = page_html(sections_of(Inputs([odd, on_hip, run(PASS, facts={"backend": "cuda"})])))
    assert b'"title":"HIP beside CUDA"' in page


def test_the_grid_puts_failures_first_and_says_what_was_not_checked():
    no_ledger = Result("a", "torch", Verdict.PASS, evidence=("memory",))
    partial = timed("c", "fused", 1, extrapolated=True)
    table, _ = blocks("Patterns by paths", Table, run(PASS, no_ledger, SKIP, partial, wrong("a")))
    assert [[getattr(cell, "text", cell) for cell in row] for row in table.rows] == [
        ["a", "fail", ""],
        ["c", "pass, partial", ""],
        ["b", "skipped", ""],
        ["a", "pass", "pass, memory only"],
    ]


def test_each_note_is_shown_once_with_its_cases():
    noted = [replace(PASS, pattern=f"p{number}", notes=("<b>gaps</b>",)) for number in range(7)]
    given = run(*noted, replace(wrong(), notes=("no fence",)))
    assert blocks("Patterns by paths", Table, given)[1].rows == [
        [
            "<b>gaps</b>",
            "7",
            ", ".join(f"p{number} on fused" for number in range(5)) + " and 2 more",
        ],
        ["no fence", "1", "halo on fused"],
    ]
    assert "Note: no fence" in [one.text for one in blocks("Failures", Text, given)]
    assert b"<b>gaps" not in page_html(sections_of(Inputs([given])))


def test_a_picture_of_another_form_is_kept_as_text():
    for text in ("a new form", "       found  aa"):
        assert picture(text) == Code(text)


def test_a_sweep_is_in_order_of_size_and_in_no_other_chart():
    given = run(timed("chunk-256", "fused", 0.001), timed("chunk-16", "fused", 0.01), PASS)
    (chart,) = blocks("Chunk size", LineChart, given)
    assert (chart.positions, chart.series[0].values) == ([16, 256], pytest.approx([100, 1000]))
    assert blocks("Throughput", DotChart, given)[0].rows == ["a"]


def test_hip_is_held_against_cuda_on_the_cases_that_both_have():
    cuda = run(PASS, timed("a", "torch", 1), timed("b", "fused", 1), facts={"backend": "cuda"})
    hip = run(timed("a", "fused", 0.002), SKIP, facts={"backend": "hip-on-cuda"})
    chart = blocks("HIP beside CUDA", DotChart, hip, cuda)[0]
    assert (chart.rows, chart.series[0].values) == (["a"], [2])
    texts = " ".join(one.text for one in blocks("HIP beside CUDA", Text, hip, cuda))
    for words in ("NVIDIA hardware", "pass on cuda, skipped on hip-on-cuda", "left out: 1 case"):
        assert words in texts


def test_the_stored_pair_is_of_one_commit(tmp_path):
    times = {"cuda": [0.004, 0.002, 0.001], "hip-on-cuda": [0.004, 0.003, float("nan")]}
    history = [one for one in read_history(write_history(tmp_path, times)) if one.ran]
    chart = blocks("HIP beside CUDA", DotChart, run(PASS), history=history)[0]
    assert chart.series[0].values == [1.5]


def test_the_page_shows_how_each_side_slowed_and_marks_a_poor_overlap():
    beside = (
        Beside(Load.COMPUTE, 1, 1.8, 0.001, 0.001, 0.00225, 0.00125, poor_overlap=False),
        Beside(Load.MEMORY, 2.25, 1, 0.00225, 0.001, 0.00125, 0.00125, poor_overlap=True),
    )
    given = run(replace(PASS, timing=replace(PASS.timing, beside=beside)), SKIP)
    (table,) = blocks("Beside other work", Table, given)
    assert [row[2:5] for row in table.rows] == [
        ["compute", "1.00x", "1.80x"],
        ["memory", "2.25x?", "1.00x?"],
    ]
    assert table.rows[0][-1] == "1.0 ms"
    assert blocks("Beside other work", Text, given)[-1].text.startswith("? ")


def test_history_marks_its_steps(tmp_path):
    folder = write_history(tmp_path, {"cuda": [0.002, 0.001, 0.00101, 0.002, None]})
    workload, one_call = blocks("History", LineChart, history=read_history(folder))
    steps = [(event.position, event.label) for event in workload.events]
    assert steps == [(1, "faster"), (3, "slower"), (4, "lost")]
    assert workload.series[0].values[3:] == [500, None]
    assert (one_call.title, one_call.y.unit, one_call.events) == (ONE_CALL, "seconds", [])
    assert one_call.series[0].values == [7e-6] * 5


def test_a_soak_has_a_chart_for_each_reading_that_it_took():
    given = run(soak=soak_record())
    charts = {chart.title: chart for chart in blocks("Soak", LineChart, given)}
    assert "Memory temperature" not in charts
    assert charts["Rounds"].series[0].values == [50] * 10
    assert [series.values[-1] for series in charts["Clock"].series] == [1980, 1480]
    assert {event.position for chart in charts.values() for event in chart.events} == {19}
    assert blocks("Soak", SpanChart, given)[0].rows == [("device 1: thermal", [(10, 20)])]


def test_the_page_shows_submission_and_marks_ratios_of_unlike_times():
    def taken(way, result):
        timing = replace(result.timing, submission=way, ceiling_submission="hidden")
        return replace(result, timing=timing)

    given = run(taken("hidden", PASS), taken("included", timed("a", "naive", 0.002)))
    (table,) = blocks("Throughput", Table, given)
    assert [row[-2:] for row in table.rows] == [["1.00", "hidden"], ["0.50*", "included"]]
    (chart,) = blocks("Naive against fused", DotChart, given)
    assert chart.margin == ["2x*"] and "submission hidden" in chart.series[0].tips[0]
    for title in ("Throughput", "Naive against fused"):
        assert [one.text for one in blocks(title, Text, given)] == [KEY]
