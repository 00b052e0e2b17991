"""The GPUs that `copy` and `fill` have opened. They stay open for the life of the process."""

import threading
from collections import deque
from functools import cache

from dmabench.arrays.views import DEVICE, HOST, LIBRARY, ArrayLayout
from dmabench.backends import open_device
from dmabench.backends.device import Event
from dmabench.backends.gpu import GpuDevice

_DEVICE_CLASSES = {"cuda": "cuda", "hip": "dmabench.arrays.hip_runtime:SharedHipDevice"}

_kept: dict[GpuDevice, deque[tuple[Event, object]]] = {}
_kept_lock = threading.Lock()


@cache
def gpu(backend: str, number: int) -> GpuDevice:
    device = open_device(_DEVICE_CLASSES[backend], number)
    assert isinstance(device, GpuDevice)
    return device


def gpu_of(layout: ArrayLayout) -> GpuDevice | None:
    """The GPU that an array is on; None for the host."""
    return None if layout[DEVICE] == HOST else gpu(layout[LIBRARY].backend, layout[DEVICE])


def keep_until_done(array: object, device: GpuDevice, stream: int) -> None:
    """Keeps `array` alive until the work that is now on the stream has finished.

    A captured graph has no such end, so its arrays are for its owner to keep.
    """
    borrowed = device.borrow_stream(stream)
    with device.current(), _kept_lock:
        if borrowed.is_capturing():
            return
        kept = _kept.setdefault(device, deque())
        while kept and kept[0][0].is_done():
            kept.popleft()[0].close()
        event = device.new_event()
        borrowed.record(event)
        kept.append((event, array))
