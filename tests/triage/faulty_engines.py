"""Engines for the cpu backend whose failures have known causes."""

import os

import numpy as np
from numpy.lib.stride_tricks import as_strided


def _view(buffer, side, pattern):
    shape = (*pattern.shape, pattern.itemsize)
    return as_strided(buffer[side.offset :], shape, (*side.strides, 1))


def _move(job, plan=None, spoilt=False):
    p = plan or job.pattern
    if 0 in p.shape:
        return
    content = _view(job.src, p.src, p) if p.src else np.frombuffer(p.value, np.uint8)
    _view(job.dst, p.dst, p)[...] = ~content if spoilt else content


def is_misaligned_fill(p):
    return p.op == "fill" and p.dst.offset % p.itemsize != 0


def reads_backwards(p):
    return p.op == "copy" and any(
        n > 1 and s < 0 for n, s in zip(p.shape, p.src.strides, strict=True)
    )


def three_faults(job):
    """Two of them have the same symptom. `FIXED` names one that is gone."""
    p = job.pattern
    if p.itemsize == 3 and len(p.shape) == 2:
        raise RuntimeError(f"no kernel for {p.shape} at {job.dst_ptr:#x}")
    is_fixed = os.getenv("FIXED") == "backwards"
    _move(job, spoilt=is_misaligned_fill(p) or (reads_backwards(p) and not is_fixed))


_plans = {}


def short_key(job):
    """Its plan cache ignores the source's strides, unless `FIXED` is set."""
    p = job.pattern
    key = p.shape, p.itemsize, p.dst, p.value, p.src and (p.src.offset, p.src.memory)
    _move(job, _plans.setdefault(p if os.getenv("FIXED") else key, p))


def resumes_wrongly(job):
    _move(job, spoilt=job.params["step"] == "64" and job.pattern.op == "copy")


def in_pieces(job):
    """Stops after every `piece` bytes. If that is inside an element, it resumes from its start."""
    source, piece = job.src_view().reshape(-1), int(job.params.get("piece", 1 << 40))
    places = np.arange(source.size)
    places -= places // piece * piece % job.pattern.itemsize
    job.dst_view()[...] = source[places].reshape(job.src_view().shape)
