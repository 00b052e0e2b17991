"""Takes the moments of a soak's time line."""

import mmap
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dmabench.diagnostics.sensors import Sensors
from dmabench.results import Result, Timing
from dmabench.results.soak import DeviceMoment, Readings
from dmabench.runner.supervisor import FinishedCase, Supervisor
from dmabench.soak.rounds import probe


class Monitor:
    """Reads each device's sensors, and times a fixed copy on it, which is called the probe."""

    def __init__(self, supervisor: Supervisor, devices: Sequence[int]) -> None:
        facts = supervisor.environment
        assert facts.backend
        self._supervisor, backend = supervisor, facts.backend
        self._gpus = facts.devices or []
        self._sensors = {
            k: Sensors(backend, self._gpus[k].bus_id if self._gpus else None) for k in devices
        }
        # With one device the name is the same on every rank, so that `fleet` can compare them.
        names = {k: f"(probe on device {k})" if devices[1:] else "(probe)" for k in devices}
        self._probes = {k: probe(backend, k, name) for k, name in names.items()}
        self._probed: dict[int, list[Result]] = {k: [] for k in devices}

    def readings(self) -> dict[int, Readings]:
        return {device: sensors.read() for device, sensors in self._sensors.items()}

    def missing(self) -> list[str]:
        names: dict[str, dict[str, None]] = {}
        for sensors in self._sensors.values():
            for name, reason in list(sensors.missing.items()):
                names.setdefault(reason, {})[name] = None
        return [f"{', '.join(own)}: {reason}" for reason, own in names.items()]

    def probe(self, device: int, readings: Readings) -> tuple[FinishedCase, DeviceMoment]:
        """While no thread is at work, so that neither its time nor the memory is of other cases."""
        finished = self._supervisor.run_to_finish(self._probes[device])
        result, free_bytes = finished.answer.result, finished.answer.free_device_bytes
        if result.timing:
            self._probed[device].append(result)
        rate = result.bytes / result.timing.seconds if result.timing else None
        used_bytes = None if free_bytes is None else self._gpus[device].memory_bytes - free_bytes
        return finished, DeviceMoment(device, readings, rate, used_bytes)

    def probe_results(self) -> Iterator[Result]:
        """Each has a sample for every moment."""
        for results in filter(None, self._probed.values()):
            samples = tuple(result.timing.seconds for result in results if result.timing)
            walls = [result.timing.wall_seconds for result in results if result.timing]
            timing = Timing(statistics.median(samples), samples, statistics.median(walls), False)
            ways = {result.timing.submission for result in results if result.timing}
            if len(ways) == 1:
                timing = replace(timing, submission=ways.pop())
            yield replace(results[-1], timing=timing)

    def worker_bytes(self) -> int | None:
        with suppress(OSError, IndexError):
            pages = Path(f"/proc/{self._supervisor.worker_pid}/statm").read_text().split()[1]
            return int(pages) * mmap.PAGESIZE
        return None
