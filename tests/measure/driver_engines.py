"""Engines for a contiguous copy that call a GPU's driver themselves, in different manners."""

import ctypes
import itertools
import time
from functools import cache

from dmabench.backends import default_backend, open_device

calls = itertools.count()


@cache
def device_and_own_stream(backend):
    is_emulated = backend == "hip" and default_backend() != "hip"
    device = open_device("host_hip.backend:Wave64" if is_emulated else backend)
    return device, device.new_stream()


def stream_of(job):
    return device_and_own_stream(job.backend)[0].borrow_stream(job.stream)


def queues_one_copy(job):
    stream_of(job).copy(job.dst_ptr, job.src_ptr, job.pattern.shape[0])


def synchronises(job):
    queues_one_copy(job)
    stream_of(job).synchronize()


def synchronises_now_and_then(job):
    queues_one_copy(job)
    if next(calls) % 5 == 0:
        stream_of(job).synchronize()


def takes_its_time(job):
    time.sleep(0.004)
    queues_one_copy(job)


def uses_its_own_stream(job):
    own = device_and_own_stream(job.backend)[1]
    own.copy(job.dst_ptr, job.src_ptr, job.pattern.shape[0])
    own.synchronize()


def joins_its_own_stream(job):
    own = device_and_own_stream(job.backend)[1]
    own.copy(job.dst_ptr, job.src_ptr, job.pattern.shape[0])
    stream_of(job).order_after(own)


def forks_and_joins(job):
    device_and_own_stream(job.backend)[1].order_after(stream_of(job))
    joins_its_own_stream(job)


def copies_on_the_host(job):
    ctypes.memmove(job.dst_ptr, job.src_ptr, job.pattern.shape[0])
