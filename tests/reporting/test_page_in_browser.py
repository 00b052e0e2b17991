"""The page as Chromium draws it, with the network off."""

import math
import runpy
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from page_samples import soak_record, timed, write, write_dates, write_history, write_rank, wrong
from support import ROOT

from dmabench.analysis.fleet import Fleet, Member, State
from dmabench.reporting.page.document import page_html, sections_of
from dmabench.reporting.page.inputs import Inputs, find_sources, read_inputs
from dmabench.results import Result, Verdict

BROWSER = runpy.run_path(str(ROOT / "tools/browser.py"))
CHROMIUM = BROWSER["find_chromium"]()
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")

HOSTILE = "</script><!--<img src=x onerror=window.ran=1>\"'\u2028$script&amp;"
BENCH = [
    timed("rows", "fused", 0.002),
    timed("rows", "naive", 2, extrapolated=True),
    timed("halo", "fused", 0.004),
    timed("halo", "naive", 0.04),
]


@pytest.fixture(scope="module")
def tab():
    with BROWSER["open_tab"](CHROMIUM) as opened:
        yield opened


@pytest.fixture
def show(tab, tmp_path, monkeypatch):
    """Whatever a test then does, the page must log nothing and ask for nothing."""
    monkeypatch.chdir(tmp_path)
    page = tmp_path / "page.html"

    def open_page(*places, inputs=None, **window):
        inputs = inputs or read_inputs(find_sources(places, None, None), None)
        page.write_bytes(page_html(sections_of(inputs)))
        tab.open(page, **window)

    yield open_page
    assert not tab.heard("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
    requested = {event["request"]["url"] for event in tab.heard("Network.requestWillBeSent")}
    assert requested <= {page.as_uri(), "data:,"}


def each(tab, selector, expression="node.textContent"):
    return tab.evaluate(f"[...document.querySelectorAll(`{selector}`)].map(node => {expression})")


def places_of(tab, selector):
    """Each mark's x. A circle has a centre, and any other mark is moved there."""
    return each(tab, selector, "node.getCTM().e + (node.cx?.baseVal.value ?? 0)")


def point_at(tab, selector, offset="box.width / 2, box.height / 2"):
    x, y = tab.evaluate(
        f"""{{ const node = document.querySelector(`{selector}`); node.scrollIntoView();
        const box = node.getBoundingClientRect(), [x, y] = [{offset}]; [box.x + x, box.y + y] }}"""
    )
    tab.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
    tab.settle()


def test_dots_lie_where_the_axis_says(tab, show, tmp_path):
    show(write(tmp_path / "run.json", BENCH))

    def read_off(chart, low, high):
        ticks = f'#{chart} [aria-label="x-axis tick label"] text'
        place = dict(zip(each(tab, ticks), places_of(tab, ticks), strict=True))
        dots = places_of(tab, f"#{chart} [aria-label=dot] > *")
        return [(x - place[low]) / (place[high] - place[low]) for x in dots]

    shares = read_off("throughput figure:first-of-type", "0", "1")
    assert shares == pytest.approx([0.0005, 0.025, 0.5, 0.25], abs=1e-3)
    rates = read_off("throughput figure:last-of-type", "1", "10")
    assert rates == pytest.approx(list(map(math.log10, (0.5, 25, 500, 250))), abs=5e-3)
    decades = [math.log10(milliseconds) for milliseconds in (2000, 40, 2, 4)]
    assert read_off("naive-against-fused", "1 ms", "10 ms") == pytest.approx(decades, abs=5e-3)
    fills = each(tab, "#naive-against-fused [aria-label=dot] > *", "node.getAttribute('fill')")
    assert [fill == "var(--surface)" for fill in fills] == [True, False, False, False]
    assert {"~1,000x", "10x"} <= set(each(tab, "#naive-against-fused svg text"))


def test_wrong_bytes_lie_under_the_right_ones_and_the_grid_filters(tab, show, tmp_path):
    passes = [Result(f"size-{size}", "fused", Verdict.PASS) for size in range(647)]
    show(write(tmp_path / "run.json", [*passes, wrong()]))
    cell = "[node.cellIndex, node.textContent]"
    assert each(tab, ".bytes .expected", cell) == [[2, "11"], [5, "14"]]
    assert each(tab, ".bytes .found", cell) == [[2, "aa"], [5, "bb"]]
    assert each(tab, "#failures dd") == ["memory", "7", "[1, 3]", "1"]

    shown = "#patterns-by-paths tbody tr:not([hidden]) td:first-child"
    assert each(tab, shown)[:2] == ["halo", "size-0"]
    tab.evaluate("document.querySelector('#patterns-by-paths input').focus()")
    tab.call("Input.insertText", text="PASS 646")
    assert each(tab, shown) == ["size-646"]


def test_every_section_draws_hostile_names_as_text_in_a_narrow_dark_window(tab, show, tmp_path):
    results = [*BENCH, timed(HOSTILE, HOSTILE, 0.001), timed("__proto__", "fused", 0.001)]
    results += [timed(f"chunk-{size}", HOSTILE, 0.001) for size in (16, 256)]
    results.append(replace(wrong(HOSTILE, message=HOSTILE), reason=HOSTILE, stack=HOSTILE))
    facts = {"device": HOSTILE, HOSTILE: [HOSTILE], "warnings": [HOSTILE]}
    for rank in range(3):
        write_rank(tmp_path / "out", rank, 4, BENCH, host=HOSTILE, driver=HOSTILE * rank)
    show(
        write(tmp_path / "\udcff.json", results, soak=soak_record(cause=HOSTILE), **facts),
        write(tmp_path / "hip.json", results, backend="hip-on-cuda"),
        write_history(tmp_path / "stored", {"cuda": [0.002, 0.001, None]}, HOSTILE, HOSTILE),
        tmp_path / "out",
        width=380,
        scheme="dark",
    )
    each(tab, "details", "node.open = true")
    tab.settle()
    assert ", ".join(each(tab, "h2")) == (
        "Summary, Likely causes, Failures, Patterns by paths, Throughput, Naive against fused, "
        "Chunk size, HIP beside CUDA, History, Soak, Fleet, Environment"
    )
    marks = ":is([aria-label=dot], [aria-label=line], [aria-label=bar], [aria-label=rect]) > *"
    assert set(each(tab, ".drawing", f"!!node.querySelector('{marks}')")) == {True}
    assert {"faster", "lost"} <= set(each(tab, "#history svg text"))
    assert {"bit 3 of 1 byte", "1480 MHz"} <= set(each(tab, "#soak dd"))
    assert tab.evaluate("document.documentElement.scrollWidth") <= 380
    assert each(tab, "body", "getComputedStyle(node).backgroundColor") == ["rgb(13, 17, 23)"]

    point_at(tab, "#throughput [aria-label=dot] > *")
    assert "</script><!--<img" in each(tab, "#throughput [aria-label=tip]")[0]
    assert HOSTILE in each(tab, "#throughput .legend span")
    assert each(tab, "#failures pre")[0] == HOSTILE
    assert "\ufffd.json" in each(tab, "#summary summary")[1]
    assert (each(tab, "img"), tab.evaluate("window.ran")) == ([], None)


def test_a_trend_of_eight_gpus_names_the_step_and_the_driver(tab, show, tmp_path):
    show(write_dates(tmp_path / "runs", gpus=8), scheme="dark")
    rate = "#trend .wide figure:first-of-type"
    labels = f'{rate} [aria-label="text"] text'
    ticks = f'{rate} [aria-label="x-axis tick label"] text'
    marked, dates = (
        dict(zip(each(tab, one), places_of(tab, one), strict=True)) for one in (labels, ticks)
    )
    assert marked == {"slower: driver": dates["2026-03-23"], "kernel": dates["2026-03-09"]}
    assert each(tab, f"{rate} .legend span") == [f"device {gpu}" for gpu in range(8)]
    assert len(each(tab, f"{rate} [aria-label=dot] > *")) == 40


def test_the_policy_forbids_requests_and_other_scripts(tab, tmp_path):
    (page := tmp_path / "page.html").write_bytes(page_html([]))
    tab.open(page)
    refused = """new Promise(resolve => {
        onsecuritypolicyviolation = event => resolve(event.effectiveDirective); %s })"""
    assert tab.evaluate(refused % "fetch('page.html').catch(() => {})") == "connect-src"
    script = "document.body.append(element('script', {}, ['window.ran = 1']))"
    assert tab.evaluate(refused % script) == "script-src-elem"


def test_one_bad_rank_in_ten_thousand_can_be_found(tab, show):
    members = [Member(rank, State.PASS) for rank in range(10_000)]
    members[7777] = Member(7777, State.FAILED, "wrong data")
    show(inputs=Inputs([], fleet=Fleet(10_000, members, {}, [])))
    assert each(tab, "#fleet .legend span") == ["9,999 pass", "1 failed"]
    assert each(tab, "#fleet .drawing", "node.offsetHeight")[0] < 450
    point_at(tab, '#fleet rect[fill="var(--series-failed)"]')
    assert each(tab, ".readout") == ["rank 7777: failed: wrong data"]


def test_the_readmes_chart_has_fused_and_the_best_peer(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    peers = [timed("rows", "cupy", 0.008), timed("rows", "torch", 0.004)]
    file = write(tmp_path / "run.json", [*BENCH[:2], *peers])
    runpy.run_path(str(ROOT / "tools/readme_chart.py"))["main"](file, tmp_path / "chart.svg")
    svg = ElementTree.parse(tmp_path / "chart.svg").getroot()
    assert {"fused", "the best of cupy, torch", "rows", "500"} <= set(svg.itertext())

    def x_of(node):
        return float(node.get("cx") or node.get("transform").split("(")[1].split(",")[0])

    zero = x_of(svg.find(".//*[@aria-label='x-axis tick label']/*"))
    peer, fused = (x_of(dot) - zero for dot in svg.findall(".//*[@aria-label='dot']/*"))
    assert fused / peer == pytest.approx(2)
