from dataclasses import replace
from types import SimpleNamespace

from rich.console import Console
from support import BUILT_IN

from dmabench.reporting.speed import print_times
from dmabench.reporting.submission import KEY
from dmabench.reporting.terminal import print_outcome
from dmabench.results import Environment, Report, Result, Submission, Timing, Verdict
from dmabench.runner.benchmark import Benchmark
from dmabench.runner.requests import Case

HIDDEN, INCLUDED = Submission.HIDDEN, Submission.INCLUDED


def timed(name, path, seconds, extrapolated=False):
    timing = Timing(seconds, (seconds,), 2 * seconds, extrapolated, ceiling_seconds=0.0005)
    return Result(name, path, Verdict.PASS, bytes=10**9, timing=timing)


def test_the_table_derives_its_figures_from_the_times():
    console = Console(width=200, record=True)
    failed = Result("b", "fused", Verdict.FAIL)
    print_times(console, [timed("a", "naive", 2, True), timed("a", "fused", 0.001), failed])
    lines = [" ".join(line.split()) for line in console.export_text().splitlines()]
    assert lines[2:5] == [
        "a naive ~2.00 s ~4.00 s 0.5 0.00",
        "a fused 1.0 ms 2.0 ms 1,000 0.50 2,000x best",
        "b fused fail",
    ]


def taken(way, *case):
    result = timed(*case)
    return replace(result, timing=replace(result.timing, submission=way, ceiling_submission=HIDDEN))


def printed(printer, *arguments):
    console = Console(width=200, record=True)
    printer(console, *arguments)
    return [" ".join(line.split()) for line in console.export_text().splitlines()]


def test_only_ratios_of_unlike_times_are_marked():
    results = [taken(HIDDEN, "a", "naive", 0.002), taken(HIDDEN, "a", "fused", 0.001)]
    assert "*" not in "".join(printed(print_times, results))
    assert printed(print_times, [*results, taken(INCLUDED, "a", "mine", 0.004)])[2:] == [
        "a naive 2.0 ms 4.0 ms 500 0.25 hidden",
        "a fused 1.0 ms 2.0 ms 1,000 0.50 2x hidden best*",
        "a mine 4.0 ms 8.0 ms 250 0.12* 0.5x* included",
        KEY,
        "fused is 2x as fast as naive (geometric mean of 1 pattern)",
        "fused is 4x as fast as mine (geometric mean of 1 pattern)*",
    ]


def test_a_crossover_is_marked_if_the_lead_before_it_was_of_unlike_times():
    results = [taken(INCLUDED, "chunk-1", "naive", 9), taken(HIDDEN, "chunk-2", "naive", 0.5)]
    results += [taken(HIDDEN, f"chunk-{size}", "fused", 1) for size in (1, 2)]
    lines = printed(print_times, results, True)
    assert (
        "naive overtakes fused between chunks of 1 and 2 bytes*" in lines and lines.count(KEY) == 1
    )


def test_bench_keeps_the_ceilings_submission_and_prints_the_notes_of_every_round():
    answers = [
        replace(taken(INCLUDED, "ceiling", "naive", 1), notes=("the gate timed out",)),
        replace(taken(HIDDEN, "a", "fused", 2), notes=("the GPU was throttled",)),
        taken(INCLUDED, "ceiling", "naive", 1),
        taken(HIDDEN, "a", "fused", 2),
    ]
    benchmark = Benchmark(SimpleNamespace(run=lambda _: answers.pop(0), finish=lambda: None))
    for _ in range(2):
        benchmark.begin_round()
        benchmark.run(Case(BUILT_IN["small-box"], "fused", timed=True))
    (result,) = benchmark.results()
    assert (result.timing.ceiling_seconds, result.timing.ceiling_submission) == (1, INCLUDED)
    lines = printed(print_outcome, Report(Environment(), True, results=[result]))
    assert "note for a on fused: the GPU was throttled" in lines
    assert "note for a on fused: in its ceiling: the gate timed out" in lines
