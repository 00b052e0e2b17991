from rich.console import Console

from dmabench.reporting.speed import crossovers, print_times
from dmabench.results import Result, Timing, Verdict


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
        "a fused 1.0 ms 2.0 ms 1,000 0.50 2,000x",
        "b fused fail",
    ]


def test_crossovers_ignore_ties():
    times = {"naive": (9, 2, 1.01, 0.5), "pitched": (9, 9, 9, 9), "fused": (1, 1, 1, 1)}
    results = [timed(f"chunk-{k}", path, times[path][k]) for k in range(4) for path in times]
    assert list(crossovers(results)) == [
        "pitched never overtakes naive",
        "naive overtakes fused at chunk-3",
        "pitched never overtakes fused",
    ]
