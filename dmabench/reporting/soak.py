"""A soak's outcome for a person to read."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from dmabench.reporting.terminal import plain, print_table
from dmabench.results.soak import FEWEST_MOMENTS, Failure, Readings, SoakRecord
from dmabench.units import counted, size_text

_READINGS = {
    "temperature_celsius": ("temperature", "C"),
    "memory_temperature_celsius": ("memory temperature", "C"),
    "clock_mhz": ("clock", "MHz"),
    "memory_clock_mhz": ("memory clock", "MHz"),
    "power_watts": ("power", "W"),
    "ecc_corrected": ("corrected ECC", "errors"),
    "ecc_uncorrected": ("uncorrected ECC", "errors"),
}


def print_time_line(console: Console, record: SoakRecord, rounds: int, size_bytes: int) -> None:
    if rows := list(_rows(record)):
        print_table(console, ("", "", ">first", ">lowest", ">highest", ">last"), rows)
    for line in record.missing:
        console.print(plain(f"not read: {line}", "yellow"))
    for line in record.warnings:
        console.print(plain(f"warning: {line}", "yellow"))
    if len(record.timeline) < FEWEST_MOMENTS:
        console.print("the soak was too short to show falling throughput or growing memory")
    elif not record.warnings:
        console.print("throughput did not fall, and memory did not grow")
    load = f"{counted(record.threads, 'thread')} with {counted(record.streams, 'stream')} each"
    console.print(f"{counted(rounds, 'round')} on {load}, {size_text(size_bytes)} verified")


def _rows(record: SoakRecord) -> Iterator[list[str]]:
    for own in zip(*(moment.devices for moment in record.timeline), strict=True):
        series = {
            "probe, GB/s": [_over(one.probe_bytes_per_second, 1e9) for one in own],
            "memory in use, MiB": [_over(one.used_bytes, 1 << 20) for one in own],
        }
        for name, (label, unit) in _READINGS.items():
            series[f"{label}, {unit}"] = [getattr(one.readings, name) for one in own]
        for label, values in series.items():
            yield from _row(f"device {own[0].device}", label, values)
    sizes = [_over(moment.host_bytes, 1 << 20) for moment in record.timeline]
    yield from _row("worker", "memory, MiB", sizes)


def _over(amount: float | None, unit: float) -> float | None:
    return None if amount is None else amount / unit


def _row(whose: str, label: str, values: Sequence[float | None]) -> Iterator[list[str]]:
    if known := [value for value in values if value is not None]:
        numbers = known[0], min(known), max(known), known[-1]
        yield [whose, label, *(f"{n:,.0f}" if n >= 100 else f"{n:.3g}" for n in numbers)]


def print_failure(console: Console, failure: Failure, seed: int) -> None:
    where = f"device {failure.device}, thread {failure.thread}, stream {failure.stream}"
    which = f"round {failure.round:,}" if failure.round >= 0 else "the timed probe copy"
    facts = {
        "failed": f"{which} of seed {seed}, after {failure.seconds:,.1f} s, at {failure.time}",
        "case": f"{failure.pattern} on {failure.path}; {where}",
        "readings": _readings_text(failure.readings),
        "flipped bits": failure.flipped_bits,
        "reading again": failure.reading_again,
        "running again": failure.running_again,
        **{retry.how: retry.verdict for retry in failure.retries},
    }
    console.print()
    for label, text in facts.items():
        if text:
            console.print(plain(f"{label + ':':15} {text}"))
    console.print(plain(f"\nTo repeat it:\n  {failure.command}"))


def _readings_text(readings: Readings) -> str:
    parts = [
        f"{label} {value:g} {unit}"
        for name, (label, unit) in _READINGS.items()
        if (value := getattr(readings, name)) is not None
    ]
    return ", ".join(parts + [f"throttled ({cause})" for cause in readings.throttling or ()])
