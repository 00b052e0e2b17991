"""A GPU's identity and connections, as lines for a person to read."""

from collections.abc import Iterator

from dmabench.results import DeviceFacts
from dmabench.units import counted


def connection_lines(device: DeviceFacts) -> Iterator[str]:
    """What is known, and then what could not be read, with the reason."""
    identity = {"UUID": device.uuid, "VBIOS": device.vbios, "bus": device.bus_id}
    yield ", ".join(f"{name} {value}" for name, value in identity.items() if value)
    if text := "; ".join(filter(None, (pcie_text(device), fabric_text(device)))):
        yield text
    if device.numa_node is not None:
        yield f"NUMA node {device.numa_node}"
    by_reason: dict[str, list[str]] = {}
    for name, reason in device.unread.items():
        by_reason.setdefault(reason, []).append(name)
    yield from (f"not read: {', '.join(names)} ({why})" for why, names in by_reason.items())


def pcie_text(device: DeviceFacts) -> str:
    parts = []
    if now := device.pcie_link:
        parts.append(f"{now} {'under load' if device.pcie_under_load else 'when idle'}")
    if most := device.pcie_max_link:
        parts.append(f"{most} at most")
    if device.pcie_replays is not None:
        parts.append(counted(device.pcie_replays, "replay"))
    return f"PCIe {', '.join(parts)}" if parts else ""


def fabric_text(device: DeviceFacts) -> str:
    if device.fabric_links == 0:
        return f"no {device.fabric}"
    if device.fabric_links_up is None:
        return ""
    of = f" of {device.fabric_links}" if device.fabric_links else ""
    return f"{device.fabric}: {device.fabric_links_up}{of} up"
