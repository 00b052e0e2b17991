"""What a chunk-size sweep shows, in words."""

from collections.abc import Iterator, Sequence

from dmabench.analysis.submission import timed_differently
from dmabench.analysis.sweep import Lead, Sweep, cliffs, leads
from dmabench.reporting.submission import marked


def sweep_lines(name: str, sweep: Sweep) -> Iterator[str]:
    """Where each path overtakes another, and where its throughput jumps."""
    prefix = f"{name.removesuffix('/')}: " if name else ""
    for pair in leads(sweep):
        yield from (prefix + line for line in _crossovers(sweep, pair))
    for cliff in cliffs(sweep):
        low, high = cliff.sizes
        way, times = ("faster", cliff.ratio) if cliff.ratio > 1 else ("slower", 1 / cliff.ratio)
        yield (
            f"{prefix}{cliff.variant} has a cliff: it is {times:.3g}x {way} with chunks of "
            f"{high:,} bytes than of {low:,}"
        )


def _crossovers(sweep: Sweep, pair: Sequence[Lead]) -> Iterator[str]:
    for lead in pair:
        ahead, behind = sweep[lead.ahead], sweep[lead.behind]
        if lead.since:
            sizes = list(lead.since)
            where = f"between chunks of {sizes[0]:,} and {sizes[1]:,} bytes"
            line = f"{lead.ahead} overtakes {lead.behind} {where}"
        elif len(pair) == 1:
            sizes = [size for size in ahead if size in behind]
            line = f"{lead.behind} never overtakes {lead.ahead}"
        else:
            continue
        yield marked(line, any(timed_differently(ahead[size], behind[size]) for size in sizes))
