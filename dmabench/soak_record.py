"""The sensor readings in a soak's record."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Readings:
    """A device's sensors at one moment. A reading that the machine does not offer is None."""

    temperature_celsius: float | None = None
    memory_temperature_celsius: float | None = None
    clock_mhz: float | None = None
    memory_clock_mhz: float | None = None
    power_watts: float | None = None
    throttling: tuple[str, ...] | None = None  # its causes; empty where there is none
    ecc_corrected: int | None = None
    ecc_uncorrected: int | None = None
