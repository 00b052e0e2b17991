"""Engines for `cpu` that are wrong in one corner, or past one size, and right everywhere else."""

import math

import numpy as np
from numpy.lib.stride_tricks import as_strided


def _view(buffer, side, one):
    return as_strided(buffer[side.offset :], (*one.shape, one.itemsize), (*side.strides, 1))


def _move(job, one):
    if 0 not in one.shape:
        content = _view(job.src, one.src, one) if one.src else np.frombuffer(one.value, np.uint8)
        _view(job.dst, one.dst, one)[...] = content


def right(job):
    _move(job, job.pattern)


def _spills_inside_a_word(word_bytes, itemsize):
    def engine(job):
        right(job)
        one = job.pattern
        if not one.src and len(one.shape) == 1 and one.itemsize == itemsize:
            lead = one.dst.offset % word_bytes
            if lead and lead + one.shape[0] * itemsize < word_bytes:
                job.dst[one.dst.offset - lead] = one.value[0]

    return engine


spills_bytes_in_4 = _spills_inside_a_word(4, 1)
spills_halves_in_4 = _spills_inside_a_word(4, 2)
spills_doubles_in_16 = _spills_inside_a_word(16, 8)


def extends_the_sign(job):
    one = job.pattern
    right(job)
    if one.value and one.itemsize == 1 and 0x80 <= one.value[0] < 0xFF:
        _view(job.dst, one.dst, one)[...] = 0xFF


def zeroes_from_the_start(job):
    """Its branch for a contiguous zero forgets the offset."""
    one = job.pattern
    if one.value == bytes(4) and len(one.shape) == 1:
        job.dst[: one.shape[0] * 4] = 0
    else:
        right(job)


def takes_minus_zero_for_zero(job):
    one = job.pattern
    right(job)
    if one.value == b"\0\x80" and len(one.shape) == 2:
        _view(job.dst, one.dst, one)[...] = 0


def passes_on_any_pitch(job):
    one = job.pattern
    if one.src and len(one.shape) == 3 and one.shape[1] == 1:
        width = one.shape[2] * one.itemsize
        if one.dst.strides[2] == one.itemsize and one.dst.strides[1] < width:
            raise RuntimeError("invalid pitch")
    right(job)


def overflows_the_grid(job):
    one = job.pattern
    is_transpose = one.src and len(one.shape) == 2 and one.src.strides[0] == one.itemsize == 2
    if is_transpose and max(one.shape) > 65535 * 32:
        raise RuntimeError("invalid launch configuration")
    right(job)


def runs_out_of_staging(job):
    one = job.pattern
    right(job)
    is_strided_download = one.src and one.dst.memory == "pageable" and len(one.shape) > 1
    if is_strided_download and math.prod(one.shape) * one.itemsize > 16 << 20:
        _view(job.dst, one.dst, one)[-1] = 0


def _caches_without(left_out):
    plans = {}

    def engine(job):
        one = job.pattern
        key = {"itemsize": one.itemsize, "rows": one.shape[0], "others": one.shape[1:]}
        if one.value:
            key |= {f"value-{k}": byte for k, byte in enumerate(one.value)}
        for name, side in (("src", one.src), ("dst", one.dst)):
            if side:
                key |= {f"{name}-offset": side.offset, f"{name}-memory": side.memory}
                key |= {f"{name}-stride-{k}": stride for k, stride in enumerate(side.strides)}
        key.pop(left_out, None)
        _move(job, plans.setdefault(tuple(key.items()), one))

    return engine


KEY_PARTS = (
    *(f"{side}-{part}" for side in ("src", "dst") for part in ("stride-0", "stride-1", "offset")),
    *(f"{side}-stride-{axis}" for side in ("src", "dst") for axis in (2, 3)),
    *("itemsize", "rows", "others", "value-0", "value-3", "value-7", "value-15"),
)
for _part in (*KEY_PARTS, "nothing"):
    globals()[f"caches_without_{_part.replace('-', '_')}"] = _caches_without(_part)
