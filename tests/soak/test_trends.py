import sys
import threading
from types import SimpleNamespace

import pytest

from dmabench.diagnostics import sensors
from dmabench.results.soak import DeviceMoment, Moment, Readings
from dmabench.soak.trends import ecc_failures, warnings_of

MIB = 1 << 20


def timeline(probe=lambda k: 100, used=lambda k: 0, host=lambda k: 0, rounds=int, readings=None):
    def device(k):
        return DeviceMoment(0, readings(k) if readings else Readings(), probe(k), used(k) * MIB)

    return [Moment(k, rounds(k), 0, host(k) * MIB, (device(k),)) for k in range(41)]


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        (
            {"probe": lambda k: 100 if k < 25 else 80},
            "device 0 sags: it ends 20% slower",
        ),
        ({"rounds": lambda k: 100 * k - k * k}, "the rate of rounds sags"),
        ({"host": lambda k: 2 * k}, "the worker's memory grows"),
        ({"used": lambda k: 2 * k + 500 * (k % 2)}, "the memory in use on device 0 grows"),
        ({"readings": lambda k: Readings(ecc_corrected=7 + k // 20)}, "ECC errors rose by 2"),
        ({"readings": lambda k: Readings(throttling=("power cap",) * (k > 37))}, "at 3 of 41"),
    ],
)
def test_each_trend_is_named(changes, warning):
    (found,) = warnings_of(timeline(**changes))
    assert warning in found


def test_an_uncorrected_ecc_error_is_a_failure_unless_it_came_before():
    assert not list(ecc_failures(timeline(readings=lambda k: Readings(ecc_uncorrected=3))))
    (result,) = ecc_failures(timeline(readings=lambda k: Readings(ecc_uncorrected=k // 40)))
    assert result.failed and result.reason.endswith("rose by 1")


def test_warming_up_and_scatter_are_no_trend():
    settling = timeline(
        probe=lambda k: 100 + k % 5 - 30 * (k == 39), host=lambda k: 50 * min(k, 15)
    )
    assert warnings_of(settling) == []


def test_amd_sensors_come_from_sysfs_and_what_is_missing_is_said(tmp_path):
    card = tmp_path / "sys/bus/pci/devices/0000:03:00.0"
    files = {"temp1_label": "edge", "temp1_input": 61000, "temp2_label": "junction"}
    files |= {"temp2_input": 95500, "freq1_label": "sclk", "freq1_input": 1_700_000_000}
    files |= {"power1_average": 250_000_000, "temp3_label": "mem", "temp3_input": "N/A"}
    files = {f"hwmon/hwmon4/{name}": text for name, text in files.items()}
    files |= {"ras/umc_err_count": "ue: 1\nce: 4", "ras/sdma_err_count": "ue: 0\nce: 2"}
    for name, text in files.items():
        (card / name).parent.mkdir(parents=True, exist_ok=True)
        (card / name).write_text(f"{text}\n")
    found = sensors.Sensors("hip", "0000:03:00.0", tmp_path / "sys")
    assert found.read() == Readings(95.5, None, 1700, None, 250, None, 6, 1)
    assert set(found.missing) == {"memory_temperature_celsius", "memory_clock_mhz", "throttling"}


def test_a_hung_driver_does_not_hang_the_reader(monkeypatch):
    release = threading.Event()
    monkeypatch.setitem(sys.modules, "pynvml", SimpleNamespace(nvmlInit=release.wait))
    monkeypatch.setattr(sensors, "_PATIENCE_SECONDS", 0.05)
    found = sensors.Sensors("cuda", "0000:03:00.0")
    assert found.read() == found.read() == Readings()
    assert found.missing["power_watts"].startswith("no answer")
    release.set()
