"""A device's temperature, clocks, power, throttling and ECC counts, and why any is missing."""

import re
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from dmabench.backends import backend_named
from dmabench.diagnostics.gauges import GaugeReader, Gauges, nvml_card, pci_folder, sysfs_root
from dmabench.results.soak import Readings

_PATIENCE_SECONDS = 2
_CPU_MONITORS = ("coretemp", "k10temp", "cpu_thermal")
# NVML's reasons for lower clocks, but for idleness and an application's own settings.
_THROTTLING = {
    0x4: "power cap",
    0x8: "hardware slowdown",
    0x20: "thermal, in software",
    0x40: "thermal, in hardware",
    0x80: "power brake",
}


class Sensors:
    """One device's sensors. `missing` says why, for each that could not be read."""

    def __init__(self, backend: str, bus_id: str | None, sysfs: Path | None = None) -> None:
        finders = {"host": _host_gauges, "amdgpu": _amd_gauges, "nvml": _nvml_gauges}
        find = partial(finders[backend_named(backend).sensors], bus_id or "", sysfs or sysfs_root())
        names = [field.name for field in fields(Readings)]
        self._reader = GaugeReader(find, names, "this device has no such sensor", _PATIENCE_SECONDS)
        self.missing = self._reader.missing

    def read(self, only: str | None = None) -> Readings:
        """Reads every sensor, or, more quickly, just the field of Readings that `only` names."""
        return Readings(**self._reader.read(only))


def _nvml_gauges(bus_id: str, _: Path) -> Gauges:
    nvml, card = nvml_card(bus_id)
    clock = partial(nvml.nvmlDeviceGetClockInfo, card)

    def memory_temperature() -> float:
        (answer,) = nvml.nvmlDeviceGetFieldValues(card, [nvml.NVML_FI_DEV_MEMORY_TEMP])
        if answer.nvmlReturn:
            raise nvml.NVMLError(answer.nvmlReturn)
        return float(answer.value.uiVal)

    def throttling() -> tuple[str, ...]:
        causes = nvml.nvmlDeviceGetCurrentClocksThrottleReasons(card)
        return tuple(name for bit, name in _THROTTLING.items() if causes & bit)

    def ecc(kind: int) -> Callable[[], Any]:
        return partial(nvml.nvmlDeviceGetTotalEccErrors, card, kind, nvml.NVML_VOLATILE_ECC)

    return {
        "temperature_celsius": partial(
            nvml.nvmlDeviceGetTemperature, card, nvml.NVML_TEMPERATURE_GPU
        ),
        "memory_temperature_celsius": memory_temperature,
        "clock_mhz": partial(clock, nvml.NVML_CLOCK_SM),
        "memory_clock_mhz": partial(clock, nvml.NVML_CLOCK_MEM),
        "power_watts": lambda: nvml.nvmlDeviceGetPowerUsage(card) / 1e3,
        "throttling": throttling,
        "ecc_corrected": ecc(nvml.NVML_MEMORY_ERROR_TYPE_CORRECTED),
        "ecc_uncorrected": ecc(nvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED),
    }


def _amd_gauges(bus_id: str, sysfs: Path) -> Gauges:
    """The sensors that the amdgpu driver shows in sysfs."""
    card = pci_folder(bus_id, sysfs)
    monitor = next(card.glob("hwmon/hwmon*"), None)
    if not monitor:
        raise RuntimeError(f"sysfs has no sensors for a card at {bus_id}")
    labelled = {
        label.read_text().strip(): label.with_name(label.name.replace("label", "input"))
        for label in monitor.glob("*_label")
    }
    gauges = _from_files(
        temperature_celsius=([labelled.get("junction"), labelled.get("edge")], 1e3),
        memory_temperature_celsius=([labelled.get("mem")], 1e3),
        clock_mhz=([labelled.get("sclk")], 1e6),
        memory_clock_mhz=([labelled.get("mclk")], 1e6),
        power_watts=([monitor / "power1_average", monitor / "power1_input"], 1e6),
    )
    if counters := list(card.glob("ras/*_err_count")):

        def errors(kind: str) -> int:
            text = "\n".join(file.read_text() for file in counters)
            return sum(map(int, re.findall(rf"^{kind}: (\d+)", text, re.MULTILINE)))

        gauges.update(ecc_corrected=partial(errors, "ce"), ecc_uncorrected=partial(errors, "ue"))
    return gauges


def _host_gauges(_: str, sysfs: Path) -> Gauges:
    names = sorted(sysfs.glob("class/hwmon/hwmon*/name"))
    monitors = [name.parent for name in names if name.read_text().strip() in _CPU_MONITORS]
    gauges = _from_files(
        temperature_celsius=([monitor / "temp1_input" for monitor in monitors], 1e3),
        clock_mhz=([sysfs / "devices/system/cpu/cpu0/cpufreq/scaling_cur_freq"], 1e3),
    )
    for name, kind in (("ecc_corrected", "ce"), ("ecc_uncorrected", "ue")):
        if counters := list(sysfs.glob(f"devices/system/edac/mc/mc*/{kind}_count")):
            gauges[name] = partial(_total, counters)
    return gauges


def _total(files: list[Path]) -> int:
    return sum(int(file.read_text()) for file in files)


def _from_files(**choices: tuple[list[Path | None], float]) -> Gauges:
    """For each reading: the files that may hold it, best first, and what to divide that by."""
    gauges: Gauges = {}
    for name, (files, divisor) in choices.items():
        if file := next((file for file in files if file and file.exists()), None):
            gauges[name] = partial(_scaled, file, divisor)
    return gauges


def _scaled(file: Path, divisor: float) -> float:
    return int(file.read_text()) / divisor
