"""What a pattern is like, read from its numbers and never from its name."""

import math

from dmabench.patterns.model import buffer_bytes, packed_strides, payload_bytes, reach, sides

WIDTHS = (1, 2, 4, 8, 16)
ROLES = ("src", "dst", "fill")


def roles(one):
    """Its sides, by the part that each plays."""
    return sides(one) if one.src else {"fill": one.dst}


def both_buffers(one):
    return sum(buffer_bytes(one, side) for side in sides(one).values())


def lead(one, side):
    return side.offset + reach(one.shape, side.strides, one.itemsize)[0]


def layout(one, side):
    rank = len(one.shape)
    if side.strides == packed_strides(one.shape, one.itemsize):
        return "contiguous"
    if side.strides[-1] < 0:
        return "reversed"
    if side.strides[-1] != one.itemsize:
        return "transposed" if one.itemsize in side.strides else "gathered"
    return {2: "pitched", 3: "3d"}.get(rank, "high-rank")


def ends_on_fence(one):
    return bool(one.src and payload_bytes(one)) and buffer_bytes(one, one.src) % 256 == 0


def is_strictly_inside(one, word_bytes):
    if one.src or layout(one, one.dst) != "contiguous" or not payload_bytes(one):
        return False
    start = one.dst.offset % word_bytes
    return start > 0 and start + payload_bytes(one) < word_bytes


def value_kinds(value):
    is_high = all(0x80 <= byte < 0xFF for byte in value)
    tests = {
        "zero": not any(value),
        "ones": set(value) == {0xFF},
        "minus-zero": int.from_bytes(value, "little") == 1 << (8 * len(value) - 1),
        "high": is_high and len(set(value)) == 1 and value != b"\x80",
        "high-mixed": is_high and len(set(value)) == len(value),
    }
    return {kind for kind, holds in tests.items() if holds}


def illegal_pitches(one, side):
    """The axes of length 1 whose strides no 2-D call would take, with what is wrong."""
    for axis, (length, stride) in enumerate(zip(one.shape, side.strides, strict=True)):
        if length != 1 or not math.prod(one.shape):
            continue
        width = reach(one.shape[axis + 1 :], side.strides[axis + 1 :], one.itemsize)[1]
        tests = {
            "zero": stride == 0,
            "short": 0 < stride < width or stride < width == 1,
            "negative": stride < 0,
            "huge": stride > 1 << 31,
            "uneven": width < stride < 1 << 31 and stride % 2,
        }
        yield from ((axis, kind) for kind, holds in tests.items() if holds)
