"""Holds `dmabench.copy`, `fill` and `copy_many` on HIP arrays against NumPy.

As a script, it writes its verdicts to a file, as the `results` of a dmabench command are.
"""

import ctypes
import json
import math
import sys
from pathlib import Path

import numpy as np
from plain_hip import pinned, synchronize, upload

import dmabench

_DLPACK_ROCM = 10
_ROUTES = (
    *[("device", "device")] * 2,
    *(("device", "pinned"), ("pinned", "device"), ("device", "pageable"), ("pageable", "device")),
)


class _OnDevice:
    """A DLPack array in device memory, made from NumPy's view of it."""

    def __init__(self, view):
        self._view = view

    def __dlpack_device__(self):
        return _DLPACK_ROCM, 0

    def __dlpack__(self, *, stream, max_version):
        return self._view.__dlpack__(max_version=max_version)


def _placed(array, memory):
    """A copy in that memory. The host can map the device's, so NumPy can make views of it too."""
    if memory != "device":
        return pinned(array) if memory == "pinned" else array.copy()
    mapped = (ctypes.c_char * array.nbytes).from_address(upload(array))
    return np.frombuffer(mapped, array.dtype).reshape(array.shape)


class _Window:
    """A random strided view of a larger array, both in some memory and for NumPy to work on."""

    def __init__(self, random, shape, dtype, memory):
        order = random.permutation(len(shape))
        steps = random.choice([1, 1, 1, 2, -1], len(shape))
        whole = [shape[axis] * abs(steps[axis]) + 2 for axis in order]
        content = random.bytes(math.prod(whole) * dtype.itemsize)
        self._expected = np.frombuffer(content, dtype).reshape(whole).copy()
        self._actual = _placed(self._expected, memory)
        inside = tuple(slice(1, -1) for _ in shape)
        stepped = tuple(slice(None, None, step) for step in steps)
        self.actual, self.expected = (
            one.transpose(np.argsort(order))[inside][stepped]
            for one in (self._actual, self._expected)
        )
        if memory == "device":
            self.actual = _OnDevice(self.actual)

    def is_right(self):
        return self._actual.tobytes() == self._expected.tobytes()


def _copy(random, windows):
    (dst, src), *_ = windows
    dmabench.copy(dst.actual, src.actual)
    dst.expected[...] = src.expected


def _fill(random, windows):
    (dst, _), *_ = windows
    dmabench.fill(dst.actual, 77)
    dst.expected[...] = 77


def _copy_by_index(random, windows):
    (dst, src), *_ = windows
    places = len(dst.expected)
    to, source = random.permutation(places), random.integers(0, places, places)
    dmabench.copy(dst.actual, src.actual, dst_index=to, src_index=source)
    dst.expected[to] = src.expected[source]


def _copy_many(random, windows):
    dmabench.copy_many([(dst.actual, src.actual) for dst, src in windows])
    for dst, src in windows:
        dst.expected[...] = src.expected


CALLS = (_copy, _fill, _copy_by_index, _copy_many)


def random_call(number):
    """Makes one call, and gives its entry."""
    random = np.random.default_rng(number)
    call, route = CALLS[number % len(CALLS)], _ROUTES[number // len(CALLS) % len(_ROUTES)]
    shape = random.choice([2, 3, 16, 17, 40], random.integers(1, 4)).tolist()
    dtype = np.dtype(random.choice(["u1", "i2", "f4", "i8", "c16"]))
    windows = [[_Window(random, shape, dtype, memory) for memory in route] for _ in range(3)]
    call(random, windows)
    synchronize()
    is_right = all(window.is_right() for pair in windows for window in pair)
    return {
        "pattern": f"{number}: {shape} of {dtype} to {route[0]} from {route[1]}",
        "path": call.__name__.lstrip("_"),
        "verdict": "pass" if is_right else "fail",
        "reason": None if is_right else "its bytes are not NumPy's",
    }


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps({"results": list(map(random_call, range(240)))}))
