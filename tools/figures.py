"""Makes the published figures from result files of `dmabench bench`.

The workloads' times are kept in docs/figures/workloads.json. The README's table, its chart and the
tables of docs/benchmarking.md are all made from that one file, so they cannot disagree. A page
holds generated text between the lines `<!-- figures: NAME -->` and `<!-- end of figures -->`.
"""

import argparse
import json
import re
import statistics
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import readme_chart
from readme_chart import PEERS

import dmabench
from dmabench.analysis.submission import timed_differently
from dmabench.errors import InputError
from dmabench.measure.disturbances import BUSY_HOST
from dmabench.patterns.catalogue import workloads
from dmabench.plan.sectors import touched_bytes
from dmabench.plan.transfer import transfer_of
from dmabench.reporting.speed import rough, share_text
from dmabench.reporting.submission import MARK
from dmabench.results import Environment, Report, Result, Timing
from dmabench.results.files import read_report
from dmabench.runner.timed_runs import GATE_TIMED_OUT
from dmabench.units import time_text

ROOT = Path(__file__).parent.parent
STORED, CHART = "docs/figures/workloads.json", "docs/throughput.svg"
README_WORKLOADS = ("rows-million", "halo-x-pack", "fill-rgb-pitched", "small-box")

_BEST, _BEST_UNCOMPILED = "the best peer of each workload", "the best but `torch-compile`"
_MARK = f"\\{MARK}"  # as Markdown has it
_DISTURBANCES = {
    "the GPU was throttled": "a throttled GPU",
    BUSY_HOST: "a busy host",
    GATE_TIMED_OUT: "a gate that timed out",
}
_LINE_WIDTH = 105


@dataclass(frozen=True)
class Score:
    """One pattern's timed results: fused's, and those of the peers that have one."""

    pattern: dmabench.Pattern
    fused: Result
    peers: dict[str, Result]

    def rivals(self) -> dict[str, Result]:
        """What fused is held against, by the name of its line in the summary."""
        uncompiled = [one for peer, one in self.peers.items() if peer != "torch-compile"]
        groups = {_BEST: list(self.peers.values()), _BEST_UNCOMPILED: uncompiled}
        groups |= {f"`{peer}`": [one] for peer, one in self.peers.items()}
        return {name: min(group, key=_seconds) for name, group in groups.items() if group}

    def speed_up(self, other: Result) -> float:
        return _seconds(other) / _seconds(self.fused)

    def share_of_ceiling(self) -> float:
        return (_timing(self.fused).ceiling_seconds or 0) / _seconds(self.fused)

    def share_of_floor(self) -> float | None:
        """The floor is the ceiling's time, scaled to the sectors that must be read and written."""
        transfer = transfer_of(self.pattern)
        if transfer.crosses_link:
            return None
        ceiling_traffic_bytes = transfer.payload_bytes * (2 if self.pattern.src else 1)
        return self.share_of_ceiling() * sum(touched_bytes(transfer)) / ceiling_traffic_bytes

    def marked(self, text: str, other: Result) -> str:
        """A ratio of another time to fused's, with the marks that it needs."""
        text = rough(text, _timing(other).extrapolated)
        return text + _MARK if timed_differently(self.fused, other) else text


def _timing(result: Result) -> Timing:
    assert result.timing
    return result.timing


def _seconds(result: Result) -> float:
    return _timing(result).seconds


def merged(files: Sequence[Path]) -> Report:
    """The files' cases as one report. Each is taken from the first file that timed it."""
    reports = [read_report(file) for file in files]
    cases: dict[tuple[str, str], Result] = {}
    for file, report in zip(files, reports, strict=True):
        facts = report.environment
        if facts.model != reports[0].environment.model:
            raise InputError(f"{file}: is from another backend or device than {files[0]}")
        if facts.injected or facts.wrap:
            raise InputError(f"{file}: was timed with --inject or --wrap")
        for result in report.results:
            earlier = cases.get(key := (result.pattern, result.path))
            if not earlier or not (earlier.timing or earlier.failed):
                cases[key] = result
    return Report(reports[0].environment, timed=True, results=list(cases.values()))


def for_storing(report: Report, commit: str | None) -> Report:
    """Only what the figures need: no samples, and nothing that could name a host or a folder."""
    facts, names = report.environment, {pattern.name for pattern in workloads()}
    environment = Environment(
        backend=facts.backend,
        device=facts.device,
        driver=facts.driver,
        runtime=facts.runtime,
        compiler=facts.compiler,
        cupy=facts.cupy,
        dmabench=facts.dmabench,
        system=(facts.system or "").partition(", ")[2] or None,  # the GPU's module, not the kernel
        started=facts.started,
        commit=commit or facts.commit,
    )
    results = [
        replace(
            result,
            reason=None if "/" in (result.reason or "") else result.reason,
            notes=tuple(note for note in result.notes if "/" not in note),
            findings=(),
            stack=None,
            timing=result.timing and replace(result.timing, samples=(), included=None),
        )
        for result in report.results
        if result.pattern in names and result.path in ("naive", "fused", *PEERS)
    ]
    return Report(environment, timed=True, results=results)


