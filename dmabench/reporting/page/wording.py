"""Words that several sections use."""

from collections.abc import Iterable

from dmabench.analysis.folders import Labelled
from dmabench.backends import backend_named
from dmabench.reporting.page.blocks import Badge, Text, Tone
from dmabench.reporting.speed import rate_text, share_text
from dmabench.reporting.submission import key_for
from dmabench.results import Report, Result, Verdict
from dmabench.units import time_text

_PATHS = ("fused", "naive", "pitched", "cupy", "torch", "torch-compile", "numpy", "batch", "graph")


def hardware(report: Report) -> str:
    backend, device = report.environment.model
    text = f"{backend or 'an unknown backend'} on {device or 'an unknown device'}"
    caption = backend and backend_named(backend).caption
    return f"{text} ({caption})" if caption else text


def heading(run: Labelled) -> str:
    return f"{run.label} · {hardware(run.report)}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return time_text(seconds).replace("us", "µs")
    return f"{seconds / 60:,.1f} min"


def speed(result: Result) -> str:
    """One line for each figure; an untimed case has its verdict."""
    if not result.timing:
        return result.verdict
    time = duration(result.timing.seconds)
    lines = [f"{time}, extrapolated" if result.timing.extrapolated else time]
    if result.timing.submission:
        lines.append(f"submission {result.timing.submission}")
    if result.bytes:
        lines.append(f"{rate_text(result)} GB/s")
    if share := share_text(result):
        lines.append(f"{share} of the ceiling")
    return "\n".join(lines)


def key_blocks(ratios: Iterable[str]) -> list[Text]:
    """The key to the mark on a ratio of unlike times, if any of these has it."""
    return [Text(line, "quiet") for line in key_for(ratios)]


def verdict_badge(report: Report, result: Result) -> Badge:
    limits = ["known"] if result.known else []
    if result.partial:
        limits.append("partial")
    if result.evidence == ("memory",):
        limits.append("memory only")
    tone: Tone = "good" if result.verdict is Verdict.PASS else "quiet"
    if report.counts_as_failure(result):
        tone = "bad"
    elif result.failed or (result.partial and tone == "good"):
        tone = "warning"
    return Badge(", ".join([result.verdict, *limits]), tone, "".join(result.explanation()[:1]))


def path_styles(paths: Iterable[str]) -> dict[str, int]:
    """A built-in path looks the same in every chart, and a user's takes a style that is free."""
    names = list(dict.fromkeys(paths))
    styles = {path: number for number, path in enumerate(_PATHS) if path in names}
    free = (number for number in range(2, len(names) + 2) if number not in styles.values())
    for path in names:
        if path not in styles:
            styles[path] = next(free)
    return styles
