"""Memory that a fused copy needs for the length of one call."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from dmabench.arithmetic import round_up
from dmabench.backends.features import Feature
from dmabench.backends.gpu import GpuDevice

ALIGNMENT = 256
_LOAD_BYTES = 16  # a kernel may load the whole aligned vector that holds the last byte


@contextmanager
def scratch(size_bytes: int, device: GpuDevice | None, stream: int) -> Iterator[int]:
    """Aligned memory on the device, or on the host, that lasts for the work queued meanwhile."""
    if device is None:
        held = np.empty(size_bytes + ALIGNMENT, np.uint8)
        yield held.ctypes.data + -held.ctypes.data % ALIGNMENT
        return
    borrowed, has_pool = device.borrow_stream(stream), Feature.POOL not in device.missing
    allocate = borrowed.allocate_scratch if has_pool else device.allocate
    with device.current(), allocate(round_up(size_bytes, _LOAD_BYTES)) as block:
        yield block.address
        if not has_pool:
            borrowed.synchronize()


@contextmanager
def uploaded(content: bytes, device: GpuDevice | None, stream: int) -> Iterator[int]:
    """Scratch memory that holds `content`."""
    if device and is_capturing(device, stream):
        yield _constant(content, device)
        return
    source = np.frombuffer(content, np.uint8).ctypes.data
    with scratch(len(content), device, stream) as address:
        if device is None:
            ctypes.memmove(address, source, len(content))
        else:
            # A driver has taken its copy of pageable memory by the time the call returns.
            device.driver.copy(address, source, len(content), stream)
        yield address


def is_capturing(device: GpuDevice, stream: int) -> bool:
    with device.current():
        return device.borrow_stream(stream).is_capturing()


@cache
def _constant(content: bytes, device: GpuDevice) -> int:
    """Device memory that holds `content` for good, since a graph may be launched at any time."""
    with device.current(), device.relaxed_capture(), device.new_stream() as stream:
        address = device.allocate(round_up(len(content), _LOAD_BYTES)).address
        stream.write(address, content)
    return address
