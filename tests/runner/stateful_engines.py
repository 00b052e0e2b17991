"""Engines that are right on one run of ordinary data between guard zones, for any pattern."""

import ctypes
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.lib.stride_tricks import as_strided

_kept, _calls = {}, Counter()


def view(buffer, side, pattern):
    return as_strided(buffer[side.offset :], (*pattern.shape, pattern.itemsize), (*side.strides, 1))


def source(job):
    p = job.pattern
    return view(job.src, p.src, p) if p.src else np.frombuffer(p.value, np.uint8)


def store(job, content):
    view(job.dst, job.pattern.dst, job.pattern)[...] = content


def right(job):
    store(job, source(job))


def count_call(job):
    _calls[job.pattern] += 1
    return _calls[job.pattern]


def loses_the_element_in_its_name(job):
    """The name ends with the element's bytes, as hex."""
    lost = np.frombuffer(bytes.fromhex(job.pattern.name.rpartition("-")[2]), np.uint8)
    content = source(job)
    store(job, np.where((content == lost).all(-1, keepdims=True), content ^ 1, content))


def leaves_out_zero_blocks(job):
    size = int(job.pattern.name.rpartition("-")[2])
    blocks, dst = job.src.reshape(-1, size), job.dst.reshape(-1, size)
    dst[blocks.any(1)] = blocks[blocks.any(1)]


def stale_by_pattern(job):
    store(job, _kept.setdefault(job.pattern, source(job).copy()))


def stale_while_the_pointers_stay(job):
    key = job.pattern, job.dst_ptr, job.src_ptr
    if _kept.get("last key") != key:
        _kept.update({"last key": key, "last data": source(job).copy()})
    store(job, _kept["last data"])


def caches_the_source_pointer(job):
    job.src = _kept.setdefault(job.pattern, job.src)
    right(job)


def caches_the_destination_pointer(job):
    job.dst = _kept.setdefault(job.pattern, job.dst)
    right(job)


def keeps_its_counter(job):
    p = job.pattern
    job.record(
        dst_offset=0, src_offset=0, bytes=p.shape[0], total_bytes=count_call(job) * p.shape[0]
    )
    right(job)


def loops_in_its_second_run(job):
    second = count_call(job) == 2
    job.record(dst_offset=0, src_offset=0, bytes=job.pattern.shape[0])
    while second:
        job.record(dst_offset=0, src_offset=0, bytes=1)
    right(job)


def drops_the_call_in_its_name(job):
    if count_call(job) != int(job.pattern.name.rpartition("-")[2]):
        right(job)


def stale_from_its_tenth_call(job):
    if count_call(job) < 10:
        _kept[job.pattern] = source(job).copy()
    store(job, _kept[job.pattern])


def reads_one_byte_more(job):
    ctypes.string_at(job.src_ptr + job.src.size, 1)
    right(job)


def reads_one_byte_before(job):
    ctypes.string_at(job.src_ptr - 1, 1)
    right(job)


def writes_one_plane_more(job):
    p = job.pattern
    right(job)
    ctypes.memset(job.dst_ptr + p.dst.offset + p.shape[0] * p.dst.strides[0], 0, 1)


def writes_into_the_middle_of_a_gap(job):
    right(job)
    job.dst[job.dst.size // 2] = 0


def writes_beside_the_payload_later(job):
    right(job)
    if count_call(job) > 1:
        job.dst[-5000] = 0


def advances_its_pointers(job):
    p = job.pattern
    for _ in range(p.shape[0]):
        ctypes.memmove(job.dst_ptr, job.src_ptr, p.shape[1] * p.itemsize)
        job.dst_ptr += p.dst.strides[0]
        job.src_ptr += p.src.strides[0]


def hard_wired(job):
    """For three rows of 16 bytes, 32 apart from offset 7, packed at offset 2."""
    assert job.dst_ptr % 256 == job.src_ptr % 256 == 0
    for row in range(3):
        job.record(dst_offset=2 + 16 * row, src_offset=7 + 32 * row, bytes=16)
        ctypes.memmove(job.dst_ptr + 2 + 16 * row, job.src_ptr + 7 + 32 * row, 16)


def records_from_four_threads(job):
    p = job.pattern

    def channel(number):
        columns = {"rows": 1} if number % 2 else {}
        for row in range(number, p.shape[0], 4):
            dst, src = row * p.dst.strides[0], row * p.src.strides[0]
            job.record(dst_offset=dst, src_offset=src, **columns, bytes=p.shape[1])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(channel, range(4)))
    right(job)


def writes_and_skips(job):
    job.dst[0] ^= 1
    job.skip("too late")


def spoils_the_source_and_skips(job):
    job.src[0] ^= 1
    job.skip("too late")


def only_skips(job):
    job.skip("not this one")


def skips_later(job):
    if count_call(job) > 1:
        job.skip("tired")
    right(job)


def crashes_in_a_library(job):
    ctypes.CDLL(os.environ["CRASHING_LIBRARY"])[job.pattern.name]()


def _kernel(job, body, *pointers):
    import cupy

    source = f'extern "C" __global__ void run(char* a, char* b) {{ {body} }}'
    cupy.RawKernel(source, "run")((1,), (1,), tuple(map(np.uint64, pointers)))


def kernel_reads_at_the_offset_in_its_name(job):
    """A contiguous copy, and one load more."""
    offset, size = int(job.pattern.name.rpartition(" ")[2]), job.pattern.shape[0]
    body = f"*(volatile char*)(b + {offset}); for (int k = 0; k < {size}; ++k) a[k] = b[k];"
    _kernel(job, body, job.dst_ptr, job.src_ptr)


def kernel_writes_one_plane_more(job):
    p = job.pattern
    body = f"for (int k = 0; k <= {p.shape[0]}; ++k) a[k * {p.dst.strides[0]}LL] = b[k % 2];"
    _kernel(job, body, job.dst_ptr, job.src_ptr)
