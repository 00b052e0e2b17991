"""Engines for patterns with index lists or one buffer: right ones, and one for each mistake."""

import ctypes

import numpy as np

from dmabench.backends.allocation import host_bytes

_first_lists = {}


def selections(job):
    """What to index each view with on axis 0."""
    lists, places = (job.dst_indices, job.src_indices), np.arange(job.pattern.shape[0])
    to, of = (places if one is None else one for one in lists)
    moves = (to >= 0) & (of >= 0)
    return to[moves], of[moves]


def right(job):
    to, of = selections(job)
    job.dst_view()[to] = job.src_view()[of]


def merging(job):
    """One call for each run of indices that count up on both sides. Its entries must be packed."""
    to, of = selections(job)
    size, is_careful = job.pattern.shape[1], "by_ends" not in job.params
    breaks = np.flatnonzero((np.diff(to) != 1) | (np.diff(of) != 1)) + 1
    if not is_careful and of[-1] - of[0] == len(of) - 1:
        breaks = []
    for dst, src in zip(np.split(to * size, breaks), np.split(of * size, breaks), strict=True):
        length = len(dst) * size
        job.record(dst_offset=dst[0], src_offset=src[0], bytes=length)
        job.dst[dst[0] : dst[0] + length] = job.src[src[0] : src[0] + length]


def padding_wraps(job):
    job.dst_view()[job.dst_indices] = job.src_view()[job.src_indices]


def keeps_its_first_lists(job):
    to, of = _first_lists.setdefault(job.params["key"], selections(job))
    job.dst_view()[to] = job.src_view()[of]


def sorts_its_list(job):
    right(job)
    if job.recording != ("timed" in job.params):
        job.src_indices.sort()


def clears_the_devices_list(job):
    """For the tests' HIP runtime, whose device memory the host can reach."""
    right(job)
    host_bytes(job.dst_indices_ptr, 8)[:] = 0


def reads_past_its_list(job):
    ctypes.string_at(job.src_indices_ptr + job.src_indices.nbytes, 8)


def swaps(job):
    dst, src = job.dst_view(), job.src_view()
    dst[...], src[...] = src.copy(), dst.copy()


def copies_its_span(job):
    """As if a stride were as long as an element."""
    pattern = job.pattern
    length = (pattern.shape[0] - 1) * pattern.dst.strides[0] + pattern.itemsize
    job.dst[pattern.dst.offset :][:length] = job.src[pattern.src.offset :][:length].copy()


def reads_past_the_buffer(job):
    assert job.src_ptr == job.dst_ptr
    ctypes.string_at(job.src_ptr + len(job.src), 8)
    right(job)
