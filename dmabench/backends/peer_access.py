"""Lets two devices reach each other's memory for a while."""

from collections.abc import Iterator
from contextlib import contextmanager

from dmabench.backends.device import Device
from dmabench.backends.gpu import GpuDevice
from dmabench.errors import Skip


@contextmanager
def peer_access(first: Device, second: Device) -> Iterator[None]:
    """Enables peer access during a `with` block: both ways, as either device may do a copy."""
    assert isinstance(first, GpuDevice) and isinstance(second, GpuDevice)
    ways = (first, second), (second, first)
    if not all(device.can_reach(other.number) for device, other in ways):
        raise Skip("the driver offers no peer access between these devices")

    def set_access(enabled: bool) -> None:
        for device, other in ways:
            with device.current():
                device.set_peer_access(other.number, enabled)

    set_access(True)
    yield
    set_access(False)
