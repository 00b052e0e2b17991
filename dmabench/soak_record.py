"""What a soak adds to a result file. A reading that the machine does not offer is None."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Readings:
    temperature_celsius: float | None = None
    memory_temperature_celsius: float | None = None
    clock_mhz: float | None = None
    memory_clock_mhz: float | None = None
    power_watts: float | None = None
    throttling: tuple[str, ...] | None = None  # its causes; empty where there is none
    ecc_corrected: int | None = None
    ecc_uncorrected: int | None = None


@dataclass(frozen=True)
class DeviceMoment:
    device: int
    readings: Readings
    probe_bytes_per_second: float | None = None  # of one verified copy, timed with the rest paused
    used_bytes: int | None = None


@dataclass(frozen=True)
class Moment:
    """One point of the time line. Counts are since the start."""

    seconds: float
    rounds: int
    bytes: int
    host_bytes: int | None  # the worker's resident memory
    devices: tuple[DeviceMoment, ...]


@dataclass(frozen=True)
class Retry:
    how: str
    verdict: str


@dataclass(frozen=True)
class Failure:
    """The circumstances of the entry in `results` that has this pattern and path."""

    time: str
    seconds: float
    round: int
    pattern: str
    path: str
    device: int
    thread: int
    stream: int
    readings: Readings
    flipped_bits: str | None = None
    reading_again: str | None = None
    running_again: str | None = None
    retries: tuple[Retry, ...] = ()
    command: str = ""


@dataclass
class SoakRecord:
    duration_seconds: float | None  # None where a number of rounds was asked for
    threads: int
    streams: int
    devices: tuple[int, ...]
    missing: list[str] = field(default_factory=list)  # readings, each with its reason
    warnings: list[str] = field(default_factory=list)  # throughput that sags, memory that grows
    failure: Failure | None = None
    timeline: list[Moment] = field(default_factory=list)  # last, so that it can be appended to