def scores_of(report: Report, patterns: Sequence[dmabench.Pattern]) -> list[Score]:
    timed = {(one.pattern, one.path): one for one in report.results if one.timing}
    scores = []
    for pattern in patterns:
        fused = timed.get((pattern.name, "fused"))
        if not fused or not _timing(fused).ceiling_seconds:
            raise InputError(f"{pattern.name}: has no time on fused, or none of its ceiling")
        peers = {peer: timed[pattern.name, peer] for peer in PEERS if (pattern.name, peer) in timed}
        scores.append(Score(pattern, fused, peers))
    return scores


def _table(heading: str, alignment: str, rows: Iterable[Sequence[str]]) -> str:
    """`alignment` has an l or an r for each column."""
    rule = " | ".join("---:" if side == "r" else "---" for side in alignment)
    return "\n".join(f"| {line} |" for line in (heading, rule, *map(" | ".join, rows)))


def _paragraph(*sentences: str) -> str:
    text = " ".join(filter(None, sentences))
    return textwrap.fill(text, _LINE_WIDTH, break_long_words=False, break_on_hyphens=False)


def _against(scores: Sequence[Score], rival: str) -> list[tuple[Score, Result]]:
    return [(score, score.rivals()[rival]) for score in scores if rival in score.rivals()]


def _mean_speed_up(pairs: Sequence[tuple[Score, Result]]) -> str:
    mean = statistics.geometric_mean(score.speed_up(other) for score, other in pairs)
    text = rough(f"{mean:.2f}", any(_timing(other).extrapolated for _, other in pairs))
    is_mixed = any(timed_differently(score.fused, other) for score, other in pairs)
    return text + _MARK if is_mixed else text


def _key(*texts: str) -> str:
    """Explains those marks that the texts have."""
    meanings = {
        "~": "A `~` marks a figure that rests on a time scaled up from the first and last chunks.",
        _MARK: "A `*` marks a ratio in which only one side's time includes the host's work of "
        "issuing the calls; on a mean, that is so for some of its workloads.",
    }
    return " ".join(line for mark, line in meanings.items() if any(mark in one for one in texts))


def _summary_table(scores: Sequence[Score]) -> str:
    rows = []
    for rival in (_BEST, _BEST_UNCOMPILED, *(f"`{peer}`" for peer in PEERS)):
        if pairs := _against(scores, rival):
            score, other = min(pairs, key=lambda pair: pair[0].speed_up(pair[1]))
            worst = score.marked(f"{score.speed_up(other):.2f}", other)
            count = str(len(pairs))
            if scaled := sum(_timing(other).extrapolated for _, other in pairs):
                count += f", of which {scaled} scaled up"
            rows.append([rival, _mean_speed_up(pairs), worst, count])
    return _table("fused against | geometric mean | worst | workloads", "lrrr", rows)


def _workload_row(score: Score) -> list[str]:
    floor, best = score.share_of_floor(), score.rivals().get(_BEST)
    cells = [f"`{score.pattern.name}`", f"{_seconds(score.fused) * 1e6:,.1f}"]
    cells += [share_text(score.fused).replace(MARK, _MARK), f"{floor:.2f}" if floor else ""]
    if not best:
        return [*cells, "", "", ""]
    time = rough(f"{_seconds(best) * 1e6:,.1f}", _timing(best).extrapolated)
    return [*cells, best.path, time, score.marked(f"{score.speed_up(best):.2f}", best)]


def _hardware(facts: Environment) -> str:
    module = (facts.system or "").rpartition(", ")[2]
    driver = module.replace("nvidia", "driver") if module.startswith("nvidia ") else None
    return ", ".join(filter(None, (facts.device, driver, facts.driver)))


def _circumstances(report: Report) -> str:
    """What the times were taken on, and whatever a reader should hold against them."""
    facts, results = report.environment, report.results
    origin = _hardware(facts)
    origin += f", CuPy {facts.cupy}" if facts.cupy else ""
    origin += f", at commit `{facts.commit}`" if facts.commit else ""
    verdicts = Counter(result.verdict for result in results)
    counts = ", ".join(f"{count} `{verdict}`" for verdict, count in verdicts.most_common())
    sentences = [f"Measured on {origin}.", f"The verdicts of the {len(results)} cases: {counts}."]
    for words, cause in _DISTURBANCES.items():
        if count := sum(any(words in note for note in result.notes) for result in results):
            sentences.append(f"There is a note of {cause} on {count} of them.")
    return _paragraph(*sentences)


def scores_text(report: Report, scores: Sequence[Score]) -> str:
    heading = "workload | fused, µs | of ceiling | of floor | best peer | its µs | speed-up"
    tables = [_table(heading, "lrrrlrr", map(_workload_row, scores))]
    if any(score.peers for score in scores):
        tables.insert(0, _summary_table(scores))
    shares = [score.share_of_ceiling() for score in scores]
    median = statistics.median(shares)
    ceiling = (
        f"Fused's median share of the ceiling is {median:.3f}, and its worst {min(shares):.3f}."
    )
    return "\n\n".join([_circumstances(report), *tables, _paragraph(ceiling, _key(*tables))])


