"""Reads values from NVML or sysfs, any of which may be missing, and never hangs on them."""

import importlib
import os
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from dmabench.errors import one_line

Gauges = dict[str, Callable[[], Any]]  # by the name of the value that each gives


class GaugeReader:
    """Reads gauges in a thread that can be left behind, since a hung driver hangs them too.

    `missing` has the reason for each of `names` that could not be read.
    """

    def __init__(
        self,
        find: Callable[[], Gauges],
        names: Sequence[str],
        why_absent: str,
        patience_seconds: float,
    ) -> None:
        """`why_absent` is the reason for a name that `find` gives no gauge for."""
        self.missing: dict[str, str] = {}
        self._find, self._names, self._why_absent = find, names, why_absent
        self._patience_seconds = patience_seconds
        self._gauges: Gauges | None = None
        self._reader: threading.Thread | None = None

    def read(self, only: str | None = None) -> dict[str, Any]:
        values: dict[str, Any] = {}
        if not self._reader or not self._reader.is_alive():
            self._reader = threading.Thread(
                target=partial(self._read_into, values, only), daemon=True
            )
            self._reader.start()
            self._reader.join(self._patience_seconds)
        taken = dict(values)
        if self._reader.is_alive():
            self._explain_absence(taken, f"no answer within {self._patience_seconds:g} s")
        return taken

    def _read_into(self, values: dict[str, Any], only: str | None) -> None:
        if self._gauges is None:
            try:
                self._gauges, reason = self._find(), self._why_absent
            except Exception as error:
                self._gauges, reason = {}, str(error)
            self._explain_absence(self._gauges, reason)
        for name, gauge in self._gauges.items():
            try:
                if only in (None, name):
                    values[name] = gauge()
            except Exception as error:
                self.missing.setdefault(name, one_line(error))

    def _explain_absence(self, present: dict[str, Any], reason: str) -> None:
        for name in self._names:
            if name not in present:
                self.missing.setdefault(name, reason)


def nvml_card(bus_id: str) -> tuple[Any, Any]:
    """NVML's module, and its handle of a GPU. For a MIG slice, that is the whole GPU's."""
    try:
        nvml = importlib.import_module("pynvml")
    except ImportError:
        raise RuntimeError("nvidia-ml-py is not installed") from None
    nvml.nvmlInit()
    return nvml, nvml.nvmlDeviceGetHandleByPciBusId(bus_id)


def sysfs_root() -> Path:
    return Path(os.environ.get("DMABENCH_SYSFS") or "/sys")


def pci_folder(bus_id: str, sysfs: Path) -> Path:
    return sysfs / "bus/pci/devices" / bus_id
