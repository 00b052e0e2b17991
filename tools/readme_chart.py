"""Draws the README's chart for figures.py: fused and its best peer against the ceiling."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

from browser import find_chromium, open_tab

from dmabench.errors import InputError
from dmabench.reporting.page.blocks import DotChart, Section
from dmabench.reporting.page.document import ASSETS, page_html
from dmabench.reporting.page.speed import ceiling_chart
from dmabench.reporting.page.wording import hardware
from dmabench.reporting.speed import by_path
from dmabench.results import Report, Result
from dmabench.results.files import read_report

PEERS = ("pitched", "cupy", "torch", "torch-compile", "numpy")
_WINDOW_WIDTH = 820
# The picture has a background of its own, so it can be read where the reader's system is light
# and the site is dark, or the reverse.
_FIGURE_AS_SVG = """(colours) => {
  const figure = document.querySelector("figure"), frame = figure.getBoundingClientRect(), pad = 14;
  const [width, height] = [frame.width, frame.height].map((size) => Math.ceil(size) + 2 * pad);
  const svg = d3.create("svg").attr("width", width).attr("height", height)
    .attr("viewBox", [0, 0, width, height]).attr("font-family", "system-ui, sans-serif");
  svg.append("style").text(colours);
  svg.append("rect").attr("width", width).attr("height", height).attr("rx", 8)
    .attr("fill", "var(--surface)");
  for (const part of figure.querySelectorAll("figcaption, .legend span, svg")) {
    const box = part.getBoundingClientRect();
    const at = [box.x - frame.x, box.y - frame.y].map((offset) => Math.round(offset) + pad);
    const group = svg.append("g").attr("transform", `translate(${at})`);
    if (part.tagName === "svg") group.append(() => part.cloneNode(true));
    else group.append("text").text(part.textContent).attr("y", 14).attr("font-size", 13)
      .attr("fill", "var(--ink)");
  }
  return new XMLSerializer().serializeToString(svg.node());
}"""


def _seconds(result: Result) -> float:
    assert result.timing
    return result.timing.seconds


def chart_of(report: Report) -> DotChart:
    paths = by_path(report.results)
    peers = [result for peer in PEERS for result in paths.get(peer, {}).values()]
    if "fused" not in paths or not peers:
        raise InputError(f"the file must have times of fused, and of one of {', '.join(PEERS)}")
    best = {result.pattern: result for result in sorted(peers, key=_seconds, reverse=True)}
    names = ", ".join(peer for peer in PEERS if peer in paths)
    chart = ceiling_chart({"fused": paths["fused"], f"the best of {names}": best})
    fused, peer = chart.series
    title = f"Throughput against a contiguous copy or memset of as many bytes: {hardware(report)}"
    return replace(chart, title=title, series=[fused, replace(peer, style=1)])


def main(result: Path, output: Path) -> None:
    html = page_html([Section("Throughput", [chart_of(read_report(result))])])
    if not (chromium := find_chromium()):
        raise InputError("chromium is not on PATH, so the chart was not drawn")
    with tempfile.TemporaryDirectory() as folder, open_tab(chromium) as tab:
        (page := Path(folder, "chart.html")).write_bytes(html)
        tab.open(page, _WINDOW_WIDTH)
        colours = json.dumps((ASSETS / "colours.css").read_text())
        output.write_text(tab.evaluate(f"({_FIGURE_AS_SVG})({colours})") + "\n", encoding="utf-8")
