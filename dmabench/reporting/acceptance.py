"""A node's verdict and the reasons for it, in words that the terminal and the page share."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from rich.console import Console

from dmabench.analysis.facts import host_of
from dmabench.analysis.link_limits import figure_of
from dmabench.analysis.links import TOOK_TURNS, largest_cases
from dmabench.reporting.matrix import overlap_text, range_text
from dmabench.reporting.terminal import plain, print_table, verdict_cell
from dmabench.results import LinkTest, Report, Result, Verdict
from dmabench.results.fitness import STEP_PATH, Fitness, step_name
from dmabench.results.link import KERNEL_NOT_STAGED
from dmabench.units import counted

_MAX_LINES = 5  # of reasons, and of caveats, so that it all fits one screen
_SHOWN_TESTS = (
    *(LinkTest.WITHIN, LinkTest.UPLOAD, LinkTest.DOWNLOAD, LinkTest.HOST_BOTH_WAYS),
    *(LinkTest.PULL, LinkTest.PUSH, LinkTest.PUSH_BOTH_WAYS, LinkTest.ALL_TO_ALL, LinkTest.LATENCY),
)
_STYLES = {Fitness.FIT: "green", Fitness.UNFIT: "red", Fitness.UNFINISHED: "yellow"}


def node_text(report: Report) -> str:
    facts = report.environment
    models = Counter(device.name for device in facts.devices or ())
    hardware = [f"{count} x {name}" for name, count in models.items()] or [facts.device or ""]
    parts = (*hardware, f"backend {facts.backend}", facts.driver, facts.system)
    return f"{host_of(facts)}: {', '.join(filter(None, parts))}"


def step_rows(report: Report) -> list[tuple[str, Result, str]]:
    """Each step's name, the worst of its results, and the counts of its cases."""
    by_name: dict[str, list[Result]] = {}
    for result in report.results:
        if result.path == STEP_PATH:
            by_name.setdefault(step_name(result), []).append(result)
    rows = []
    for name, own in by_name.items():
        worst = next((one for one in own if one.failed), own[0])
        text = worst.reason or ""
        if len(own) > 1:
            are_alike = len({one.reason for one in own}) == 1
            where = (
                f"each of {len(own)} devices" if are_alike else worst.pattern.partition(" on ")[2]
            )
            text = f"on {where}: {text}"
        rows.append((name, worst, text))
    return rows


def reasons_of(report: Report) -> list[str]:
    """Why it is unfit: a line for each link that failed, and for each finding of a step."""
    lines = [report.environment.error] if report.environment.error else []
    by_place: dict[Hashable, list[Result]] = {}
    for result in report.results:
        if result.failed and result.path == STEP_PATH:
            lines += [f"{result.pattern}: {one.kind}: {one.message}" for one in result.findings]
        elif result.failed:
            link = result.link
            place = frozenset((link.source, link.destination)) if link else result.pattern
            by_place.setdefault(place, []).append(result)
    for first, *more in by_place.values():
        name = f"{first.pattern} on {first.variant}" if first.link else first.pattern
        texts = [f"{one.kind}: {one.message}" for one in first.findings[:1]] + [first.reason]
        others = f" ({counted(len(more), 'more case')} of this link too)" if more else ""
        lines.append(f"{name}: {'; '.join(filter(None, texts))}{others}")
    return lines


def caveats_of(report: Report) -> list[str]:
    """What was not tested, and what looked odd without failing."""
    facts, skipped = report.environment, dict[str | None, list[Result]]()
    lines = [f"warning: {one}" for one in (*(facts.mismatches or ()), *(facts.warnings or ()))]
    for result in report.results:
        if result.verdict is Verdict.SKIPPED and result.reason != KERNEL_NOT_STAGED:
            skipped.setdefault(result.reason, []).append(result)
        elif not result.link:
            lines += [f"{result.pattern}: {note}" for note in result.notes]
    if in_turn := [one for one in report.results if TOOK_TURNS in one.notes]:
        lines.append(f"{in_turn[0].pattern} on {in_turn[0].variant}: {TOOK_TURNS}")
    for reason, (first, *more) in skipped.items():
        names = first.pattern + (f" and {len(more):,} more" if more else "")
        lines.append(f"not tested: {names}: {reason}")
    return lines


def _link_rows(results: Sequence[Result], paths: Sequence[str]) -> Iterator[list[str]]:
    for test in _SHOWN_TESTS:
        own = [one for one in results if one.link and one.link.test is test and one.timing]
        cells = ([figure_of(one) or 0 for one in own if one.variant == path] for path in paths)
        unit = "us" if test is LinkTest.LATENCY else "GB/s"
        if own:
            name = f"{test}, {unit}{' in all' if test.is_of_all_devices else ''}"
            links = [one.link for one in own if one.link]
            remark = overlap_text(links) if test.is_both_ways else ""
            yield [name, *(range_text(cell) if cell else "" for cell in cells), remark]


def print_acceptance(console: Console, report: Report) -> None:
    console.print(plain(f"\n{node_text(report)}", "bold"))
    if steps := step_rows(report):
        rows = ((name, verdict_cell(worst), text) for name, worst, text in steps)
        print_table(console, ("step", "verdict", "cases"), rows)
    links = largest_cases(report.results)
    paths = list(dict.fromkeys(one.variant for one in links))
    if link_rows := list(_link_rows(links, paths)):
        console.print()
        print_table(console, ("link", *(f">{path}" for path in paths), ""), link_rows)
    _print_some(console, caveats_of(report), "", "yellow")
    fitness = report.fitness()
    console.print(plain(f"\n{fitness.upper()}", f"bold {_STYLES[fitness]}"))
    _print_some(console, reasons_of(report), "  ", "red")


def _print_some(console: Console, lines: Sequence[str], indent: str, style: str) -> None:
    for line in lines[:_MAX_LINES]:
        console.print(plain(indent + line, style))
    if rest := lines[_MAX_LINES:]:
        console.print(plain(f"{indent}... and {len(rest):,} more, on the page", style))
