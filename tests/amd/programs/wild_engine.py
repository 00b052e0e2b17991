"""An engine for contiguous copies, with a planted wild write by a kernel."""

from functools import cache

from plain_hip import ANY_DIRECTION, Module, checked, hip

WILD_OFFSET = 512 << 10  # past the destination's guard zone, and within its fence
_first_destination = []


@cache
def _module():
    return Module('extern "C" __global__ void store(u8* at) { *at = 1; }')


def run(job):
    """It writes wildly only once the destination has moved, since that is when it is fenced."""
    (size_bytes,) = job.pattern.shape
    checked(hip.hipMemcpyAsync, job.dst_ptr, job.src_ptr, size_bytes, ANY_DIRECTION, job.stream)
    if not _first_destination:
        _first_destination.append(job.dst_ptr)
    if job.dst_ptr not in _first_destination:
        _module().launch("store", job.dst_ptr + WILD_OFFSET, stream=job.stream)
