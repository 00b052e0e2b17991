"""The page's section on a soak: its time line, and the circumstances of its failure."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from dmabench.reporting.page.blocks import (
    Axis,
    Badge,
    Block,
    Card,
    Code,
    Event,
    Facts,
    Gallery,
    LineChart,
    Series,
    SpanChart,
    Text,
)
from dmabench.reporting.page.inputs import Inputs
from dmabench.reporting.page.wording import duration, heading
from dmabench.results.soak import DeviceMoment, Failure, Moment, SoakRecord
from dmabench.units import counted

_MIB = 1 << 20
_LONGEST_IN_SECONDS = 300


def _scaled(value: float | None, unit: float) -> float | None:
    return None if value is None else value / unit


_GAUGES: tuple[tuple[str, Axis, Callable[[DeviceMoment], float | None]], ...] = (
    ("Probe throughput", Axis("GB/s", zero=True), lambda d: _scaled(d.probe_bytes_per_second, 1e9)),
    ("Temperature", Axis("°C"), lambda d: d.readings.temperature_celsius),
    ("Memory temperature", Axis("°C"), lambda d: d.readings.memory_temperature_celsius),
    ("Clock", Axis("MHz", zero=True), lambda d: d.readings.clock_mhz),
    ("Memory clock", Axis("MHz", zero=True), lambda d: d.readings.memory_clock_mhz),
    ("Power", Axis("W", zero=True), lambda d: d.readings.power_watts),
    ("ECC, corrected", Axis("errors", "count", zero=True), lambda d: d.readings.ecc_corrected),
    ("ECC, uncorrected", Axis("errors", "count", zero=True), lambda d: d.readings.ecc_uncorrected),
    ("Device memory", Axis("MiB", zero=True), lambda d: _scaled(d.used_bytes, _MIB)),
)


def soak(inputs: Inputs) -> Iterator[Block]:
    for run in (*inputs.runs, *inputs.failed_ranks):
        if run.report.soak:
            yield Card(heading(run), list(_blocks(run.report.soak)))


def _blocks(record: SoakRecord) -> Iterator[Block]:
    last = record.timeline[-1] if record.timeline else Moment(0, 0, 0, None, ())
    rounds = f"{counted(last.rounds, 'round')} in {duration(last.seconds)}"
    counts = (record.threads, "thread"), (record.streams, "stream"), (len(record.devices), "device")
    load = ", ".join(counted(*count) for count in counts)
    if record.duration_seconds:
        rounds += f" of the {duration(record.duration_seconds)} asked for"
    yield Text(f"{rounds}; {load}.")
    yield from (Text(warning, "warning") for warning in record.warnings)
    if record.failure:
        yield _failure(record.failure)
    if record.timeline:
        yield from _time_line(record.timeline, record.failure)
    yield from (Text(f"Missing: {reading}", "quiet") for reading in record.missing)


def _failure(failure: Failure) -> Card:
    facts = {
        "when": f"{failure.time}, after {duration(failure.seconds)}, in round {failure.round:,}",
        "where": f"device {failure.device}, thread {failure.thread}, stream {failure.stream}",
        "flipped bits": failure.flipped_bits,
        "reading again": failure.reading_again,
        "running again": failure.running_again,
    }
    retries = [(f"retried {retry.how}", retry.verdict) for retry in failure.retries]
    rows = [(name, text) for name, text in facts.items() if text] + retries
    blocks: list[Block] = [Gallery([Facts(rows), Facts(list(_readings(failure)))])]
    if failure.command:
        blocks += [Text("To repeat it:"), Code(failure.command)]
    return Card(f"{failure.pattern} on {failure.path}", blocks, Badge("failure", "bad"))


def _readings(failure: Failure) -> Iterator[tuple[str, str]]:
    for title, axis, read in _GAUGES:
        if (value := read(DeviceMoment(failure.device, failure.readings))) is not None:
            yield title, f"{value:g} {axis.label}"
    if (causes := failure.readings.throttling) is not None:
        yield "Throttling", ", ".join(causes) or "none"


def _time_line(moments: Sequence[Moment], failure: Failure | None) -> Iterator[Block]:
    in_minutes = moments[-1].seconds > _LONGEST_IN_SECONDS
    x, unit = (Axis("minutes", zero=True), 60) if in_minutes else (Axis("seconds", zero=True), 1)
    times = [moment.seconds / unit for moment in moments]
    events = [Event(failure.seconds / unit, "failure", "bad")] if failure else []
    devices: dict[int, list[DeviceMoment | None]] = {}
    for position, moment in enumerate(moments):
        for one in moment.devices:
            if one.device not in devices:
                devices[one.device] = [None] * len(moments)
            devices[one.device][position] = one

    gauges = [("Rounds", Axis("per second", zero=True), [Series("", 0, _round_rates(moments))])]
    for title, y, read in _GAUGES:
        series = [
            Series(f"device {device}", style, [read(one) if one else None for one in own])
            for style, (device, own) in enumerate(devices.items())
        ]
        gauges.append((title, y, series))
    host = [_scaled(moment.host_bytes, _MIB) for moment in moments]
    gauges.append(("Host memory", Axis("MiB", zero=True), [Series("", 0, host)]))
    charts: list[Block] = [
        LineChart(title, x, y, times, read_ones, events, marks="lines")
        for title, y, series in gauges
        if (read_ones := [one for one in series if set(one.values) != {None}])
    ]
    if spans := _throttled_spans(times, devices):
        charts.append(SpanChart("Throttling", x, (0, times[-1]), list(spans.items()), events))
    yield Gallery(charts)
    if not spans and any(d.readings.throttling == () for one in moments for d in one.devices):
        yield Text("No reading showed throttling.", "quiet")


def _round_rates(moments: Sequence[Moment]) -> list[float | None]:
    return [
        (now.rounds - before.rounds) / (now.seconds - before.seconds)
        if now.seconds > before.seconds
        else None
        for before, now in pairwise([Moment(0, 0, 0, None, ()), *moments])
    ]


def _throttled_spans(
    times: Sequence[float], devices: dict[int, list[DeviceMoment | None]]
) -> dict[str, list[tuple[float, float]]]:
    """A reading stands for the time since the one before."""
    spans: dict[str, list[tuple[float, float]]] = {}
    for device, own in devices.items():
        for (start, end), one in zip(pairwise([0, *times]), own, strict=True):
            for cause in (one and one.readings.throttling) or ():
                row = spans.setdefault(f"device {device}: {cause}", [])
                row.append((row.pop()[0] if row and row[-1][1] == start else start, end))
    return spans
