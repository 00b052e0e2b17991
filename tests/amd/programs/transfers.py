"""HIP's own copies and memsets, which AMD's blit kernels and copy engines carry out."""

from itertools import product

import numpy as np
from plain_hip import ANY_DIRECTION, checked, download, hip, new_stream, pinned, synchronize, upload

_random = np.random.default_rng(4)
_SHAPE = (4, 128, 512)  # planes, rows and the pitch


class _Buffer:
    """Random bytes in one kind of memory, and what they should become."""

    def __init__(self, memory):
        self.expected = _random.integers(0, 256, _SHAPE, np.uint8)
        self._array = None
        if memory == "pinned":
            self._array = pinned(self.expected)
        elif memory == "pageable":
            self._array = self.expected.copy()
        else:
            checked(hip.hipSetDevice, int(memory == "peer"))
            self.address = upload(self.expected)
            checked(hip.hipSetDevice, 0)
        if self._array is not None:
            self.address = self._array.ctypes.data

    def is_right(self):
        synchronize()
        found = download(self.address, _SHAPE) if self._array is None else self._array
        return bool((found == self.expected).all())


def _copies(to, source, stream):
    """Makes each copy, and then yields its name."""
    pitch = _SHAPE[2]
    for size, shift in product((1, 37, 4096, 200_003), (0, 3)):
        sides = (to.address + shift, source.address + 16)
        checked(hip.hipMemcpyAsync, *sides, size, ANY_DIRECTION, stream)
        to.expected.ravel()[shift : shift + size] = source.expected.ravel()[16 : 16 + size]
        yield f"{size} bytes to offset {shift}"
    for width, shift in product((5, 64, 500), (0, 1, 4)):
        sides = (to.address + shift, pitch, source.address + 8, 2 * pitch)
        checked(hip.hipMemcpy2DAsync, *sides, width, 60, ANY_DIRECTION, stream)
        to.expected[0, :60, shift : shift + width] = source.expected[0, :120:2, 8:][:, :width]
        yield f"rows of {width} bytes to offset {shift}"
    box = hip.hipMemcpy3DParms(kind=ANY_DIRECTION)
    for side, buffer in ((box.dstPtr, to), (box.srcPtr, source)):
        side.ptr, side.pitch, side.xsize, side.ysize = buffer.address, pitch, pitch, _SHAPE[1]
    box.dstPos.x, box.dstPos.y, box.srcPos.z = 12, 2, 1
    box.extent.width, box.extent.height, box.extent.depth = 100, 7, 3
    checked(hip.hipMemcpy3DAsync, box, stream)
    to.expected[:3, 2:9, 12:112] = source.expected[1:, :7, :100]
    yield "a box"


def _memsets(to, stream):
    for bits, count, shift in product((8, 16, 32), (1, 37, 5001), (0, 4)):
        value = 0x12345678 * count % (1 << bits - 1)
        checked(getattr(hip, f"hipMemsetD{bits}Async"), to.address + shift, value, count, stream)
        to.expected.ravel()[shift:].view(f"u{bits // 8}")[:count] = value
        yield f"{count} of {bits} bits at offset {shift}"
    checked(hip.hipMemset2DAsync, to.address + 3, _SHAPE[2], 0x5A, 37, 100, stream)
    to.expected[0, :100, 3:40] = 0x5A
    yield "rows"


def every_transfer():
    """Whether each left the right bytes, by name."""
    stream, verdicts = new_stream(), {}
    others = ("pinned", "pageable", "peer")
    for ends in [("device", "device"), *product(["device"], others), *product(others, ["device"])]:
        to, source = map(_Buffer, ends)
        for name in _copies(to, source, stream):
            verdicts[f"to {ends[0]} from {ends[1]}: {name}"] = to.is_right()
    to = _Buffer("device")
    return verdicts | {f"memset: {name}": to.is_right() for name in _memsets(to, stream)}
