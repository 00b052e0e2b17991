"""Lets two devices reach each other's memory for a while."""

from collections.abc import Iterator
from contextlib import contextmanager

from dmabench.backends.base import Backend
from dmabench.backends.gpu import GpuBackend
from dmabench.errors import Skip


@contextmanager
def peer_access(home: Backend, other: Backend) -> Iterator[None]:
    """Both ways, since a driver may have either device do the copying."""
    assert isinstance(home, GpuBackend) and isinstance(other, GpuBackend)
    ways = (home, other), (other, home)
    if not all(one.can_reach(two.device) for one, two in ways):
        raise Skip("the driver offers no peer access between these devices")

    def set_access(enabled: bool) -> None:
        for one, two in ways:
            with one.visited_from(home):
                one.set_peer_access(two.device, enabled)

    set_access(True)
    yield
    set_access(False)
