"""Prints the wall time of dmabench.copy on each of many new lengths. It is run as a script."""

import importlib
import sys
import time

import numpy as np

# How the axes of [2, n, 8, 64] halves are permuted.
AXES = {"swapped": (0, 2, 1, 3), "innermost": (0, 2, 3, 1)}
_SAMPLES = 101
_LENGTHS = range(32, 512)  # at most 1 MiB, so that moving the bytes is a small part


def samples_on(backend: str, layout: str) -> list[float]:
    import dmabench

    library = importlib.import_module("cupy" if backend == "cuda" else "numpy")
    wait = library.cuda.Device().synchronize if backend == "cuda" else lambda: None
    random, axes = np.random.default_rng(0), AXES[layout]
    pool = random.random((2, _LENGTHS.stop, 8, 64)).astype(np.float16)

    def sample(length: int) -> float:
        values = np.ascontiguousarray(pool[:, :length])
        src = library.asarray(values).transpose(axes)
        dst = library.full(src.shape, -1, np.float16)
        wait()
        start = time.perf_counter()
        dmabench.copy(dst, src)
        wait()
        seconds = time.perf_counter() - start
        if dst.tobytes() != values.transpose(axes).tobytes():
            sys.exit(f"dmabench.copy gave wrong data at length {length}")
        return seconds

    first, *lengths = random.choice(_LENGTHS, _SAMPLES + 1, replace=False).tolist()
    sample(first)  # opens the device
    return [sample(length) for length in lengths]


if __name__ == "__main__":
    print(*samples_on(*sys.argv[1:]))
