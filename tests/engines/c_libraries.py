"""Builds the tests' shared libraries, and has the patterns that they run."""

import subprocess
from pathlib import Path

from support import BUILT_IN, INCLUDE, is_small, pattern

HERE = Path(__file__).parent
C99, CPP11 = ("cc", "-std=c99"), ("c++", "-xc++", "-std=c++11")
_STRICT = ("-Wall", "-Wextra", "-pedantic", "-Werror")


def build(source, library, compiler=C99, *flags, include=INCLUDE):
    command = [*compiler, *_STRICT, "-shared", "-fPIC", f"-I{include}", HERE / source, *flags]
    subprocess.run([*command, "-o", library], check=True)
    return library


ROWS = pattern(shape=[40, 30], src={"strides": [64, 1]}, dst={"strides": [32, 1], "offset": 3})
# Every rank, sign and itemsize that the catalogue has, without its long sweeps.
_SIMPLEST = {
    (one.op, len(one.shape), one.itemsize > 16, 0 in one.shape, min([0, *one.dst.strides]) < 0): one
    for one in reversed(BUILT_IN.values())
    if is_small(one)
}
VARIED = [
    *_SIMPLEST.values(),
    pattern(shape=[], itemsize=3),
    pattern(shape=[2, 1] * 4 + [1] * 24, itemsize=4096),
    pattern(shape=[3, 0], dst={"strides": [8, 1], "offset": 900}),
    pattern(shape=[5, 4], src={"strides": [0, -1], "offset": 3}),
]
