"""Lets two devices reach each other's memory for a while."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from dmabench.backends.device import Device
from dmabench.backends.gpu import GpuDevice
from dmabench.errors import Skip
from dmabench.results.link import NO_PEER_ACCESS

_users: Counter[frozenset[GpuDevice]] = Counter()  # the driver refuses to enable a pair twice


@contextmanager
def peer_access(first: Device, second: Device) -> Iterator[None]:
    """Enables peer access during a `with` block: both ways, as either device may do a copy."""
    assert isinstance(first, GpuDevice) and isinstance(second, GpuDevice)
    ways = (first, second), (second, first)
    if not all(device.can_reach(other.number) for device, other in ways):
        raise Skip(NO_PEER_ACCESS)

    def set_access(enabled: bool) -> None:
        for device, other in ways:
            with device.current():
                device.set_peer_access(other.number, enabled)

    pair = frozenset((first, second))
    if not _users[pair]:
        set_access(True)
    _users[pair] += 1
    yield
    _users[pair] -= 1
    if not _users[pair]:
        set_access(False)
