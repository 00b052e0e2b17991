"""Times for a person to read."""

import statistics
from collections.abc import Iterator, Sequence
from itertools import combinations

from rich.console import Console
from rich.text import Text

from dmabench.reporting.terminal import plain, print_table, verdict_cell
from dmabench.results import Result
from dmabench.units import counted, time_text

_CLEAR_LEAD = 1.05

Seconds = dict[str, dict[str, float]]  # by path, then by pattern


def _seconds(results: Sequence[Result]) -> Seconds:
    seconds: Seconds = {}
    for result in results:
        if result.timing and result.bytes:
            seconds.setdefault(result.path, {})[result.pattern] = result.timing.seconds
    return seconds


def print_times(console: Console, results: Sequence[Result]) -> None:
    seconds = _seconds(results)
    headings = ("pattern", "path", ">time", ">wall", ">GB/s", ">of ceiling", ">vs naive")
    naive = seconds.get("naive", {})
    print_table(console, headings, (_row(result, naive.get(result.pattern)) for result in results))
    if any(result.timing and result.timing.extrapolated for result in results):
        console.print("~ checked and timed on its first and last chunks only; --full runs them all")
    fused = seconds.pop("fused", {})
    for path, other in seconds.items():
        if ratios := [other[name] / fused[name] for name in fused if name in other]:
            mean = _ratio_text(statistics.geometric_mean(ratios))
            over = counted(len(ratios), "pattern")
            console.print(plain(f"fused is {mean} as fast as {path} (geometric mean of {over})"))


def _ratio_text(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"


def rate_text(result: Result) -> str:
    """In GB/s."""
    assert result.timing
    rate = result.bytes / result.timing.seconds / 1e9
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"


def share_text(result: Result) -> str:
    """Of the device's own ceiling."""
    timing = result.timing
    return (
        f"{timing.ceiling_seconds / timing.seconds:.2f}"
        if timing and timing.ceiling_seconds
        else ""
    )


def _row(result: Result, naive_seconds: float | None) -> list[str | Text]:
    timing = result.timing
    if not timing:
        return [result.pattern, result.path, verdict_cell(result)]
    rough = "~" * timing.extrapolated
    row: list[str | Text] = [result.pattern, result.path]
    row += [rough + time_text(timing.seconds), rough + time_text(timing.wall_seconds)]
    if result.bytes:
        row += [rate_text(result), share_text(result)]
        if naive_seconds and result.path != "naive":
            row.append(_ratio_text(naive_seconds / timing.seconds))
    return row


def crossovers(results: Sequence[Result]) -> Iterator[str]:
    """For a sweep's results, in its order. A lead of under 5% is a tie, and changes nothing."""
    seconds = _seconds(results)
    for pair in combinations(seconds, 2):
        leader, overtaken = None, False
        for name in (name for name in seconds[pair[0]] if name in seconds[pair[1]]):
            ahead, behind = sorted(pair, key=lambda path: seconds[path][name])
            if seconds[behind][name] > _CLEAR_LEAD * seconds[ahead][name]:
                if leader == behind:
                    overtaken = True
                    yield f"{ahead} overtakes {behind} at {name}"
                leader = ahead
        if leader and not overtaken:
            yield f"{pair[leader == pair[0]]} never overtakes {leader}"
