"""How a GPU is connected: its PCIe link, its NVLinks or xGMI links, and its NUMA node."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from dmabench.backends import backend_named
from dmabench.backends.device import Device
from dmabench.diagnostics.gauges import GaugeReader, Gauges, nvml_card, pci_folder, sysfs_root
from dmabench.diagnostics.numa import node_of
from dmabench.errors import one_line
from dmabench.results import DeviceFacts

_FROM_THE_DRIVER = (
    *("vbios", "pcie_width", "pcie_max_width", "pcie_generation", "pcie_max_generation"),
    *("pcie_replays", "fabric_links", "fabric_links_up"),
)
_PATIENCE_SECONDS = 10  # NVML starts slowly on a node with many GPUs
_GENERATIONS = {2.5: 1, 5.0: 2, 8.0: 3, 16.0: 4, 32.0: 5, 64.0: 6}  # by GT/s
_WIDEST_LINK = 32
_LOAD_BYTES, _LOAD_COPIES = 4 << 20, 64  # some milliseconds on the fastest link
_LONGEST_LOAD_SECONDS = 1


class Connections:
    """Reads one GPU's connections, from its driver's NVML or sysfs files."""

    def __init__(self, backend: str, facts: DeviceFacts) -> None:
        self._facts = facts
        self._fabric, find = _VENDORS[backend_named(backend).sensors]
        self._reader = GaugeReader(
            partial(find, facts.bus_id), _FROM_THE_DRIVER, "not reported", _PATIENCE_SECONDS
        )

    def read(self) -> DeviceFacts:
        """The device's facts, with all that can be read now, and the reason for the rest."""
        values = self._reader.read()
        unread = {name: why for name, why in self._reader.missing.items() if name not in values}
        if (node := node_of(self._facts.bus_id)) is None:
            unread["numa_node"] = "the kernel gives none"
        return replace(self._facts, **values, fabric=self._fabric, numa_node=node, unread=unread)

    def read_under_load(self, device: Device) -> DeviceFacts:
        """As `read`, during uploads. They go on until the link is at its best, or for a second."""
        facts = self.read()
        if facts.pcie_width is None or facts.pcie_generation is None:
            return facts
        try:
            return replace(self._read_during_uploads(device), pcie_under_load=True)
        except (RuntimeError, MemoryError) as error:  # for the cases to show, with their evidence
            return replace(facts, unread=facts.unread | {"pcie_under_load": one_line(error)})

    def _read_during_uploads(self, device: Device) -> DeviceFacts:
        with device.current(), ExitStack() as owner:
            stream = owner.enter_context(device.new_stream())
            dst, src = (
                owner.enter_context(device.allocate(_LOAD_BYTES, memory)).address
                for memory in ("device", "pinned")
            )
            deadline = time.monotonic() + _LONGEST_LOAD_SECONDS
            while True:
                for _ in range(_LOAD_COPIES):
                    stream.copy(dst, src, _LOAD_BYTES)
                stream.flush()
                facts = self.read()
                stream.synchronize()
                if not facts.is_pcie_below_maximum or time.monotonic() > deadline:
                    return facts


def _nvml_gauges(bus_id: str) -> Gauges:
    nvml, card = nvml_card(bus_id)

    def nvlinks_up() -> list[bool]:
        states = []
        for link in range(nvml.NVML_NVLINK_MAX_LINKS):
            with suppress(nvml.NVMLError):  # it has no link of that number
                states.append(bool(nvml.nvmlDeviceGetNvLinkState(card, link)))
        return states

    return {
        "pcie_width": partial(nvml.nvmlDeviceGetCurrPcieLinkWidth, card),
        "pcie_generation": partial(nvml.nvmlDeviceGetCurrPcieLinkGeneration, card),
        "pcie_max_width": partial(nvml.nvmlDeviceGetMaxPcieLinkWidth, card),
        "pcie_max_generation": partial(nvml.nvmlDeviceGetMaxPcieLinkGeneration, card),
        "pcie_replays": partial(nvml.nvmlDeviceGetPcieReplayCounter, card),
        "vbios": partial(nvml.nvmlDeviceGetVbiosVersion, card),
        "fabric_links": lambda: len(nvlinks_up()),
        "fabric_links_up": lambda: sum(nvlinks_up()),
    }


def _amd_gauges(bus_id: str) -> Gauges:
    card = pci_folder(bus_id, sysfs_root())
    if not card.exists():
        raise RuntimeError(f"sysfs has no card at {bus_id}")

    def text(name: str) -> str:
        return (card / name).read_text().strip()

    return {
        "pcie_width": partial(_least_on_the_way, card, "current_link_width", _width),
        "pcie_generation": partial(_least_on_the_way, card, "current_link_speed", _generation),
        "pcie_max_width": partial(_least_on_the_way, card, "max_link_width", _width),
        "pcie_max_generation": partial(_least_on_the_way, card, "max_link_speed", _generation),
        "pcie_replays": lambda: int(text("pcie_replay_count")),
        "vbios": partial(text, "vbios_version"),
        # The file has a count, in hex, for each GPU of the hive.
        "fabric_links_up": lambda: sum(int(one, 16) for one in text("xgmi_num_links").split()),
    }


def _least_on_the_way(card: Path, name: str, parse: Callable[[str], int | None]) -> int:
    """The lowest value of a file over the card and every bridge above it.

    An AMD card has bridges of its own, so the GPU's file describes a link inside the card.
    """
    files = (folder / name for folder in (card.resolve(), *card.resolve().parents))
    known = [value for file in files if file.exists() and (value := parse(file.read_text()))]
    if not known:
        raise RuntimeError(f"sysfs gives no {name}")
    return min(known)


def _width(text: str) -> int | None:
    return width if 0 < (width := int(text)) <= _WIDEST_LINK else None


def _generation(text: str) -> int | None:
    """From a speed such as `16.0 GT/s PCIe`. A virtual machine may say `Unknown`."""
    return _GENERATIONS.get(float(text.split()[0])) if text[:1].isdigit() else None


# By a backend's `sensors`: the name of the links between its GPUs, and what reads them.
_VENDORS: dict[str, tuple[str | None, Callable[[str], Gauges]]] = {
    "nvml": ("NVLink", _nvml_gauges),
    "amdgpu": ("xGMI", _amd_gauges),
    "host": (None, lambda _: {}),
}
