"""Times for a person to read."""

import statistics
from collections.abc import Iterator, Sequence
from itertools import chain

from rich.console import Console
from rich.text import Text

from dmabench.analysis.submission import are_mixed
from dmabench.analysis.sweep import CLEAR_LEAD, in_order_of_size, sweeps_in
from dmabench.reporting import beside
from dmabench.reporting.submission import key_for, marked, submission_text
from dmabench.reporting.sweep import sweep_lines
from dmabench.reporting.terminal import plain, print_table, verdict_cell
from dmabench.results import Result
from dmabench.units import counted, time_text

ByPattern = dict[str, Result]


def by_path(results: Sequence[Result]) -> dict[str, ByPattern]:
    """The results that were timed moving bytes, by path and then by pattern."""
    paths: dict[str, ByPattern] = {}
    for result in results:
        if result.timing and result.bytes:
            paths.setdefault(result.variant, {})[result.pattern] = result
    return paths


def _seconds(result: Result) -> float:
    assert result.timing
    return result.timing.seconds


def print_times(console: Console, results: Sequence[Result], is_sweep: bool = False) -> None:
    """The table of `bench`, and the lines that sum it up."""
    if is_sweep:
        results = in_order_of_size(results)
    paths = by_path(results)
    naive = paths.get("naive", {})
    ratios = [_ratio_cells(result, naive.get(result.pattern)) for result in results]
    headings = ("pattern", "path", ">time", ">wall", ">GB/s", ">of ceiling", ">vs naive")
    ranks = [_rank_cell(result, paths) for result in results]
    print_table(console, (*headings, "submission", ""), map(_row, results, ratios, ranks))
    if any(result.timing and result.timing.extrapolated for result in results):
        console.print("~ checked and timed on its first and last chunks only; --full runs them all")
    lines = list(_fused_against_others(paths))
    if is_sweep:
        lines += [line for item in sweeps_in(results).items() for line in sweep_lines(*item)]
    for line in (*key_for(chain(lines, ranks, *ratios)), *lines):
        console.print(plain(line))
    if rows := beside.beside_rows(results):
        console.print()
        print_table(console, beside.HEADINGS, rows)
        console.print(plain("\n".join(beside.beside_key(results))))


def _fused_against_others(paths: dict[str, ByPattern]) -> Iterator[str]:
    fused = paths.get("fused", {})
    for path, other in paths.items():
        pairs = [(other[name], fused[name]) for name in fused if name in other]
        if pairs and path != "fused":
            mean = statistics.geometric_mean(_seconds(a) / _seconds(b) for a, b in pairs)
            over = counted(len(pairs), "pattern")
            line = f"fused is {_ratio_text(mean)} as fast as {path} (geometric mean of {over})"
            yield marked(line, any(_are_unlike(*pair) for pair in pairs))


def _are_unlike(a: Result, b: Result) -> bool:
    """Of two timed results in one run."""
    assert a.timing and b.timing
    return are_mixed([a.timing.submission, b.timing.submission])


def speed_up_text(baseline: Result, result: Result) -> str:
    """How many times as fast as the baseline a result of the same run is."""
    return marked(_ratio_text(_seconds(baseline) / _seconds(result)), _are_unlike(baseline, result))


def _ratio_text(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"


def rate_text(result: Result) -> str:
    """Its throughput in GB/s."""
    rate = result.gbps or 0
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"


def share_text(result: Result) -> str:
    """Its throughput as a share of the device's own ceiling, if that was measured."""
    timing = result.timing
    if not timing or not timing.ceiling_seconds:
        return ""
    is_mixed = are_mixed([timing.submission, timing.ceiling_submission])
    return marked(f"{timing.ceiling_seconds / timing.seconds:.2f}", is_mixed)


def rough(text: str, extrapolated: bool) -> str:
    """A figure, with ~ before it if it was scaled up from a partial run."""
    return f"~{text}" if extrapolated else text


def _ratio_cells(result: Result, naive: Result | None) -> tuple[str, str]:
    if not result.timing or not result.bytes:
        return "", ""
    is_other = result.variant != "naive"
    return share_text(result), speed_up_text(naive, result) if naive and is_other else ""


def _rank_cell(result: Result, paths: dict[str, ByPattern]) -> str:
    """Marks the best of a pattern's paths, and any that ties with it."""
    rivals = [own[result.pattern] for own in paths.values() if result.pattern in own]
    if len(rivals) < 2 or not result.timing:
        return ""
    best = min(rivals, key=_seconds)
    if _seconds(result) > CLEAR_LEAD * _seconds(best):
        return ""
    word = "best" if result is best else "tied"
    return marked(word, any(_are_unlike(result, one) for one in rivals))


def _row(result: Result, ratios: Sequence[str], rank: str) -> list[str | Text]:
    timing = result.timing
    if not timing:
        return [result.pattern, result.variant, verdict_cell(result)]
    times = (
        rough(time_text(one), timing.extrapolated) for one in (timing.seconds, timing.wall_seconds)
    )
    rate = rate_text(result) if result.bytes else ""
    last = plain("too slow", "red") if result.failed else rank
    return [result.pattern, result.variant, *times, rate, *ratios, submission_text(result), last]