def _readme_row(score: Score, report: Report) -> list[str]:
    name = score.pattern.name
    cases = (one for one in report.results if (one.pattern, one.path) == (name, "naive"))
    if not (naive := next(cases, None)) or not naive.timing:
        raise InputError(f"{name}: has no time on naive, which the README shows")
    times = (
        rough(time_text(_seconds(one)).replace("us", "µs"), _timing(one).extrapolated)
        for one in (naive, score.fused)
    )
    share = share_text(score.fused).replace(MARK, _MARK)
    speed_up = score.marked(f"{score.speed_up(naive):,.0f}\N{MULTIPLICATION SIGN}", naive)
    return [f"`{name}`", f"{score.fused.chunks:,}", *times, share, speed_up]


def headline_text(report: Report, scores: Sequence[Score]) -> str:
    by_name = {score.pattern.name: score for score in scores}
    heading = (
        "workload | chunks | naive | fused | fused against a contiguous copy or memset | speed-up"
    )
    table = _table(heading, "lrrrrr", (_readme_row(by_name[n], report) for n in README_WORKLOADS))
    if not (uncompiled := _against(scores, _BEST_UNCOMPILED)):
        raise InputError("no workload has a time on pitched, cupy or torch")
    peers = [peer for peer in PEERS if _against(scores, f"`{peer}`")]
    names = {"pitched": "the driver's calls", "cupy": "CuPy", "torch": "PyTorch", "numpy": "NumPy"}
    *others, last = (names[peer] for peer in peers if peer in names)
    listed = f"{', '.join(others)} and {last}" if others else last
    claim = (
        f"Over {len(uncompiled)} workloads, fused is **{_mean_speed_up(uncompiled)} times as fast "
        f"as the best** of {listed} on each"
    )
    if "torch-compile" in peers:
        claim += f", and {_mean_speed_up(_against(scores, _BEST))} times with torch.compile too"
    claim += " (geometric means; see [the method and the losses](docs/benchmarking.md))."
    hardware = f"These times are from one {_hardware(report.environment)}."
    return f"{table}\n\n{_paragraph(hardware, claim, _key(table, claim))}"


def pages_of(report: Report, root: Path) -> dict[Path, str]:
    """Each page that has figures, as it should read with this report's."""
    scores = scores_of(report, workloads())
    blocks = (
        (root / "README.md", "headline", headline_text(report, scores)),
        (root / "docs/benchmarking.md", "workloads", scores_text(report, scores)),
    )
    return {page: _with_block(page, name, text) for page, name, text in blocks}


def _with_block(page: Path, name: str, text: str) -> str:
    start, end = f"<!-- figures: {name} -->", "<!-- end of figures -->"
    old = page.read_text(encoding="utf-8")
    block = f"{start}\n\n{text}\n\n{end}"
    new, count = re.subn(f"{start}.*?{end}", lambda _: block, old, flags=re.DOTALL)
    if count != 1:
        raise InputError(f"{page}: must have one block from {start} to {end}")
    return new


def store(report: Report, root: Path) -> None:
    """Writes the stored file, with one case on each line, unless it cannot give the figures."""
    pages_of(report, root)
    document = report.document()
    cases = ",\n".join(map(json.dumps, document.pop("results")))
    (root / STORED).parent.mkdir(exist_ok=True)
    (root / STORED).write_text(f'{json.dumps(document)[:-1]}, "results": [\n{cases}\n]}}\n')


def rewrite_pages(root: Path) -> None:
    for page, text in pages_of(read_report(root / STORED), root).items():
        page.write_text(text, encoding="utf-8")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    modes = parser.add_subparsers(dest="mode", required=True)
    importing = modes.add_parser("import", help=f"replace {STORED}, and then update")
    importing.add_argument("--commit", help="the commit that was measured")
    modes.add_parser("update", help="rewrite the pages and the chart from the stored file")
    scoring = modes.add_parser("scores", help="print the tables for any result files")
    scoring.add_argument("--patterns", help="a pattern file; by default the workloads")
    for mode in (importing, scoring):
        mode.add_argument("results", type=Path, nargs="+", help="a case counts from the first")
    return parser


def main(given: argparse.Namespace) -> None:
    if given.mode == "scores":
        report = merged(given.results)
        patterns = dmabench.load(given.patterns) if given.patterns else workloads()
        print(scores_text(report, scores_of(report, patterns)))
        return
    if given.mode == "import":
        store(for_storing(merged(given.results), given.commit), ROOT)
    rewrite_pages(ROOT)
    readme_chart.main(ROOT / STORED, ROOT / CHART)


if __name__ == "__main__":
    try:
        main(_parser().parse_args())
    except (InputError, OSError) as error:
        sys.exit(str(error))
