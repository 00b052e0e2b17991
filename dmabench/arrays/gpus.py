"""The GPUs that `copy` and `fill` have opened. They stay open for the life of the process."""

import threading
from collections import deque
from functools import cache

from dmabench.arrays.views import HOST
from dmabench.backends import open_device
from dmabench.backends.device import Event
from dmabench.backends.gpu import GpuDevice

BACKEND = "cuda"  # whose arrays views.py can read

_kept: dict[int, deque[tuple[Event, object]]] = {}
_kept_lock = threading.Lock()


@cache
def gpu(number: int) -> GpuDevice:
    device = open_device(BACKEND, number)
    assert isinstance(device, GpuDevice)
    return device


def gpu_or_host(number: int) -> GpuDevice | None:
    return None if number == HOST else gpu(number)


def keep_until_done(array: object, number: int, stream: int) -> None:
    """Keeps `array` alive until the work that is now on the stream has finished."""
    device = gpu(number)
    with device.current(), _kept_lock:
        kept = _kept.setdefault(number, deque())
        while kept and kept[0][0].is_done():
            kept.popleft()[0].close()
        event = device.new_event()
        device.borrow_stream(stream).record(event)
        kept.append((event, array))
