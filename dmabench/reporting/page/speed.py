"""The charts of a bench: throughput, naive against fused, --beside and the chunk-size sweep."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from dmabench.analysis.sweep import Sweep, sizes_of, sweeps_in
from dmabench.reporting import beside
from dmabench.reporting.page.blocks import (
    Axis,
    Block,
    Card,
    DotChart,
    LineChart,
    Reference,
    Series,
    Table,
    Text,
)
from dmabench.reporting.page.inputs import Inputs
from dmabench.reporting.page.wording import duration, heading, key_blocks, path_styles, speed
from dmabench.reporting.speed import (
    by_path,
    rate_text,
    rough,
    share_text,
    speed_up_text,
)
from dmabench.reporting.submission import submission_text
from dmabench.reporting.sweep import sweep_lines
from dmabench.results import Report, Result, Timing

_MAX_OPEN_ROWS, _MAX_OPEN_RUNS = 100, 3
_WIDEST_LINEAR_RANGE = 20

Measure = Callable[[Result, Timing], float | None]
ByPattern = Mapping[str, Result]


def share_of_ceiling(_: Result, timing: Timing) -> float | None:
    return timing.ceiling_seconds / timing.seconds if timing.ceiling_seconds else None


def gigabytes_per_second(result: Result, _: Timing) -> float:
    return result.gbps or 0


def seconds(_: Result, timing: Timing) -> float:
    return timing.seconds


def series_of(name: str, style: int, results: Sequence[Result | None], measure: Measure) -> Series:
    return Series(
        name,
        style,
        [measure(one, one.timing) if one and one.timing else None for one in results],
        [f"{one.pattern} on {one.variant}\n{speed(one)}" if one else "" for one in results],
        [bool(one and one.timing and one.timing.extrapolated) for one in results],
    )


def _each_series(
    paths: Mapping[str, ByPattern], patterns: Sequence[str], measure: Measure
) -> list[Series]:
    return [
        series_of(path, style, [paths[path].get(name) for name in patterns], measure)
        for path, style in path_styles(paths).items()
    ]


def _results_of(sweep: Sweep) -> list[Result]:
    return [curve[size] for size in sizes_of(sweep) for curve in sweep.values() if size in curve]


def _workloads(report: Report) -> list[Result]:
    swept = {one.pattern for own in sweeps_in(report.results).values() for one in _results_of(own)}
    timed = (one for one in report.results if one.timing and not one.link)  # those have matrices
    return [one for one in timed if one.pattern not in swept]


def _patterns(paths: Mapping[str, ByPattern]) -> list[str]:
    return list(dict.fromkeys(name for own in paths.values() for name in own))


def _has_ceiling(paths: Mapping[str, ByPattern]) -> bool:
    results = (one for own in paths.values() for one in own.values())
    return any(one.timing and one.timing.ceiling_seconds for one in results)


def _rate_chart(title: str, paths: Mapping[str, ByPattern]) -> DotChart:
    """Copies on the device may be fifty times as fast as uploads, and naive ones far slower."""
    patterns = _patterns(paths)
    series = _each_series(paths, patterns, gigabytes_per_second)
    rates = [rate for one in series for rate in one.values if rate]
    is_wide = max(rates, default=0) > _WIDEST_LINEAR_RANGE * min(rates, default=0)
    axis = Axis("GB/s, on a log scale", log=True) if is_wide else Axis("GB/s", zero=True)
    return DotChart(title, patterns, axis, series)


def ceiling_chart(paths: Mapping[str, ByPattern]) -> DotChart:
    if not _has_ceiling(paths):
        return _rate_chart("Throughput; no ceiling was measured", paths)
    patterns = _patterns(paths)
    shares = _each_series(paths, patterns, share_of_ceiling)
    fused = paths.get("fused", {})
    return DotChart(
        "Throughput as a share of the ceiling: a contiguous copy or memset of as many bytes",
        patterns,
        Axis("share of the ceiling", zero=True),
        shares,
        Reference(1, "ceiling"),
        "fused, GB/s",
        [rate_text(fused[name]) if name in fused else "" for name in patterns] if fused else (),
    )


def _is_folded(inputs: Inputs, earlier_cards: Sequence[Block], rows: int) -> bool:
    return rows > _MAX_OPEN_ROWS or bool(earlier_cards and inputs.runs[_MAX_OPEN_RUNS:])


def throughput(inputs: Inputs) -> list[Block]:
    cards: list[Block] = []
    for run in inputs.runs:
        if paths := by_path(results := _workloads(run.report)):
            chart = ceiling_chart(paths)
            blocks: list[Block] = [chart, *key_blocks(map(share_text, results))]
            if _has_ceiling(paths):
                title = "Throughput in GB/s. A slow link shows only here, as it slows the ceiling"
                blocks.append(_rate_chart(title, paths))
            folded = _is_folded(inputs, cards, len(chart.rows))
            cards.append(Card(heading(run), [*blocks, _figures(results)], folded=folded))
    return cards


def _figures(results: Sequence[Result]) -> Card:
    rows = []
    for one in results:
        if one.timing:
            time = rough(duration(one.timing.seconds), one.timing.extrapolated)
            rate = rate_text(one) if one.bytes else ""
            rows.append(
                [one.pattern, one.variant, time, rate, share_text(one), submission_text(one)]
            )
    headings = ("pattern", "path", ">time", ">GB/s", ">of ceiling", "submission")
    return Card("The figures", [Table(headings, rows, searchable=True)], folded=True)


def naive_against_fused(inputs: Inputs) -> list[Block]:
    cards: list[Block] = []
    for run in inputs.runs:
        paths = by_path(_workloads(run.report))
        naive, fused = paths.get("naive", {}), paths.get("fused", {})
        if patterns := [name for name in fused if name in naive]:
            chart = DotChart(
                "Time of one call for each chunk, and of one kernel or pass",
                patterns,
                Axis("time, on a log scale", "seconds", log=True),
                _each_series({"fused": fused, "naive": naive}, patterns, seconds),
                margin_heading="speed-up",
                margin=[_speed_up(naive[name], fused[name]) for name in patterns],
                linked=True,
            )
            folded = _is_folded(inputs, cards, len(patterns))
            cards.append(Card(heading(run), [chart, *key_blocks(chart.margin)], folded=folded))
    return cards


def _speed_up(naive: Result, fused: Result) -> str:
    assert naive.timing and fused.timing
    return rough(
        speed_up_text(naive, fused), naive.timing.extrapolated or fused.timing.extrapolated
    )


def beside_loads(inputs: Inputs) -> Iterator[Block]:
    for run in inputs.runs:
        if rows := beside.beside_rows(run.report.results):
            key = [Text(line, "quiet") for line in beside.beside_key(run.report.results)]
            table = Table(beside.HEADINGS, rows, searchable=True)
            yield Card(heading(run), [table, *key], folded=len(rows) > _MAX_OPEN_ROWS)


def sweep(inputs: Inputs) -> Iterator[Block]:
    for run in inputs.runs:
        for name, own in sweeps_in(run.report.results).items():
            results = _results_of(own)
            patterns = list(dict.fromkeys(one.pattern for one in results))
            chart = LineChart(
                f"Throughput {f'of {name[:-1]} ' if name else ''}by chunk size, on log scales",
                Axis("chunk size", "bytes", log=True),
                Axis("GB/s", log=True),
                sizes_of(own),
                _each_series(by_path(results), patterns, gigabytes_per_second),
            )
            lines = list(sweep_lines(name, own))
            notes = [Text(line, "quiet") for line in lines]
            notes += key_blocks([*lines, *map(share_text, results)])
            yield Card(heading(run), [chart, *notes, _figures(results)])
