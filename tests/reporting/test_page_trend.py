"""Dated result files as a trend: its lines, its steps, and what the page says changed."""

import pytest
from page_samples import soak_record, timed, write, write_dates, wrong

from dmabench.reporting.page.blocks import LineChart, Table, Text
from dmabench.reporting.page.document import sections_of
from dmabench.reporting.page.inputs import find_sources, read_inputs


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(*places):
    return read_inputs(find_sources(places, None, None), None)


def within(block):
    yield block
    for inner in getattr(block, "blocks", ()):
        yield from within(inner)


def blocks(inputs, title, kind):
    (section,) = (one for one in sections_of(inputs) if one.title == title)
    return [block for block in within(section) if isinstance(block, kind)]


def write_day(folder, day, result, name="", hour=2, **facts):
    time = f"2026-03-{day:02}T{hour:02}:00:00+00:00"
    return write(folder / f"{day}-{hour}{name}.json", [result], started=time, **facts)


def steps_of(inputs):
    return [
        (line.name, step.position, step.case.change, [one.name for one in step.causes])
        for trend in inputs.trends
        for line in trend.lines
        for step in line.steps
    ]


@pytest.mark.parametrize(("gpus", "launched"), [(1, False), (8, False), (8, True)])
def test_the_page_names_the_step_and_the_driver(tmp_path, gpus, launched):
    inputs = read(write_dates(tmp_path / "runs", gpus, launched))
    rows = blocks(inputs, "Trend", Table)[0].rows
    assert [[getattr(cell, "text", cell) for cell in row] for row in rows] == [
        ["2026-03-23", "1 case slower", "driver", "570.86", "580.65"],
        ["2026-03-09", "none", "kernel", "Linux 6.5", "Linux 6.8"],
    ]
    rate, share, steady, _ = blocks(inputs, "Trend", LineChart)
    assert [one.values for one in rate.series] == [[50, 50, 50, 25, 25]] * gpus
    assert [one.values for one in share.series] == [[1] * 5] * gpus
    assert [one.label for one in rate.events] == ["kernel", "slower: driver"]
    assert [one.label for one in steady.events] == ["kernel", "driver"]
    summary = [one.text for one in blocks(inputs, "Summary", Text)]
    assert "2026-03-23: 1 case slower. Changed: driver from 570.86 to 580.65." in summary
    assert (bool(inputs.fleet), len(inputs.runs)) == (launched, 0 if launched else max(gpus, 5))


def test_a_line_goes_on_over_another_host_and_a_newly_recorded_fact_is_no_change(tmp_path):
    for day, (host, seconds) in enumerate([("a", 1), ("a", 1), ("b", 2), ("a", 1)], 1):
        facts = {"uuid": f"GPU-{host}", "vbios": "96"} if day > 1 else {}
        write_day(tmp_path, day, timed("x", "fused", seconds), host=host, **facts)
    inputs = read(tmp_path)
    assert steps_of(inputs) == [
        ("device 0", 2, "slower", ["host", "uuid"]),
        ("device 0", 3, "faster", ["host", "uuid"]),
    ]
    assert inputs.trends[0].lines[0].causes[1] == []


def test_gpus_keep_their_lines_when_they_change_places(tmp_path):
    for day, uuids in enumerate(("ab", "ba", "ba"), 1):
        for index, uuid in enumerate(uuids):
            result = timed("x", "fused", 2 if uuid == "a" else 4 if day == 3 else 1)
            write_day(tmp_path, day, result, uuid, host="node", uuid=uuid, device_index=index)
    assert steps_of(read(tmp_path)) == [("device 0", 2, "slower", [])]


def test_a_failure_is_one_step_and_hides_no_slowdown_after_it(tmp_path):
    results = [timed("halo", "fused", 1), wrong(), wrong(), timed("halo", "fused", 2)]
    for hour, result in enumerate(results):
        time = f"2026-03-02T0{hour}:00:00+00:00"
        write(tmp_path / f"{hour}.json", [result, timed("x", "fused", 1)], started=time)
    inputs = read(tmp_path)
    assert [step[1:3] for step in steps_of(inputs)] == [(1, "no longer passes"), (3, "slower")]
    assert blocks(inputs, "Trend", LineChart)[0].x.names[:2] == ["03-02 00:00", "03-02 01:00"]


def test_many_hosts_get_a_trend_each_and_an_old_failure_stays_on_the_page(tmp_path):
    for day in (1, 2):
        for gpu in range(10):
            facts = {"host": f"node{gpu // 5}", "device_index": gpu % 5}
            write_day(tmp_path, day, timed("x", "fused", 1), f"-{gpu}", **facts)
        write_day(tmp_path, day, wrong(), "-check", host="node0", device_index=0)
        write_day(tmp_path, day, timed("x", "fused", 9), "-soak", soak=soak_record(failed=False))
    inputs = read(tmp_path)
    assert [(one.title, len(one.lines)) for one in inputs.trends] == [("node0", 5), ("node1", 5)]
    assert [run.label for run in inputs.runs if run.label[0] == "1"] == ["1-2-check.json"]
    assert "2-2-soak.json" in [run.label for run in inputs.runs] and not steps_of(inputs)


def test_runs_that_repeat_nothing_or_have_no_date_are_no_trend(tmp_path):
    for day, name in enumerate("abc", 1):
        write_day(tmp_path / "cases", day, timed(name, "fused", 1))
        write_day(tmp_path / "gpus", 1, timed("x", "fused", 1), name, uuid=name)
        write(tmp_path / f"undated/{name}.json", [timed("x", "fused", 1)], started="soon")
    assert [read(tmp_path / name).trends for name in ("cases", "gpus", "undated")] == [[]] * 3


def test_a_new_gpu_module_is_the_driver_and_a_link_counts_only_under_load(tmp_path):
    days = [("580.65", 16, True), ("580.95", 1, False), ("580.95", 16, True), ("580.95", 8, True)]
    for day, (module, width, loaded) in enumerate(days, 1):
        device = {"name": "card", "architecture": "", "memory_bytes": 1, "bus_id": ""}
        device |= {"pcie_width": width, "pcie_under_load": loaded, "pcie_replays": day}
        facts = {"system": f"Linux 6.8, nvidia {module}", "devices": [device]}
        write_day(tmp_path, day, timed("x", "fused", 2 if width == 8 else 1), **facts)
    inputs = read(tmp_path)
    assert [row[2:] for row in blocks(inputs, "Trend", Table)[0].rows] == [
        ["PCIe width of device 0", "16", "8"],
        ["driver module", "nvidia 580.65", "nvidia 580.95"],
    ]
    events = blocks(inputs, "Trend", LineChart)[0].events
    assert [one.label for one in events] == ["driver", "slower: PCIe width"]
